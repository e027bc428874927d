"""Running the engine on a snapshot, within the resources that the caller allows."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from pg_anon.columns import NO_CLASS, Series
from pg_anon.db.source.snapshot import Rows, Snapshot
from pg_anon.errors import UnknownValuesError, UsageError
from pg_anon.hierarchy.kinds import Hierarchy
from pg_anon.progress import Progress
from pg_anon.run.memory import parse_budget, rows_per_part

if TYPE_CHECKING:
    from pg_anon.engine.series.release import Step


class Engine:
    def __init__(self, stages: Progress, jobs: int | None, memory: int | str | None, scheduler: str | None) -> None:
        if jobs is not None and jobs < 1:
            raise UsageError(f"{jobs} is no number of jobs.", "Use 1 or more.")
        self._stages, self._jobs, self._scheduler = stages, jobs, scheduler
        self._budget = parse_budget(memory)

    def refuse_if_too_large(self, snapshot: Snapshot, continues: bool) -> None:
        rows_per_part(self._budget, snapshot.rows, snapshot.policy, continues)

    @contextmanager
    def loading(self) -> Iterator[None]:
        """Load numba, which takes half a second, while the caller waits for the server."""

        def load() -> None:
            from pg_anon.engine.rows import members

            members(np.empty(0, np.int32), 0)

        with ThreadPoolExecutor(1) as background:
            background.submit(load)
            yield

    @contextmanager
    def running(self, snapshot: Snapshot) -> Iterator[Executor]:
        from pg_anon.engine.grouping.executor import open_executor
        from pg_anon.engine.jit import on_compile

        try:
            with on_compile(self._stages.compiling), open_executor(self._jobs, self._scheduler) as executor:
                yield executor
        except UnknownValuesError as error:
            raise UsageError(
                error.cause, f"{error.fix} This lists them:\n{snapshot.unknown_values(error.column)}"
            ) from None

    def step(
        self, snapshot: Snapshot, rows: Rows, hierarchies: dict[str, Hierarchy], earlier: Series | None, preview: bool
    ) -> "Step":
        from pg_anon.engine import pipeline
        from pg_anon.engine.series import release as series
        from pg_anon.engine.series.identity import identify

        policy, stages = snapshot.policy, self._stages
        part_rows = rows_per_part(self._budget, snapshot.rows, policy, continues=bool(earlier))
        with self.running(snapshot) as executor:
            if preview:
                outcome = pipeline.anonymize(rows.columns, policy, hierarchies, executor, stages, part_rows)
                return series.Step(outcome, None, outcome.classes != NO_CLASS)
            with stages.stage("encode"):
                identity = identify(rows.columns, rows.keys, rows.unread)
            if identity.repeated_keys:
                raise UsageError(
                    f"The key ({', '.join(snapshot.key)}) is repeated in {identity.repeated_keys:,} rows.",
                    "Set the policy's key to columns that identify one row.",
                )
            if earlier:
                return series.advance(earlier, rows.columns, identity, policy, hierarchies, executor, stages, part_rows)
            outcome = pipeline.anonymize(rows.columns, policy, hierarchies, executor, stages, part_rows)
            with stages.stage("label"):
                return series.start(outcome, identity, policy)
