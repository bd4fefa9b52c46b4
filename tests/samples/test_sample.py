"""The one way to open a sample, which training, evaluation and calibration share."""

import awkward as ak
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import simulated
from training.cases import samples_of, settings_of

import gvdnn
from gvdnn.events.keys import Split
from gvdnn.events.table import Events
from gvdnn.io.parquet import write_events
from gvdnn.samples import drawing
from gvdnn.samples.sample import Sample, refuse_unmatched_exclusions
from gvdnn.samples.seen import KeySet, Seen


def read(name, source, *overrides, **options):
    sample = Sample.open(name, settings_of(f"data.{name}={source}", *overrides))
    assert sum(map(len, sample.events(**options))) == sample.account.evaluated
    return sample.account


@pytest.mark.parametrize(
    ("name", "stray", "cause"),
    [("eas", "nu_cosm", "holds up-going events"), ("nu_atm", "eas", "holds down-going events")],
)
def test_one_small_file_of_another_class_is_refused_by_name(tmp_path, name, stray, cause):
    write_events(simulated(name, 1000), tmp_path / "a.parquet")
    write_events(simulated(stray, 20), tmp_path / "stray.parquet")
    with pytest.raises(gvdnn.UserError, match=rf"stray\.parquet: {cause}.*, so it cannot be data\.{name}"):
        read(name, tmp_path)


def test_neutrinos_from_the_whole_sky_are_neutrinos(tmp_path):
    write_events(simulated("nu_atm", 300).with_rows(zenith=np.linspace(0, 180, 300)), tmp_path / "a.parquet")
    assert read("nu_atm", tmp_path).evaluated == 300


def test_repeated_events_count_once_and_the_pieces_of_one_primary_all_count(tmp_path):
    events = simulated("eas", 300).with_rows(key=np.arange(300, dtype=np.uint64) // 3)
    write_events(events, tmp_path / "a.parquet")
    write_events(events.take(np.arange(200, 100, -1)), tmp_path / "b.parquet")
    account = read("eas", tmp_path)
    assert (account.read, account.repeated, account.evaluated) == (400, 100, 300)


@given(st.lists(st.lists(st.integers(0, 40), max_size=15), max_size=12))
def test_a_key_set_knows_what_a_python_set_knows(chunks):
    keys, plain = KeySet(), set()
    for chunk in chunks:
        expected = [key not in plain and not plain.add(key) for key in chunk]
        assert keys.add(np.array(chunk, np.uint64)).tolist() == expected


@pytest.mark.parametrize("overrides", [(), ("exclude.channels=[17]",)])
def test_a_seen_event_is_known_after_its_file_is_converted_or_its_channels_are_masked(tmp_path, overrides):
    write_events(simulated("eas", 300).with_rows(key=np.arange(300, dtype=np.uint64)), tmp_path / "a.parquet")
    splits = samples_of(settings_of(f"data.eas={tmp_path}/a.parquet"), ["eas"])["eas"]
    ak.to_parquet(gvdnn.read(tmp_path / "a.parquet")[["hits"]], tmp_path / "converted.parquet")
    account = read("eas", tmp_path / "converted.parquet", *overrides, seen=Seen([splits.seen], set(), True))
    assert account.evaluated == len(splits.events[Split.TEST]) > 30


def test_a_small_sample_of_many_files_reads_few_of_them_and_does_not_depend_on_their_names(tmp_path, monkeypatch):
    monkeypatch.setattr(drawing, "FEWEST_BLOCKS", 10)
    for number, events in enumerate(simulated("eas", 5000).chunks(50)):
        write_events(events.with_rows(run=np.full(50, number)), tmp_path / f"{number}.parquet")

    def drawn(*overrides):
        settings = settings_of(f"data.eas={tmp_path}", "data.events.eas=100", *overrides)
        sample = Sample.open("eas", settings)
        events = Events.concatenate(list(sample.events()))
        refuse_unmatched_exclusions([sample], settings)
        assert sample.account.read == 5000 == len(events) + sample.account.not_drawn
        return set(events.rows.key), set(events.rows.run)

    keys, runs = drawn()
    assert (len(keys), len(runs)) == (pytest.approx(100, abs=30), 20)
    assert min(runs) < 25 < 75 < max(runs)
    for path in list(tmp_path.iterdir()):
        path.rename(path.with_stem(path.stem[::-1] + "x"))
    assert drawn(f"exclude.runs=[{min(set(range(100)) - runs)}]") == (keys, runs)
