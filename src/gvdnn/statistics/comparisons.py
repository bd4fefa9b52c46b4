"""How far apart two samples of scores are. Both measures depend on the order of the scores alone."""

import numpy as np
from scipy.special import ndtri

from gvdnn.events.table import Array
from gvdnn.statistics.estimates import TAIL, Estimate


def area_under_curve(low: Array, high: Array, low_weights: Array | None = None) -> Estimate:
    """Estimate the chance that a score of `high` exceeds one of `low`, with DeLong's interval. Ties count half."""
    weights, equal = _fractions(low, low_weights), _fractions(high, None)
    of_high, of_low = _fraction_below(high, low, weights), 1 - _fraction_below(low, high, equal)
    auc = float(of_high.mean())
    margin = float(-ndtri(TAIL) * np.sqrt(of_high.var() / len(high) + np.sum((weights * (of_low - auc)) ** 2)))
    return Estimate(auc, max(auc - margin, 0), min(auc + margin, 1))


def kolmogorov_distance(
    first: Array, second: Array, first_weights: Array | None = None, second_weights: Array | None = None
) -> float:
    """Return the largest difference between the two cumulative distributions."""
    _, place = np.unique(np.concatenate([first, second]), return_inverse=True)
    steps = np.concatenate([_fractions(first, first_weights), -_fractions(second, second_weights)])
    return float(np.abs(np.cumsum(np.bincount(place, steps))).max())


def _fractions(values: Array, weights: Array | None) -> Array:
    weights = np.ones(len(values)) if weights is None else weights.astype(np.float64)
    return np.asarray(weights / weights.sum())


def _fraction_below(values: Array, among: Array, fractions: Array) -> Array:
    order = np.argsort(among)
    running = np.concatenate([[0], np.cumsum(fractions[order])])
    return np.asarray(sum(running[np.searchsorted(among[order], values, side)] for side in ("left", "right")) / 2)
