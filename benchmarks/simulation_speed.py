"""Triggered events a second for each sample, made on all cores and not written.

python benchmarks/simulation_speed.py [EVENTS]

No public program simulates this detector, so there is no baseline, and the rates stand alone.
"""

import sys
import time

import gvdnn
from gvdnn.core.console import show_table
from gvdnn.events.detector import Detector
from gvdnn.simulation.samples import each_chunk
from gvdnn.simulation.settings import Simulation
from gvdnn.simulation.simulator import SAMPLES, Chunk, Simulator

N_EVENTS = int(sys.argv[1]) if len(sys.argv) > 1 else 40_000

simulation = Simulation.parse(gvdnn.configure("simulate", "sample=eas")["simulation"])
rows = []
for sample in SAMPLES:
    simulator = Simulator(sample, Detector.named("baikal"), simulation)
    simulator(Chunk(0, 0, 10))  # compiles
    cpu, clock = time.process_time(), time.perf_counter()
    n_events = sum(map(len, each_chunk(simulator, N_EVENTS, 1, sample)))
    cpu, clock = time.process_time() - cpu, time.perf_counter() - clock
    rows.append((sample, f"{n_events / cpu:,.0f}", f"{n_events / clock:,.0f}"))
show_table("Triggered events", ("sample", "for each CPU second", "a second on all cores"), rows)
