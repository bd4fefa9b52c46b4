"""The paper's classifier: AdaBoost, grown tree for tree as TMVA grows it, and TMVA's measures of the inputs."""

from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from gvdnn.anais.forests.forest import Forest, Split, stack
from gvdnn.core.errors import UserError
from gvdnn.core.settings import Settings
from gvdnn.events.jit import kernel
from gvdnn.events.table import Array

COUNTS = ("n0", "n1")  # TMVA bins integer variables by the unit
MAX_BINS = 4096


class AdaBoost(Settings):
    trees: PositiveInt
    depth: PositiveInt
    rate: PositiveFloat
    bins: int = Field(ge=2, le=MAX_BINS)
    min_node: float = Field(gt=0, lt=0.5)  # share of the events

    def fit(self, events: Mapping[str, Array], signal: Array, inputs: Sequence[str]) -> tuple[Forest, Array]:
        """Return the forest, and each input's importance in it."""
        x, size = np.ascontiguousarray(stack(events, inputs).T), len(signal)
        bins = np.array([0 if name in COUNTS else self.bins for name in inputs])
        weights = np.where(signal, size / 2 / signal.sum(), size / 2 / (~signal).sum())
        least = self.min_node * size

        def grow(rows: Array, depth: int) -> Split | float:
            own, is_signal = weights[rows], signal[rows]
            total = own.sum()
            if depth < self.depth and min(len(rows), total) >= 2 * least and 0 < is_signal.sum() < len(rows):
                gain, variable, cut = _best_split(x, rows, own, is_signal, bins, least)
                if gain > 0:
                    gains[variable] += (gain * total) ** 2
                    high = x[rows, variable] >= np.float32(cut)
                    below, above = grow(rows[~high], depth + 1), grow(rows[high], depth + 1)
                    return below if isinstance(below, float) and below == above else Split(variable, cut, below, above)
            votes[rows] = vote = bool(own[is_signal].sum() / total > 0.5)
            return 1.0 if vote else -1.0

        trees, alphas, importance = [], [], np.zeros(len(inputs))
        for _ in range(self.trees):
            gains, votes = np.zeros(len(inputs)), np.empty(size, bool)
            tree = grow(np.arange(size), 0)
            wrong = votes != signal
            error = max(weights[wrong].sum() / size, 0.5 / size)  # a faultless tree gets a finite weight
            if error >= 0.5 or not gains.any():
                break
            alphas.append(self.rate * np.log((1 - error) / error))
            trees.append(_scaled(tree, alphas[-1]))
            importance += alphas[-1] * gains / gains.sum()
            weights[wrong] *= np.exp(alphas[-1])
            weights *= size / weights.sum()
        if not trees:
            raise UserError("no input tells the two populations apart")
        return Forest.of(inputs, trees, norm=sum(alphas)), np.sqrt(importance) / np.sqrt(importance).sum()


def separation(values: Array, signal: Array, integer: bool = False) -> float:
    """Return 0 for equal distributions and 1 for disjoint ones, on TMVA's bins."""
    values = values.astype(np.float32).astype(np.float64)
    weights = np.where(signal, 0.5 / signal.sum(), 0.5 / (~signal).sum())
    mean = weights @ values
    reach = 8 * np.sqrt(weights @ (values - mean) ** 2)
    low, high = max(values.min(), mean - reach), min(values.max(), mean + reach)
    if low >= high:
        return 0.0
    edges = np.linspace(low, high + (high - low) / 40, 41)
    if integer:
        edges = np.linspace(values.min(), values.max() + 1, min(int(np.ptp(values)) + 1, MAX_BINS) + 1)
    s, b = (counts / counts.sum() for counts in (np.histogram(values[rows], edges)[0] for rows in (signal, ~signal)))
    filled = s + b > 0
    return float(0.5 * np.sum((s - b)[filled] ** 2 / (s + b)[filled]))


def _scaled(tree: Split | float, factor: float) -> Split | float:
    if isinstance(tree, Split):
        return tree._replace(below=_scaled(tree.below, factor), above=_scaled(tree.above, factor))
    return tree * factor


@kernel
def _best_split(
    x: Array, rows: Array, weights: Array, signal: Array, bins: Array, least: float
) -> tuple[float, int, float]:
    """Return gain, input and cut. The bins span the node's own range; an input with 0 `bins` is an integer."""
    inputs = x.shape[1]
    low, high = x[rows[0]].copy(), x[rows[0]].copy()
    for row in rows:
        for variable in range(inputs):
            low[variable], high[variable] = min(low[variable], x[row, variable]), max(high[variable], x[row, variable])
    spans = high.astype(np.float64) - low + (bins == 0)
    counts = np.where(bins == 0, np.minimum(spans, MAX_BINS), bins).astype(np.int64)
    widths = np.where(spans > 0, spans / counts, 1.0)
    scales = 1 / widths
    sums = np.zeros((inputs, counts.max(), 3))  # the noise's weight, the signal's, and rows
    for number in range(len(rows)):
        event, weight, label = x[rows[number]], weights[number], np.uint8(signal[number])
        for variable in range(inputs):
            steps = int(scales[variable] * (np.float64(event[variable]) - low[variable]))
            slot = np.uint32(min(steps, counts[variable] - 1))
            sums[variable, slot, label] += weight
            sums[variable, slot, 2] += 1
    best = (0.0, 0, 0.0)
    for variable in range(inputs):
        all_b, all_s = sums[variable, :, 0].sum(), sums[variable, :, 1].sum()
        b = s = n = 0.0
        for place in range(counts[variable] - 1):
            b, s, n = b + sums[variable, place, 0], s + sums[variable, place, 1], n + sums[variable, place, 2]
            if min(n, len(rows) - n, s + b, all_s + all_b - s - b) >= least:
                gain = (_gini(all_s, all_b) - _gini(s, b) - _gini(all_s - s, all_b - b)) / (all_s + all_b)
                if gain > best[0]:
                    best = (gain, variable, low[variable] + (place + 1) * widths[variable])
    return best


@kernel
def _gini(s: float, b: float) -> float:
    """Return the Gini index times the node's weight."""
    return 2 * s * b / (s + b)
