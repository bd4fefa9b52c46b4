"""The reconstruction against the robust track fit and against boosted trees, on plain Monte Carlo and on pseudo-data.

python studies/reconstruction.py SCRATCH [--models pretrained ...] [--scale 1]

All models must share the first one's noise filter. The figures are of the simulator's seed 1, and the trees learn from
seed 0, separately for each kind of events. What is in SCRATCH is not done again.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost
from showers import defaults, kept, simulated

from gvdnn.core.console import show_table
from gvdnn.events.selection import REFERENCE, count_strings
from gvdnn.events.table import FEATURES, Columns, Events
from gvdnn.pipeline.stage import load_stages, lowest_hit_logit
from gvdnn.reconstruction import accuracy
from gvdnn.reconstruction.track_fit import angles_of, fit_tracks

TESTED = {"nu_atm": 60_000, "nu_cosm": 20_000}  # triggers
FOR_TREES = {"nu_atm": 250_000, "nu_cosm": 40_000}  # about as many of each pass h8s3
COMPARED = 4000  # events of each class at h8s3
TREES = {"objective": "reg:absoluteerror", "eta": 0.05, "max_depth": 7, "colsample_bytree": 0.4, "max_bin": 64}
KINDS = ("plain MC", "pseudo-data")


def filtered(name, size, seed, kind, min_true_hits=0):
    """Return the events that the stage reconstructs, with the hits that it sees."""
    card, parts = models[0]["reconstruction"].card, []
    for events in simulated(name, round(size * options.scale), seed):
        events = events.take(events.count(events.hits.signal) >= min_true_hits)
        if kind == "pseudo-data":
            events = defaults().simulation.exp.distortions.apply(events, seed)
        logits = noise_filter.score(events)[:, 0]
        hits = Columns(events.hits.only(*FEATURES, "string"), hit_logit=logits, kept=logits >= threshold)
        events = Events(events.offsets, hits, events.rows.only("zenith", "azimuth", "muon_energy"))
        events = events.with_rows(
            n_signal_hits=events.count(hits.kept), n_signal_strings=count_strings(events, hits.kept)
        )
        events = events.keep_hits(logits >= lowest_hit_logit(card.architecture, noise_filter.card))
        parts.append(events.take(events.rows.n_signal_hits >= card.min_hits))
    return Events.concatenate(parts)


def at_h8s3(events, most=None):
    return events.take(np.flatnonzero(REFERENCE.passes(events, events.hits.kept))[:most])


def reconstructed(model, events):
    stage = model["reconstruction"]
    outputs = Columns(zip(stage.kind.outputs, stage.score(events).T, strict=True))
    outputs |= events.rows.only("n_signal_hits", "n_signal_strings")
    return accuracy.with_truth(outputs, events.rows, "muon_energy")


def fit_errors(events):
    """Return the median and the 90% point of the robust fit, on the kept hits and on all that the network sees."""
    points = []
    for own in (events.keep_hits(events.hits.kept), events):
        zenith, azimuth = angles_of(fit_tracks(own))
        rows = accuracy.with_truth(Columns(zenith=zenith, azimuth=azimuth), events.rows, "muon_energy")
        points.append(np.quantile(accuracy.angular_error(rows), [0.5, 0.9]))
    return points


def hand_made(events):
    """Counts, charges, extents, the centre of the light, a line fit, and how charge lies along and around that line."""
    hits = pd.DataFrame(events.hits.only(*FEATURES, "kept"))
    event = events.per_hit(np.arange(len(events)))
    centred = hits[list("txyz")] - hits[list("txyz")].groupby(event).transform("mean")
    velocity = centred[list("xyz")].mul(centred.t, axis=0).groupby(event).sum()
    velocity = velocity.div((centred.t**2).groupby(event).sum(), axis=0).to_numpy()
    speed = np.linalg.norm(velocity, axis=1)
    along = np.sum(centred[list("xyz")].to_numpy() * (velocity / speed[:, None])[event], axis=1)
    across = np.sqrt(np.maximum((centred[list("xyz")] ** 2).sum(axis=1) - along**2, 0))
    columns = pd.DataFrame(
        {"q": hits.q, "log_q": np.log1p(hits.q), "t": centred.t, "z": hits.z, "radius": np.hypot(hits.x, hits.y)}
        | {"along": along, "across": across, "far_light": np.log1p(hits.q * across**2)}
    )
    groups, total = columns.groupby(event), hits.q.groupby(event).sum()
    parts = [groups.mean(), groups.std(), groups.min(), groups.max(), groups.median(), groups.max() - groups.min()]
    parts += [groups.first(), groups.last(), columns.loc[hits.q.groupby(event).idxmax()]]
    parts += [columns.mul(hits.q, axis=0).groupby(event).sum().div(total, axis=0), total, total - groups.q.max()]
    counts = events.n_hits, events.rows.n_signal_hits, events.rows.n_signal_strings
    return np.column_stack([*parts, *counts, speed, velocity[:, 2] / speed])


def tree_errors(kind):
    """Return the trees' mean error for each class. A tenth of their events decides when they stop."""
    events = Events.concatenate([at_h8s3(filtered(name, size, 0, kind, 6)) for name, size in FOR_TREES.items()])
    features, truth, held = hand_made(events), log10_energy(events), np.arange(len(events)) % 10 == 0
    learnt, judging = (xgboost.DMatrix(features[which], truth[which]) for which in (~held, held))
    stop = xgboost.callback.EarlyStopping(rounds=30, save_best=True)
    trees = xgboost.train(TREES, learnt, 1500, evals=[(judging, "held")], callbacks=[stop], verbose_eval=False)
    tests = {name: at_h8s3(samples[kind, name], COMPARED) for name in TESTED}
    return {
        name: np.abs(trees.inplace_predict(hand_made(own)) - log10_energy(own)).mean() for name, own in tests.items()
    }


