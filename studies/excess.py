"""How many more false candidates does pseudo-data give than Monte Carlo, without and with a calibration?

python studies/excess.py CALIBRATION [--model pretrained] [--events 200000]

Both samples have that many EAS, and the pseudo-data has its noise triggers besides. They pass through the whole
cascade, whose last threshold is set on the Monte Carlo for each suppression. Fit the calibration to other events.
"""

import argparse
from pathlib import Path

import numpy as np
from showers import defaults, simulated

import gvdnn
from gvdnn.core.console import show_table
from gvdnn.events.calibration import Calibration
from gvdnn.events.selection import REFERENCE
from gvdnn.events.table import Columns
from gvdnn.pipeline.status import Status
from gvdnn.statistics.estimates import Proportion
from gvdnn.statistics.tails import Scores, excess
from gvdnn.statistics.thresholds import passes

SUPPRESSIONS = (30, 100, 300, 1000)
SAMPLED = 0.125  # of the events; the noise filter scores these whole, to find the fraction that has h8s3

parser = argparse.ArgumentParser()
parser.add_argument("calibration", type=Path)
parser.add_argument("--model", default="pretrained")
parser.add_argument("--events", type=int, default=200_000)
options = parser.parse_args()
pipeline, calibration = gvdnn.Pipeline.load(options.model), Calibration.read(options.calibration, "baikal")
noise_filter = pipeline.stages["noise_filter"]


def judged(chunks):
    """Return the rows of all triggers, with the logit of those that reach the last stage, and the fraction at h8s3."""
    rows, references = [], []
    for events in chunks:
        verdicts = pipeline.judge(events, cascade=True)
        logit = np.where(verdicts.status >= Status.rejected, verdicts.rows.nu_logit, -np.inf)
        rows.append(Columns(events.rows.only("origin"), logit=logit))
        some = events.cut(0, round(SAMPLED * len(events)))
        kept = passes(noise_filter.score(some)[:, 0], noise_filter.card.threshold.logit)
        references.append(REFERENCE.passes(some, kept))
    reference = np.concatenate(references)
    return Columns.concatenate(rows), Proportion.of(reference.sum(), len(reference))


n_data = round(options.events / (1 - defaults().simulation.exp.noise_share))
data, data_reference = judged(simulated("exp", n_data, 2, truth=True))
table = []
for name, distort in (("plain", lambda events: events), ("calibrated", calibration.apply)):
    mc, reference = judged(map(distort, simulated("eas", options.events, 1)))
    scale = reference.times_estimate(data_reference.inverse())
    scores = Scores(mc.logit, np.ones(len(mc.logit)))
    for suppression in SUPPRESSIONS:
        if reference.value / suppression < np.isfinite(mc.logit).mean():  # else the earlier cuts suppress more
            point = scores.working_point(reference.value / suppression)
            passed = passes(data.logit, point.threshold)
            cells = [name, f"{suppression:,}", point.passing.passed]
            for which in (passed, passed & (data.origin == "eas")):
                found = excess(Proportion.of(which.sum(), len(which)), point).times_estimate(scale)
                cells += [which.sum(), f"{found:.2f}"]
            table.append([*cells, np.sum(passed & (data.origin == "noise"))])
header = ("Monte Carlo", "suppression", "EAS", "all data", "excess", "its EAS", "excess", "its noise triggers")
show_table(f"The events that pass the whole cascade with {pipeline.last_selection.card.selection}", header, table)
