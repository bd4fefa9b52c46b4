"""The collaboration's layouts, against figures counted independently and against their own converter."""

import json
import shutil

import awkward as ak
import h5py
import numpy as np
import pytest

import gvdnn
from gvdnn.io import bars, hdf5

GROUPS = ["muatm", "nuatm", "nue2"]
RAW, RECO = "exp/s2020_c04_r0031.root", "exp_reco/2020_cl7_run406_scl_nu_DATA2020.root"


@pytest.fixture(scope="module")
def standins(shared_data):
    return shared_data / "baikal/standins"


def total(values):
    return ak.sum(ak.values_astype(values, np.float64))


@pytest.mark.parametrize("name", [*(f"mc/{group}/1000.root" for group in GROUPS), RAW, RECO])
def test_root_files_give_the_expected_figures(standins, name):
    expected = json.loads((standins / "expected.json").read_text())[name]
    events = gvdnn.read(standins / name)
    hits, empty = events.hits, ak.num(events.hits) == 0

    assert events.entry[empty].to_list() == expected["empty_entries"]
    assert ak.sum(~empty) == expected["rows"]
    assert ak.count(hits.q) == expected["hits"]
    assert ak.sum(events.n_dropped) == expected["dropped_hits"]
    assert ak.sum(hits.channel) == expected["sum_channels"]
    assert total(hits.q) == pytest.approx(expected["sum_q"], abs=0.02)
    assert total(abs(hits.t)) == pytest.approx(expected["sum_abs_t"], abs=2)
    assert [total(hits[axis]) for axis in "xyz"] == pytest.approx(expected["sum_xyz"], abs=2)
    if name.startswith("mc"):
        assert ak.sum(hits.signal) == expected["signal_hits"]
        assert total(hits.t_res[hits.signal]) == pytest.approx(-expected["sum_t_res_signal"], abs=2)
    else:
        assert "signal" not in hits.fields


@pytest.mark.parametrize("group", GROUPS)
def test_root_agrees_with_the_collaborations_converter_hit_by_hit(standins, group):
    ours, theirs = gvdnn.read(standins / f"mc/{group}/1000.root"), gvdnn.read(f"{standins}/mc.h5:{group}")
    ours = ours[ak.num(ours.hits) > 0]
    number = np.array([int(name.rpartition("_")[2]) for name in theirs.event_id.to_list()])
    theirs = theirs[np.lexsort((np.asarray(theirs.cluster), number))]

    for column in ("key", "cluster", "zenith", "energy", "n_muons", "weight"):
        assert ours[column].to_list() == theirs[column].to_list()
    for column, tolerance in {"q": 0, "t": 2e-3, "x": 1e-4, "y": 1e-4, "z": 1e-4, "t_res": 0.02}.items():
        assert ak.max(abs(ours.hits[column] - theirs.hits[column])) <= tolerance
    assert ak.all(ours.hits.signal == theirs.hits.signal)


def test_the_pieces_of_a_multi_cluster_event_share_a_key_and_no_others_do(standins):
    events = gvdnn.read(standins / "mc/muatm/1000.root")
    assert len(events) == 827
    assert len(set(events.key.to_list())) == len(set(zip(events.key, events.entry, strict=True))) == 800


def test_a_key_survives_renaming_the_file(standins, tmp_path):
    moved = shutil.copy(standins / "mc/nue2/1000.root", tmp_path / "другой [1].ROOT")
    assert gvdnn.read(moved).key.to_list() == gvdnn.read(standins / "mc/nue2/1000.root").key.to_list()


@pytest.mark.parametrize(("reader", "name"), [(bars, "mc/nuatm/1000.root"), (bars, RAW), (hdf5, "mc.h5:nue2")])
def test_the_chunk_size_leaves_no_trace(standins, monkeypatch, reader, name):
    whole = gvdnn.read(f"{standins}/{name}")
    monkeypatch.setattr(reader, "CHUNK_EVENTS", 97)
    assert ak.array_equal(gvdnn.read(f"{standins}/{name}"), whole, equal_nan=True)


def test_sampling_a_long_runs_geometry_follows_the_drift(standins, monkeypatch):
    exact = gvdnn.read(standins / RAW)
    monkeypatch.setattr(bars, "WINDOW_ENTRIES", 2)
    assert 0 < ak.max(abs(gvdnn.read(standins / RAW).hits.x - exact.hits.x)) < 0.1


@pytest.mark.parametrize(("group", "cluster"), [("exp_full", 4), ("exp_reco", 7)])
def test_measured_labels_are_not_truth_and_the_cluster_is_the_headers(standins, group, cluster):
    events = gvdnn.read(f"{standins}/exp.h5:{group}")
    assert "signal" not in events.hits.fields
    assert set(events.cluster.to_list()) == {cluster}


def test_ids_above_two_to_the_53_survive(standins):
    assert gvdnn.read(f"{standins}/exp.h5:exp_full").event_id[0].endswith("_1587340800021919932")


def test_sources_name_file_group_and_part(standins):
    sources = set(gvdnn.read(standins / "mc.h5").source.to_list())
    assert sources == {f"{standins}/mc.h5:{group}/part_1000" for group in GROUPS}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("baikal/standins/mc.h5:muon", r"mc\.h5: no events under muon; the groups are: muatm, nuatm, nue2"),
        ("baikal/standins/mc/nue2/1000.root:Hits", r"1000\.root:Hits: no tree Hits; the file holds: .*Events"),
        ("root/uproot-HZZ-lz4.root:events", r"HZZ-lz4\.root:events: no branch .*Muon_Px"),
        ("root/uproot-histograms.root", r"histograms\.root: no tree Events; the file holds: one \(TH1F\)"),
        ("baikal/absent.root", r"absent\.root: no such file"),
    ],
)
def test_what_is_missing_is_named(shared_data, name, message):
    with pytest.raises(gvdnn.UserError, match=message):
        gvdnn.read(f"{shared_data}/{name}")


@pytest.mark.parametrize("name", ["mc.h5", "mc/nue2/1000.root"])
def test_a_truncated_file_is_named(standins, tmp_path, name):
    broken = tmp_path / f"broken{(standins / name).suffix}"
    broken.write_bytes((standins / name).read_bytes()[:400_000])
    with pytest.raises(gvdnn.UserError, match=broken.name):
        gvdnn.read(broken)


def test_a_missing_dataset_is_named(tmp_path):
    with h5py.File(tmp_path / "bare.h5", "w") as file:
        file["muatm/raw/data/part_1/data"] = np.zeros((3, 5), np.float32)
    with pytest.raises(gvdnn.UserError, match=r"bare\.h5:muatm/part_1: no dataset raw/ev_starts"):
        gvdnn.read(tmp_path / "bare.h5")
