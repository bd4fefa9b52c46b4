"""What makes the simulator's inner loops fast."""

import math
from typing import Any, cast

import numba
import numpy as np

from gvdnn.events.jit import Function, kernel

Record = Any  # an element of a structured array, whose fields a kernel reads as attributes
Records = Any  # an array of them
LEVELS = np.outer(2.0 ** np.arange(48), (1, 1.25, 1.5, 1.75)).ravel()  # the steps of tables over an energy


def lean(function: Function) -> Function:
    """A kernel that allocates nothing and returns no array, so that numba need not count references to its arrays.

    Those counts are atomic, and in the loop over sources they cost several times the arithmetic.
    """
    return cast(Function, numba.njit(cache=True, error_model="numpy", forceinline=True, _nrt=False)(function))


@lean
def exp32(x: float) -> float:
    """In single precision, which is faster."""
    return math.exp(np.float32(x))


@lean
def level_of(value: float) -> int:
    """The first entry of `LEVELS` that is no less than `value`, read from the bits of its float32."""
    quarters = int((np.float32(value).view(np.int32) - 1) >> 21) + 1  # the exponent, and two bits of the rest
    return min(max(quarters - 4 * 127, 0), len(LEVELS) - 1)


@kernel
def with_room(array: Records, used: int, more: int) -> Records:
    """`array`, or a longer copy of its first `used` elements if `more` would not fit after them."""
    if used + more <= len(array):
        return array
    longer = np.empty(2 * (used + more), array.dtype)
    for n in range(used):
        longer[n] = array[n]
    return longer
