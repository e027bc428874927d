"""What `publish` and `plan` do alike before they group: check the policy, find the series, and read the source."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from pg_anon.db.connection import Connection
from pg_anon.db.population import open_population
from pg_anon.db.release import series
from pg_anon.db.release.series import SeriesHead
from pg_anon.db.source.relation import Source
from pg_anon.db.source.snapshot import Rows, Snapshot, take_snapshot
from pg_anon.db.source.validation import validate_against
from pg_anon.errors import SeriesError, UnknownValuesError, UsageError
from pg_anon.hierarchy.kinds import Hierarchy
from pg_anon.policy.model import Policy
from pg_anon.policy.output import OutputColumn, in_earlier_order
from pg_anon.policy.population import PopulationTable
from pg_anon.progress import Progress
from pg_anon.run import continuity, overlap
from pg_anon.run.engine import Engine

if TYPE_CHECKING:
    from pg_anon.engine.series.advance import Update
    from pg_anon.engine.series.identity import Identity
    from pg_anon.engine.series.record import Step
    from pg_anon.engine.series.state import Series


@dataclass(frozen=True)
class Subject:
    """A policy that fits its source, and the series that its next release would continue."""

    name: str
    policy: Policy
    source: Source
    hierarchies: dict[str, Hierarchy]
    output: list[OutputColumn]
    signature: dict[str, Any]
    head: SeriesHead | None = None
    neighbours: list[SeriesHead] = field(default_factory=list)  # other series over the same tables
    effects: list[str] = field(default_factory=list)  # of the changes to the policy since the last release

    @property
    def former_names(self) -> dict[str, str]:
        """The name that each column had in the last release. A new column has none."""
        return self.policy.former_names(self.head.signature["columns"]) if self.head else {}


@dataclass(frozen=True)
class Reading:
    """The source as it is now, and how it stands to the series."""

    snapshot: Snapshot
    rows: Rows
    identity: "Identity"
    series: "Series | None" = None
    update: "Update | None" = None
    population: PopulationTable | None = None
    population_requirement: dict[str, Any] | None = None


def alone(name: str, policy: Policy, source: Source, hierarchies: dict[str, Hierarchy]) -> Subject:
    """The subject of a release that owes nothing to any other: a preview, or the start of a series under --fresh."""
    output = validate_against(policy, source)
    return Subject(name, policy, source, hierarchies, output, continuity.signature(policy, source, hierarchies, None))


def in_series(conn: Connection, subject: Subject) -> Subject:
    """The subject beside the earlier releases. Raises `SeriesError` if it could be intersected with one."""
    name, policy, source = subject.name, subject.policy, subject.source
    head = series.head(conn, name)
    if not head and series.was_released(conn, name):
        raise SeriesError(
            f'"{name}" was released before, but its row in pganon.series is missing.',
            "Restore the schema pganon from a backup.",
        )
    signature = continuity.signature(policy, source, subject.hierarchies, head)
    effects = continuity.judge_changes(head, policy, source, signature) if head else []
    neighbours = overlap.find_neighbours(conn, name, source, policy, signature, head)
    signature["apart_from"] = [other.name for other in neighbours]
    subject = replace(subject, signature=signature, head=head, neighbours=neighbours, effects=effects)
    return replace(subject, output=in_earlier_order(subject.output, head.columns if head else [], subject.former_names))


def take(conn: Connection, subject: Subject, engine: Engine) -> Snapshot:
    """Copy the source, and refuse it at once if it is too large."""
    snapshot = take_snapshot(conn, subject.source, subject.policy)
    engine.refuse_if_too_large(snapshot.rows, snapshot.policy, continues=bool(subject.head))
    return snapshot


def read(conn: Connection, subject: Subject, snapshot: Snapshot, stages: Progress, is_preview: bool) -> Reading:
    """Fetch the columns that the engine needs."""
    head = subject.head
    rows = snapshot.read(conn, stages, for_series=not is_preview, former=bool(head and head.store is None))
    # The engine takes half a second to import, which `Engine.loading` spends while the server works.
    from pg_anon.engine.series.identity import identify

    identity = identify(rows.columns, rows.keys, rows.unread)
    if identity.repeated_keys:
        raise UsageError(
            f"The key ({', '.join(snapshot.key)}) is repeated in {identity.repeated_keys:,} rows.",
            "Set the policy's key to columns that identify one row.",
        )
    if reference := open_population(conn, subject.policy, subject.source, subject.hierarchies):
        if head:
            reference.refuse_lost_columns(conn, head.latest, subject.former_names)
        population = reference.read(conn)
        return Reading(snapshot, rows, identity, population=population, population_requirement=reference.requirement)
    return Reading(snapshot, rows, identity)


def find_rows(conn: Connection, subject: Subject, reading: Reading) -> Reading:
    """Find each row in the ledgers. Raises `SeriesError` if the series cannot go on with these rows."""
    head, snapshot, rows, identity = subject.head, reading.snapshot, reading.rows, reading.identity
    elsewhere = overlap.rows_released_elsewhere(conn, subject.neighbours, rows, subject.policy, is_first=not head)
    if not head:
        return reading
    from pg_anon.run.stored import compare_with_series

    earlier, update = compare_with_series(conn, head, snapshot, rows, identity)
    return replace(reading, series=earlier, update=replace(update, released_elsewhere=elsewhere))


def group(reading: Reading, policy: Policy, subject: Subject, engine: Engine) -> "Step":
    """Make the next release in memory: of the subject's series if it has one, and else a first one.

    `policy` is the snapshot's, or one that differs from it only in its requirement and method.
    """
    from pg_anon.engine.series.advance import advance
    from pg_anon.engine.series.start import start

    rows = reading.rows
    try:
        with engine.job(policy, subject.hierarchies, reading.snapshot.rows, continues=bool(subject.head)) as job:
            job = replace(job, population=reading.population)
            if subject.head and reading.series and reading.update:
                return advance(reading.series, reading.update, job)
            return start(rows.columns, reading.identity, rows.unread, job)
    except UnknownValuesError as error:
        query = reading.snapshot.unknown_values(error.column)
        raise UsageError(error.cause, f"{error.fix} This lists them:\n{query}") from None
