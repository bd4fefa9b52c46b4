import numpy as np
import pandas as pd
import pytest

import gvdnn
from gvdnn.events.detector import Detector
from gvdnn.events.sky import to_sky
from gvdnn.simulation import samples

START = "observation.start=2020-06-01T03:00+03:00"


@pytest.fixture
def simulate(tmp_path, monkeypatch):
    monkeypatch.setattr(samples, "CHUNK_SIZE", 100)

    def run(*overrides, output="out"):
        gvdnn.run("simulate", "sample=exp", "events=200", "seed=1", *overrides, output=tmp_path / output)
        return pd.read_parquet(tmp_path / output), pd.read_parquet(tmp_path / output / "_truth")

    return run


def source(ra, dec):
    return f"observation.source={{ra:{ra},dec:{dec},share:0.1}}"


def test_runs_have_time_stamps_and_a_source_changes_only_the_events_that_it_replaces(simulate):
    plain, _ = simulate(output="plain")
    data, truth = simulate(START, source(80, -60), "observation.first_run=5")
    assert set(data) - set(plain) == {"season", "cluster", "run", "time_ns"}
    assert (data.run.tolist(), data.time_ns.is_monotonic_increasing) == (100 * [5] + 100 * [6], True)
    for hours, (_, run) in zip((0, 7), data.groupby("run"), strict=True):
        seconds = (run.time_ns - pd.Timestamp(2020, 6, 1, hours).value) / 1e9
        assert 0 <= seconds.min() < 0.9 * run.live_time.sum() < seconds.max() <= run.live_time.sum()

    from_source = truth[truth.origin == "source"]
    assert 10 < len(from_source) < 35
    assert (data.key != plain.key).equals(truth.origin == "source")
    ra, dec = to_sky(from_source.zenith, from_source.azimuth, from_source.time_ns, Detector.named("baikal").site)
    np.testing.assert_allclose([ra - 80, dec + 60], 0, atol=1e-3)


def test_a_source_that_never_sets_gives_no_neutrinos(simulate):
    assert "source" not in set(simulate(START, source(80, 60))[1].origin)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ((source(80, -60),), "observation.source.ra has no effect without observation.start"),
        ((START, "sample=eas"), "observation.start has no effect with sample=eas"),
        ((START, "observation.source.ra=80"), "a source needs all of ra, dec and share"),
        (("observation.start=2020",), "must be a date from 1980"),
        ((START, "observation.hours_apart=1e-6"), "more than observation.hours_apart"),
    ],
)
def test_settings_that_cannot_work_are_refused(simulate, overrides, message):
    with pytest.raises(gvdnn.UserError, match=message):
        simulate(*overrides)
