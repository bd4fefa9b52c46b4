import gzip

import awkward as ak
import numpy as np
import pandas as pd
import pytest
from support import simulated

import gvdnn
from gvdnn.events.arrays import to_awkward
from gvdnn.io.parquet import write_events
from gvdnn.io.sources import expand
from gvdnn.io.tables import read_table

CLEAN = "event,q,t,x,y,z\n7,1.5,1200.25,10.5,58.1,-7.5\n7,0.75,1300.5,10.5,58.1,7.5\n3,2.25,-100.5,1.2,-0.9,22.5\n"


@pytest.fixture
def read(tmp_path):
    def read_text(text, name="hits.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return gvdnn.read(tmp_path / name)[["event_id", "entry", "hits"]].to_list()

    return read_text


def test_rows_become_events_in_the_order_of_the_file(read):
    first, second = read(CLEAN)
    assert (first["event_id"], first["entry"], second["event_id"], second["entry"]) == ("7", 0, "3", 1)
    assert [(hit["q"], hit["t"], hit["z"]) for hit in first["hits"]] == [(1.5, -50.125, -7.5), (0.75, 50.125, 7.5)]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        "# " + CLEAN.replace(",", " "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", ",\n") + ",,,,,,\n",
        CLEAN.replace("event,q,t", "Event_ID,Charge,T_ns"),
        CLEAN.replace("\n7,0.75", "\n7.0,0.75"),
        "\ufeff" + CLEAN,
        "Run 31, cluster 4\n\n" + CLEAN,
        ("Кластер 4\n" + CLEAN).encode("cp1251"),
    ],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(read, text):
    assert read(text) == read(CLEAN)


def test_gzipped_text_and_flat_parquet_read_like_plain_text(read, tmp_path):
    expected = read(CLEAN)
    assert read(pd.read_csv(tmp_path / "hits.csv").to_parquet(), "hits.parquet") == expected
    assert read(gzip.compress(CLEAN.encode()), "hits.CSV.gz") == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (CLEAN.replace("event,q", "event,pe"), "no column q; there are: event, pe, t"),
        (CLEAN.replace(",z", ",depth"), "no column z"),
        (CLEAN.replace(",z", ",time"), "'t' and 'time' could both be t"),
        (CLEAN.replace("0.75", "#DIV/0!"), "column q must hold plain numbers.*#div/0!"),
        (CLEAN.replace("1200.25", '"1,200"'), "column t must hold plain numbers"),
        (CLEAN.replace("1.5", "1,5"), "Expected 6 columns, got 7"),
        (CLEAN.replace("\n3,", "\n,"), "hit 3 has no event_id"),
        (CLEAN.encode("utf-16"), "not text in UTF-8"),
        ("event,channel,q,t\n1,288,1,1\n", "channel 288 is not among the 288"),
        ("event,channel,q,t\n1,2.5,1,1\n", "channel 2.5, which is not a whole number"),
    ],
)
def test_a_bad_table_is_refused_with_file_and_cause(read, text, message):
    with pytest.raises(gvdnn.UserError, match=rf"hits\.csv: .*{message}"):
        read(text)


def test_positions_come_from_the_detector_where_there_are_only_channels(read):
    (hit,) = read("event,channel,t_ns,q_pe\n0,37,17748.3,1.75\n")[0]["hits"]
    assert (hit["x"], hit["y"], hit["z"]) == pytest.approx((-41.63, 44.30, -247.5), abs=0.01)


def test_event_numbers_that_repeat_between_runs_stay_apart(read):
    assert len(read("run,event,q,t,x,y,z\n1,5,1,0,0,0,0\n2,5,1,0,0,0,0\n")) == 2


def test_only_a_row_that_is_blank_throughout_is_passed_over(tmp_path):
    (tmp_path / "table.csv").write_bytes("a,note\n1,да\n,\n,lost\n".encode("cp1251"))
    (rows,) = read_table(tmp_path / "table.csv", ["a"])
    np.testing.assert_array_equal(rows.a, [1, np.nan])


def test_long_ids_stay_distinct(read):
    ids = [str(2**53 + step) for step in range(3)]
    events = read("event,q,t,x,y,z\n" + "".join(f"{name},1,0,0,0,0\n" for name in ids))
    assert [event["event_id"] for event in events] == ids


def test_an_events_rows_may_be_scattered_over_chunks(read, monkeypatch):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(1, 50, (200, 5)), columns=list("qtxyz"))
    text = table.assign(event=np.arange(200) // 10 + random.integers(0, 4, 200)).to_csv(index=False)
    whole = read(text)
    monkeypatch.setattr("gvdnn.io.containers.text.BLOCK", 700)
    assert read(text) == whole
    assert sum(len(event["hits"]) for event in whole) == 200


def test_our_parquet_comes_back_whole(tmp_path):
    events = simulated("nu_cosm", 300)
    write_events(events, tmp_path / "events.parquet")
    before, after = to_awkward(events), gvdnn.read(tmp_path / "events.parquet")
    for name in ("key", "zenith", "azimuth", "energy", "n_muons", "weight"):
        assert after[name].to_list() == before[name].to_list()
    for name in ("q", "t", "x", "y", "z", "channel", "signal", "t_res"):
        np.testing.assert_allclose(ak.flatten(after.hits[name]), ak.flatten(before.hits[name]), atol=1e-3)


def test_any_parquet_with_hits_reads_as_ours(tmp_path):
    hits = [{"q": 1, "t": 4.0, "x": 0, "y": 0, "z": 0}, {"q": 2, "t": 2.0, "x": 0, "y": 0, "z": 15}]
    pd.DataFrame({"hits": [[], hits, None], "note": list("abc")}).to_parquet(tmp_path / "mine.parquet")
    assert gvdnn.read(tmp_path / "mine.parquet").hits.q.to_list() == [[], [2, 1], []]


def test_sources_are_files_folders_globs_or_lists_and_each_file_counts_once(tmp_path):
    for name in ("a/1.root", "a/deep/2.ROOT", "a/_hidden/3.root", "a/notes.md", "b[1]:x.root"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()

    def names(*sources):
        return [(found.path.name, found.name) for found in expand([f"{tmp_path}/{s}" for s in sources], [".root"])]

    assert names("a") == names("a/*.root", "a/deep", "a/deep/../1.root") == [("1.root", None), ("2.ROOT", None)]
    assert names("a/[1-4].root:Events") == [("1.root", "Events")]
    assert names("b[1]:x.root") == [("b[1]:x.root", None)]
