"""The simulator's figures beside the collaboration's, and a picture of the samples.

python studies/simulation_fidelity.py [--events N] [--model DIR] [--picture FILE] [KEY=VALUE ...]
"""

import argparse

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

import gvdnn
from gvdnn.core.console import show_table
from gvdnn.events.detector import Detector
from gvdnn.events.selection import Selection, count_strings
from gvdnn.reports.style import panels, styled
from gvdnn.simulation.air_showers import BundleFlux
from gvdnn.simulation.apparatus import Apparatus
from gvdnn.simulation.muons import Losses, count_arrivals, propagate
from gvdnn.simulation.response import respond
from gvdnn.simulation.samples import simulate
from gvdnn.simulation.settings import Simulation
from gvdnn.simulation.tracks import counted_muons

SAMPLES = ("eas", "nu_atm", "nu_cosm", "exp")
MIX = {"eas": 0.58, "nu_atm": 0.33, "nu_cosm": 0.09}
SHARE, CENTRE = 0.25, 0.10  # the tolerances for fractions, and for medians, means and spreads
H8S3 = Selection(8, 3)


def summary(events, pipeline):
    """A row for each event."""
    hits, owner = events.hits, events.per_hit(np.arange(len(events)))
    table = pd.DataFrame(events.rows.only("zenith", "energy", "n_muons", "weight", "live_time"))
    table["hits"], table["signal"] = events.n_hits, events.count(hits.signal)
    table["h8s3"] = H8S3.passes(events, hits.signal)
    table["modules"] = count_strings(events.with_hits(string=hits.channel), hits.signal)
    q = np.minimum(hits.q, 100)
    for name, values in {"q": q, "q2": q**2, "t2": hits.t**2, "z": hits.z, "z2": hits.z**2}.items():
        table[name] = np.bincount(owner, values, len(events))
    table["signal_q"] = np.bincount(owner, q * hits.signal, len(events))
    if pipeline:
        verdicts = pipeline.judge(events, cascade=False).rows
        table["found"], table["nu_logit"] = verdicts.rows.n_signal_hits, verdicts.rows.nu_logit
        table["selected"] = (verdicts.rows.n_signal_hits >= H8S3.hits) & (
            verdicts.rows.n_signal_strings >= H8S3.strings
        )
    return table


def without_network(tables):
    """Rows of (name, ours, theirs, tolerance)."""
    eas, exp = tables["eas"], tables["exp"]
    yield "hits per event, median: eas", eas.hits.median(), 75, CENTRE
    yield "hits per event, median: exp", exp.hits.median(), 51, CENTRE
    for name, theirs in zip(MIX, (19, 3.8, 45), strict=True):
        yield f"h8s3 on truth, %: {name}", 100 * tables[name].h8s3.mean(), theirs, SHARE
    for name, theirs in zip(MIX, (144, 27, 53), strict=True):
        zenith = tables[name].query("signal >= 5").zenith.median()
        yield f"zenith with 5 or more signal hits, median: {name}", zenith, theirs, CENTRE
    for name, theirs in zip(SAMPLES, (0.14, 0.005, 1.4, 0.08), strict=True):
        long = tables[name].hits > 128
        yield f"over 128 hits, %: {name} ({long.sum():,} events)", 100 * long.mean(), theirs, SHARE

    mix = sum(share * tables[name].mean() for name, share in MIX.items())
    yield "mix: hits per event", mix.hits, 76.6, CENTRE
    yield "mix: signal hits per event", mix.signal, 5.5, CENTRE
    for name, label, mean, spread in (("q", "charge up to 100 p.e.", 1.295, 3.67), ("z", "z in m", 30.9, 154.6)):
        yield f"mix: {label}, mean", mix[name] / mix.hits, mean, CENTRE
        variance = mix[f"{name}2"] / mix.hits - (mix[name] / mix.hits) ** 2
        yield f"mix: {label}, spread", variance**0.5, spread, CENTRE
    yield "mix: time in ns, spread", (mix.t2 / mix.hits) ** 0.5, 1386, CENTRE

    for low, high, theirs in ((1, 1, 55), (2, 2, 14), (3, 5, 14), (6, 10, 8), (11, 400, 9)):
        yield f"eas with {low} to {high} muons, %", 100 * eas.n_muons.between(low, high).mean(), theirs, SHARE
    selected = eas[eas.h8s3]
    for low, high, theirs in ((95, 105, 0.75), (105, 120, 14), (120, 150, 64), (150, 180, 21)):
        share = selected.zenith.between(low, high).mean()
        yield f"eas at h8s3 with a zenith of {low} to {high}, %", 100 * share, theirs, SHARE
    for name, theirs in (("eas", 3.5), ("exp", 21)):
        share = tables[name].query("h8s3").eval("signal > 1.2 * modules").mean()
        yield f"over 1.2 signal hits a module at h8s3, %: {name}", 100 * share, theirs, SHARE
    measured, simulated = (table.query("h8s3").sum() for table in (exp, eas))
    ratio = measured.signal_q / measured.signal / (simulated.signal_q / simulated.signal)
    yield "charge per signal hit at h8s3, exp over eas", ratio, 1.12, CENTRE


