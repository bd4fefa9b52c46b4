"""Spectra given as points (a value, the amount above it), with a power law between the points.

What is above the last point is at the last point.
"""

import math

import numpy as np

from gvdnn.events.table import Array
from gvdnn.simulation.kernels import exp32, inlined


def tabulate(points: list[tuple[float, float]], unit: float) -> Array:
    """Return for each point the logarithms of its value and of its amount / `unit`, and the slope to the next."""
    values, amounts = np.log(np.array(points) / (1, unit)).T
    return np.column_stack([values, amounts, np.append(np.diff(amounts) / np.diff(values), -np.inf)])


@inlined
def log_above(spectrum: Array, value: float) -> float:
    """Return the logarithm of the amount above `value`."""
    x = max(math.log(value), spectrum[0, 0])
    i = len(spectrum) - 1
    while i and x <= spectrum[i, 0]:
        i -= 1
    return float(spectrum[i, 1] + spectrum[i, 2] * (x - spectrum[i, 0]))


@inlined
def value_at(spectrum: Array, log_amount: float) -> float:
    """Invert `log_above`. At `log_above(x)` minus an exponential random number, it draws a value above x."""
    i = len(spectrum) - 1
    while i and log_amount >= spectrum[i, 1]:
        i -= 1
    return exp32(spectrum[i, 0] + (log_amount - spectrum[i, 1]) / spectrum[i, 2])
