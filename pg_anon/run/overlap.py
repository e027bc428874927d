"""Two series over the same rows could be intersected. They may share a table only if they share no row or person."""

from typing import Any

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.db.connection import Connection, lock
from pg_anon.db.release import ledger, series
from pg_anon.db.release.series import SeriesHead
from pg_anon.db.source.relation import Source, open_source
from pg_anon.db.source.snapshot import Rows
from pg_anon.errors import SeriesError, UsageError
from pg_anon.policy.model import Policy
from pg_anon.run.continuity import last_policy

INSTEAD = "Grant that release, or give its policy an audience. A table that holds no people belongs under lookups."


def personal_relations(conn: Connection, source: Source, policy: Policy) -> dict[int, str]:
    """The tables and views under a source, by OID, without the policy's lookups."""
    relations = dict(source.relations)
    for lookup in policy.lookups:
        for oid in open_source(conn, lookup).relations:
            relations.pop(oid, None)
    if source.relations and (not relations or (source.table and source.oid not in relations)):
        raise UsageError("The policy's lookups include its source.", "List only the tables that hold no people.")
    return relations


def find_neighbours(
    conn: Connection, name: str, source: Source, policy: Policy, signature: dict[str, Any], head: SeriesHead | None
) -> list[SeriesHead]:
    """The other series whose rows this one must keep clear of. One that cannot be told apart from it is refused.

    A series that --fresh set beside this one is neither.
    """
    relations = personal_relations(conn, source, policy)
    # Without the locks, two releases at once would each miss the other.
    for relation in sorted(relations.values()):
        lock(conn, f"source {relation}")
    neighbours = []
    for other_name in series.over_same_tables(conn, name, source.relations):
        other = series.head(conn, other_name)
        assert other
        is_shared = other_name in series.over_same_tables(conn, name, relations)
        if not is_shared and last_policy(other).table not in source.relations.values():
            continue
        were_apart = name in other.signature.get("apart_from", [])
        were_apart |= bool(head and other_name in head.signature.get("apart_from", []))
        if head and not were_apart and set(head.sources) & set(other.sources):
            continue
        if not is_shared or not _keys_compare(source, policy, signature, other):
            raise _same_rows(other)
        neighbours.append(other)
    return neighbours


def rows_released_elsewhere(
    conn: Connection, neighbours: list[SeriesHead], rows: Rows, policy: Policy, is_first: bool
) -> Array | None:
    """[row]: has a neighbour released it, or its person? That refuses a first release; in a later one the row waits."""
    if not neighbours:
        return None
    assert rows.keys is not None
    found = np.zeros(len(rows.keys), bool)
    for other in neighbours:
        theirs = ledger.load(conn, other.latest, sensitive_columns=0)
        is_released = theirs.classes != NO_CLASS
        found |= np.isin(rows.keys, theirs.keys[is_released])
        if is_first and found.any():
            raise _same_rows(other)
        if policy.person:
            person = rows.columns[policy.person]
            found |= np.append(np.isin(person.values, theirs.people[is_released]), False)[person.codes]
        if is_first and found.any():
            raise SeriesError(
                f'The release "{other.name}" has other rows of the same people, and their classes can be intersected.',
                "Publish all the rows as one series. A level on the date keeps its periods from mixing.",
            )
    return found


def _keys_compare(source: Source, policy: Policy, signature: dict[str, Any], other: SeriesHead) -> bool:
    """Do both series know their rows by the same unique key, and their people by the same column?"""
    key = source.key_under(policy)
    if not key or not all(source.columns[name].unique for name in key) or signature["key"] != other.signature["key"]:
        return False
    return policy.person == last_policy(other).person and (other.store is not None or not policy.person)


def _same_rows(other: SeriesHead) -> SeriesError:
    return SeriesError(
        f'The release "{other.name}" reads the same rows, and two groupings of them can be intersected.', INSTEAD
    )
