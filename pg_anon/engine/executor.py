"""Where independent blocks run."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from pg_anon.errors import UsageError

Result = TypeVar("Result")
IN_FLIGHT = 32


@contextmanager
def open_executor(jobs: int | None = None, scheduler: str | None = None) -> Iterator[Executor]:
    """Threads on this machine, or the workers of a Dask scheduler. The release is the same either way."""
    if scheduler is None:
        threads = ThreadPoolExecutor(jobs or os.cpu_count())
        try:
            yield threads
        finally:
            threads.shutdown(cancel_futures=True)
        return
    try:
        from distributed import Client
    except ImportError:
        raise UsageError("--scheduler needs Dask.", "Install pg-anon-publish with the extra `dask`.") from None
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError):
        raise UsageError(
            f"No Dask scheduler answers at {scheduler}.", "Check the address, or drop --scheduler."
        ) from None
    with client:
        yield client.get_executor(pure=False)


def run_in_order(executor: Executor, work: Callable[..., Result], calls: Iterable[tuple[Any, ...]]) -> Iterator[Result]:
    """Like `executor.map`, but it makes each call's arguments only when the workers will soon need them."""
    running: deque[Future[Result]] = deque()
    for arguments in calls:
        running.append(executor.submit(work, *arguments))
        if len(running) >= IN_FLIGHT:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()
