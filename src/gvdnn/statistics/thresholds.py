"""Thresholds on raw logits, for a stated recall or suppression. A score at a threshold passes it."""

import numpy as np

from gvdnn.events.table import Array
from gvdnn.statistics.estimates import effective_size


def passes(logits: Array, threshold: float) -> Array:
    """Compare with a threshold in float32, as every command does. A score exactly on it passes."""
    return logits >= np.float32(threshold)


def threshold_at_recall(logits: Array, weights: Array, recall: float) -> float:
    """Return the highest threshold that keeps at least the fraction `recall` of the weight."""
    ranked, share = _ranked(logits, weights)
    return float(ranked[np.searchsorted(share, recall - 1e-12)])


def threshold_at_suppression(logits: Array, weights: Array, suppression: float) -> tuple[float, bool]:
    """Return the lowest threshold that passes at most 1 / `suppression` of the weight, and whether any event passes.

    If the effective sample size is below `suppression`, the threshold is just above the highest event.
    """
    ranked, share = _ranked(logits, weights)
    n_allowed = min(int(np.searchsorted(share, (1 + 1e-9) / suppression)), len(ranked) - 1)
    if effective_size(weights) * (1 + 1e-9) < suppression:
        n_allowed = 0
    threshold = np.nextafter(ranked[n_allowed], np.float32(np.inf))
    return float(threshold), bool(ranked[0] >= threshold)


def _ranked(logits: Array, weights: Array) -> tuple[Array, Array]:
    """Return the logits from the highest down, and the fraction of the weight down to each."""
    order = np.argsort(-logits, kind="stable")
    running = np.cumsum(weights[order], dtype=np.float64)
    return logits[order].astype(np.float32), running / running[-1]
