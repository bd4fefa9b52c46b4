"""Does the weighted horizon sample agree with the plain one, and how many times fewer events does it need?

PYTHONPATH=tests python benchmarks/simulation_horizon.py MODEL [--events N] [--picture FILE] [KEY=VALUE ...]

A fake is an EAS that passes the first stage, has h8s3 on the noise filter's hits, and reaches a threshold on the last
score. Each threshold is set on one weighted sample, and the rates and their variances are measured on other events.
"""

import argparse

import numpy as np
import pandas as pd
from support import config_of

import gvdnn
from gvdnn.core.console import show_table
from gvdnn.events.detector import Detector
from gvdnn.events.selection import Selection
from gvdnn.reports.style import panels, styled
from gvdnn.simulation.samples import simulate
from gvdnn.simulation.settings import Simulation

FAKE_RATES = (1e-4, 1e-5, 1e-6)  # of triggered EAS
SHARES = (
    *("zenith < 100", "zenith < 110", "zenith > 150", "n_muons == 1", "n_muons > 10"),
    *("h8s3", "energy > 1e5", "hits > 100"),
)


def scored(pipeline, chunks):
    tables = []
    for events in chunks:
        table = pd.DataFrame(events.rows.only("zenith", "energy", "n_muons", "weight")).astype(float)
        table["hits"], table["h8s3"] = events.n_hits, Selection(8, 3).passes(events, events.hits.signal)
        table["score"] = np.nan_to_num(pipeline.judge(events, cascade=True).nu_logit, nan=-np.inf)
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def share(table, which):
    """With its variance for one event."""
    weight = table.weight / table.weight.mean()
    value = np.mean(weight * which)
    return value, np.mean((weight * (which - value)) ** 2)


def agreement(plain, weighted):
    for query in SHARES:
        (one, one_variance), (other, other_variance) = (share(table, table.eval(query)) for table in (plain, weighted))
        error = np.sqrt(one_variance / len(plain) + other_variance / len(weighted))
        yield query, f"{one:.3%}", f"{other:.3%}", f"{(other - one) / error:+.1f}"


def savings(plain, weighted, setting):
    ranked = setting[np.isfinite(setting.score)].sort_values("score", ascending=False)
    rates = ranked.weight.cumsum() / setting.weight.sum()
    for rate in FAKE_RATES:
        if rate > rates.max():
            continue
        threshold = ranked.score[rates >= rate].iloc[0]
        cells = []
        for table in (plain, weighted):
            value, variance = share(table, table.score > threshold)
            cells.append(f"{value:.1e} +- {np.sqrt(variance / len(table)):.1e} ({np.sum(table.score > threshold)})")
        value, variance = share(weighted, weighted.score > threshold)
        # The variance knows nothing of steep fakes that happened not to be drawn, and one of them weighs a lot.
        heaviest = weighted.weight.max() / weighted.weight.mean()
        cautious = (value + heaviest / len(weighted)) / (variance + heaviest**2 / len(weighted))
        yield f"{rate:.0e}", *cells, f"{value * (1 - value) / variance:.1f}", f"{cautious:.1f}"


@styled()
def draw(plain, weighted, path):
    figure, (zenith, score) = panels(1, 2, height=3.2)
    scores = weighted.score[np.isfinite(weighted.score)]
    for ax, column, bins in (
        (zenith, "zenith", np.arange(94, 181, 2)),
        (score, "score", np.linspace(scores.quantile(0.01), scores.max(), 25)),
    ):
        total = weighted.weight.sum()
        ax.stairs(np.histogram(weighted[column], bins)[0] / len(weighted), bins, label="horizon sample, as drawn")
        ax.stairs(np.histogram(weighted[column], bins, weights=weighted.weight / total)[0], bins, label="weighted")
        counts, centres = np.histogram(plain[column], bins)[0], (bins[1:] + bins[:-1]) / 2
        ax.errorbar(centres, counts / len(plain), np.sqrt(counts) / len(plain), fmt="k.", label="plain sample")
        ax.set(yscale="log", ylabel="share of simulated EAS")
    zenith.set(xlabel="zenith, degrees")
    score.set(xlabel="the last stage's logit")
    zenith.legend()
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a folder with all three stages")
    parser.add_argument("--events", type=int, default=200_000, help="in each of three samples")
    parser.add_argument("--picture")
    parser.add_argument("overrides", nargs="*", help="as for gvdnn.simulate")
    arguments = parser.parse_intermixed_args()
    pipeline = gvdnn.Pipeline.load(arguments.model)

    def sample(seed, horizon):
        config = config_of("simulate", "sample=eas", *arguments.overrides, f"simulation.eas.horizon={horizon}")
        detector, simulation = Detector.named(config["detector"]), Simulation.parse(config["simulation"])
        return scored(pipeline, simulate("eas", arguments.events, config["seed"] + seed, detector, simulation))

    plain, weighted, setting = sample(0, False), sample(1, True), sample(2, True)
    title = f"Shares of {arguments.events:,} simulated EAS"
    show_table(title, ("", "plain", "weighted", "difference in sigma"), agreement(plain, weighted))
    header = ("asked for", "plain", "weighted", "times fewer events", "with one more steep fake")
    show_table("Fake rates, their standard errors and (fakes)", header, savings(plain, weighted, setting))
    if arguments.picture:
        draw(plain, weighted, arguments.picture)


if __name__ == "__main__":
    main()
