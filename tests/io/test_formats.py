"""Other telescopes' files, through column maps."""

from pathlib import Path

import awkward as ak
import numpy as np
import pyarrow.parquet as pq
import pytest
import uproot
import yaml
from support import simulated

import gvdnn
from gvdnn.events.arrays import to_awkward
from gvdnn.io import part
from gvdnn.io.parquet import EventParquet
from gvdnn.io.sources import Source

ORCA_HITS = Path(__file__).parents[2] / "docs/examples/orca6_hits.yaml"


@pytest.fixture
def column_map(tmp_path):
    def write(hits, **others):
        (tmp_path / "map.yaml").write_text(yaml.safe_dump({"hits": hits, **others}))
        return tmp_path / "map.yaml"

    return write


def everything_from(branch):
    return {"q": branch, "t": {"column": branch, "unit": "ns"}} | {a: {"column": branch, "unit": "m"} for a in "xyz"}


def total(values):
    return ak.sum(ak.values_astype(values, np.float64))


def test_km3net_files(shared_data):
    events = gvdnn.read(shared_data / "km3net/orca6_numu.root", format="km3net")
    assert (len(events), ak.count(events.hits.q), len(events.hits[0])) == (140, 17_923, 64)
    assert total(events.hits.q) == pytest.approx(23394.6026, abs=0.01)
    assert ak.max(events.hits.string) == 5
    assert ak.count(gvdnn.read(shared_data / "km3net/usr-sample.root", format="km3net").hits.q) == 256
    assert len(gvdnn.read(shared_data / "km3net/empty_events.root", format="km3net")) == 0


def test_a_table_of_the_same_hits_gives_the_same_events(shared_data):
    tree = gvdnn.read(shared_data / "km3net/orca6_numu.root", format="km3net")
    table = gvdnn.read(shared_data / "km3net/orca6_numu_hits.parquet", format=ORCA_HITS)
    assert ak.sum(table.hits.signal) == 10_203
    for name in "txyz":
        assert ak.max(abs(ak.sort(tree.hits[name]) - ak.sort(table.hits[name]))) < 1e-3


def test_prometheus_files(shared_data):
    events = gvdnn.read(shared_data / "prometheus/example_photons.parquet", format="prometheus")
    counts = ak.num(events.hits)
    assert (len(events), ak.sum(counts), ak.min(counts), ak.max(counts)) == (10, 217_214, 1, 151_579)
    assert total(events.hits.q) == 217_214


@pytest.mark.parametrize(
    ("name", "branch", "n_events", "n_hits", "expected"),
    [
        ("uproot-HZZ-lz4.root", "Muon_Px", 2421, 3825, -2506.0211),
        ("uproot-HZZ-zstd.root:events", "Muon_Px", 2421, 3825, -2506.0211),
        ("uproot-small-evnt-tree-fullsplit.root", "StlVecF32", 100, 450, 23100),
        ("test_1jag_int_float_rntuple_v1-0-0-0.root", "two_v_floats", 100, 450, 2355),
    ],
)
def test_any_tree_of_lists_can_be_mapped(shared_data, column_map, name, branch, n_events, n_hits, expected):
    events = gvdnn.read(f"{shared_data}/root/{name}", format=column_map(everything_from(branch)))
    assert (len(events), ak.count(events.hits.x)) == (n_events, n_hits)
    assert total(events.hits.x) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("name", "branch", "message"),
    [
        ("root/uproot-histograms.root", "x", r"no tree is named; the file holds: one \(TH1F\)"),
        ("root/uproot-vectorVectorDouble.root", "x", "x must hold one list of numbers .* var . var . float64"),
        ("root/uproot-HZZ-lz4.root", "MET_px", "MET_px must hold one list of numbers"),
        ("root/uproot-HZZ-lz4.root", "Px", "no branch Px in the tree events; it has: NJet"),
        ("prometheus/example_photons.parquet", "t", "no column t.*there are: .*photons.sensor_pos_x"),
        ("prometheus/example_photons.parquet", None, "needs format=; its columns are: .*photons.t"),
        ("km3net/orca6_numu.root", None, r"no tree Events; the file holds: .*E \(TTree\).*need format="),
        ("km3net/orca6_numu_hits.parquet", None, "x = 485, far outside the detector baikal"),
        ("km3net/orca6_numu_events.parquet", None, "no column q, t; there are: event, pdg"),
    ],
)
def test_a_refusal_lists_what_the_file_does_hold(shared_data, column_map, name, branch, message):
    with pytest.raises(gvdnn.UserError, match=f"{Path(name).name}: .*{message}"):
        gvdnn.read(shared_data / name, format=branch and column_map(everything_from(branch)))


