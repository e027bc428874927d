"""Rewriting the cohorts that differ from the last release.

Each is deleted and inserted whole, in the order of its values. A row that was updated in place would keep its
position, and so tell which of its cohort's rows had stayed.
"""

from collections.abc import Collection

import numpy as np
from psycopg.sql import SQL, Composable, Identifier

from pg_anon.columns import Array
from pg_anon.db.binary import execute_with_arrays
from pg_anon.db.connection import Connection
from pg_anon.db.release.cells import mark, sort_keys
from pg_anon.db.release.store import PRIVATE_COLUMNS, analyze, describe_columns
from pg_anon.db.source.snapshot import Snapshot
from pg_anon.ledger import Action, Changes, Flag, Ledger

CELLS_AT_ONCE = 2_000_000

LOAD_CHANGES = """
    INSERT INTO pg_temp.pganon_changes
    SELECT entry, source_row + 1, class, grp, cohort, is_shown, is_sealed,
           ($8::int2[])[(place - 1) * $9 + 1 : place * $9]
    FROM unnest($1::int[], $2::int[], $3::int[], $4::int[], $5::int[], $6::bool[], $7::bool[]) WITH ORDINALITY
        AS listed (entry, source_row, class, grp, cohort, is_shown, is_sealed, place)"""

# In these two, $1 has a bit for each row, which is quicker to test than a join.
TAKE_OUT_ROWS = """
    WITH taken AS (DELETE FROM {rows} WHERE get_bit($1::bytea, pganon_entry) = 1 RETURNING *)
    INSERT INTO pg_temp.pganon_taken TABLE taken"""

SOURCE_ROWS = """
    CREATE TEMPORARY TABLE pganon_source AS SELECT * FROM {snapshot} WHERE get_bit($1::bytea, n - 1) = 1"""

# `last` has the hash of what each cell last showed, where 0 stands for nothing, and `today` that of the source's value.
# The replacements are found from those, not from the engine's word.
RECORD_MARKS = """
    WITH hidden AS (
        DELETE FROM pganon.ledger_withheld w USING pg_temp.pganon_changes c WHERE (w.store, w.entry) = ($1, c.entry)
        RETURNING w.entry, w.marks
    )
    INSERT INTO pg_temp.pganon_marks
    SELECT c.entry, c.cohort, c.is_shown, c.is_sealed, w.entry IS NOT NULL OR r.pganon_entry IS NOT NULL,
           c.actions, w.marks, ARRAY[{last}]::int8[], ARRAY[{today}]::int8[]
    FROM pg_temp.pganon_changes c
    LEFT JOIN hidden w ON w.entry = c.entry
    LEFT JOIN pg_temp.pganon_taken r ON r.pganon_entry = c.entry
    {source}
    WHERE w.entry IS NOT NULL OR r.pganon_entry IS NOT NULL OR NOT c.is_shown OR {withhold} = ANY (c.actions)"""

RECORD_WITHHELD = """
    INSERT INTO pganon.ledger_withheld
    SELECT $1, entry, marks FROM (
        SELECT entry, is_shown, ARRAY(
            SELECT CASE WHEN action = {keep} THEN cell.hidden WHEN action <> {withhold} THEN NULL
                        WHEN is_sealed THEN 0 ELSE cell.last END
            FROM unnest(actions, hidden, last) WITH ORDINALITY AS cell (action, hidden, last, place) ORDER BY place
        ) AS marks
        FROM pg_temp.pganon_marks
    ) listed
    WHERE NOT is_shown OR cardinality(array_remove(marks, NULL)) > 0"""

RECORD_REPLACED = """
    INSERT INTO pganon.ledger_replaced
    SELECT $1, entry, cohort, array_agg(place::int2 ORDER BY place)
    FROM pg_temp.pganon_marks, unnest(last, today) WITH ORDINALITY AS cell (last, today, place)
    WHERE has_shown AND cell.today <> cell.last GROUP BY entry, cohort"""

INSERT_ROWS = """
    INSERT INTO {rows} SELECT {columns} FROM (
        SELECT c.entry AS pganon_entry, c.grp AS pganon_group, c.cohort AS pganon_cohort, {cells},
               c.class AS pganon_class
        FROM pg_temp.pganon_changes c LEFT JOIN pg_temp.pganon_taken r ON r.pganon_entry = c.entry {source}
        WHERE c.is_shown
    ) written
    ORDER BY {order}"""


