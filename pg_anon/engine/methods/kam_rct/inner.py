"""Kernels that only other kernels call."""

from typing import cast

from numba import njit

from pg_anon.engine import needs
from pg_anon.engine.kernel import Function


def inner(function: Function, allocates: bool = False) -> Function:
    """One that allocates nothing counts no references, which would cost more than its work and slow the compiler."""
    options = {"_nrt": allocates, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, njit(error_model="numpy", **options)(function))


# A kernel inherits its caller's options unless it has its own, and this one has to allocate.
shortfall = inner(needs.shortfall.py_func, allocates=True)  # type: ignore[attr-defined]
