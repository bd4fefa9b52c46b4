"""What closes the gap between simulation and data: adversarial training, a calibration, both or neither.

python studies/adaptation.py SCRATCH [--seeds 0 1 2] [--cases modelled clocks] [--recipes none both] [--scale 1]

Models are judged against the hidden truth of pseudo-data. In the case `clocks`, its strings' clocks are off as well,
which no distortion models. What is done is kept in SCRATCH, so a rerun goes on, and several runs share the work.
"""

import argparse
import json
from functools import cache, partial
from itertools import chain
from pathlib import Path

import numpy as np
from filelock import FileLock
from showers import as_files, bright, defaults, kept, simulated, stratified

import gvdnn
from gvdnn.core.console import show_table
from gvdnn.events.calibration import Calibration
from gvdnn.events.prepare import prepare
from gvdnn.events.selection import REFERENCE
from gvdnn.events.table import FEATURES, Columns, Events
from gvdnn.pipeline.scores import score
from gvdnn.statistics.thresholds import passes

CLOCK_ERRORS = np.array([0, 40, -30, 15, -45, 25, -10, 35], np.float32)  # ns, of each string
SAMPLES = {"eas": 200_000, "nu_atm": 60_000, "nu_cosm": 50_000}
TRAINING = {"eas_suppression": 150_000, "noise_filter": 40_000, "nu_selection": 150_000}  # events
LAMBDAS = {"eas_suppression": 0.05, "noise_filter": 1.0, "nu_selection": 0.01}  # the paper's
PAPER = [f"stages.{stage}.da.max_lambda={value}" for stage, value in LAMBDAS.items()]
PAPER += [f"stages.{stage}.da.mixture.nu_atm=1" for stage in ("eas_suppression", "nu_selection")]
EAS_ALONE = [setting.replace("nu_atm=1", "nu_atm=0") for setting in PAPER]
RECIPES = {  # whether Monte Carlo is calibrated, and the settings of adaptation
    "none": (False, None),
    "adversarial": (False, PAPER),
    "calibration": (True, None),
    "both": (True, PAPER),
    "both, DA-MC of EAS alone": (True, EAS_ALONE),
}
CASES = {"modelled": list(RECIPES)[:4], "clocks": list(RECIPES)}
LOGITS = {"eas_suppression": "eas_logit", "nu_selection": "nu_logit"}
MIN_TRUE_HITS = 5
SUSPECT_SHARE, OTHERS = 0.06, 0.02  # of the test EAS, a scout's highest are all scored, and so many of the others


def scaled(n_events):
    return round(options.scale * n_events)


def run(verb, output, *settings):
    with FileLock(f"{output}.lock"):
        if not output.exists():
            gvdnn.run(verb, *settings, "logger.mode=disabled", output=output)
    return output


def with_clock_errors(events, case):
    return prepare(events.with_hits(t=events.hits.t + CLOCK_ERRORS[events.hits.string])) if case == "clocks" else events


def files(name, case):
    if name != "exp":
        return as_files(scratch / name, name, simulated(name, scaled(SAMPLES[name]), 0))
    chunks = (with_clock_errors(events, case) for events in simulated(name, scaled(300_000), 0))
    return as_files(scratch / f"exp-{case}", name, chunks)


def calibration(case):
    scout = f"model={model('modelled', 'none', 0)}"
    return run("calibrate", scratch / f"calibration-{case}", scout, files("eas", case), files("exp", case))


def model(case, recipe, seed):
    """The seeds of a recipe share the noise filter of seed 0."""
    calibrated, adaptation = RECIPES[recipe]
    name = "none" if recipe == "none" else f"{case}-{list(RECIPES).index(recipe)}"
    settings = [files(name, case) for name in SAMPLES] + [f"stages.{s}.events={scaled(n)}" for s, n in TRAINING.items()]
    settings += [files("exp", case), "data.events.exp=60000", *adaptation] if adaptation else []
    settings += [f"calibration={calibration(case)}"] if calibrated else []

    def train(stage, seed, *more):
        settings_of_run = (*settings, f"stage={stage}", f"seed={seed}", "trainer.validations=1", *more)
        return run("train", scratch / f"{name}-{stage}-{seed}", *settings_of_run)

    first, last = train("eas_suppression", seed), train("nu_selection", seed, f"upstream={train('noise_filter', 0)}")
    for path in (first / "model").iterdir():
        (last / "model" / path.name).write_bytes(path.read_bytes())
    return last


