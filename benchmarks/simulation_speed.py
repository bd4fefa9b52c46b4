"""Triggered events a second for the 2:1:1 mix, through each interface.

PYTHONPATH=tests python benchmarks/simulation_speed.py [EVENTS]

The baseline is the same simulator with `negligible=0`, which tries the trigger on every module that light can reach.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support import config_of

from gvdnn.core.console import show_table
from gvdnn.events.detector import Detector
from gvdnn.samples.old import cached
from gvdnn.simulation.samples import simulate
from gvdnn.simulation.settings import Simulation

MIX = {"eas": 0.5, "nu_atm": 0.25, "nu_cosm": 0.25}
EVENTS = int(sys.argv[1]) if len(sys.argv) > 1 else 240_000

detector = Detector.named("baikal")
simulation = Simulation.parse(config_of("simulate", "sample=eas")["simulation"])


def library(function, n_events, simulation, *more):
    """Events for each second of CPU time, and of the clock's."""
    cpu, clock = time.process_time(), time.perf_counter()
    for sample, share in MIX.items():
        for _ in function(sample, int(share * n_events), 1, detector, simulation, *more):
            pass
    return n_events / (time.process_time() - cpu), n_events / (time.perf_counter() - clock)


def command(sample, n_events):
    """Seconds of CPU time and of the clock, and the peak memory in MB, start-up included."""
    with tempfile.TemporaryDirectory() as output:
        start = time.perf_counter()
        line = [sys.executable, "-m", "gvdnn.simulate", f"sample={sample}", f"events={n_events}", f"output={output}"]
        with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"{line} failed")
        return usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss / 1024


library(simulate, 4, simulation)  # compiles
sizes = [
    ("eas", 100),
    ("eas", EVENTS // 4),
    ("eas", EVENTS),
    *((name, EVENTS) for name in ("nu_atm", "nu_cosm", "exp")),
]
commands = [(sample, f"{n:,}", *(f"{value:.1f}" for value in command(sample, n))) for sample, n in sizes]
with tempfile.TemporaryDirectory() as folder:
    rates = {
        "baseline": library(simulate, EVENTS // 100, simulation.model_copy(update={"negligible": 0.0})),
        "simulate": library(simulate, EVENTS, simulation),
        "cached, first time": library(cached, EVENTS, simulation, Path(folder)),
        "cached, again": library(cached, EVENTS, simulation, Path(folder)),
    }
rows = [
    (name, f"{cpu:,.0f}", f"{cpu / rates['baseline'][0]:.0f}", f"{clock:,.0f}") for name, (cpu, clock) in rates.items()
]
show_table("Events a second, 2:1:1", ("", "for each core", "times the baseline", "on all cores"), rows)
show_table("The command", ("sample", "events", "CPU, s", "clock, s", "memory, MB"), commands)
