"""Checking, listing and withdrawing releases."""

from collections.abc import Sequence

from pg_anon.db import sessions
from pg_anon.db.catalog import log
from pg_anon.db.catalog.install import open_catalog
from pg_anon.db.connection import Dsn, connect, lock, require_writable
from pg_anon.db.release import checks, publication
from pg_anon.db.release.vacuum import private_tables, vacuum
from pg_anon.db.source.relation import open_source
from pg_anon.errors import UsageError
from pg_anon.policy.model import Diversity
from pg_anon.policy.output import require_columns
from pg_anon.policy.requirement import table_requirement
from pg_anon.policy.validation import parse_policy
from pg_anon.results.checks import Verification
from pg_anon.results.withdrawal import Withdrawal


def verify(
    dsn: Dsn = None,
    name: str | None = None,
    *,
    table: str | None = None,
    quasi: Sequence[str] = (),
    sensitive: Sequence[str] = (),
    person: str | None = None,
    k: int | None = None,
    l: int | None = None,
    t: float | None = None,
    diversity: Diversity | None = None,
    c: float | None = None,
) -> Verification:
    """Check a release against its own requirement, or any table against the one given. A failed check is no error.

    Give the `name` of a release, or else a `table` with its `quasi`, `sensitive` and `person` columns. `k`, `l`, `t`,
    `diversity` and `c` then mean what they do in a policy.
    """
    requirement = {"k": k, "l": l, "t": t, "diversity": diversity, "c": c}
    if name:
        if table or quasi or sensitive or person or any(item is not None for item in requirement.values()):
            raise UsageError("A release is checked against its own requirement.", "Give a name alone, or use --table.")
        with open_catalog(dsn) as conn:
            return Verification.of(checks.of_publication(conn, publication.require(conn, name).name))
    if not table or not quasi or k is None:
        raise UsageError(
            "Too little says what to verify.", "Give a release's name, or all of --table, --quasi and --k."
        )

    roles = [
        (column, role)
        for role, columns in (("quasi", quasi), ("sensitive", sensitive), ("person", [person] if person else []))
        for column in columns
    ]
    if len(dict(roles)) < len(set(roles)):
        raise UsageError("A column has two roles.", "Name each in one of --quasi, --sensitive and --person.")
    policy = parse_policy(requirement | {"columns": {column: {"role": role} for column, role in roles}})
    with connect(dsn) as conn, conn.transaction(force_rollback=True):
        source = open_source(conn, table)
        require_columns(policy, source.columns, str(source))
        return Verification.of(checks.of_table(conn, source.oid, table_requirement(policy)))


def releases(dsn: Dsn = None, name: str | None = None) -> list[log.LogEntry]:
    """The release log, oldest first: all of it, or that of the release `name`."""
    with open_catalog(dsn) as conn:
        return log.entries(conn, name and publication.require(conn, name).logged_as)


def withdraw(dsn: Dsn, name: str) -> Withdrawal:
    """Take away the rows and grants of the release or audience `name`, and of all that is made from it.

    The ledger stays, so the series can continue.
    """
    with open_catalog(dsn) as conn:
        require_writable(conn)
        with conn.transaction():
            named = publication.require(conn, name)
            name = named.logged_as
            lock(conn, f"release {named.series}")
            published = publication.require(conn, name)
            publication.withdraw(conn, published)
            tables = private_tables(conn, name)
            dependents = publication.dependents(conn, published.relation)
        readers = sessions.still_reading(conn, name)
        vacuum(conn, tables)
    return Withdrawal(name, published.relation, dependents, readers)
