"""Taking a person's rows out of a release at once."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pg_anon.columns import Array
from pg_anon.db.catalog import log
from pg_anon.db.catalog.install import open_catalog
from pg_anon.db.connection import Connection, Dsn, lock, require_writable
from pg_anon.db.release import estimates, publication, series
from pg_anon.db.release.comments import release_comments
from pg_anon.db.release.placement import Placement
from pg_anon.db.release.series import SeriesHead
from pg_anon.db.release.store import Store
from pg_anon.db.release.vacuum import private_tables, vacuum
from pg_anon.db.release.writer import TEMPLATE, Writer
from pg_anon.db.source.literals import key_of, person_of
from pg_anon.db.source.relation import open_source
from pg_anon.errors import UsageError
from pg_anon.ledger import Flag
from pg_anon.policy.output import output_columns
from pg_anon.progress import Listener, Progress
from pg_anon.results.checks import Verification
from pg_anon.results.erasure import Erasure
from pg_anon.run import write
from pg_anon.run.audiences import MainRelease, readable_audiences
from pg_anon.run.choose import load_hierarchies
from pg_anon.run.continuity import quasi_kinds
from pg_anon.run.engine import Engine
from pg_anon.run.estimates import donor_classes, remember_groups

if TYPE_CHECKING:
    from pg_anon.engine.series.state import Series

Values = object | Sequence[object]


def erase(
    dsn: Dsn, name: str, *, key: Values = None, person: Values = None, progress: Listener | None = None
) -> Erasure:
    """Take rows out of a release now, withhold the values that would expose them, and wipe them from the ledger.

    It does not read the source's rows. An erased row or person stays out of later releases even if the source has it.

    Args:
        dsn: A connection string, a SQLAlchemy Engine, or None for libpq's environment.
        name: The release.
        key: A row's key, or a list of them. A key of several columns is a tuple, in the order of the columns' names.
        person: A value of the policy's person column, or a list of them.
        progress: Is called with each stage's name, and the share of it that is done.
    """
    keys, people = (each if isinstance(each, list) else [] if each is None else [each] for each in (key, person))
    if not keys and not people:
        raise UsageError("Nothing says what to erase.", "Give --key or --person.")
    with open_catalog(dsn) as conn:
        require_writable(conn)
        with conn.transaction():
            name = publication.require(conn, name).series
            lock(conn, f"release {name}")
            result = _erase(conn, name, keys, people, Progress(progress))
            tables = private_tables(conn, name)
        vacuum(conn, tables)
    return result


def _erase(conn: Connection, name: str, keys: list[object], people: list[object], stages: Progress) -> Erasure:
    from pg_anon.engine.series.erase import erase as erase_entries
    from pg_anon.run.stored import load_series, read_stored_values

    head, published = _require_series(conn, name), publication.require(conn, name)
    assert head.store
    store, last = Store(head.store), next(entry for entry in log.entries(conn, name) if entry.id == head.latest)
    with stages.stage("read"):
        earlier = load_series(conn, head)
        policy, same_names = earlier.policy, {column: column for column in earlier.policy.columns}
        is_erased, numbers = _find_entries(conn, earlier, keys, people)
        stored = read_stored_values(conn, store, policy, same_names, len(earlier.ledger))
        hierarchies, versions = load_hierarchies(conn, policy)
    kinds = quasi_kinds(head)
    engine = Engine(stages)
    with stages.stage("group"), engine.job(policy, hierarchies, len(earlier.ledger), continues=True) as job:
        step = erase_entries(earlier, is_erased, numbers, stored, kinds, last.figures["loss_by_column"], job)

    output = sorted(output_columns(policy, kinds), key=lambda column: head.columns.index(column.name))
    is_readable = not published.withdrawn and not published.preview and step.counts.rows_published > 0
    with stages.stage("write"):
        writer = Writer(conn, policy, output, None, store, same_names)
        placement = Placement(conn, name, policy, release_comments(output), preview=False) if is_readable else None
        if placement:
            placement.plan(TEMPLATE)
        estimated = estimates.reopen(conn, policy, output, placement.relation) if placement else None
        if estimated:
            remember_groups(step, earlier.labels)
        requirement: dict[str, Any] = last.requirement | {"former_names": {}}
        origin = last.policy_name, last.policy_version
        release = log.add(conn, name, step.series.number, False, *origin, policy, versions, requirement)
        written = write.write(conn, release, step, writer, placement, is_preview=False)
        if estimated:
            estimated.carry_over(release, writer, written.store, *donor_classes(earlier.ledger, step.series.ledger))
    with stages.stage("verify"):
        more = estimated.check(written.relation, release) if estimated else []
        verified = write.verify(conn, written, *more) if step.counts.rows_published else Verification.of([])
    counts = replace(
        step.counts,
        rows_withheld=store.count_withheld(conn),
        rows_suppressed=step.counts.rows_suppressed + last.figures["rows_suppressed"],
        **{key: last.figures[key] for key in ("rows_waiting", "rows_outdated", "rows_lingering")},
    )
    figures = write.figures_of(replace(step, counts=counts), verified, head.first_loss)
    log.set_figures(conn, release, figures)
    log.add_event(conn, release, "erase", f"{is_erased.sum()} rows")
    if placement:
        main = MainRelease(release, step.series, written.store, hierarchies, figures)
        with stages.stage("audiences"):
            audiences = {each: each.write(main, engine, None) for each in readable_audiences(conn, name, kinds)}
        placement.finish(release, head.sources)
        if estimated:
            estimated.finish(release, head.sources)
        for audience, has_classes in audiences.items():
            if has_classes:
                audience.finish(head.sources, grants_anew=False)
            else:
                audience.withdraw()
    else:
        publication.advance(conn, published, release)
        publication.withdraw(conn, publication.require(conn, name))
    return Erasure(
        name=name,
        relation=published.relation,
        number=step.series.number,
        rows_erased=int(is_erased.sum()),
        rows_removed=step.counts.rows_gone,
        rows_withheld=max(counts.rows_withheld - last.figures["rows_withheld"], 0),
        withdrawn=not placement,
    )


def _require_series(conn: Connection, name: str) -> SeriesHead:
    head = series.head(conn, name)
    if not head:
        raise UsageError(f'"{name}" is a preview, which belongs to no series.', "Withdraw it, or publish it again.")
    if head.store is None:
        raise UsageError(
            f'The last release of "{name}" was written by an earlier version of pg-anon.',
            "Publish once, and then erase. `pg-anon withdraw` takes the whole release away meanwhile.",
        )
    return head


def _find_entries(
    conn: Connection, earlier: "Series", keys: list[object], people: list[object]
) -> tuple[Array, list[int]]:
    """Which entries are to go, and the numbers of the people who were named. No message repeats a value."""
    policy, ledger = earlier.policy, earlier.ledger
    if keys and not earlier.state.has_key:
        raise UsageError("The source has no key.", "Use --person, or delete the row from the source and publish.")
    if people and not policy.person:
        raise UsageError("The policy has no person column.", "Use --key.")
    source = open_source(conn, policy.table, policy.query)
    key_numbers = [key_of(conn, source, policy, each) for each in keys]
    numbers = [person_of(conn, source, policy, each) for each in people]
    is_known = ~ledger.has(Flag.ERASED)
    for what, wanted, recorded in (("keys", key_numbers, ledger.keys), ("people", numbers, ledger.people)):
        if unknown := np.count_nonzero(~np.isin(wanted, recorded[is_known])):
            raise UsageError(
                f"The series has no row for {unknown} of the {len(wanted)} {what} given, so nothing was erased.",
                "Check the spelling, and whether they were erased before. "
                "A row that is newer than the last release is not in the series yet: delete it from the source.",
            )
    return is_known & (np.isin(ledger.keys, key_numbers) | np.isin(ledger.people, numbers)), numbers
