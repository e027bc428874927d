"""Comparing the source's sensitive and kept values with those on show, on the server. Nothing is written."""

from collections.abc import Mapping

import numpy as np
from psycopg.sql import SQL, Composable, Identifier

from pg_anon.columns import Array
from pg_anon.db.binary import execute_with_arrays, parse_array
from pg_anon.db.connection import Connection, value
from pg_anon.db.release.cells import mark, print_differently, printed
from pg_anon.db.release.store import Store
from pg_anon.db.source.snapshot import Snapshot
from pg_anon.ledger import Differences

BATCH = 1_000_000  # entries in each row of the result, since one value holds at most 1 GB
CHANGED, WITHHELD = 1, 2  # the bits of the digit that describes a cell

DIFFERENCES = """
    SELECT array_send(array_agg(entry)), textsend(coalesce(string_agg(digits, ''), ''))
    FROM (
        SELECT s.entry, array_to_string(ARRAY[{digits}]::int[], '') AS digits
        FROM (SELECT ($1::int[])[n] AS entry, snapshot.* FROM {snapshot}) s
        LEFT JOIN {rows} r ON r.pganon_entry = s.entry
        LEFT JOIN pganon.ledger_withheld w ON (w.store, w.entry) = ($2, s.entry)
        WHERE w.entry IS NOT NULL OR (r.pganon_entry IS NOT NULL AND {differs})
    ) found
    GROUP BY entry / {batch}"""

# A release from before revision 0004 has no entries, so only its classes' sets of values can be compared.
UNLIKE_RELEASE = """
    WITH today AS (
        SELECT labels, {now} AS cells, array_agg(n - 1) AS rows
        FROM {snapshot} JOIN pganon.ledger_class ON (release, class) = ($2, ($1::int[])[n])
        GROUP BY 1, 2
    ), released AS (
        SELECT ARRAY[{labels}] COLLATE "C" AS labels, {before} AS cells, count(*) FROM {storage} r GROUP BY 1, 2
    )
    SELECT array_send(ARRAY(
        SELECT unnest(rows) FROM today LEFT JOIN released USING (labels, cells)
        WHERE cardinality(rows) > coalesce(count, 0)
    ))"""


def find_differences(
    conn: Connection, snapshot: Snapshot, store: Store, entries: Array, former_names: Mapping[str, str]
) -> Differences:
    """Set each source row beside what its entry last showed.

    Args:
        conn: In the snapshot's transaction.
        snapshot: The source.
        store: The last release's.
        entries: Each row's entry in the ledger, or -1.
        former_names: The name that each column had in the last release. A new column has none.
    """
    names = list(snapshot.policy.having("sensitive", "keep"))
    stored = store.value_columns(conn)
    before, is_retyped = _in_todays_types(conn, snapshot, store.rows, former_names)
    digits: list[Composable] = []
    for name in names:
        if name not in before:
            digits.append(SQL(str(CHANGED | WITHHELD)))
            continue
        now = SQL("s.{}").format(snapshot.column(name))
        hidden = SQL("w.marks[{}]").format(stored.index(former_names[name]) + 1)
        digit = SQL("CASE WHEN {0} IS NULL THEN ({1} <> {2})::int ELSE {3} + ({0} <> {4})::int END")
        digits.append(digit.format(hidden, printed([before[name]]), printed([now]), WITHHELD, mark(now)))
    differs: Composable = SQL("true")
    if len(before) == len(names):
        today: list[Composable] = [SQL("s.{}").format(snapshot.column(name)) for name in names]
        types = _types(conn, [snapshot.column(name) for name in names], snapshot.relation)
        differs = print_differently(list(before.values()), today, types)
    query = SQL(DIFFERENCES).format(
        digits=SQL(", ").join(digits), snapshot=snapshot.relation, rows=SQL(store.rows), differs=differs, batch=BATCH
    )
    batches = execute_with_arrays(conn, query, entries, store.id).fetchall()
    found = np.concatenate([np.empty(0, np.int32), *(parse_array(sent, "int32") for sent, _ in batches)])
    cells = np.frombuffer(b"".join(text for _, text in batches), np.uint8).reshape(len(found), len(names)) - ord("0")
    return Differences(found, cells & CHANGED != 0, cells & WITHHELD != 0, is_retyped, len(before) < len(names))


def rows_unlike_release(
    conn: Connection,
    snapshot: Snapshot,
    storage: str,
    release: int,
    classes: Array,
    former_names: Mapping[str, str],
) -> Array:
    """The rows whose values their class did not show, or not that often, in a release from before revision 0004.

    `classes` has the class that showed each row, or -1.
    """
    before, _ = _in_todays_types(conn, snapshot, storage, former_names)
    labelled = value(conn, "SELECT requirement -> 'labelled' FROM pganon.release WHERE id = $1", release)
    query = SQL(UNLIKE_RELEASE).format(
        now=printed([snapshot.column(name) for name in before]),
        before=printed(list(before.values())),
        labels=SQL(", ").join(Identifier("r", name) for name in labelled),
        snapshot=snapshot.relation,
        storage=SQL(storage),
    )
    return parse_array(execute_with_arrays(conn, query, classes, release).fetchall()[0][0], "int32")


def _in_todays_types(
    conn: Connection, snapshot: Snapshot, table: str, former_names: Mapping[str, str]
) -> tuple[dict[str, Composable], bool]:
    """The value columns that `table`, as r, shares with the snapshot; and whether any needed a cast to print alike."""
    names = [name for name in snapshot.policy.having("sensitive", "keep") if name in former_names]
    cells: dict[str, Composable] = {name: Identifier("r", former_names[name]) for name in names}
    earlier = _types(conn, list(cells.values()), SQL("{} r").format(SQL(table)))
    today = _types(conn, [snapshot.column(name) for name in names], snapshot.relation)
    for name, old, new in zip(names, earlier, today, strict=True):
        if old != new:
            cells[name] = SQL("{}::text::{}").format(cells[name], SQL(new))
    return cells, earlier != today


def _types(conn: Connection, cells: list[Composable] | list[Identifier], relation: Composable) -> list[str]:
    result = conn.execute(SQL("SELECT {} FROM {} LIMIT 0").format(SQL(", ").join(cells), relation)).pgresult
    assert result
    described = [
        [result.ftype(place) for place in range(len(cells))],
        [result.fmod(place) for place in range(len(cells))],
    ]
    query = "SELECT format_type(type, modifier) FROM unnest($1::oid[], $2::int[]) AS listed (type, modifier)"
    return [name for (name,) in conn.execute(query, described)]
