"""Where independent blocks run."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from pg_anon.errors import UsageError
from pg_anon.limits import cores

Result = TypeVar("Result")
DISTRIBUTION = "pg-anon-publish"
PATIENCE = 10  # the seconds to wait for a Dask scheduler, and then for its first worker
IN_FLIGHT = 32  # the most blocks that are submitted and not yet collected

_worker = threading.local()  # In a thread of `open_executor`, `closing` is set once its results are no longer wanted.


@contextmanager
def open_executor(jobs: int | None = None, scheduler: str | None = None) -> Iterator[Executor]:
    """Threads on this machine, or the workers of a Dask scheduler. The release is the same either way.

    Args:
        jobs: How many threads to run. The default is one for each core.
        scheduler: The address of a Dask scheduler, to use in place of threads.
    """
    if scheduler is None:
        closing = threading.Event()
        threads = ThreadPoolExecutor(jobs or cores(), initializer=setattr, initargs=(_worker, "closing", closing))
        try:
            yield threads
        finally:
            closing.set()
            threads.shutdown(cancel_futures=True)
        return
    try:
        from distributed import Client
    except ImportError:
        raise UsageError("--scheduler needs Dask.", "Install pg-anon-publish with the extra `dask`.") from None
    try:
        client = Client(scheduler, timeout=PATIENCE, set_as_default=False)
    except (OSError, ValueError):
        raise UsageError(
            f"No Dask scheduler answers at {scheduler}.", "Check the address, or drop --scheduler."
        ) from None
    with client:
        _check_workers(client, scheduler)
        yield client.get_executor(pure=False)


def stop_if_cancelled() -> None:
    """End a block whose executor is closing, as after Ctrl-C. Long work calls this between its kernels."""
    closing = getattr(_worker, "closing", None)
    if closing is not None and closing.is_set():
        raise CancelledError


def _check_workers(client: Any, scheduler: str) -> None:
    """With no worker the blocks would wait for ever, and another version could give another release."""
    from importlib.metadata import version

    try:
        client.wait_for_workers(1, timeout=PATIENCE)
    except TimeoutError:
        raise UsageError(
            f"The Dask scheduler at {scheduler} has no workers.", "Start one, or drop --scheduler."
        ) from None
    ours = version(DISTRIBUTION)
    for worker, theirs in client.run(version, DISTRIBUTION, on_error="return").items():
        if theirs != ours:
            raise UsageError(f"The Dask worker at {worker} lacks {DISTRIBUTION} {ours}.", "Install it on every worker.")


def run_in_order(executor: Executor, work: Callable[..., Result], calls: Iterable[tuple[Any, ...]]) -> Iterator[Result]:
    """Like `executor.map`, but it makes each call's arguments only when the workers will soon need them."""
    running: deque[Future[Result]] = deque()
    for arguments in calls:
        running.append(executor.submit(work, *arguments))
        if len(running) >= IN_FLIGHT:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()
