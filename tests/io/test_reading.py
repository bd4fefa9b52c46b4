"""What the reader does to events from any file: keys, exclusions, bad events and ranges."""

import shutil
from pathlib import Path

import awkward as ak
import h5py
import numpy as np
import pytest
import uproot

import gvdnn
from gvdnn.events.arrays import from_awkward
from gvdnn.events.exclusions import Exclusions
from gvdnn.events.keys import aliases, content_key
from gvdnn.events.table import Events
from gvdnn.io import joining, part
from gvdnn.io.parquet import write_events
from gvdnn.io.reading import Reader
from gvdnn.io.shards import write_shards

STANDINS = Path(__file__).parents[1] / "standins"
MC, RAW = STANDINS / "mc/nuatm/1000.root", STANDINS / "exp/s2020_c04_r0031.root"


def reader(runs=(), channels=()):
    return Reader(None, None, Exclusions.parse({"runs": runs, "channels": channels}))


def events_of(source, matched=None, **exclude):
    reading = reader(**exclude)
    return Events.concatenate(list(reading.stream(reading.parts(source), "reading", matched)))


def as_table(events):
    table = ak.to_dataframe(events.hits[[*"qtxyz", "channel"]])
    return table.reset_index().drop(columns="subentry")


@pytest.fixture(scope="module")
def mc():
    events = gvdnn.read(MC)
    return events[ak.num(events.hits) > 0]


def is_known(events, seen):
    return np.isin(aliases(events), aliases(seen)).any(axis=0)


@pytest.mark.parametrize("form", ["hdf5", "normalised", "parquet", "csv", "masked csv"])
def test_an_event_is_known_in_every_form_of_its_file_and_no_other_is(mc, tmp_path, form):
    moved = ak.with_field(mc, mc.hits.t + 1e4, ("hits", "t"))
    ak.to_parquet(moved[["hits"]], tmp_path / "a.parquet")
    as_table(moved).iloc[::-1].to_csv(tmp_path / "a.csv", index=False)
    sources = {"hdf5": f"{STANDINS}/mc.h5:nuatm", "normalised": f"{STANDINS}/mc_normed.h5:nuatm"}
    source = sources.get(form, tmp_path / f"a.{form.split()[-1]}")
    events = events_of(source, channels=["0-999"] if form == "masked csv" else [])
    assert is_known(events, from_awkward(mc)).all()
    assert not is_known(events, events_of(f"{STANDINS}/mc.h5:nue2")).any()


def test_a_measured_run_is_known_in_root_and_hdf5():
    assert is_known(events_of(RAW), events_of(f"{STANDINS}/exp.h5:exp_full")).sum() == 150


def test_only_true_repeats_share_a_content_key(mc):
    root, hdf5 = content_key(from_awkward(mc)), content_key(events_of(f"{STANDINS}/mc.h5:nuatm"))
    assert len(set(mc.key.to_list())) < len(set(root)) == len(mc)
    assert set(root) == set(hdf5)


@pytest.fixture(scope="module")
def headerless(tmp_path_factory):
    """As the collaboration's own exp.h5, whose runs stand only in the names of its parts."""
    path = shutil.copyfile(STANDINS / "exp.h5", tmp_path_factory.mktemp("headerless") / "exp.h5")
    with h5py.File(path, "r+") as file:
        del file["exp_full/header_prty"], file["exp_reco"]
    return path


def test_masked_channels_are_dropped_and_change_no_key(headerless):
    whole, masked = events_of(headerless), events_of(headerless, channels=["s2020_c04_r0031:10-40", 200])
    lost = ((whole.hits.channel >= 10) & (whole.hits.channel <= 40)) | (whole.hits.channel == 200)
    assert masked.rows.n_dropped.tolist() == whole.count(lost).tolist()
    assert lost.sum() > 100
    np.testing.assert_array_equal(aliases(masked), aliases(whole))


