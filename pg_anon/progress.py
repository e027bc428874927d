"""How long work reports on itself."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter

Listener = Callable[[str, float | None], None]  # the stage, and the share of it that is done where that is known

COMPILING = "compile"  # told once, in the middle of a stage, on the first run after an install


class Progress:
    """Times the stages, and tells a listener about them."""

    def __init__(self, listener: Listener | None = None) -> None:
        self.seconds: dict[str, float] = {}
        self._listener = listener or (lambda stage, done: None)
        self._stage = ""

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        self._stage, start = name, perf_counter()
        self._listener(name, None)
        yield
        self.seconds[name] = round(self.seconds.get(name, 0) + perf_counter() - start, 3)

    def advance(self, done: float) -> None:
        self._listener(self._stage, done)

    def compiling(self) -> None:
        self._listener(COMPILING, None)
