"""Kernels that allocate nothing, and so need count no references to arrays.

Counting would cost more than the work of a small function, and it slows the compiler. So do the wrappers that let
Python call a function, which the inner ones go without.
"""

from typing import Any, cast

import numpy as np
from numba import njit

from pg_anon.engine.kernel import Function

# Numbers of a fixed size, which the type checker is to take for Python's own. A bare constant would make numba
# compile a function once more for that value, and an int32 that is not converted back grows to 64 bits.
float32, int32, int64, uint64 = cast(tuple[Any, ...], (np.float32, np.int32, np.int64, np.uint64))

NO_WRAPPERS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def lean_kernel(function: Function) -> Function:
    return cast(Function, njit(cache=True, nogil=True, error_model="numpy", _nrt=False)(function))


def inner(function: Function) -> Function:
    """Only kernels can call it."""
    return cast(Function, njit(error_model="numpy", _nrt=False, **NO_WRAPPERS)(function))


def allocating_inner(function: Function) -> Function:
    """Without this, a function would inherit its lean caller's ban on allocating."""
    return cast(Function, njit(error_model="numpy", _nrt=True, **NO_WRAPPERS)(function))