@pytest.mark.parametrize("kind", ["ttree", "rntuple", "parquet", "csv"])
def test_units_and_names_are_converted_from_every_kind_of_file(tmp_path, column_map, monkeypatch, kind):
    monkeypatch.setattr(part, "CHUNK_EVENTS", 13)
    events = to_awkward(simulated("eas", 300))
    hits = ak.values_astype(events.hits[list("qtxyz")], np.float64)
    stored = {"Npe": hits.q, "T": hits.t / 1000, "X": hits.x * 100, "Y": hits.y * 100, "Z": hits.z * 1000}
    stored |= {"Theta": np.radians(events.zenith), "Id": np.arange(300) + 2**60}
    path = tmp_path / f"foreign.{kind if kind in ('parquet', 'csv') else 'root'}"
    if kind == "parquet":
        ak.to_parquet(ak.Array(stored), path, row_group_size=100)
    elif kind == "csv":
        ak.to_dataframe(ak.zip(stored)).to_csv(path, index=False)
    else:
        with uproot.recreate(path) as file:
            (file.mktree if kind == "ttree" else file.mkrntuple)("pulses", stored)
    units = {"t": "us", "x": "cm", "y": "cm", "z": "mm"}
    mapped = {"q": "Npe"} | {name: {"column": name.upper(), "unit": unit} for name, unit in units.items()}
    rows = {"zenith": {"column": "Theta", "unit": "rad"}, "event_id": "Id"}

    read = gvdnn.read(path, format=column_map(mapped, events=rows, detector="baikal"))
    assert max(ak.max(abs(read.hits[name] - events.hits[name])) for name in "qtxyz") < 1e-3
    np.testing.assert_allclose(read.zenith, events.zenith, atol=1e-3)
    assert list(map(int, read.event_id.to_list())) == stored["Id"].tolist()
    assert read.entry.to_list() == list(range(300))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"t": "T"}, "the unit of t must be ns or ps"),
        ({"x": {"column": "X", "unit": "ns"}}, "the unit of x must be m or mm"),
        ({"time": "T"}, "hits.time"),
    ],
)
def test_a_bad_map_is_named(column_map, change, message):
    with pytest.raises(gvdnn.UserError, match=rf"map\.yaml: .*{message}"):
        gvdnn.read("unread.root", format=column_map(everything_from("a") | change))


@pytest.mark.parametrize(
    "text",
    ["[" * 100_000, "hits:\n  q:\n  - &a0 [0, 0]\n" + "".join(f"  - &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))],
    ids=["deep", "aliases"],
)
def test_a_map_that_would_unfold_without_end_is_refused(tmp_path, text):
    (tmp_path / "map.yaml").write_text(text)
    with pytest.raises(gvdnn.UserError, match=r"map\.yaml"):
        gvdnn.read("unread.root", format=tmp_path / "map.yaml")


def test_lists_of_lists_are_refused_from_the_schema(tmp_path):
    ak.to_parquet(ak.Array([{"hits": [[dict.fromkeys("qtxyz", 1.0)]]}]), tmp_path / "deep.parquet")
    with pytest.raises(gvdnn.UserError, match=r"deep\.parquet: hits\.q must hold one list .* lists of lists"):
        gvdnn.read(tmp_path / "deep.parquet")


def test_the_spans_of_a_parquet_file_cover_each_row_once(tmp_path):
    pq.write_table(ak.to_arrow_table(to_awkward(simulated("eas", 300))), tmp_path / "e.parquet", row_group_size=70)
    file = EventParquet(Source(tmp_path / "e.parquet"))
    assert file.spans(100) == [range(140), range(140, 210), range(210, 300)]
    assert [e for span in file.spans(100) for chunk in file.read(span) for e in chunk.rows.entry] == list(range(300))


@pytest.mark.parametrize(
    ("column", "change", "message"),
    [
        ("x", lambda x: 100 * x, "a hit has x = .* must be in metres"),
        ("z", lambda z: z + 360, "a hit has z = .* from the cluster's centre"),
        ("z", lambda z: z / 1000, "z spans only .* must be in metres"),
        ("t", lambda t: t / 1000, "t spans .* must be in ns"),
        ("t", lambda t: t * 1000, "t spans .* must be in ns"),
        ("zenith", np.radians, "zenith never exceeds .* radians"),
    ],
)
def test_wrong_units_and_frames_are_caught_on_reading(tmp_path, column, change, message):
    events = simulated("eas", 300)
    columns, replace = (events.hits, events.with_hits) if column in events.hits else (events.rows, events.with_rows)
    ak.to_parquet(to_awkward(replace(**{column: change(columns[column])})), tmp_path / "wrong.parquet")
    with pytest.raises(gvdnn.UserError, match=rf"wrong\.parquet: {message}"):
        gvdnn.read(tmp_path / "wrong.parquet")
