"""numba's compiler, as the project uses it."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use and keep the result on disk. Kernels release the GIL, so threads can share them."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
