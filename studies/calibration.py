"""Does `gvdnn calibrate` find hidden distortions, and does it leave injected neutrinos alone?

python studies/calibration.py [--model pretrained] [--cases 0 1 2 3 4] [--scale 1]
"""

import argparse
import json
import tempfile

import numpy as np
from showers import defaults, simulated

import gvdnn
from gvdnn.calibration.fit import PARAMETERS
from gvdnn.core.console import say, show_table
from gvdnn.events.calibration import Calibration
from gvdnn.pipeline.status import Status
from gvdnn.statistics.estimates import Proportion

HIDDEN = [  # besides the default distortions of pseudo-data
    {"time_smear_ns": 0, "charge_scale": 1.1},
    {"time_smear_ns": 5, "charge_scale": 0.85, "scattering_delay_ns_per_m": 0.5},
    {"time_smear_ns": 15, "charge_scale": 1.0, "dead_share": 0.1},
    {"time_smear_ns": 40, "charge_scale": 1.2, "noise_scale": 1.2},
    {},
]
INJECTED = "simulation.exp.nu_cosm_share=0.002"  # into the last case; 3% of the events that are compared

parser = argparse.ArgumentParser()
parser.add_argument("--model", default="pretrained")
parser.add_argument("--cases", type=int, nargs="+", choices=range(len(HIDDEN)), default=range(len(HIDDEN)))
parser.add_argument("--scale", type=float, default=1.0, help="a factor on all numbers of events")
options = parser.parse_args()
n_eas, n_data, n_neutrinos = (round(options.scale * n) for n in (100_000, 300_000, 20_000))


def discovery(calibration, seed):
    """Count the injected neutrinos that become candidates, beside what Monte Carlo expects."""
    pipeline, data = gvdnn.Pipeline.load(options.model), simulated("exp", n_data, seed, INJECTED, truth=True)
    for label, chunks in (
        ("injected, in pseudo-data", (events.take(events.rows.origin == "nu_cosm") for events in data)),
        ("expected from calibrated Monte Carlo", map(calibration.apply, simulated("nu_cosm", n_neutrinos, 1))),
        ("expected from plain Monte Carlo", simulated("nu_cosm", n_neutrinos, 1)),
    ):
        status = np.concatenate([pipeline.judge(events, cascade=True).status for events in chunks])
        found = Proportion.of(np.sum(status == Status.candidate), len(status))
        say(f"Candidates among nu_cosm, {label}: {found}, {found.as_counts()}")


rows, pulls = [], []
for case in options.cases:
    settings = [f"simulation.exp.distortions.{name}={value}" for name, value in HIDDEN[case].items()] or [INJECTED]
    truth, seed = defaults(*settings).simulation.exp.distortions, case % 2
    with tempfile.TemporaryDirectory() as scratch:
        sizes = {"events": {"eas": n_eas, "exp": n_data}}
        given = {"model": options.model, "seed": seed, "data": sizes, "output": scratch}
        output = gvdnn.run("calibrate", *settings, "logger.mode=disabled", **given).output
        calibration = Calibration.read(output, "baikal")
        goodness = json.loads(Calibration.file_of(output).read_bytes())["goodness_of_fit"]
    found = calibration.strengths
    pulls.append([(found[name].value - getattr(truth, name)) / found[name].error for name in PARAMETERS])
    cells = (
        f"{getattr(truth, name):g}: {found[name].value:.{digits}f} ± {found[name].error:.{digits}f}"
        for name, digits in (("time_smear_ns", 1), ("charge_scale", 3))
    )
    rows.append((" ".join(settings), *cells, *(f"{test['p_value']:.2g}" for test in (goodness, goodness["scores"]))))
    if not HIDDEN[case]:
        discovery(calibration, seed)
show_table("Hidden and found", ("", "time_smear_ns", "charge_scale", "p of the fit", "p of the scores"), rows)
show_table("Misses, in units of the error", ("", "fits"), zip(PARAMETERS, np.round(pulls, 1).T, strict=True))
