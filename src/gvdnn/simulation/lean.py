"""numba's compiler, for the simulator's inner loops."""

from typing import Any, cast

import numba

from gvdnn.events.jit import Function

Record = Any  # one element of a structured array, whose fields a kernel reads as attributes


def lean(function: Function) -> Function:
    """A kernel that allocates nothing and returns no array, so numba need not count references to its arrays.

    Those counts are atomic, and took more than half of the simulator's time.
    """
    return cast(Function, numba.njit(cache=True, error_model="numpy", forceinline=True, _nrt=False)(function))
