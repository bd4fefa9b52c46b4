"""The figure of a trained stage shows its scores, and what each threshold on them would give."""

import numpy as np
from matplotlib.figure import Figure

from gvdnn.events.table import Array
from gvdnn.reports.estimates import threshold_cells
from gvdnn.reports.histograms import draw_steps, draw_threshold
from gvdnn.reports.style import legend_above, panels, styled
from gvdnn.statistics.histograms import Histogram, histogram, normalised

EDGES = np.linspace(-20, 20, 201)  # of logits


def logit_histogram(logits: Array, weights: Array) -> Histogram:
    return histogram(logits, EDGES, weights)


@styled()
def working_points(title: str, histograms: dict[str, Histogram], threshold: float) -> Figure:
    """Draw the logits of the background and of the signal, which `histograms` has in this order, by their labels."""
    figure, (scores, curve) = panels(1, 2)
    fractions = {label: normalised(counts) for label, counts in histograms.items()}
    for number, (label, counts) in enumerate(fractions.items()):
        draw_steps(scores, counts, label=label, color=f"C{number}")
    draw_threshold([scores], threshold, f"threshold, at a probability of {threshold_cells(threshold)[1]}")
    scores.set(title=title, xlabel="logit", ylabel="fraction in each bin")
    if len(filled := np.flatnonzero(sum(counts.values() for counts in fractions.values()))):
        scores.set(yscale="log", xlim=(min(EDGES[filled[0]], threshold) - 1, max(EDGES[filled[-1]], threshold) + 1))
    legend_above(figure)

    background, signal = fractions
    passing, recall = (np.cumsum(counts.values()[::-1])[::-1] for counts in fractions.values())
    if (shown := (passing > 0) & (recall > 0.5)).any():
        curve.semilogy(recall[shown], 1 / passing[shown])
    curve.set(xlabel=f"recall of {signal}", ylabel=f"suppression of {background}")
    return figure