@pytest.mark.parametrize(
    ("exclude", "matches"),
    [
        *(({"runs": [run]}, True) for run in (31, "0031", "20-40", "s2020_c04_r0031")),
        *(({"runs": [run]}, False) for run in (310, "32-40", "s2020_c05_r0031")),
        *(({"channels": [channel]}, True) for channel in (17, "72-107", "s2020_c04_r0031:72")),  # 72 to 107 are dead
        *(({"channels": [channel]}, False) for channel in (288, 2888, "s2020_c04_r0032:17")),
    ],
)
def test_an_exclusion_that_matches_nothing_is_refused_before_and_after_reading(headerless, exclude, matches):
    reading, matched = reader(**exclude), set()
    events = events_of(headerless, matched, **exclude)
    if "runs" in exclude:
        assert set(events.rows.excluded) == {matches}
    checks = (
        lambda: reading.refuse_unmatchable(reading.parts(headerless)),
        lambda: reading.exclusions.refuse_unmatched(matched),
    )
    for check in checks:
        if matches:
            check()
        else:
            with pytest.raises(gvdnn.UserError, match=r"matches exclude\.(runs|channels)="):
                check()


def test_an_excluded_run_may_be_in_a_wrong_frame(mc, tmp_path):
    as_table(mc[:3]).assign(z=900, run=5).to_csv(tmp_path / "a.csv", index=False)
    assert events_of(tmp_path / "a.csv", runs=[5]).rows.excluded.tolist() == [True] * 3


def test_parts_without_a_run_in_their_name_leave_the_question_open():
    reading, matched = reader(channels=[1000]), set()
    reading.refuse_unmatchable(reading.parts([RAW, MC]))
    events_of(MC, matched, channels=[1000])
    assert matched == {"channels=1000"}


@pytest.mark.parametrize("channel", ["107-72", "72-", "17,18", "r31:17"])
def test_a_misspelt_exclusion_is_refused(channel):
    with pytest.raises(gvdnn.UserError, match=r"channels.*written"):
        reader(channels=[channel])


@pytest.mark.parametrize("n_events", [1, 3, 300])
def test_one_hit_outside_the_detector_marks_only_its_event(mc, tmp_path, n_events):
    table = as_table(mc[:n_events])
    table.loc[len(table) - 1, "z"] = -361
    table.to_csv(tmp_path / "a.csv", index=False)
    assert gvdnn.read(tmp_path / "a.csv").outside.to_list() == [False] * (n_events - 1) + [True]


@pytest.mark.parametrize(("n_events", "n_moved"), [(1, 1), (300, 40)])
def test_a_wrong_frame_is_refused_in_a_single_event_and_in_part_of_a_file(mc, tmp_path, n_events, n_moved):
    table = as_table(mc[:n_events])
    table.loc[table.entry < n_moved, "z"] += 360
    table.to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(gvdnn.UserError, match=f"{n_moved} of {n_events} events have such hits"):
        gvdnn.read(tmp_path / "a.csv")


def test_a_bad_event_alone_in_the_last_chunk_is_still_the_exception(mc, tmp_path, monkeypatch):
    monkeypatch.setattr(part, "CHUNK_EVENTS", 30)
    events = from_awkward(mc[:31])
    write_events(events.with_hits(z=events.hits.z + events.per_hit(np.arange(31) == 30) * 900), tmp_path / "a.parquet")
    assert gvdnn.read(tmp_path / "a.parquet").outside.to_list() == [False] * 30 + [True]


@pytest.mark.parametrize("form", ["root", "hdf5", "parquet", "csv"])
def test_a_huge_event_keeps_a_row_and_leaves_the_others_alone(mc, tmp_path, monkeypatch, form):
    ak.to_parquet(mc, tmp_path / "a.parquet")
    as_table(mc[:100]).to_csv(tmp_path / "a.csv", index=False)
    source = {"root": MC, "hdf5": f"{STANDINS}/mc.h5:nuatm"}.get(form, tmp_path / f"a.{form}")
    whole = gvdnn.read(source)
    monkeypatch.setattr(part, "MAX_EVENT_HITS", 95)
    events = gvdnn.read(source)
    unread, was_unread = events[events.n_unread > 0], np.isin(whole.entry, events.entry[events.n_unread > 0])
    assert (len(unread) > 0, ak.min(unread.n_unread) > 95, ak.count(unread.hits.q)) == (True, True, 0)
    assert ak.max(ak.num(events.hits)) <= 95
    assert ak.array_equal(events[events.n_unread == 0], whole[~was_unread], equal_nan=True)