def log10_energy(events):
    return np.log10(np.maximum(events.rows.muon_energy, accuracy.LOWEST_ENERGY))


def comparison(model):
    for (kind, name), events in samples.items():
        rows = reconstructed(model, events := at_h8s3(events, COMPARED))
        ours, dex = np.quantile(accuracy.angular_error(rows), [0.5, 0.9]), accuracy.energy_error(rows).mean()
        fits = kept(options.scratch / f"fits {kind} {name}.pickle", partial(fit_errors, events))
        trees = kept(options.scratch / f"trees {kind}.pickle", partial(tree_errors, kind))[name]
        pairs = ["{:.2f} / {:.2f}".format(*pair) for pair in (*fits, ours, ours / np.min(fits, axis=0))]
        yield kind, name, f"{len(events):,}", *pairs, f"{trees:.3f}", f"{dex:.3f}", f"{dex / trees:.2f}"


def coverage(rows):
    """Yield a label and a cell for each line of the table. Every reconstructed event counts, and not only h8s3."""
    for within in (accuracy.within_radius, accuracy.within_ellipse, accuracy.within_energy_error):
        yield within.__name__, f"{within(rows).mean():.1%} of {len(rows.zenith):,}"
    for column, profile in accuracy.coverage(rows, np.ones(len(rows.zenith))).items():
        for name, share in zip(accuracy.bin_names(column), profile.shares, strict=True):
            yield f"{column} {name}", f"{share.value or 0:.1%} of {share.total:,}"
    for strings in (1, 2):
        own = rows.take(rows.n_signal_strings == strings)
        errors = accuracy.angular_error(own), np.abs(own.zenith - own.true_zenith), own.ellipse_major, own.ellipse_minor
        yield f"{strings} string: error, in zenith, axes", " ".join(f"{np.median(error):.1f}" for error in errors)


parser = argparse.ArgumentParser()
parser.add_argument("scratch", type=Path)
parser.add_argument("--models", type=Path, nargs="+", default=[Path("pretrained")])
parser.add_argument("--scale", type=float, default=1, help="a factor on the sizes of all samples")
options = parser.parse_args()
options.scratch.mkdir(exist_ok=True)
models = [load_stages(path) for path in options.models]
noise_filter = models[0]["noise_filter"]
threshold = noise_filter.card.threshold.logit
samples = {
    (kind, name): kept(options.scratch / f"events {kind} {name}.pickle", partial(filtered, name, size, 1, kind))
    for kind in KINDS
    for name, size in TESTED.items()
}
for path, model in zip(options.models, models, strict=True):
    header = ("", "", "events", "fit, kept hits", "fit, doubtful too", "network", "ratio", "trees", "network", "ratio")
    title = f"{path} at h8s3: median / 90% point of the angular error in degrees, and the energy's mean error in dex"
    show_table(title, header, comparison(model))
    by_kind = [Columns.concatenate([reconstructed(model, samples[kind, name]) for name in TESTED]) for kind in KINDS]
    plain, pseudo = (dict(coverage(rows)) for rows in by_kind)
    show_table(f"{path}: coverage", ("", *KINDS), [(label, plain[label], pseudo[label]) for label in plain])
