"""The picture of a trained stage: its scores, and what each threshold on them would give."""

from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from gvdnn.events.table import Array
from gvdnn.reports.style import GREY, panels, styled

EDGES = np.linspace(-20, 20, 401)  # of logits


class Spectrum(NamedTuple):
    label: str
    counts: Array  # between `EDGES`


def histogram(logits: Array, weights: Array) -> Array:
    return np.histogram(logits.clip(EDGES[0], EDGES[-1]), EDGES, weights=weights)[0]


@styled()
def working_points(title: str, background: Spectrum, signal: Spectrum, threshold: float) -> Figure:
    figure, (scores, curve) = panels(1, 2)
    filled = np.flatnonzero(background.counts + signal.counts)
    for label, counts in (background, signal):
        scores.stairs(counts / (counts.sum() or 1), EDGES, label=label)
    scores.axvline(threshold, color=GREY, linestyle="--", label="threshold")
    scores.set(title=title, xlabel="logit", ylabel="share in each bin")
    if len(filled):
        scores.set(yscale="log", xlim=(min(EDGES[filled[0]], threshold) - 1, max(EDGES[filled[-1]], threshold) + 1))
    figure.legend(loc="outside lower center", ncols=3)

    passing, recall = (np.cumsum(counts[::-1])[::-1] / (counts.sum() or 1) for _, counts in (background, signal))
    if (shown := (passing > 0) & (recall > 0.5)).any():
        curve.semilogy(recall[shown], 1 / passing[shown])
    curve.set(xlabel=f"recall of {signal.label}", ylabel=f"suppression of {background.label}")
    return figure
