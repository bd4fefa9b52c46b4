"""The strengths of the distortions that bring Monte Carlo's summaries closest to the data's.

It is the method of simulated moments, by Gauss-Newton steps. Every trial distorts the same events with the same random
numbers, so that the difference between two trials is nearly free of noise.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numba
import numpy as np
from scipy.optimize import lsq_linear

from gvdnn.calibration.comparison import ChiSquare, Means, agreement, whitening
from gvdnn.calibration.summaries import histograms, selected
from gvdnn.core.console import progress
from gvdnn.core.errors import UserError
from gvdnn.core.threads import in_threads
from gvdnn.events.calibration import Strength, distorted
from gvdnn.events.table import Array, Columns, Events
from gvdnn.io.part import CHUNK_EVENTS

MIN_EVENTS = 500  # selected, in each sample: several times the number of bins, or their covariance is unknown
ROUGH_EVENTS, ROUGH_STEPS = 8_000, 3  # the first steps are far from the end, and need few events
LAST_STEPS = 3  # on all events, with one set of slopes


class Parameter(NamedTuple):
    start: float
    step: float  # for the slope
    low: float
    high: float
    # A spread adds in quadrature to one that is there, about this wide. The fit varies their sum, or it would find
    # no slope at 0.
    floor: float = 0.0


PARAMETERS = {
    "time_smear_ns": Parameter(15.0, 4.0, 0.0, 200.0, floor=5.0),
    "scattering_delay_ns_per_m": Parameter(0.0, 0.2, 0.0, 10.0),
    "charge_scale": Parameter(1.0, 0.04, 0.2, 5.0),
    "light_yield": Parameter(1.0, 0.1, 0.2, 5.0),
    "noise_scale": Parameter(1.0, 0.08, 0.1, 5.0),
    "noise_spread": Parameter(0.0, 0.04, 0.0, 0.5, floor=0.2),
    "repeated_pulses": Parameter(0.0, 0.06, 0.0, 1.0),
    "afterpulses": Parameter(0.0, 0.01, 0.0, 1.0),
    "dead_share": Parameter(0.0, 0.06, 0.0, 0.7),
    "efficiency_spread": Parameter(0.0, 0.05, 0.0, 0.5),
}


class Fit(NamedTuple):
    strengths: dict[str, Strength]
    correlation: Array
    mc: Events  # distorted by them, and selected
    means: Means  # of those events
    left: ChiSquare  # between them and the data


def calibrated(mc: Events, strengths: dict[str, float]) -> Events:
    """Return the events that are selected once they are distorted."""
    return Events.concatenate([selected(distorted(chunk, strengths)) for chunk in mc.chunks(CHUNK_EVENTS)] or [mc])


def means_of(events: Events) -> Means:
    return Means(Columns(histograms(events)), events.rows.weight)


def fit(mc: Events, data: Means, names: Sequence[str]) -> Fit:
    start, steps, low, high, floor = np.array([PARAMETERS[name] for name in names]).T
    point, low, high = np.hypot([start, low, high], floor)

    def strengths(point: Array) -> dict[str, float]:
        return dict(zip(names, np.sqrt(np.maximum(point**2 - floor**2, 0)).round(8).tolist(), strict=True))

    def trial(events: Events, point: Array) -> tuple[Means, Array]:
        """Return the means, and (2, bins) those of two halves of the events."""
        passed = calibrated(events, strengths(point))
        if not 0 < (odd := passed.rows.key % np.uint64(2)).sum() < len(passed):
            raise UserError("the fit has run to distortions that no simulated event survives; check the two samples")
        bar.update()
        means = means_of(passed)
        return means, np.array([Means(means.histograms, means.weights * half).values for half in (odd, 1 - odd)])

    rough = mc.take(np.argsort(mc.rows.key)[:ROUGH_EVENTS])
    plan = [(rough, True)] * ROUGH_STEPS + [(mc, step == 0) for step in range(LAST_STEPS)]
    with progress("fitting", sum(1 + len(names) * with_slopes for _, with_slopes in plan), "trials") as bar:
        for events, with_slopes in plan:
            shifts = np.where(point + steps > high, -steps, steps)
            points = [point, *(point + np.diag(shifts))] if with_slopes else [point]
            (means, here), *nearby = in_threads(partial(trial, events), points, numba.config.NUMBA_NUM_THREADS)
            if nearby:
                slopes = np.stack([there - here for _, there in nearby], axis=-1) / shifts
            white = whitening(data, means)
            # Each half's slopes meet the other's misses. With their own they share noise, which would pull the fit.
            misses = (data.values - here[::-1]) @ white.T
            move = lsq_linear(np.vstack(white @ slopes), misses.ravel(), (low - point, high - point), "bvls").x
            point = np.clip(point + move, low, high)

    values = strengths(point)
    means = means_of(after := calibrated(mc, values))
    left = agreement(data, means, len(names))
    # What the distortions leave unexplained widens the errors, as in the Particle Data Group's scale factor.
    covariance = _covariance(*(white @ slopes)) * max(left.chi2 / left.degrees_of_freedom, 1)
    errors = np.sqrt(np.diag(covariance))
    upper = strengths(point + errors)
    found = {name: Strength(value=values[name], error=upper[name] - values[name]) for name in names}
    return Fit(found, covariance / np.outer(errors, errors), after, means, left)


def _covariance(first: Array, second: Array) -> Array:
    """Return the covariance from two independent estimates of the slopes. With one, its noise would shrink it."""
    response = np.linalg.pinv((first.T @ second + second.T @ first) / 2) @ (first + second).T / 2
    return np.asarray(response @ response.T)
