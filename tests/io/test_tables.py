import gzip
import sqlite3
from contextlib import closing

import awkward as ak
import h5py
import numpy as np
import pandas as pd
import pytest
from support import simulated

import gvdnn
from gvdnn.events.arrays import to_awkward
from gvdnn.io.parquet import write_events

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


def test_a_stray_hit_on_an_unknown_channel_is_dropped_and_counted(run, tmp_path):
    run[["event", "q", "t"]].assign(t=50 * run.t, channel=[65535, *range(239)]).to_csv(tmp_path / "a.csv")
    assert gvdnn.read(tmp_path / "a.csv").n_dropped.to_list() == [1] + [0] * 9


def test_event_numbers_that_repeat_between_runs_stay_apart(read):
    assert len(read("run,event,q,t,x,y,z\n1,5,1,0,0,0,0\n2,5,1,0,0,0,0\n")) == 2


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


@pytest.mark.parametrize("name", ["hits.h5", "hits.h5:hits", "split.h5:pulses", "hits.db", "two.db:pulses"])
def test_hdf5_and_sqlite_read_like_text(read, tmp_path, name):
    expected, table = read(CLEAN), pd.read_csv(tmp_path / "hits.csv")
    with h5py.File(tmp_path / "hits.h5", "w") as whole, h5py.File(tmp_path / "split.h5", "w") as split:
        whole["hits"] = table.to_records(index=False)
        split.update({f"pulses/{column}": table[column] for column in table} | {"truth/energy": [1, 2]})
    for file, names in {"hits.db": ["hits"], "two.db": ["truth", "pulses"]}.items():
        with closing(sqlite3.connect(tmp_path / file)) as database:
            for title in names:
                table.to_sql(title, database, index=False)
    assert gvdnn.read(f"{tmp_path}/{name}")[["event_id", "entry", "hits"]].to_list() == expected
    with pytest.raises(gvdnn.UserError, match=r"name one of its tables.*truth, pulses"):
        gvdnn.read(tmp_path / "two.db")


@pytest.fixture
def run():
    """Ten events of 24 hits."""
    table = pd.DataFrame(np.random.default_rng(0).uniform(1, 50, (240, 5)), columns=list("qtxyz"))
    return table.assign(event=np.arange(240) // 24, string=np.arange(240) % 4, signal=np.arange(240) % 3 == 0)


def test_joined_runs_whose_event_numbers_start_again_need_a_column_run(read, run):
    joined = pd.concat([run.assign(run=1), run.assign(run=2)[:72]])
    assert len(read(joined.to_csv(index=False))) == 13
    with pytest.raises(gvdnn.UserError, match=r"start again at hit 241\. .*add a column `run`"):
        read(joined.drop(columns="run").to_csv(index=False))


@pytest.mark.parametrize("order", ["t", "z", "string", "signal", "stragglers"])
def test_rows_in_any_honest_order_make_the_same_events(read, run, order):
    scattered = run.assign(stragglers=run.index % 24 == 5).sort_values(order, kind="stable")
    events = read(scattered.to_csv(index=False))
    assert {event["event_id"]: len(event["hits"]) for event in events} == dict.fromkeys("0123456789", 24)


def test_a_row_that_is_commented_out_is_no_event(read):
    assert [len(event["hits"]) for event in read(CLEAN.replace("\n7,0.75", "\n#7,0.75"))] == [1, 1]


def test_a_table_without_event_numbers_is_one_event_and_that_is_said_once(tmp_path, capsys):
    (path := tmp_path / "hits.csv").write_text("q,t,x,y,z\n1,0,0,0,0\n2,50,0,0,15\n")
    assert [len(gvdnn.read(path)) for _ in range(2)] == [1, 1]
    assert capsys.readouterr().out.count("has no column `event`") == 1
