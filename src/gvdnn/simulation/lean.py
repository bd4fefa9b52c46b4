"""numba's compiler, for the simulator's inner loops."""

from typing import Any, cast

import numba

from gvdnn.events.jit import Function

Record = Any  # an element of a structured array, whose fields a kernel reads as attributes
Records = Any  # an array of them


def lean(function: Function) -> Function:
    """A kernel that allocates nothing and returns no array, so that numba need not count references to its arrays.

    Those counts are atomic, and with them the simulator takes twice as long.
    """
    return cast(Function, numba.njit(cache=True, error_model="numpy", forceinline=True, _nrt=False)(function))
