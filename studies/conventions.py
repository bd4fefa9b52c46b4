"""How often the check of conventions refuses honest events, and how few events show each fault.

python studies/conventions.py [events of each class]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import gvdnn
from gvdnn.core.console import progress, show_table
from gvdnn.events.arrays import from_awkward
from gvdnn.events.conventions import FIRST_HITS, MARGIN, Conventions, measure
from gvdnn.events.distortions import Distortions
from gvdnn.events.table import FEATURES, Columns, Events

HONEST_SIZES = (1, 2, 3, 5, 10, 30, 100, 400, 10_000)
FAULT_SIZES = (1, 2, 3, 5, 10, 20, 30, 50, 70, 100, 150, 200, 400)
# The ends of the ranges that `systematics.strengths` scans, all at once.
QUIET = Distortions.only(noise_scale=0.5, noise_spread=0.5, dead_share=0.2, efficiency_spread=0.2, charge_scale=0.8)
LOUD = Distortions.only(
    noise_scale=1.5,
    afterpulses=0.05,
    repeated_pulses=0.4,
    charge_scale=1.2,
    light_yield=1.2,
    time_smear_ns=40,
    scattering_delay_ns_per_m=1,
    tilt_degrees=1,
)


def simulated(sample, n_events):
    with tempfile.TemporaryDirectory() as scratch:
        output = gvdnn.run("simulate", sample=sample, events=n_events, seed=0, output=Path(scratch) / "events").output
        return from_awkward(gvdnn.read(output))


def bare(events):
    return Events(events.offsets, events.hits.only(*FEATURES, "channel"), Columns())


def refused(conventions, events, size, most=None):
    """Return how many whole chunks of `size` events are refused, and how many there are."""
    chunks = [events.cut(start, start + size) for start in range(0, len(events) - size + 1, size)[:most]]
    return sum(bool(conventions.mismatches(chunk)) for chunk in chunks), len(chunks)


def odd_fraction(conventions, events):
    """Return the largest fraction of events that one quantity puts beyond the limits of a large sample."""
    measured = measure(events, np.flatnonzero(events.n_hits >= FIRST_HITS))
    usual = conventions.usual.items()
    return max(np.mean((measured[name] < u.low / MARGIN) | (measured[name] > u.high * MARGIN)) for name, u in usual)


def false_alarms(conventions, samples):
    rows = []
    with progress("honest samples", len(samples), "samples") as bar:
        for name, events in samples.items():
            counts = ("{} / {:,}".format(*refused(conventions, bare(events), size)) for size in HONEST_SIZES)
            rows.append((name, *counts, f"{odd_fraction(conventions, events):.2%}"))
            bar.update()
    show_table("Honest chunks that are refused, by their size", ("", *map(str, HONEST_SIZES), "odd events"), rows)


def faults_in(events):
    q, t, x, y, z = (events.hits[name] for name in FEATURES)
    yield "z as a depth", events.with_hits(z=-z)
    yield "charges 25 times too large", events.with_hits(q=25 * q)
    yield "charges 3 times too large", events.with_hits(q=3 * q)
    yield "charges 2 times too large", events.with_hits(q=2 * q)
    yield "charges 10 times too small", events.with_hits(q=q / 10)
    yield "charges all zero", events.with_hits(q=0 * q)
    yield "times in ticks of 5 ns", events.with_hits(t=t / 5)
    yield "times in ticks of 2 ns", events.with_hits(t=t / 2)
    yield "times in units of 0.1 ns", events.with_hits(t=t * 10)
    yield "z in storeys", events.with_hits(z=z / 15)
    yield "x and z swapped", events.with_hits(x=z, z=x)
    yield "x and y swapped", events.with_hits(x=y, y=x)
    yield "every hit twice", Events(2 * events.offsets, events.hits.take(np.arange(len(t)).repeat(2)), events.rows)


def smallest_samples(conventions, samples):
    def smallest(events):
        shown = (size for size in FAULT_SIZES if np.divide(*refused(conventions, events, size, most=100)) >= 0.99)
        return next(shown, "never")

    found = [{name: smallest(faulty) for name, faulty in faults_in(bare(events))} for events in samples.values()]
    rows = [(name, *(sizes[name] for sizes in found)) for name in found[0]]
    show_table("Events that show a fault in 99% of up to 100 trials", ("", *samples), rows)


def main(n_events=20_000):
    samples = {name: simulated(name, n_events) for name in ("eas", "nu_atm", "nu_cosm", "exp", "noise", "flash")}
    conventions = Conventions.of(Events.concatenate([samples[name] for name in ("eas", "nu_atm", "nu_cosm")]))
    cosmic = samples["nu_cosm"]
    samples["brightest 2% of nu_cosm"] = cosmic.take(np.argsort(-cosmic.n_hits)[: n_events // 50])
    samples["nu_cosm, loud"], samples["nu_cosm, quiet"] = LOUD.apply(cosmic, seed=1), QUIET.apply(cosmic, seed=1)
    false_alarms(conventions, samples)
    smallest_samples(conventions, {name: samples[name] for name in ("eas", "exp")})


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
