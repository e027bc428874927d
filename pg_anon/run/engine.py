"""Running the engine within the resources that the caller allows."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np

from pg_anon.errors import UsageError
from pg_anon.hierarchy.kinds import Hierarchy
from pg_anon.policy.model import Policy
from pg_anon.progress import Progress
from pg_anon.run.memory import parse_budget, rows_per_part

if TYPE_CHECKING:
    from pg_anon.engine.pipeline import Job


class Engine:
    """The threads or the Dask cluster, and the memory budget, of one command."""

    def __init__(
        self, stages: Progress, jobs: int | None = None, memory: int | str | None = None, scheduler: str | None = None
    ) -> None:
        if jobs is not None and jobs < 1:
            raise UsageError(f"{jobs} is no number of jobs.", "Use 1 or more.")
        self._stages = stages
        self._jobs = jobs
        self._scheduler = scheduler
        self._budget = parse_budget(memory)

    def refuse_if_too_large(self, rows: int, policy: Policy, continues: bool) -> None:
        rows_per_part(self._budget, rows, policy, continues)

    @contextmanager
    def loading(self) -> Iterator[None]:
        """Load the engine and numba, which takes half a second, while the caller waits for the server."""

        def load() -> None:
            from pg_anon.engine.rows import members

            members(np.empty(0, np.int32), 0)
            import_module("pg_anon.engine.series.start")

        with ThreadPoolExecutor(1) as background:
            background.submit(load)
            yield

    @contextmanager
    def job(self, policy: Policy, hierarchies: dict[str, Hierarchy], rows: int, continues: bool) -> Iterator["Job"]:
        """What the engine needs in order to release so many rows, for the length of the block."""
        from pg_anon.engine.grouping.executor import open_executor
        from pg_anon.engine.jit import on_compile
        from pg_anon.engine.pipeline import Job

        part_rows = rows_per_part(self._budget, rows, policy, continues)
        with on_compile(self._stages.compiling), open_executor(self._jobs, self._scheduler) as executor:
            yield Job(policy, hierarchies, executor, self._stages, part_rows)
