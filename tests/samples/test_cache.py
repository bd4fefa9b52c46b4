import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support import simulated
from training.cases import samples_of, settings_of

from gvdnn.events.calibration import Calibration
from gvdnn.events.keys import Split, split_of
from gvdnn.pipeline.stage import load_stages
from gvdnn.samples.cache import VERSION, Cache
from gvdnn.samples.store import stored

RELEASED = Path(__file__).parents[1] / "released/files"


def test_jobs_that_want_one_sample_make_it_once_and_get_it_whole(tmp_path):
    events, calls = simulated("eas", 300), []

    def make(remarks):
        calls.append(remarks.notes.append("said"))
        yield from events.chunks(43)

    def job(_=None):
        with Cache(tmp_path, 1) as cache:
            return stored(cache, "same", make)

    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(job, range(3)))
    assert len(calls) == 1
    for split in Split:
        expected, got = events.take(split_of(events.rows.key) == split), results[2].splits[split]
        np.testing.assert_equal(
            [got.offsets, dict(got.hits), dict(got.rows)], [expected.offsets, dict(expected.hits), dict(expected.rows)]
        )
    assert results[1].remarks.notes == ["said"]

    next(tmp_path.glob("*/TEST.hits.q")).unlink()  # as a purge of the scratch disk would
    assert len(job().splits[Split.TEST].hits.q)
    next(tmp_path.glob("*/index.json")).write_text("")  # as a power cut would
    assert len(job().splits[Split.TEST].hits.q)
    assert len(calls) == 3


def test_the_cache_stays_within_its_size_and_spares_what_is_in_use_or_not_its_own(tmp_path):
    def fill(cache, name):
        (folder := cache.entry("sample", name)).joinpath("content").write_bytes(bytes(1000))
        return folder

    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/thesis.tex").write_bytes(bytes(9000))
    with Cache(tmp_path, 3500e-9) as long_job:
        os.utime(used := fill(long_job, "used"), (0, 0))
        folders = {}
        for age, name in enumerate(("a", "b", "a", "c"), 1):
            with Cache(tmp_path, 3500e-9) as job:
                folders[name] = fill(job, name)
                os.utime(folders[name], (age, age))
    assert set(tmp_path.iterdir()) == {tmp_path / "mine", used, folders["a"], folders["c"]}


def test_the_version_rises_whenever_a_stored_sample_would_change(tmp_path):
    """If this fails, raise `VERSION` and only then update the figures: users' caches hold the old events."""
    training = settings_of(f"data.nu_cosm={RELEASED}/events/nu_cosm", f"cache={tmp_path}")
    splits = samples_of(training, ["nu_cosm"], Calibration.read(RELEASED / "calibration.json", "baikal"))["nu_cosm"]
    with training.open_cache() as cache:
        filtered = splits.filtered_by(load_stages(RELEASED / "model")["noise_filter"], 5, cache).events[Split.TRAIN]
    events = splits.events[Split.TRAIN]
    columns = {**filtered.hits, **filtered.rows}
    names = hashlib.sha256(" ".join(f"{name}:{columns[name].dtype}" for name in sorted(columns)).encode()).hexdigest()
    counts = len(events.hits.t), len(filtered.hits.t), int(events.rows.in_domain.sum()), int(splits.seen.sum() % 10_000)
    assert (VERSION, names[:8], counts) == (2, "2baf1c09", (2357, 404, 32, 1322))
    sums = [np.nansum(np.abs(events.hits[name]), dtype=float) for name in ("q", "t", "x", "y", "z", "t_res")]
    assert sums == pytest.approx([11765.4, 2421083, 77431.5, 77350.4, 309817.5, 2475578], rel=1e-4)
