"""How many events of each simulated class a model takes for neutrinos, and from which zeniths the EAS among them come.

python studies/simulation_backgrounds.py MODEL [--scale FACTOR] [--picture FILE] [KEY=VALUE ...]
"""

import argparse
from itertools import pairwise

import numpy as np
import pandas as pd

import gvdnn
from gvdnn.core.console import show_table
from gvdnn.events.detector import Detector
from gvdnn.pipeline.status import Status
from gvdnn.reports.style import panels, styled
from gvdnn.simulation.samples import simulate
from gvdnn.simulation.settings import Simulation
from gvdnn.statistics.estimates import Proportion

SIZES = {"eas": 1_000_000, "noise": 300_000, "flash": 5000, "double_eas": 50_000, "nu_atm": 30_000, "nu_cosm": 5000}
HORIZON_SIZE = 100_000
ZENITHS = (90, 94, 96, 100, 105, 110, 120, 180)


def scored(pipeline, sample, n_events, overrides):
    """Return a row for each event."""
    config = gvdnn.configure("simulate", f"sample={sample}", "seed=1", *overrides)
    detector, simulation = Detector.named(config["detector"]), Simulation.parse(config["simulation"])
    tables = []
    for events in simulate(sample, n_events, config["seed"], detector, simulation):
        table = pd.DataFrame(events.rows.only("zenith", "weight", "live_time")).astype(float)
        tables.append(table.assign(candidate=pipeline.judge(events, cascade=True).status == Status.candidate))
    return pd.concat(tables, ignore_index=True)


def row(name, table, days):
    share = Proportion.weighted(table.candidate.to_numpy(), table.weight.to_numpy())
    triggers = table.weight.sum() / days
    counts = f"{table.candidate.sum():,} of {len(table):,}"
    return name, f"{triggers:.3g}", counts, f"{share:.2g}", f"{share.times(triggers):.2g}"


@styled()
def draw(plain, weighted, path):
    figure, (axes,) = panels(1, 1, height=3.2)
    bins = np.arange(90, 181, 2)
    for table, weights, label in (
        (weighted, np.full(len(weighted), 1 / len(weighted)), "horizon sample, as drawn"),
        (weighted, weighted.weight / weighted.weight.sum(), "with its weights"),
    ):
        axes.stairs(np.histogram(table.zenith, bins, weights=weights)[0], bins, label=label)
    counts = np.histogram(plain.zenith, bins)[0]
    axes.errorbar(bins[:-1] + 1, counts / len(plain), np.sqrt(counts) / len(plain), fmt="k.", label="plain sample")
    axes.set(yscale="log", ylim=(1e-8, 1), xlabel="zenith, degrees", ylabel="fraction of simulated EAS")
    axes.legend()
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a folder with all three stages")
    parser.add_argument("--scale", type=float, default=1.0, help="a factor on the samples' sizes")
    parser.add_argument("--picture")
    parser.add_argument("overrides", nargs="*", help="as for gvdnn simulate")
    arguments = parser.parse_intermixed_args()
    pipeline, overrides = gvdnn.Pipeline.load(arguments.model), arguments.overrides

    tables = {name: scored(pipeline, name, round(size * arguments.scale), overrides) for name, size in SIZES.items()}
    header = ("triggers a day", "candidates", "fraction (90% interval)", "candidates a day")
    rows = [row(name, table, table.live_time.sum() / 86_400) for name, table in tables.items()]
    show_table("Simulated events", ("sample", *header), rows)

    horizon = scored(
        pipeline, "eas", round(HORIZON_SIZE * arguments.scale), [*overrides, "simulation.eas.horizon=true"]
    )
    days = horizon.live_time.sum() / 86_400
    rows = [row(f"{a} to {b}", horizon[horizon.zenith.between(a, b)], days) for a, b in pairwise(ZENITHS)]
    show_table("The horizon sample", ("zenith", *header), rows)
    if arguments.picture:
        draw(tables["eas"], horizon, arguments.picture)


if __name__ == "__main__":
    main()
