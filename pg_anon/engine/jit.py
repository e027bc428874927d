"""The ways that kernels are compiled. All release the GIL, so that threads use every core.

`_nrt` and the `no_*_wrapper` options are private to numba, so pyproject.toml bounds its version to a tested range.
`_nrt=False` turns off reference counting, which costs more than the work of a small function that allocates nothing.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.core import event

from pg_anon.engine.jit_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Numbers of a fixed size, which the type checker is to take for Python's own. A bare constant would make numba
# compile a function once more for that value, and an int32 that is not converted back grows to 64 bits.
float32, int32, int64, uint64 = cast(tuple[Any, ...], (np.float32, np.int32, np.int64, np.uint64))

# The wrappers that let Python call a function take time to compile, and only kernels call the inner functions.
NO_WRAPPERS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep its machine code on disk."""
    return _cached(function)


def non_allocating_kernel(function: Function) -> Function:
    """Like `kernel`, for a function that makes no array."""
    return _cached(function, _nrt=False)


def inlined(function: Function) -> Function:
    """Copy a small function into its callers, where passing arrays would cost more than its work."""
    return _cached(function, inline="always")


def inner(function: Function) -> Function:
    """Compile a function that only kernels call, and that makes no array."""
    return cast(Function, njit(error_model="numpy", _nrt=False, **NO_WRAPPERS)(function))


def allocating_inner(function: Function) -> Function:
    """Like `inner`, for a function that makes arrays. It would otherwise inherit its caller's ban on that."""
    return cast(Function, njit(error_model="numpy", _nrt=True, **NO_WRAPPERS)(function))


def _cached(function: Function, **options: Any) -> Function:
    compiled = njit(nogil=True, error_model="numpy", **options)(function)
    compiled._cache = KernelCache(compiled)
    return cast(Function, compiled)


@contextmanager
def on_compile(announce: Callable[[], None]) -> Iterator[None]:
    """Call `announce` once, when the first kernel turns out not to be in the cache."""

    class Announcer(event.Listener):
        announced = False

        def on_start(self, _: object) -> None:
            if not self.announced:
                self.announced = True
                announce()

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield
