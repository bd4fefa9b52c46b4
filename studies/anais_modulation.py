"""Does `gvdnn modulation` recover a signal, and does a seasonal drift of the gain fake one?

Years of waveforms would take too long, so the toy experiments are binned. How a change of the gain moves the accepted
rate is measured first, on the same simulated events at two gains. It takes about two minutes.

python studies/anais_modulation.py <model>
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import ndtri

from gvdnn.anais import Filter
from gvdnn.anais.modulation.fit import fit_rates, waves
from gvdnn.anais.modulation.rates import Rates
from gvdnn.anais.modulation.settings import Background
from gvdnn.anais.simulation.simulator import DIGITIZER
from gvdnn.anais.status import Status
from gvdnn.anais.training.settings import Stage
from gvdnn.anais.waveforms.features import measure
from gvdnn.anais.waveforms.gains import daily_sums
from gvdnn.api import configure
from gvdnn.core.console import progress, show_table

EVENTS, STEP, DRIFT, TOYS, DAMA = 600_000, 0.1, 0.02, 500, 0.0105
model, simulator = Filter.load(sys.argv[1]).model, Stage.default().simulator
fit = configure("modulation", input="none")


def accepted(gain):
    """Return which of the same events are accepted at this relative gain: by period, and with fixed charges."""
    pmt = simulator.pmt.model_copy(update={"height": simulator.pmt.height * gain})
    measured = []
    with progress(f"gain {gain:g}", EVENTS) as bar:
        for records in simulator.model_copy(update={"pmt": pmt}).records("background", EVENTS, seed=5):
            measured.append(measure(records, DIGITIZER, model.card.pulses))
            bar.update(len(records.time))
    calibrations = (model.calibrate(map(daily_sums, measured)), None)
    return [
        np.concatenate([model.judge(x, gains).status == Status.ACCEPTED for x in measured]) for gains in calibrations
    ]


def toys(amplitude, slope):
    """Return the fitted amplitudes and their errors, for nine modules over six years."""
    rng, found = np.random.default_rng(0), []
    day, module = (axis.ravel() for axis in np.meshgrid(np.arange(220.0, 2410, 10), np.arange(9)))
    season = np.sinc(10 / fit["period"]) * np.cos(2 * np.pi * (day - fit["phase"]) / fit["period"])
    # A constant, tritium, lead-210 and sodium-22, in amounts that differ between the modules.
    rate = 0.6 + 0.12 * module * np.exp(-day / 6490) + 2 * np.exp(-day / 11700) + 0.2 * np.exp(-day / 1370)
    rate = rate * (1 + slope * DRIFT * season) + amplitude * season
    with progress("toys", TOYS, "toys", leave=False) as bar:
        for _ in range(TOYS):
            exposure = 5 * 12.5 * 10 * 0.97 * rng.uniform(0.85, 1, len(day))
            table = {"day": day, "detector": module, "counts": rng.poisson(rate * exposure), "exposure": exposure}
            rates = Rates.of(pd.DataFrame(table))
            result = fit_rates(rates, Background(**fit["background"]), waves(rates, fit["period"], fit["phase"])[:, :1])
            found.append((result.amplitudes[0], np.sqrt(result.covariance[0, 0])))
            bar.update()
    return np.transpose(found)


slopes, rows = {}, []
for name, low, high in zip(("by period", "fixed charges"), accepted(1 - STEP), accepted(1 + STEP), strict=True):
    scale = STEP * (low.sum() + high.sum())
    slopes[name] = (high.sum() - low.sum()) / scale
    rows.append(
        [name, f"{low.sum():,}", f"{high.sum():,}", f"{slopes[name]:+.3f} ± {np.sqrt(np.sum(low != high)) / scale:.3f}"]
    )
header = ["calibration", f"gain {1 - STEP:g}", f"gain {1 + STEP:g}", "change of the rate / change of the gain"]
show_table(f"Accepted events, of {EVENTS:,} simulated ones", header, rows)

cases = {"DAMA/LIBRA's signal": (DAMA, 0), "no signal": (0, 0)}
cases |= {f"no signal, {DRIFT:.0%} drift, {name}": (0, slope) for name, slope in slopes.items()}
rows = []
for name, (amplitude, slope) in cases.items():
    value, error = toys(amplitude, slope)
    covered = [f"{np.mean(np.abs(value - amplitude) < sigmas * error):.1%}" for sigmas in (1, ndtri(0.95))]
    rows.append([name, f"{value.mean():.5f} ± {value.std() / np.sqrt(TOYS):.5f}", f"{error.mean():.5f}", *covered])
show_table(f"{TOYS} toy experiments each", ["", "mean amplitude", "error", "68.3% cover", "90% cover"], rows)
