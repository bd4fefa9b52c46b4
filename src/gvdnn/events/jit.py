"""numba's compiler, as the project uses it."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from gvdnn.core.environment import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use and keep the result on disk. Kernels release the GIL, so threads can share them."""
    return compiled(function, nogil=True)


def compiled(function: Function, **options: bool) -> Function:
    """Compile with further options of `numba.njit`."""
    decorate = numba.njit(cache=True, error_model="numpy", **options)
    try:
        return cast(Function, decorate(function))
    except RuntimeError:  # numba can write neither beside the source nor in the user's home
        numba.config.CACHE_DIR = str(cache_folder() / "numba")
        return cast(Function, decorate(function))
