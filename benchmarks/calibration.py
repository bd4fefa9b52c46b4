"""Does `gvdnn calibrate` find hidden distortions, and does it leave injected neutrinos alone?

PYTHONPATH=tests python benchmarks/calibration.py [MODEL]
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from showers import defaults, simulated
from speed import command

import gvdnn
from gvdnn.calibration.fit import PARAMETERS
from gvdnn.core.console import say, show_table
from gvdnn.events.calibration import Calibration
from gvdnn.pipeline.status import Status
from gvdnn.simulation.samples import simulate
from gvdnn.statistics.estimates import Proportion

HIDDEN = [  # besides the default distortions of pseudo-data
    {"time_smear_ns": 0, "charge_scale": 1.1},
    {"time_smear_ns": 5, "charge_scale": 0.85, "scattering_delay_ns_per_m": 0.5},
    {"time_smear_ns": 15, "charge_scale": 1.0, "dead_share": 0.1},
    {"time_smear_ns": 40, "charge_scale": 1.2, "noise_scale": 1.2},
    {},
]
INJECTED = "simulation.exp.nu_cosm_share=0.002"  # into the last; 3% of the events that are compared
model = sys.argv[1] if len(sys.argv) > 1 else "pretrained"

rows, pulls = [], []
with tempfile.TemporaryDirectory() as scratch:
    for number, hidden in enumerate(HIDDEN):
        settings = [f"simulation.exp.distortions.{name}={value}" for name, value in hidden.items()] or [INJECTED]
        output, truth = Path(scratch) / str(number), defaults(*settings).simulation.exp.distortions
        seconds = command("calibrate", *settings, f"seed={number % 2}", f"output={output}")
        found = json.loads((output / "calibration.json").read_bytes())
        pulls.append([(found[name]["value"] - getattr(truth, name)) / found[name]["error"] for name in PARAMETERS])
        cells = (
            f"{getattr(truth, name):g}: {found[name]['value']:.{digits}f} ± {found[name]['error']:.{digits}f}"
            for name, digits in (("time_smear_ns", 1), ("charge_scale", 3))
        )
        rows.append(
            (
                " ".join(settings),
                *cells,
                *(f"{g['p_value']:.2g}" for g in (found["goodness_of_fit"], found["goodness_of_fit"]["scores"])),
                f"{seconds:.0f}",
            )
        )
    calibration = Calibration.read(output, "baikal")
show_table(
    "Hidden and found", ("", "time_smear_ns", "charge_scale", "p of the fit", "p of the scores", "seconds"), rows
)
show_table("Misses, in units of the error", ("", "fits"), zip(PARAMETERS, np.round(pulls, 1).T, strict=True))

pipeline, settings = gvdnn.Pipeline.load(model), defaults(INJECTED)
data = simulate("exp", 300_000, 0, settings.reader().known_detector(), settings.simulation, truth=True)
for label, chunks in (
    ("injected, in pseudo-data", (events.take(events.rows.origin == "nu_cosm") for events in data)),
    ("expected from calibrated Monte Carlo", map(calibration.apply, simulated("nu_cosm", 20_000, 1))),
    ("expected from plain Monte Carlo", simulated("nu_cosm", 20_000, 1)),
):
    status = np.concatenate([pipeline.judge(events, cascade=True).status for events in chunks])
    share = Proportion.of(np.sum(status == Status.candidate), len(status))
    say(f"Candidates among nu_cosm, {label}: {share}, {share.passed:,} of {share.total:,}")
