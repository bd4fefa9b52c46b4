"""The default encoder against the published one on the same simulated events, and the pretrained model's far tail.

python studies/physics.py SCRATCH [--events 200000] [--seeds 0 1 2] [--paper-seeds 0]

Both encoders train without adaptation, and their last stages stand behind the pretrained noise filter. Thresholds are
set on one half of the test events and quoted on the other. What is in SCRATCH is not done again.
"""

import argparse
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
from showers import as_files, kept, simulated, stratified

import gvdnn
from gvdnn.core.console import show_table
from gvdnn.events.keys import Split, split_of
from gvdnn.events.selection import Selection
from gvdnn.events.table import FEATURES, Events
from gvdnn.pipeline.scores import score
from gvdnn.pipeline.stage import load_stages
from gvdnn.statistics.estimates import Proportion
from gvdnn.statistics.thresholds import passes, threshold_at_recall

PRETRAINED = load_stages(Path("pretrained"))
SAMPLES = {"eas": 300_000, "nu_atm": 100_000, "nu_cosm": 100_000}  # for training, of seed 0
MIN_TRUE_HITS = 4


def networks(stage):
    for encoder, seeds in (("paper", options.paper_seeds), ("lightcone", options.seeds)):
        for seed in seeds:
            if not (output := scratch / f"{encoder}-{stage}-{seed}").exists():
                data = [as_files(scratch / name, name, simulated(name, size, 0)) for name, size in SAMPLES.items()]
                settings = f"stage={stage}", f"encoder={encoder}", f"stages.{stage}.events={options.events}", *data
                upstream = ["upstream=pretrained"] if stage == "nu_selection" else []
                gvdnn.run("train", *settings, *upstream, f"seed={seed}", "trainer.validations=2", f"output={output}")
            yield f"{encoder}, seed {seed}", load_stages(output)[stage].network
    yield "pretrained", PRETRAINED[stage].network


def bare(events):
    return Events(
        events.offsets, events.hits.only(*FEATURES, "string", "signal"), events.rows.only("weight", "key", "new")
    )


def on_truth(events):
    return bare(events).take(Selection(8, 2).passes(events, events.hits.signal))


def filtered(events):
    noise_filter = PRETRAINED["noise_filter"]
    signal = passes(score(noise_filter.network, events)[:, 0], noise_filter.card.threshold.logit)
    return bare(events).keep_hits(signal).take(Selection(8, 3).passes(events, signal))


def selected(select, **sizes):
    chunks = (events for name, size in sizes.items() for events in simulated(name, size, 1))
    return Events.concatenate(list(map(select, chunks)))


def far_tail():
    """`new` marks the air showers that the pretrained model has not seen."""
    old = islice(simulated("eas", 3_000_000, 0), SAMPLES["eas"] // 10_000, None)
    old = (events.with_rows(new=split_of(events.rows.key) == Split.TEST) for events in old)
    plain, horizon = (
        (events.with_rows(new=np.ones(len(events), bool)) for events in simulated("eas", 1_500_000, 1, setting))
        for setting in ("simulation.eas.horizon=false", "simulation.eas.horizon=true")
    )
    return stratified(chain(old, plain), horizon, MIN_TRUE_HITS, filtered)


def first_stage():
    eas, neutrinos = selected(on_truth, eas=500_000), selected(on_truth, nu_atm=60_000, nu_cosm=60_000)
    for label, network in networks("eas_suppression"):
        logits = score(network, neutrinos)
        cut = threshold_at_recall(logits[::2], np.ones(len(logits[::2])), 0.99)
        recall, fakes = (Proportion.of(passes(own, cut).sum(), len(own)) for own in (logits[1::2], score(network, eas)))
        yield label, fakes.as_suppression(), f"{fakes.passed:,} of {fakes.total:,}", recall


def noise_filter():
    events = selected(on_truth, eas=20_000, nu_atm=10_000, nu_cosm=10_000)
    for label, network in networks("noise_filter"):
        called, signal = passes(score(network, events)[:, 0], 0), events.hits.signal
        right = np.sum(called & signal)
        wrong = f"{np.sum(called != signal):,} of {len(signal):,}"
        yield label, wrong, f"{right / called.sum():.2%}", f"{right / signal.sum():.2%}"


def last_stage():
    eas = kept(scratch / "tail.pickle", far_tail)
    neutrinos = kept(scratch / "neutrinos.pickle", partial(selected, filtered, nu_atm=60_000, nu_cosm=60_000))
    strata, is_test = {"steep": eas.rows.steep, "near the horizon": ~eas.rows.steep}, eas.rows.key % np.uint64(2) == 0
    shares = {name: eas.rows.weight[which].sum() / eas.rows.weight.sum() for name, which in strata.items()}
    for label, network in networks("nu_selection"):
        logits, usable = score(network, eas), eas.rows.new | (label != "pretrained")
        weights = np.zeros(len(eas))
        for name, which in strata.items():
            own = which & usable & ~is_test
            weights[own] = shares[name] * eas.rows.weight[own] / eas.rows.weight[own].sum()
        for rate in (1e-4, 1e-5, 1e-6)[: 2 + (label == "pretrained")]:
            cut = np.nextafter(np.quantile(logits, 1 - rate, weights=weights, method="inverted_cdf"), np.inf)
            tests = {name: which & usable & is_test for name, which in strata.items()}
            fakes = {
                name: Proportion.weighted(passes(logits[own], cut), eas.rows.weight[own]) for name, own in tests.items()
            }
            value, low, high = (
                sum(shares[n] * getattr(fakes[n], end) for n in fakes) for end in ("value", "low", "high")
            )
            counts = (f"{share.passed} of {share.total:,}" for share in fakes.values())
            lost = Proportion.of(np.sum(~passes(score(network, neutrinos), cut)), len(neutrinos))
            yield label, f"{rate:.0e}", lost, f"{value:.1e} ({low:.1e} to {high:.1e})", *counts


parser = argparse.ArgumentParser()
parser.add_argument("scratch", type=Path)
parser.add_argument("--events", type=int, default=200_000)
parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
parser.add_argument("--paper-seeds", type=int, nargs="*", default=[0])
options = parser.parse_args()
(scratch := options.scratch.absolute()).mkdir(exist_ok=True)

show_table("EAS suppression after h8s2, set for 99% recall", ("", "suppression", "passed", "recall"), first_stage())
show_table("Noise filter at 0.5, after h8s2", ("", "wrongly classed hits", "precision", "recall"), noise_filter())
header = ("", "fake rate asked", "neutrinos lost", "fake rate found", "steep fakes", "fakes near the horizon")
show_table("Neutrino selection after h8s3", header, last_stage())
