"""The collaboration's layouts, against figures counted independently and against their own converter."""

import json
import shutil
from pathlib import Path

import awkward as ak
import h5py
import numpy as np
import pytest
import uproot

import gvdnn
from gvdnn.events.arrays import from_awkward
from gvdnn.events.quality import QUALITY_CUTS, quality_flow
from gvdnn.events.selection import Selection
from gvdnn.io import bars, part

GROUPS = ["muatm", "nuatm", "nue2"]
MC, RAW, RECO = "mc/nuatm/1000.root", "exp/s2020_c04_r0031.root", "exp_reco/2020_cl7_run406_scl_nu_DATA2020.root"


@pytest.fixture
def standins(request):
    """The repository holds one class of Monte Carlo in ROOT. The test data has the other two."""
    name = str(getattr(request.node, "callspec", None) and request.node.callspec.params)
    if "mc/muatm" in name or "mc/nue2" in name:
        return request.getfixturevalue("shared_data") / "baikal/standins"
    return Path(__file__).parents[1] / "standins"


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
    assert ak.max(ak.num(hits)) == expected["max_hits"]
    assert ak.sum(events.n_dropped) == expected["dropped_hits"]
    assert ak.sum(hits.channel) == expected["sum_channels"]
    assert total(hits.q) == pytest.approx(expected["sum_q"], abs=0.02)
    assert total(abs(hits.t)) == pytest.approx(expected["sum_abs_t"], abs=2)
    assert [total(hits[axis]) for axis in "xyz"] == pytest.approx(expected["sum_xyz"], abs=2)
    if name.startswith("mc"):
        assert ak.sum(hits.signal) == expected["signal_hits"]
        assert [ak.sum(hits.flag < 0), ak.sum(hits.flag > 0)] == [expected["track_hits"], expected["shower_hits"]]
        assert total(hits.flag) == expected["sum_labels"]
        assert ak.sum(events.n_muons) == expected["muon_rows"]
        assert np.bincount(events.cluster[~empty]).tolist() == expected["rows_per_cluster"]
        rows_of_entry = np.bincount(events.entry)
        assert np.sum(rows_of_entry > 1) == expected["multi_cluster_events"]
        assert np.sum(rows_of_entry[rows_of_entry > 1]) == expected["fragment_rows"]
        assert total(hits.t_res[hits.signal]) == pytest.approx(-expected["sum_t_res_signal"], abs=2)
    else:
        assert "signal" not in hits.fields
        first = events[~empty][0]
        assert [first.season, first.cluster, first.run] == expected["first_header"][:3]
        assert (first.time_ns if name == RAW else int(first.event_id)) == expected["first_header"][3]
    if name != RAW:
        table = from_awkward(events[~empty])
        marked = table.hits.scan_fit if name == RECO else table.hits.signal
        assert marked.sum() == expected["signal_hits"]
        assert np.sum(table.count(marked) == 0) == expected["rows_without_signal"]
        assert Selection(8, 3).passes(table, marked).sum() == expected["rows_8_hits_3_strings"]


@pytest.mark.parametrize("folder", [f"mc/{group}" for group in GROUPS])
def test_root_agrees_with_the_collaborations_converter_hit_by_hit(standins, folder):
    ours, theirs = gvdnn.read(standins / folder), gvdnn.read(f"{standins}/mc.h5:{Path(folder).name}")
    ours = ours[ak.num(ours.hits) > 0]
    number = np.array([int(name.rpartition("_")[2]) for name in theirs.event_id.to_list()])
    theirs = theirs[np.lexsort((np.asarray(theirs.cluster), number))]

    for column in ("key", "cluster", "zenith", "energy", "n_muons", "weight"):
        assert ours[column].to_list() == theirs[column].to_list()
    for column, tolerance in {
        "q": 0,
        "t": 2e-3,
        "x": 1e-4,
        "y": 1e-4,
        "z": 1e-4,
        "t_res": 0.02,
        "distance": 1e-2,
    }.items():
        assert ak.max(abs(ours.hits[column] - theirs.hits[column])) <= tolerance
    assert ak.all(ours.hits.signal == theirs.hits.signal)


def test_the_pieces_of_a_multi_cluster_event_share_a_key_and_no_others_do(standins):
    events = gvdnn.read(standins / MC)
    assert len(events) == 415
    assert len(set(events.key.to_list())) == len(set(zip(events.key, events.entry, strict=True))) == 401


def test_a_key_survives_renaming_the_file(standins, tmp_path):
    moved = shutil.copy(standins / MC, tmp_path / "другой [1].ROOT")
    assert gvdnn.read(moved).key.to_list() == gvdnn.read(standins / MC).key.to_list()


