"""What tests of several packages build their cases from."""

import subprocess
import sys
from functools import cache

import numpy as np
from hydra import compose, initialize_config_module
from omegaconf import OmegaConf

from gvdnn.events.detector import Detector
from gvdnn.events.table import Columns, Events, offsets_of
from gvdnn.runs.arguments import as_overrides
from gvdnn.simulation.samples import simulate
from gvdnn.simulation.settings import Simulation

SMALL_SAMPLES = ("data.events.eas=4000", "data.events.nu_atm=3000", "data.events.nu_cosm=2000", "data.events.exp=1000")


def run_command(folder, verb, *arguments):
    command = [sys.executable, "-m", f"gvdnn.{verb}", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)


def config_of(verb, *overrides):
    """The plain config that a command would get."""
    with initialize_config_module("gvdnn.conf", version_base="1.3"):
        composed = compose(verb, as_overrides(["output=unused", *map(str, overrides)]))
    config = OmegaConf.to_container(composed, resolve=True)
    del config["output"]
    return config


@cache
def simulated(sample, n_events, seed=7):
    simulation = Simulation.parse(config_of("train")["simulation"])
    return Events.concatenate(list(simulate(sample, n_events, seed, Detector.named("baikal"), simulation)))


def random_events(counts, seed=0):
    """Unprepared events with so many hits each, on the modules of Baikal-GVD."""
    random, n_hits = np.random.default_rng(seed), sum(counts)
    x, y, z = random.choice(Detector.named("baikal").geometry.positions(), n_hits).T
    hits = Columns(q=random.exponential(2, n_hits), t=random.uniform(-1000, 1000, n_hits), x=x, y=y, z=z)
    return Events(offsets_of(np.array(counts, int)), hits, Columns())