def patch_rows(
    conn: Connection,
    rows: str,
    store: int,
    ledger: Ledger,
    changes: Changes,
    snapshot: Snapshot | None,
    added: Collection[str] = (),
) -> None:
    """Apply a later release's changes.

    Args:
        conn: In the release's transaction.
        rows: The table of values, which holds the last release's.
        store: The number under which the ledger knows that table.
        ledger: This release's.
        changes: The entries to write again.
        snapshot: The source, unless nothing is taken from it.
        added: The columns that the last release did not have.
    """
    conn.execute("DELETE FROM pganon.ledger_replaced WHERE store = $1", [store])
    if not len(changes.entries):
        return
    types = {name: type_name for name, type_name, _ in describe_columns(conn, rows) if name not in PRIVATE_COLUMNS}
    _load_changes(conn, rows, ledger, changes)
    conn.execute(SQL(TAKE_OUT_ROWS).format(rows=SQL(rows)), [_bits(changes.entries, len(ledger))])
    analyze(conn, "pg_temp.pganon_changes (entry, n, is_shown), pg_temp.pganon_taken (pganon_entry)")

    source = SQL("")
    person: Composable = SQL("r.pganon_person")
    if snapshot:
        wanted = _bits(changes.rows[changes.rows >= 0], snapshot.rows)
        conn.execute(SQL(SOURCE_ROWS).format(snapshot=snapshot.relation), [wanted])
        analyze(conn, "pg_temp.pganon_source (n)")
        source = SQL("LEFT JOIN pg_temp.pganon_source snapshot ON snapshot.n = c.n")
        today = SQL("snapshot.{}").format(snapshot.column(snapshot.policy.person)) if snapshot.policy.person else None
        person = SQL("CASE WHEN c.n > 0 THEN {} ELSE {} END").format(today, person)
    last: list[Composable] = []
    marks: list[Composable] = []
    cells: list[Composable] = [SQL("{} AS pganon_person").format(person)]
    for place, name in enumerate(types, 1):
        old = Identifier("r", name)
        new = SQL("snapshot.{}").format(snapshot.column(name)) if snapshot else old
        shown = SQL("CASE WHEN r.pganon_entry IS NULL THEN 0 ELSE {} END").format(mark(old))
        last.append(SQL("0") if name in added else SQL("coalesce(w.marks[{}], {})").format(place, shown))
        action = SQL("CASE c.actions[{}] WHEN {} THEN").format(place, int(Action.SHOW))
        marks.append(SQL("{} {} END").format(action, mark(new)))
        cells.append(
            SQL("{} {} WHEN {} THEN {} END AS {}").format(action, new, int(Action.KEEP), old, Identifier(name))
        )

    actions = {"keep": int(Action.KEEP), "withhold": int(Action.WITHHOLD)}
    lists = {"last": SQL(", ").join(last), "today": SQL(", ").join(marks)}
    conn.execute(SQL(RECORD_MARKS).format(source=source, **lists, **actions), [store])
    conn.execute(SQL(RECORD_WITHHELD).format(**actions), [store])
    conn.execute(RECORD_REPLACED, [store])
    values: list[Composable] = [Identifier(name) for name in types]
    conn.execute(
        SQL(INSERT_ROWS).format(
            rows=SQL(rows),
            columns=SQL(", ").join([*map(Identifier, PRIVATE_COLUMNS), *values]),
            cells=SQL(", ").join(cells),
            source=source,
            order=row_order(values, list(types.values())),
        )
    )


def row_order(values: list[Composable], type_names: list[str]) -> Composable:
    """Rows that print alike go by their cohort's number, which is random, and never by their place in the source."""
    return SQL(", ").join([SQL("pganon_class"), *sort_keys(values, type_names), SQL("pganon_cohort")])


def _bits(numbers: Array, count: int) -> bytes:
    """So many bits, in the order of get_bit, of which those with these numbers are set."""
    is_listed = np.zeros(count, bool)
    is_listed[numbers] = True
    return np.packbits(is_listed, bitorder="little").tobytes()


def _load_changes(conn: Connection, rows: str, ledger: Ledger, changes: Changes) -> None:
    conn.execute(
        f"""CREATE TEMPORARY TABLE pganon_changes (
                entry int, n int, class int, grp int, cohort int, is_shown bool, is_sealed bool, actions int2[]
            );
            CREATE TEMPORARY TABLE pganon_marks (
                entry int, cohort int, is_shown bool, is_sealed bool, has_shown bool,
                actions int2[], hidden int8[], last int8[], today int8[]
            );
            CREATE TEMPORARY TABLE pganon_taken (LIKE {rows})""".encode()
    )
    width = changes.actions.shape[1]
    is_sealed = ledger.has(Flag.SEALED)
    at_once = CELLS_AT_ONCE // max(width, 4)
    for start in range(0, len(changes.entries), at_once):
        some = slice(start, start + at_once)
        entries = changes.entries[some]
        by_entry = (
            array[entries] for array in (ledger.classes, ledger.groups, ledger.cohorts, ledger.shown, is_sealed)
        )
        actions = np.ascontiguousarray(changes.actions[some]).ravel()
        execute_with_arrays(conn, LOAD_CHANGES, entries, changes.rows[some], *by_entry, actions, width)
