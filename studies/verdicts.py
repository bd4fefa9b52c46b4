"""How often does perfect Monte Carlo fail the verdicts of `gvdnn evaluate` and `gvdnn calibrate`?

python studies/verdicts.py [--model pretrained] [--events 80000] [--toys 2000]

Each toy experiment deals simulated air showers at random into a "Monte Carlo" and a "data" sample. The probe is slow,
so it gets one toy in twenty. The calibration's chi-square is that of the true strengths, without a fit.
"""

import argparse

import numpy as np
from showers import simulated

import gvdnn
from gvdnn.calibration.comparison import Means, agreement
from gvdnn.calibration.summaries import histograms, selected
from gvdnn.core.console import progress, show_table
from gvdnn.evaluation.agreement import ExcessPoint
from gvdnn.evaluation.headlines import leading_point
from gvdnn.evaluation.probe import probe, tells_apart
from gvdnn.evaluation.selected import Selected
from gvdnn.events.selection import REFERENCE, Selection
from gvdnn.events.table import Columns, Events
from gvdnn.pipeline.scores import in_batches
from gvdnn.pipeline.stage import lowest_hit_logit
from gvdnn.statistics.estimates import UNLIKELY, Proportion
from gvdnn.statistics.thresholds import passes

parser = argparse.ArgumentParser()
parser.add_argument("--model", default="pretrained")
parser.add_argument("--events", type=int, default=80_000)
parser.add_argument("--toys", type=int, default=2000)
options = parser.parse_args()

pipeline, random = gvdnn.Pipeline.load(options.model), np.random.default_rng(0)
eas = Events.concatenate(list(simulated("eas", options.events, 1)))
lit = Columns(histograms(selected(eas)))
verdicts, last = pipeline.judge(eas, cascade=False), pipeline.last_selection
hit_logits, noise_filter = verdicts.hits.hit_logit, pipeline.stages["noise_filter"].card
kept = passes(hit_logits, noise_filter.threshold.logit)
chosen = Selection.named(last.card.selection).passes(eas, kept)
logits, reference = verdicts.rows.nu_logit[chosen], REFERENCE.passes(eas, kept)[chosen]
given = passes(hit_logits, lowest_hit_logit(last.card.architecture, noise_filter))
latents = in_batches(last.network, eas.with_hits(hit_logit=hit_logits).keep_hits(given).take(chosen), "latent")


def excess_differs(mc, data):
    sides = [Selected(logits[side], np.ones(len(side)), reference[side]) for side in (mc, data)]
    return leading_point([ExcessPoint.at(suppression, *sides) for suppression in (10, 100, 1000)]).differs


def probe_differs(mc, data):
    return tells_apart(probe(latents[mc], latents[data], np.ones(len(mc))))


def histograms_differ(mc, data):
    return agreement(*(Means(lit.take(side), np.ones(len(side))) for side in (data, mc))).p_value < UNLIKELY


rows = []
for name, differs, pool, n_toys, sizes in (
    ("excess", excess_differs, len(logits), options.toys, (200, 2000)),
    ("probe", probe_differs, len(logits), options.toys // 20, (50, 500)),
    ("calibration's chi-square", histograms_differ, len(lit.gap), options.toys, (500, 2000)),
):
    for size in sizes:
        failed = 0
        with progress(f"{name}, {size} events", n_toys, "toys", leave=False) as bar:
            for _ in range(n_toys):
                failed += differs(*random.choice(pool, (2, size), replace=False))
                bar.update()
        rate = Proportion.of(failed, n_toys)
        rows.append((name, f"{size:,}", rate.as_counts(), rate))
show_table("Verdicts that perfect Monte Carlo fails", ("test", "selected events a side", "toys", "fraction"), rows)