def test_no_zeroed_sector_changes_our_parquet_unnoticed(mc, tmp_path):
    write_events(from_awkward(mc[:40]), path := tmp_path / "a.parquet")
    good = path.read_bytes()
    for place in range(512, len(good) - 8192, len(good) // 12):
        path.write_bytes(good[:place] + bytes(512) + good[place + 512 :])
        with pytest.raises(gvdnn.UserError, match=r"a\.parquet"):
            gvdnn.read(path)


def test_shards_have_checksums(mc, tmp_path):
    table = ak.to_arrow_table(mc[["hits"]][:40], extensionarray=False)
    (shard,) = write_shards([table], tmp_path)
    shard.write_bytes((good := shard.read_bytes())[:2000] + bytes(16) + good[2016:])
    with pytest.raises(gvdnn.UserError, match="CRC checksum"):
        gvdnn.read(shard)


@pytest.fixture(scope="module")
def several(mc, tmp_path_factory):
    """Sources of 40, 30 and 83 entries, and all their events."""
    folder = tmp_path_factory.mktemp("several")
    ak.to_parquet(mc[:40], folder / "a.parquet", row_group_size=16)
    as_table(mc[40:70]).to_csv(folder / "b.csv", index=False)
    sources = [folder, f"{STANDINS}/mc.h5:nue2"]
    return sources, gvdnn.read(sources)


def places(events):
    return list(zip(events.source.to_list(), events.entry.to_list(), events.hits.q.to_list(), strict=True))


@pytest.mark.parametrize(("start", "stop"), [(None, 5), (20, 45), (50, 99), (-3, None), (9, 9), (0, 10**9)])
def test_a_range_of_entries_is_a_slice_of_all_files(several, start, stop):
    sources, whole = several
    events = gvdnn.read(sources, entry_start=start, entry_stop=stop)
    assert places(events) == places(whole[start:stop])


def test_iterating_gives_the_same_events_in_steps(several):
    sources, whole = several
    steps = list(gvdnn.iterate(sources, step_size=30, entry_start=3))
    assert list(map(len, steps)) == [30, 7, 30, 30, 30, 23]
    assert [place for step in steps for place in places(step)] == places(whole[3:])
    with pytest.raises(gvdnn.UserError, match="step_size='100 MB'"):
        gvdnn.iterate(sources, step_size="100 MB")


def test_joining_in_place_gives_what_concatenating_gives(mc, monkeypatch):
    monkeypatch.setattr(joining, "MAPPED", 4000)
    chunks = list(from_awkward(mc).chunks(7))
    chunks[9] = Events(chunks[9].offsets, chunks[9].hits, chunks[9].rows.only("key", "source", "cluster"))
    chunks[20] = chunks[20].with_hits(channel=chunks[20].hits.channel + np.int64(2**40))
    joined, expected = joining.join(chunks), Events.concatenate(chunks)
    np.testing.assert_equal(
        [joined.offsets, joined.hits, joined.rows], [expected.offsets, expected.hits, expected.rows]
    )


def test_reading_needs_no_detector(mc, tmp_path, capsys):
    hits = mc.hits[:30]
    with uproot.recreate(tmp_path / "arca.root") as file:
        branches = {"hits.a": hits.q, "hits.t": hits.t} | {f"hits.pos.{axis}": 2 * hits[axis] for axis in "xyz"}
        file.mktree("E", branches | {"id": np.arange(30), "run_id": np.ones(30, int)})
    events = gvdnn.read(tmp_path / "arca.root", format="km3net")
    assert (events.hits.z.to_list(), events.attrs["detector"]) == ((2 * hits.z).to_list(), None)
    assert "not of the detector orca6" in capsys.readouterr().out
    with pytest.raises(gvdnn.UserError, match="of another detector, which detector= names"):
        gvdnn.read(tmp_path / "arca.root", format="km3net", detector="orca6")

    write_events(from_awkward(events), tmp_path / "own.parquet", {"gvdnn.detector": "arca"})
    own = gvdnn.read(tmp_path / "own.parquet")
    assert (len(own), own.attrs["detector"]) == (30, "arca")