def test_events(view):
    """Return EAS and neutrinos as Monte Carlo, `plain` or calibrated for a case, or as its pseudo-data with truth."""
    kind, _, case = view.partition("-")
    calibrated = kind == "calibrated" and Calibration.read(calibration(case), "baikal")
    scout, random = gvdnn.Pipeline.load(model("modelled", "calibration", 0)), np.random.default_rng(0)

    def seen(events):
        if kind == "data":
            events = with_clock_errors(defaults().simulation.exp.distortions.apply(events, seed=0), case)
        events = calibrated.apply(events) if calibrated else events
        return Events(events.offsets, events.hits.only(*FEATURES, "string", "signal"), events.rows.only("weight"))

    def thinned(events):
        logits = score(scout.stages["eas_suppression"].network, events := seen(events))
        suspect = logits > np.quantile(logits, 1 - SUSPECT_SHARE * (3 if events.rows.weight.std() else 1))
        weight = events.rows.weight / np.where(suspect, 1, OTHERS)
        return events.with_rows(weight=weight, suspect=suspect).take(suspect | (random.random(len(events)) < OTHERS))

    def half(chunks):  # data and Monte Carlo share no shower
        return (events.take(np.arange(len(events)) % 2 == (kind == "data")) for events in chunks)

    plain = simulated("eas", scaled(2_800_000), 2)
    horizon = simulated("eas", scaled(1_500_000), 1, "simulation.eas.horizon=true")
    neutrinos = chain(*(simulated(name, scaled(20_000), 1) for name in ("nu_atm", "nu_cosm")))
    neutrinos = Events.concatenate([seen(events.take(bright(events, MIN_TRUE_HITS))) for events in neutrinos])
    return stratified(half(plain), half(horizon), MIN_TRUE_HITS, thinned), neutrinos.with_rows(
        weight=np.ones(len(neutrinos))
    )


def judged(folder, view):
    """Return for EAS and neutrinos their scores, and what the noise filter made of their hits."""
    pipeline, results = gvdnn.Pipeline.load(folder), []
    for events in kept(scratch / f"{view}.pickle", lambda: test_events(view))[: 1 + view.startswith("data")]:
        verdicts = pipeline.judge(events, cascade=False)
        signal = passes(verdicts.hits.hit_logit, pipeline.stages["noise_filter"].card.threshold.logit)
        wrong = events.count(passes(verdicts.hits.hit_logit, 0) != events.hits.signal)
        logits = verdicts.rows.only(*LOGITS.values())
        results.append(Columns(events.rows, h8s3=REFERENCE.passes(events, signal), wrong=wrong, **logits))
    return results


@cache
def true_h8s3(case):
    """Mark the neutrinos of pseudo-data that have h8s3 on their true hits."""
    _, neutrinos = kept(scratch / f"data-{case}.pickle", lambda: test_events(f"data-{case}"))
    return REFERENCE.passes(neutrinos, neutrinos.hits.signal)


def threshold(rows, logit, weight):
    """Return the logit at which the events that pass h8s3 add up to this weight, from the highest down."""
    own = rows.take(rows.h8s3)
    share = weight / own.weight.sum()
    return np.quantile(own[logit], 1 - share, weights=own.weight, method="inverted_cdf") if share <= 1 else np.nan


def passing(rows, logit, cut=-np.inf):
    return rows.weight[rows.h8s3 & (rows[logit] > cut)].sum()


def figures(case, recipe, seed, unadapted):
    """Noise filters differ in what they select, so true fake rates are of the EAS that the unadapted one selects."""
    folder = model(case, recipe, seed)
    views = f"calibrated-{case}" if RECIPES[recipe][0] else "plain", f"data-{case}"
    (mc,), (eas, neutrinos) = (kept(folder / f"{view}.pickle", partial(judged, folder, view)) for view in views)
    neutrinos, found = neutrinos.take(true_h8s3(case)), {}
    for stage, logit in LOGITS.items():
        cuts = {share: threshold(mc, logit, share * passing(mc, logit)) for share in (1e-3, 1e-4)}
        own = {f"excess at {s:.0e}": passing(eas, logit, cuts[s]) / passing(eas, logit) / s for s in cuts}
        own["EAS of data above 1e-04"] = np.sum(eas.h8s3 & (eas[logit] > cuts[1e-4]))
        fakes = unadapted.setdefault("fakes", 1e-3 * passing(eas, logit))
        n_kept = passing(neutrinos, logit, threshold(eas, logit, fakes))
        own["true efficiency at a true 1e-03"] = n_kept / len(neutrinos.weight)
        same_efficiency = threshold(neutrinos, logit, unadapted.setdefault(stage, n_kept))
        left = np.nan if np.isnan(same_efficiency) else passing(eas, logit, same_efficiency)
        ratio = left / unadapted.setdefault(f"{stage} fakes", left)
        found[stage] = own | {"true fakes at the unadapted efficiency, relative": ratio}
    found["noise_filter"] = {"wrongly classed hits in a neutrino of data": neutrinos.wrong.mean()}
    return found


parser = argparse.ArgumentParser()
parser.add_argument("scratch", type=Path)
parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
parser.add_argument("--recipes", nargs="+", choices=RECIPES, default=list(RECIPES))
parser.add_argument("--scale", type=float, default=1.0, help="a factor on all numbers of events")
options = parser.parse_args()
(scratch := options.scratch.absolute()).mkdir(exist_ok=True)

results = {}
for seed in options.seeds:
    for case in options.cases:
        unadapted = {}
        for recipe in (recipe for recipe in CASES[case] if recipe in ("none", *options.recipes)):
            results.setdefault((case, recipe), []).append(figures(case, recipe, seed, unadapted))
for stage, names in next(iter(results.values()))[0].items():
    rows = [
        (*key, *(" ".join(f"{run[stage][name]:.3g}" for run in runs) for name in names))
        for key, runs in results.items()
    ]
    show_table(f"{stage} on pseudo-data after h8s3, for the seeds {options.seeds}", ("case", "recipe", *names), rows)
for case in options.cases:
    fit = json.loads((calibration(case) / "calibration.json").read_bytes())
    print(case, Calibration.read(calibration(case), "baikal"), fit["goodness_of_fit"]["scores"])