@pytest.mark.parametrize("name", [MC, RAW, RECO, "mc.h5:nue2", "exp.h5:exp_reco", "mc_normed.h5:nue2"])
def test_the_chunk_size_leaves_no_trace(standins, monkeypatch, name):
    whole = gvdnn.read(f"{standins}/{name}")
    monkeypatch.setattr(part, "CHUNK_EVENTS", 97 if name.endswith(".root") else 17)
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
        ("mc.h5:muon", r"mc\.h5:muon: no events under muon; the groups are: muatm, nuatm, nue2"),
        (f"{MC}:Hits", r"1000\.root:Hits: no tree Hits; the file holds: .*Events"),
        (f"{MC}:ArrayConfig", r"1000\.root:ArrayConfig: no branch BEvent.fPulses.fTime .*fPosition.*need format="),
        ("absent.root", r"absent\.root: no such file"),
    ],
)
def test_what_is_missing_is_named(standins, name, message):
    with pytest.raises(gvdnn.UserError, match=message):
        gvdnn.read(f"{standins}/{name}")


@pytest.mark.parametrize("name", ["mc.h5", MC])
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


@pytest.mark.parametrize(("name", "group"), [(RAW, "exp_full"), (RECO, "exp_reco")])
def test_measured_events_read_alike_from_root_and_hdf5(standins, name, group):
    root, hdf5 = gvdnn.read(standins / name), gvdnn.read(f"{standins}/exp.h5:{group}")
    root = root[ak.num(root.hits) > 0][: len(hdf5)]
    assert {"run", "time_ns" if name == RAW else "reco_z_centre"} <= set(hdf5.fields)
    for column in set(hdf5.fields) - {"hits", "source", "entry", "event_id", "key", "n_dropped"}:
        np.testing.assert_allclose(root[column], hdf5[column], rtol=0, atol=1e-3, err_msg=column)
    for column in set(root.hits.fields) - {"index"}:
        np.testing.assert_allclose(*(ak.flatten(e.hits[column]) for e in (root, hdf5)), atol=2e-3, err_msg=column)


@pytest.mark.parametrize("name", [RECO, "exp.h5:exp_reco"])
def test_the_ten_quality_cuts_give_the_expected_flow_and_an_unset_centre_fails(standins, name):
    expected = json.loads((standins / "expected.json").read_text())[RECO]
    events = gvdnn.read(f"{standins}/{name}")
    rows = from_awkward(events[ak.num(events.hits) > 0]).rows
    assert np.isnan(rows.reco_z_centre).sum() == expected["sentinels"]
    assert quality_flow(rows)[-1].sum() == expected["left_if_sentinels_fail"]
    rows["reco_z_centre"] = np.nan_to_num(rows.reco_z_centre)  # the expected flow lets them pass
    assert quality_flow(rows).sum(axis=1).tolist() == [cut["left"] for cut in expected["cut_flow"].values()]
    fails = [np.sum(~cut(rows)) for cut in QUALITY_CUTS.values()]
    assert fails == [cut["fails"] for cut in expected["cut_flow"].values()]


@pytest.mark.parametrize("split", ["train", "val", "test"])
def test_normalised_files_give_the_raw_events_back_with_their_keys(standins, split):
    expected = json.loads((standins / "expected.json").read_text())["mc_normed.h5"][split]
    events, raw = gvdnn.read(f"{standins}/mc_normed.h5:{split}"), gvdnn.read(standins / "mc.h5")
    assert [len(events), ak.count(events.hits.q)] == [expected["rows"], expected["hits"]]
    assert ak.sum(events.hits.signal) == expected["signal_hits"]
    for group, count in expected["classes"].items():
        assert len(gvdnn.read(f"{standins}/mc_normed.h5:{split}/{group}")) == count

    place = {pair: row for row, pair in enumerate(zip(raw.event_id.to_list(), raw.cluster.to_list(), strict=True))}
    raw = raw[[place[pair] for pair in zip(events.event_id.to_list(), events.cluster.to_list(), strict=True)]]
    assert events.key.to_list() == raw.key.to_list()
    assert ak.max(abs(events.hits.q - np.minimum(raw.hits.q, 100))) < 1e-3
    assert max(ak.max(abs(events.hits[name] - raw.hits[name])) for name in ("t", "x", "y", "z", "t_res")) < 2e-3


def test_a_class_is_picked_from_all_normalised_splits_and_a_wrong_one_is_named(standins):
    splits = json.loads((standins / "expected.json").read_text())["mc_normed.h5"].values()
    assert len(gvdnn.read(f"{standins}/mc_normed.h5:muatm")) == sum(split["classes"]["muatm"] for split in splits)
    with pytest.raises(gvdnn.UserError, match=r"no id in .* starts with muon_; they look like"):
        gvdnn.read(f"{standins}/mc_normed.h5:muon")


def test_absurd_and_overflowed_charges_are_capped_and_counted(standins, tmp_path):
    path = shutil.copyfile(standins / "exp.h5", tmp_path / "exp.h5")
    with h5py.File(path, "r+") as file:
        file["exp_full/raw/data/part_s2020_c04_r0031/data"][:2, 0] = [np.inf, 3e30]
    events = gvdnn.read(f"{path}:exp_full")
    assert (events.hits.q[0, :2].to_list(), ak.sum(events.n_capped)) == ([1e5, 1e5], 2)


