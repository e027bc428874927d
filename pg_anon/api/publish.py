"""Publishing: from the caller's flags and the stored policy to one transaction that makes the release."""

from collections.abc import Sequence
from typing import Any

from pg_anon.db.catalog import policies
from pg_anon.db.catalog.install import open_catalog
from pg_anon.db.connection import Connection, Dsn, lock, require_writable
from pg_anon.db.release import publication
from pg_anon.db.release.vacuum import private_tables, vacuum
from pg_anon.db.source.relation import open_source
from pg_anon.errors import UsageError
from pg_anon.policy.model import Effort, Form, Method
from pg_anon.policy.overrides import changed, tightened
from pg_anon.progress import Listener, Progress
from pg_anon.results.policy import DraftedPolicy
from pg_anon.results.release import Release
from pg_anon.run.choose import choose, draft_for, save_draft
from pg_anon.run.engine import Engine
from pg_anon.run.publishing import Order, Publishing


def publish(
    dsn: Dsn = None,
    *,
    table: str | None = None,
    query: str | None = None,
    name: str | None = None,
    k: int | None = None,
    l: int | None = None,
    t: float | None = None,
    method: Method | None = None,
    effort: Effort | None = None,
    delta: float | None = None,
    seed: int | None = None,
    as_: Form | None = None,
    grant: str | Sequence[str] = (),
    fresh: bool = False,
    approved_only: bool = False,
    jobs: int | None = None,
    memory: int | str | None = None,
    scheduler: str | None = None,
    progress: Listener | None = None,
) -> Release:
    """Publish the next release of a table, a query or a named policy. With no approved policy it is a preview.

    On any error the last release stays as it was.

    Args:
        dsn: A connection string, a SQLAlchemy Engine, or None for libpq's environment.
        table: The source, named as in psql. Its policy is looked up, or drafted if there is none.
        query: The source as a SELECT, in place of `table`. It needs a `name`.
        name: Alone, the policy to publish. With a source, the name of the release.
        k: The fewest people in a class. Like `l` and `t`, it may tighten an approved policy and never loosen it.
        l: The fewest different sensitive values in a class.
        t: How far a class's sensitive values may be from the release's.
        method: In place of the policy's, for this run. So are `effort`, `delta`, `seed` and `as_`.
        effort: As published, normal, or with more search.
        delta: The threshold of kam-rct at effort paper.
        seed: For the efforts that draw at random.
        as_: Whether readers get a view or a table.
        grant: Roles that may read the release, besides the policy's.
        fresh: Start a new series. That is safe only if no reader has kept an earlier release.
        approved_only: For unattended runs: refuse to make a preview, or to bring back a withdrawn release.
        jobs: How many threads to use. The default is one for each core.
        memory: The memory budget, in bytes or like "4GB".
        scheduler: The address of a Dask scheduler to group on.
        progress: Is called with each stage's name, and the share of it that is done.
    """
    stages = Progress(progress)
    engine = Engine(stages, jobs, memory, scheduler)
    flags = {"method": method, "effort": effort, "delta": delta, "seed": seed, "as": as_}
    readers = [grant] if isinstance(grant, str) else list(grant)
    with open_catalog(dsn) as conn:
        require_writable(conn)
        with conn.transaction():
            release_name = choose(conn, table, query, name).name
            before = publication.find(conn, release_name)
            tables = private_tables(conn, release_name)
        if before:  # Right after the last commit, readers could still see the rows that it deleted.
            with stages.stage("vacuum"):
                vacuum(conn, tables)
        with conn.transaction():
            lock(conn, f"release {release_name}")
            order = _order(conn, table, query, name, {"k": k, "l": l, "t": t}, flags, readers, approved_only)
            return Publishing(conn, order, fresh, engine, stages).run()


def _order(
    conn: Connection,
    table: str | None,
    query: str | None,
    name: str | None,
    requirement: dict[str, Any],
    flags: dict[str, Any],
    readers: list[str],
    approved_only: bool,
) -> Order:
    choice = choose(conn, table, query, name)  # again, as another run may have drafted a policy while this one waited
    new_draft = None
    if choice.policy_name is None:
        source = open_source(conn, table, query)
        policy, drafted = draft_for(conn, source, query, choice.name, requirement["k"], requirement["l"])
        stored = save_draft(conn, policy, drafted.hierarchies)
        new_draft = DraftedPolicy(policy, drafted.left_out, drafted.suggested)
    else:
        stored = policies.load(conn, choice.policy_name)
        if approved_only:  # before the query is even parsed: someone else may have written it
            _refuse_unattended(conn, choice.name, stored)
        source = open_source(conn, stored.policy.table, stored.policy.query)
    if stored.approved:
        policy = changed(tightened(stored.policy, **requirement), **flags)
    else:  # a draft keeps the flags, so that what gets approved is what was last previewed
        policy = changed(stored.policy, **requirement, **flags)
        stored = policies.save(conn, policy, approved=False)
    policy = changed(policy, name=choice.name, grant=list(dict.fromkeys(policy.grant + readers)))
    return Order(choice.name, stored, policy, source, new_draft)


def _refuse_unattended(conn: Connection, name: str, stored: policies.StoredPolicy) -> None:
    if not stored.approved:
        raise UsageError(f'Policy "{stored.name}" is not approved.', "Approve it, then ask again.")
    for published in (publication.find(conn, name), *publication.audiences(conn, name)):
        if published and published.withdrawn:
            raise UsageError(
                f'The release "{published.name}" was withdrawn.', "Only the publisher can bring it back, by hand."
            )
