"""Where independent blocks run."""

import os
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager

from pg_anon.errors import UsageError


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