def test_an_event_past_the_limit_is_left_unread_and_its_neighbours_are_read(tmp_path):
    with h5py.File(tmp_path / "huge.h5", "w") as file:
        file.create_dataset("muatm/raw/data/part_1/data", (10**10, 5), np.float32, chunks=True)  # 200 GB of zeros
        file["muatm/raw/ev_starts/part_1/data"] = [0, 10, 10**10 - 3, 10**10]
    events = gvdnn.read(tmp_path / "huge.h5")
    assert (ak.num(events.hits).to_list(), events.n_unread.to_list()) == ([10, 0, 3], [0, 10**10 - 13, 0])


def test_moving_the_whole_geometry_changes_nothing(standins, monkeypatch):
    here, read = gvdnn.read(standins / RAW), bars.Tree.read

    def moved(tree, ending, entries):
        values = read(tree, ending, entries)
        return ak.with_field(values, values.fZ + 360, "fZ") if ending == bars.POSITIONS else values

    monkeypatch.setattr(bars.Tree, "read", moved)
    assert ak.max(abs(gvdnn.read(standins / RAW).hits.z - here.hits.z)) < 1e-4


def test_filtered_files_read_like_raw_ones(standins, tmp_path):
    with h5py.File(standins / "mc.h5") as raw, h5py.File(tmp_path / "filtered.h5", "w") as filtered:
        for key in ("raw/data", "raw/ev_starts", "raw/labels", "raw/channels", "ev_ids", "prime_prty", "muons_prty"):
            raw.copy(f"nue2/{key}", filtered, f"nue2/{key.removeprefix('raw/')}")
    events, expected = gvdnn.read(f"{tmp_path}/filtered.h5:nue2"), gvdnn.read(f"{standins}/mc.h5:nue2")
    assert ak.array_equal(events[["key", "cluster", "event_id"]], expected[["key", "cluster", "event_id"]])
    assert ak.array_equal(events.hits, expected.hits[events.hits.fields])
    assert {"signal", "channel"} <= set(events.hits.fields)


def test_muons_without_cluster_centres_give_no_distances(standins, tmp_path):
    path = shutil.copyfile(standins / "mc_normed.h5", tmp_path / "muons.h5")
    with h5py.File(path, "r+") as file:
        file["val/muons_prty/individ/data"] = np.ones((18, 7), np.float32)
        file["val/muons_prty/mu_starts/data"] = np.arange(19)
    assert ak.array_equal(
        gvdnn.read(f"{path}:val").hits, gvdnn.read(f"{standins}/mc_normed.h5:val").hits, equal_nan=True
    )


@pytest.mark.parametrize(("strings", "clusters"), [(8, 17), (9, 30)])
def test_a_geometry_of_4860_channels_is_split_into_its_clusters(tmp_path, strings, clusters):
    """Either the last cluster lacks a string, or each has a ninth that stands between the clusters."""
    string, storey = np.divmod(np.arange(4860), 36)
    x = 400.0 * (string // strings) + np.array([0, 10, 20, 30, 40, 50, 60, 70, 230])[string % strings]
    positions = ak.zip({"fX": x, "fY": 0 * x, "fZ": 100 + 15.0 * storey})[np.newaxis]
    channels = ak.Array([[36 * strings, 36 * strings + 35 + 7 * 36], [4859] * 20 + [4860]])
    with uproot.recreate(tmp_path / "2024.root") as file:
        file.mktree("Events", {bars.CHANNELS: channels, bars.TIMES: 1.0 * channels, bars.CHARGES: 1.0 * channels})
        file.mktree("ArrayConfig", {bars.POSITIONS: [0]})
    with pytest.MonkeyPatch.context() as patch:  # uproot cannot write a list of objects
        patch.setattr(bars.Tree, "read", lambda *arguments: positions)
        events = gvdnn.read(tmp_path / "2024.root")
    assert events.hits[0][["x", "z"]].to_list() == [{"x": -35, "z": -262.5}, {"x": 35, "z": 262.5}]
    assert (events.cluster[1], events.n_dropped.to_list()) == (clusters - 1, [0, 1])


@pytest.mark.parametrize("names", [("train", "train/muatm"), ("muatm", "train")])
def test_a_split_and_one_of_its_classes_are_not_read_together(standins, names, tmp_path):
    sources = [f"{standins}/mc_normed.h5:{name}" for name in names]
    with pytest.raises(gvdnn.UserError, match=r"shares its events with .*mc_normed\.h5:train"):
        gvdnn.read(sources)
    with pytest.raises(gvdnn.UserError, match="shares its events"):
        gvdnn.run("predict", model="pretrained", input=sources, output=tmp_path)
    assert len(gvdnn.read([f"{standins}/mc_normed.h5:train/{name}" for name in ("muatm", "nuatm")])) > 0
