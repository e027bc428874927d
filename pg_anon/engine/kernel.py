"""The one way that kernels are compiled: cached on disk, and free of the GIL so that threads use every core."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    return cast(Function, njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """For small functions in inner loops, where passing arrays costs more than the work."""
    return cast(Function, njit(cache=True, nogil=True, error_model="numpy", inline="always")(function))
