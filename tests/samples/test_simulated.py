import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from simulation.cases import assert_same, setup

from gvdnn.events.table import Events
from gvdnn.samples.cache import Cache
from gvdnn.samples.simulated import cached
from gvdnn.simulation import samples
from gvdnn.simulation.samples import simulate
from gvdnn.simulation.simulator import Simulator

JOB = """
import sys, pathlib
from simulation.cases import setup
from gvdnn.samples import cache, simulated
from gvdnn.simulation import samples
samples.CHUNK_SIZE = 100
for _ in simulated.cached("nu_atm", int(sys.argv[2]), 1, *setup(), cache.Cache(pathlib.Path(sys.argv[1]), 1)):
    pass
"""


@pytest.fixture(autouse=True)
def made(monkeypatch):
    """The numbers of the chunks that have been simulated, which are small."""
    numbers, make = [], Simulator.__call__
    monkeypatch.setattr(samples, "CHUNK_SIZE", 100)
    monkeypatch.setattr(Simulator, "__call__", lambda self, chunk: numbers.append(chunk.number) or make(self, chunk))
    return numbers


def fetch(folder, *overrides, name="nu_atm", n_events=250, seed=1):
    with Cache(folder, 1) as cache:
        return Events.concatenate(list(cached(name, n_events, seed, *setup(*overrides), cache)))


def fresh(name="nu_atm", n_events=250):
    return Events.concatenate(list(simulate(name, n_events, 1, *setup())))


@pytest.mark.parametrize("name", ["nu_atm", "exp"])
def test_the_cache_gives_the_simulators_events_and_makes_them_once(tmp_path, made, name):
    first, again = fetch(tmp_path, name=name), fetch(tmp_path, name=name)
    assert sorted(made) == [0, 1, 2]
    assert_same(first, fresh(name))
    assert_same(again, first)


def test_a_larger_sample_reuses_the_full_chunks(tmp_path, made):
    fetch(tmp_path)
    larger = fetch(tmp_path, n_events=400)
    assert sorted(made) == [0, 1, 2, 2, 3]
    assert_same(larger, fresh(n_events=400))


@pytest.mark.parametrize(
    "override", ["nu_atm.spectral_index=3", "muons.min_shower=3", "negligible=0.001", "detector.trigger.high=4"]
)
def test_changed_settings_get_their_own_events(tmp_path, override):
    assert not set(fetch(tmp_path).rows.key) >= set(fetch(tmp_path, override).rows.key)


def test_seeds_get_their_own_events(tmp_path):
    assert not set(fetch(tmp_path).rows.key) & set(fetch(tmp_path, seed=2).rows.key)


def test_another_samples_settings_do_not_matter(tmp_path, made):
    fetch(tmp_path)
    fetch(tmp_path, "exp.distortions.time_smear_ns=5", "eas.horizon=true")
    assert len(made) == 3


def test_a_new_version_simulates_anew(tmp_path, made, monkeypatch):
    fetch(tmp_path)
    monkeypatch.setattr("gvdnn.samples.cache.VERSION", -1)
    fetch(tmp_path)
    assert len(made) == 6


def test_damaged_files_are_made_anew(tmp_path, made):
    expected = fetch(tmp_path)
    cut, flipped, _ = sorted(tmp_path.glob("*/*.parquet"))
    cut.write_bytes(cut.read_bytes()[:1000])
    content = bytearray(flipped.read_bytes())
    content[5000] ^= 1
    flipped.write_bytes(content)
    assert_same(fetch(tmp_path), expected)
    assert sorted(made[3:]) == [0, 1]


def test_two_jobs_share_the_cache_and_one_is_killed(tmp_path, made):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    short, endless = (
        subprocess.Popen([sys.executable, "-c", JOB, tmp_path, n_events], env=environment, stderr=subprocess.DEVNULL)
        for n_events in ("2000", "1000000000")
    )
    with short, endless:
        while len(list(tmp_path.glob("*/*.parquet"))) < 10 and endless.poll() is None:
            time.sleep(0.01)
        endless.kill()
    assert short.returncode == 0
    events = fetch(tmp_path, n_events=2000)
    assert not made
    assert_same(events, fresh(n_events=2000))
