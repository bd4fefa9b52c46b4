"""Spectra given as points (value, amount above it), with a power law between the points.

Kernels take them as (points, 2) arrays of logarithms.
"""

import math

from numpy.random import Generator

from gvdnn.events.jit import kernel
from gvdnn.events.table import Array


@kernel
def log_above(spectrum: Array, value: float) -> float:
    """The logarithm of the amount above `value`."""
    x = max(math.log(value), spectrum[0, 0])
    if x > spectrum[-1, 0]:
        return -math.inf
    i = len(spectrum) - 2
    while x < spectrum[i, 0]:
        i -= 1
    return _along(spectrum, i, 0, x)


@kernel
def draw(spectrum: Array, log_amount: float, rng: Generator) -> float:
    """A value from the part of the spectrum that holds the topmost exp(`log_amount`)."""
    y = max(log_amount - rng.standard_exponential(), spectrum[-1, 1])
    i = 0
    while y < spectrum[i + 1, 1]:
        i += 1
    return math.exp(_along(spectrum, i, 1, y))


@kernel
def _along(spectrum: Array, i: int, known: int, at: float) -> float:
    """One column, where the other has the value `at`, on the line from point `i` to the next."""
    other = 1 - known
    slope = (spectrum[i + 1, other] - spectrum[i, other]) / (spectrum[i + 1, known] - spectrum[i, known])
    return float(spectrum[i, other] + slope * (at - spectrum[i, known]))
