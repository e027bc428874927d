"""Loading a series from the catalog, and setting the source beside it."""

from dataclasses import replace

import msgspec
import numpy as np

from pg_anon.columns import NO_CLASS
from pg_anon.db.connection import Connection
from pg_anon.db.release import compare, labels, ledger, publication
from pg_anon.db.release.series import SeriesHead
from pg_anon.db.release.store import Store
from pg_anon.db.source.relation import open_source
from pg_anon.db.source.snapshot import TABLE as SNAPSHOT_TABLE
from pg_anon.db.source.snapshot import Rows, Snapshot, take_snapshot
from pg_anon.engine.series.adapt import adapt
from pg_anon.engine.series.adopt import adopt, respell_keys
from pg_anon.engine.series.advance import Update
from pg_anon.engine.series.identity import Identity, identify
from pg_anon.engine.series.match import match
from pg_anon.engine.series.showing import Values
from pg_anon.engine.series.state import VERSION, Series, SeriesState
from pg_anon.errors import DatabaseError, LoadError, SeriesError
from pg_anon.policy.model import ColumnPolicy, Policy
from pg_anon.policy.output import averaged_columns
from pg_anon.progress import Progress
from pg_anon.run.continuity import last_policy


def load_state(head: SeriesHead) -> SeriesState:
    if head.state.get("version", 0) > VERSION:
        raise DatabaseError(f'The series "{head.name}" was written by a newer pg-anon.', "Upgrade pg-anon.")
    return msgspec.convert(head.state, SeriesState)


def load_series(conn: Connection, head: SeriesHead) -> Series:
    """The series as its latest release left it."""
    policy = last_policy(head)
    entries = ledger.load(conn, head.latest, len(policy.having("sensitive")))
    if not len(entries):
        raise SeriesError("The ledger of this series is empty.", "Restore it from a backup.")
    by_class = labels.load_labels(conn, head.latest, head.labelled)
    means = labels.load_means(conn, head.latest, averaged_columns(policy))
    return Series(head.number, policy, entries, by_class, load_state(head), head.fingerprint, means)


def compare_with_series(
    conn: Connection, head: SeriesHead, snapshot: Snapshot, rows: Rows, identity: Identity
) -> tuple[Series, Update]:
    """The series under today's policy, and how the source stands to it."""
    if not snapshot.rows:
        raise LoadError(
            "The source has no rows, which looks like a failed load.",
            "Reload it. If it is meant to be empty, withdraw the last release, which still shows the rows that left.",
        )
    policy = snapshot.policy
    former_names = policy.former_names(head.signature["columns"])
    series = adapt(load_series(conn, head), policy)
    if head.store is None:
        return _adopt(conn, head, series, snapshot, rows, identity)
    found = match(series, rows.columns, identity, rows.unread, policy)
    differences = compare.find_differences(conn, snapshot, Store(head.store), found.entries, former_names)
    stored = None
    if policy.keeps_values:
        stored = read_stored_values(conn, Store(head.store), policy, former_names, len(found.ledger))
    return series, Update(rows.columns, found, differences, stored)


def read_stored_values(
    conn: Connection, store: Store, policy: Policy, former_names: dict[str, str], entries: int
) -> Values:
    """The sensitive values on show, under today's names, for a ledger of so many entries."""
    names = {former_names[name]: name for name in policy.having("sensitive") if name in former_names}
    columns = {old: ColumnPolicy(role="sensitive", missing=policy.columns[new].missing) for old, new in names.items()}
    wanted = Policy(k=policy.k, columns=columns, key=["pganon_entry"])
    with conn.transaction(force_rollback=True):
        # The source's snapshot makes way for this one, until the rollback.
        if not conn.is_read_only:
            conn.execute(f"DROP TABLE IF EXISTS {SNAPSHOT_TABLE}".encode())
        snapshot = take_snapshot(conn, open_source(conn, store.rows), wanted)
        read = snapshot.read(conn, Progress(), for_series=True)
    rows = np.full(entries, -1, np.int32)
    rows[read.keys] = np.arange(snapshot.rows)
    return Values({names[old]: column for old, column in read.columns.items()}, rows)


def _adopt(
    conn: Connection, head: SeriesHead, series: Series, snapshot: Snapshot, rows: Rows, identity: Identity
) -> tuple[Series, Update]:
    """For a series whose latest release is from before revision 0004."""
    policy = snapshot.policy
    if rows.keys is not None:
        series = respell_keys(series, rows.keys, rows.former_keys)
    for kept in rows.former_unread:
        if (former := identify(rows.columns, None, kept)).fingerprint == series.fingerprint:
            identity = former
    found = match(series, rows.columns, identity, rows.unread, policy)

    former_marks = ledger.load_array(conn, head.latest, "former_marks", "int32")
    if last_policy(head).having("sensitive").keys() != series.state.sensitive.keys():
        former_marks[:] = 0  # They are hashes over other columns.
    published = publication.find(conn, head.name)
    unlike_release = None
    if published and published.release == head.latest and not published.withdrawn:
        classes = np.where(found.ledger.shown, found.ledger.classes, NO_CLASS)[found.entries]
        former_names = policy.former_names(head.signature["columns"])
        if publication.is_ours(conn, published.storage, published.storage):
            unlike_release = compare.rows_unlike_release(
                conn, snapshot, published.storage, head.latest, classes, former_names
            )
    series, found, differences = adopt(series, found, rows.columns, former_marks, unlike_release, policy)
    return replace(series, state=found.state), Update(rows.columns, found, differences, stored=None)
