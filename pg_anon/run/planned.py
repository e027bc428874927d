"""What a plan is for: the policy that the flags stand for, and the source beside its series."""

from dataclasses import dataclass, replace

from msgspec import structs

from pg_anon.db.catalog import hierarchies as stored_hierarchies
from pg_anon.db.catalog import install, policies
from pg_anon.db.connection import Connection
from pg_anon.db.release import series
from pg_anon.db.source.relation import open_source
from pg_anon.errors import DatabaseError, SeriesError, UsageError
from pg_anon.policy.model import Policy
from pg_anon.policy.overrides import changed, tightened
from pg_anon.progress import Progress
from pg_anon.results.policy import DraftedPolicy
from pg_anon.run import prepare
from pg_anon.run.choose import choose, draft_for, load_hierarchies
from pg_anon.run.engine import Engine


@dataclass(frozen=True)
class Planned:
    """The subject as it would stand alone, and the draft behind it where there was no policy."""

    subject: prepare.Subject
    approved: bool = False
    draft: DraftedPolicy | None = None


@dataclass(frozen=True)
class Situation:
    """The source, and how it stands to the earlier releases."""

    reading: prepare.Reading
    continued: prepare.Subject | None  # The subject beside those releases, or None if only --fresh would do.
    obstacle: SeriesError | None = None  # Why its series cannot go on with these rows.


def find_policy(
    conn: Connection, table: str | None, query: str | None, name: str | None, k: int | None, l: int | None
) -> Planned:
    """The stored policy of a `table`, `query` or `name`, or else an unsaved draft at this `k` and `l`."""
    version = install.installed_version(conn)
    if version and version[0] != install.head():
        raise DatabaseError("The catalog is older than this program, and plan writes nothing.", "Run `pg-anon init`.")
    if bool(table) == bool(query) and (table or not (version and name)):
        raise UsageError("Nothing says which one source to plan for.", "Give --table, --query, or a policy's --name.")
    if query and not name:
        raise UsageError("A query has no name of its own.", "Add --name.")
    choice = choose(conn, table, query, name) if version else None
    if choice and choice.policy_name:
        stored = policies.load(conn, choice.policy_name)
        source = open_source(conn, stored.policy.table, stored.policy.query)
        hierarchies = load_hierarchies(conn, stored.policy)[0]
        return Planned(prepare.alone(choice.name, stored.policy, source, hierarchies), stored.approved)
    source = open_source(conn, table, query)
    name = name or source.default_name or ""
    policy, drafted = draft_for(conn, source, query, name, k, l)
    taken = drafted.hierarchies.keys() & stored_hierarchies.names(conn) if version else ()
    hierarchies = drafted.hierarchies | {each: stored_hierarchies.load(conn, each)[0] for each in taken}
    return Planned(
        prepare.alone(name, policy, source, hierarchies),
        draft=DraftedPolicy(policy, drafted.left_out, drafted.suggested),
    )


def with_requirement(planned: Planned, **requirement: float | None) -> tuple[Policy, bool]:
    """The policy under the flags, and whether they loosen an approved one."""
    if not planned.approved:
        return changed(planned.subject.policy, **requirement), False
    policy, looser = planned.subject.policy, False
    for flag, setting in requirement.items():
        try:
            policy = tightened(policy, **{flag: setting})
        except UsageError:
            policy, looser = changed(policy, **{flag: setting}), True
    return policy, looser


def read_source(conn: Connection, planned: Planned, fresh: bool, engine: Engine, stages: Progress) -> Situation:
    """Read the source once, for all the options. With `fresh`, earlier releases are ignored."""
    snapshot = prepare.take(conn, planned.subject, engine)
    subject = _in_series(conn, planned.subject) if planned.approved and not fresh else planned.subject
    if subject and subject.head:
        engine.refuse_if_too_large(snapshot.rows, snapshot.policy, continues=True)
    reading = prepare.read(conn, subject or planned.subject, snapshot, stages, is_preview=not planned.approved)
    if not subject:
        return Situation(reading, None)
    try:
        return Situation(prepare.find_rows(conn, subject, reading), subject)
    except SeriesError as error:
        return Situation(reading, subject, error) if subject.head else Situation(reading, None)


def _in_series(conn: Connection, subject: prepare.Subject) -> prepare.Subject | None:
    """The series' own method is used, since each option says for itself whether it would continue."""
    try:
        with conn.transaction(force_rollback=True):  # This frees the locks on the source's tables at once.
            if head := series.head(conn, subject.name):
                subject = replace(subject, policy=structs.replace(subject.policy, method=head.signature["method"]))
            return prepare.in_series(conn, subject)
    except SeriesError:
        return None
