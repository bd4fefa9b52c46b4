"""How often the model's Monte Carlo gives an event that scores at least as high as a candidate, in one cluster."""

import numpy as np

from gvdnn.events.table import Array
from gvdnn.pipeline.performance import Performance
from gvdnn.samples.classes import EAS, EXTRA_BACKGROUNDS

RATES = ["false_per_day", "atmospheric_per_day", "p_neutrino"]
NEAR = 1.0  # of the logit; a background that comes so close to a threshold would pass it in a larger sample


def never_passing(performance: Performance, threshold: float) -> list[str]:
    """Return the backgrounds besides EAS of which no Monte Carlo event passes the threshold, or comes near it.

    Their limits tell only how few were simulated, and would hide the rate of the EAS, which do come near the threshold.
    """
    classes, near = performance.classes, threshold - NEAR
    return [name for name in EXTRA_BACKGROUNDS if name in classes and not classes[name].passing(near).passed]


def false_per_day(performance: Performance, logit: float, threshold: float) -> float | None:
    """Return the 95% upper limit on the backgrounds at `logit`, without those that are `never_passing`."""
    left_out = never_passing(performance, min(logit, threshold))
    classes = {name: own for name, own in performance.classes.items() if name not in left_out}
    rate = performance.model_copy(update={"classes": classes}).background_per_day(logit)
    return rate.high if rate else None


def rates_at(logits: Array, performance: Performance | None, threshold: float | None) -> Array:
    """Return (events, 3): the `RATES` at each logit, or NaN where they are unknown.

    Few background events of the Monte Carlo reach a candidate's score, and often none, so their upper limit stands for
    their rate. Above the last of them that limit stops falling while the neutrinos' rate goes on, so `p_neutrino` is
    the best of the values at this score and below it.
    """
    if not performance or threshold is None or EAS not in performance.classes:
        return np.full((len(logits), len(RATES)), np.nan)
    grid = np.unique([logit for own in performance.classes.values() for logit in own.logits]).tolist()
    false = np.array([false_per_day(performance, logit, threshold) for logit in grid], float)
    atmospheric, neutrinos = np.full((2, len(grid)), np.nan)
    if (own := performance.classes.get("nu_atm")) and own.rate_hz:
        atmospheric[:] = [rate and (rate.value or rate.high) for rate in map(own.per_day, grid)]
        neutrinos[:] = [rate and rate.value for rate in map(performance.neutrinos_per_day, grid)]
    chance = np.fmax.accumulate(neutrinos / (neutrinos + false))
    table = np.column_stack([false, np.minimum.accumulate(atmospheric), chance])
    places = np.searchsorted(grid, logits, side="right") - 1
    return np.where(places[:, None] >= 0, table[places], np.nan)  # nothing was measured below the grid