def noise_and_bundles(detector, simulation, seed):
    events = next(simulate("nu_atm", 10_000, seed, detector, simulation))
    noise = events.hits.take(~events.hits.signal)
    exposure = len(events) * len(detector.geometry.positions()) * detector.trigger.window
    yield "noise in kHz a module, dead ones counted", 1e6 * len(noise.q) / exposure, 49, CENTRE
    top, bottom = (np.sum(noise.z == end) for end in (noise.z.max(), noise.z.min()))
    yield "noise at the top over that at the bottom", top / bottom, 2, CENTRE
    yield "noise charge, median", np.median(noise.q), 0.97, CENTRE
    yield "noise charge, 5% point", np.quantile(noise.q, 0.05), 0.31, CENTRE
    apparatus, losses, rng = (
        Apparatus.of(detector, simulation),
        Losses.of(simulation.muons),
        np.random.default_rng(seed),
    )
    primaries = BundleFlux(simulation.eas, apparatus, losses).draw(2_000_000, rng)
    batch = propagate(*primaries, losses, apparatus.cluster, rng)
    fired, _, _ = respond(batch, apparatus, rng)
    count_arrivals(batch, fired, apparatus.cluster)
    muons = counted_muons(batch, fired)
    bundles = np.split(np.column_stack([muons.hits.u, muons.hits.v]), muons.offsets[1:-1])
    separations = [np.median(pdist(bundle)) for bundle in bundles if len(bundle) > 1]
    yield "distance between a bundle's muons in m, median", np.median(separations), 23, CENTRE


def with_network(tables, horizon):
    selected = {name: table[table.selected] for name, table in tables.items()}
    for name, theirs in zip(SAMPLES, (9, 0.9, 25, 2.5), strict=True):
        yield f"h8s3 on network hits, %: {name}", 100 * tables[name].selected.mean(), theirs, None
    for name, theirs in zip(SAMPLES, (13, 9, 15, 13), strict=True):
        yield f"network hits at h8s3, median: {name}", selected[name].found.median(), theirs, None
    yield "bundles among those eas, %", 100 * np.mean(selected["eas"].n_muons > 1), 98, None
    yield "muons of those eas, median", selected["eas"].n_muons.median(), 14, None
    yield "those eas a second (theirs: measured)", len(selected["eas"]) / tables["eas"].live_time.sum(), 1.46, None
    for low, high, theirs in ((90, 95, 19), (95, 100, 5), (100, 105, 1.5), (110, 120, 0.07)):
        band = horizon[horizon.selected & horizon.zenith.between(low, high)]
        passed = band.nu_logit > np.log(0.8 / 0.2)
        name = f"those eas above a last score of 0.8 at {low} to {high}, % ({passed.sum()} of {len(band):,})"
        yield name, 100 * band.weight[passed].sum() / band.weight.sum() if len(band) else np.nan, theirs, None


@styled()
def draw(tables, path):
    figure, axes = panels(2, 2, height=2.8)
    for ax, (column, label, bins, scale) in zip(
        axes,
        (
            ("hits", "hits", np.arange(20, 200, 4), "linear"),
            ("signal", "signal hits", np.arange(0, 101, 2), "linear"),
            ("zenith", "zenith, degrees (below 90 is up-going)", np.arange(0, 181, 3), "linear"),
            ("energy", "energy of the primary, GeV", np.geomspace(20, 1e8, 34), "log"),
        ),
        strict=True,
    ):
        for name, table in tables.items():
            if name in MIX or column in ("hits", "signal"):
                ax.stairs(np.histogram(table[column], bins)[0] / len(table), bins, label=name)
        ax.set(xlabel=label, xscale=scale, yscale="log", ylim=(1e-5, 1), ylabel="fraction of simulated triggers")
    axes[1].legend(ncols=2)
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=200_000, help="of each sample")
    parser.add_argument("--model", help="a folder with all three stages, for the figures that need a network")
    parser.add_argument("--scored", type=int, default=20_000, help="events of each sample that the model scores")
    parser.add_argument("--picture")
    parser.add_argument("overrides", nargs="*", help="as for gvdnn.simulate")
    arguments = parser.parse_intermixed_args()
    config = gvdnn.configure("simulate", "sample=eas", "seed=1", *arguments.overrides)
    detector, simulation = Detector.named(config["detector"]), Simulation.parse(config["simulation"])

    def table(sample, n_events, pipeline=None, simulation=simulation):
        chunks = simulate(sample, n_events, config["seed"], detector, simulation, truth=True)
        return pd.concat([summary(events, pipeline) for events in chunks], ignore_index=True)

    tables = {sample: table(sample, arguments.events) for sample in SAMPLES}
    figures = [*without_network(tables), *noise_and_bundles(detector, simulation, config["seed"])]
    if arguments.model:
        pipeline = gvdnn.Pipeline.load(arguments.model)
        boosted = simulation.model_copy(update={"eas": simulation.eas.model_copy(update={"horizon": True})})
        scored = {sample: table(sample, arguments.scored, pipeline) for sample in SAMPLES}
        figures += with_network(scored, table("eas", arguments.scored, pipeline, boosted))
    rows = []
    for name, ours, theirs, tolerance in figures:
        verdict = (
            f"{'within' if abs(ours / theirs - 1) <= tolerance else 'OUTSIDE'} {tolerance:.0%}" if tolerance else ""
        )
        rows.append((name, f"{ours:.{4 if ours > 70 else 3}g}", f"{theirs:g}", verdict))
    show_table(f"{arguments.events:,} simulated events of each sample", ("", "ours", "theirs", ""), rows)
    if arguments.picture:
        draw(tables, arguments.picture)


if __name__ == "__main__":
    main()
