"""The one way that kernels are compiled: cached on disk, and free of the GIL so that threads use every core."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    return cast(Function, njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """For small functions in inner loops, where passing arrays costs more than the work."""
    return cast(Function, njit(cache=True, nogil=True, error_model="numpy", inline="always")(function))


@contextmanager
def on_compile(announce: Callable[[], None]) -> Iterator[None]:
    """Announce, once, that a kernel is not in the cache yet."""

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
