"""What makes the simulator's inner loops fast."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from gvdnn.events.jit import Function, compiled, kernel

Record = Any  # an element of a structured array, whose fields a kernel reads as attributes
Records = Any  # an array of them
LEVELS = np.outer(2.0 ** np.arange(48), (1, 1.25, 1.5, 1.75)).ravel()  # the steps of tables over an energy


def inlined(function: Function) -> Function:
    """Compile a kernel into its callers. It may allocate and return no array, so that numba counts no references.

    Those counts are atomic, and in the loop over sources they cost several times the arithmetic.
    """
    return compiled(function, forceinline=True, _nrt=False)


@inlined
def exp32(x: float) -> float:
    """Return the exponential in single precision, which is faster."""
    return math.exp(np.float32(x))


@inlined
def level_of(value: float) -> int:
    """Return the first entry of `LEVELS` that is no less than `value`, read from the bits of its float32."""
    quarters = int((np.float32(value).view(np.int32) - 1) >> 21) + 1  # the exponent, and two bits of the rest
    return min(max(quarters - 4 * 127, 0), len(LEVELS) - 1)


@inlined
def poisson(mean: float, rng: Generator) -> float:
    """Draw a Poisson number without allocating, as the generator's own does. From 50 on, a Gaussian will do."""
    if mean > 50:
        return max(float(np.rint(mean + math.sqrt(mean) * rng.standard_normal())), 0.0)
    count = 0.0
    mean -= rng.standard_exponential()
    while mean > 0:
        count, mean = count + 1, mean - rng.standard_exponential()
    return count


@kernel
def with_room(array: Records, used: int, more: int) -> Records:
    """Return `array`, or a longer copy of its first `used` elements if `more` would not fit after them."""
    if used + more <= len(array):
        return array
    longer = np.empty(2 * (used + more), array.dtype)
    for n in range(used):
        longer[n] = array[n]
    return longer
