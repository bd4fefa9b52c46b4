"""Our first stage against the published one, which gets our schedule and sampling, and a choice of optimisers.

python studies/baseline.py SCRATCH [--events 1000000] [--optimizers adamw:5e-4 muon:1e-3 ...] [KEY=VALUE ...]

Each optimiser is tried on a twentieth of the events, and the best on validation events is trained in full. Both
networks train without adaptation on the same simulated events, and are tested on the same others.
A killed study goes on.
"""

import argparse
from pathlib import Path

import gvdnn
from gvdnn.core.console import show_table
from gvdnn.core.output import read_json
from gvdnn.pipeline.folder import read_cards
from gvdnn.statistics.estimates import Proportion, ratio_of_counts

STAGE = "eas_suppression"
COMMON = (f"stage={STAGE}", "trainer.validations=2", "trainer.validation_events=4000", "logger=none")
SAMPLES = "data.events={eas:1000000,nu_atm:300000,nu_cosm:200000,exp:0}"
TRIAL_SAMPLES = "data.events={eas:100000,nu_atm:60000,nu_cosm:20000,exp:0}"
TUNING = ("batch_size=64", "faint_share=0.1", "optimizer.warmup=0.05", "optimizer.decay=true")


def paper(optimizer):
    kind, rate = optimizer.split(":")
    own = (*TUNING, "optimizer.max_gradient_norm=1", f"optimizer.kind={kind}", f"optimizer.lr={rate}")
    return "encoder=paper", *(f"encoder.{STAGE}.{setting}" for setting in own)


def trained(label, n_events, *settings):
    """Return the fraction of validation EAS that pass, and the card's figures on test events."""
    output = options.scratch / f"{label.replace(':', '-')}-{n_events}"
    if (read_json(output / "_run.json") or {}).get("status") != "finished":
        gvdnn.run("train", *COMMON, f"stage.events={n_events}", *settings, *options.overrides, output=output)
    return read_json(output / "_run.json")["result"], read_cards(output)[STAGE].metrics


parser = argparse.ArgumentParser()
parser.add_argument("scratch", type=Path)
parser.add_argument("--events", type=int, default=1_000_000)
parser.add_argument("--optimizers", nargs="+", default=["adamw:5e-4", "muon:1e-3", "muon:3e-3", "muon:1e-2"])
parser.add_argument("overrides", nargs="*")
options = parser.parse_intermixed_args()

trials = {name: trained(name, options.events // 20, TRIAL_SAMPLES, *paper(name))[0] for name in options.optimizers}
show_table("Trials", ("optimiser", "validation EAS that pass"), [(name, f"{v:.1%}") for name, v in trials.items()])
best, rows, counts = min(trials, key=trials.get), [], []
for label, settings in ((best, paper(best)), ("lightcone", ())):
    metrics = trained(label, options.events, SAMPLES, *settings)[1]
    passing, recall = Proportion(**metrics["eas_passing"]), Proportion(**metrics["recall"])
    rows.append((label, passing.as_suppression(), passing.as_counts(), recall))
    counts.append(passing.passed)
show_table(f"Simulated EAS after h8s2, {options.events:,} training events", ("", "suppression", "pass", "recall"), rows)
print(f"Ours lets {ratio_of_counts(counts[1], counts[0]):.3f} of the published network's EAS pass.")
