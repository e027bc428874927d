"""Writing a release's rows: each snapshot row beside its class's labels, in the order of the released values."""

from contextlib import suppress
from tempfile import TemporaryFile

import psycopg
from psycopg.sql import SQL, Composable, Composed, Identifier

from pg_anon.arrays import TIMES, Array
from pg_anon.db import snapshot
from pg_anon.db.binary import execute_with_arrays
from pg_anon.db.connection import Connection
from pg_anon.db.snapshot import Snapshot
from pg_anon.db.source import SourceColumn
from pg_anon.shape import Released

TEMPLATE = "pg_temp.pganon_release"
MICROSECONDS_A_DAY = 86_400_000_000


class Writer:
    def __init__(self, conn: Connection, rows: Snapshot, shape: list[Released]) -> None:
        """Makes TEMPLATE, an empty table with the release's columns."""
        self._conn, self._rows, self._shape = conn, rows, shape
        self._select = self._select_release()
        conn.execute(SQL("CREATE TABLE {} AS {} WITH NO DATA").format(SQL(TEMPLATE), self._select), [0, "{}"])

    def create(self, table: str) -> None:
        self._conn.execute(
            f"CREATE TABLE {table} (LIKE {TEMPLATE}, CONSTRAINT written_by_pg_anon CHECK (true));"
            f"ALTER TABLE {table} REPLICA IDENTITY FULL".encode()  # or DELETE fails under a FOR ALL TABLES publication
        )
        self._conn.execute("CALL pganon._make_private($1)", [table])

    def replace_rows(self, table: str, release: int, classes: Array) -> None:
        """DELETE and INSERT block no reader, and an open snapshot keeps the whole old release. TRUNCATE would not."""
        self._conn.execute(f"DELETE FROM {table}".encode())
        # Sorting narrow rows and then merging the labels in is much faster than sorting labelled rows.
        self._conn.execute("SET LOCAL enable_hashjoin = off; SET LOCAL enable_nestloop = off")
        execute_with_arrays(self._conn, SQL("INSERT INTO {} {}").format(SQL(table), self._select), release, classes)
        self._conn.execute("SET LOCAL enable_hashjoin TO DEFAULT; SET LOCAL enable_nestloop TO DEFAULT")

    def create_frozen(self, table: str, release: int, classes: Array) -> None:
        """For a table that takes another's place: snapshots that are already open see frozen rows, and no others."""
        self.replace_rows(TEMPLATE, release, classes)
        self.create(table)
        with TemporaryFile() as spool, self._conn.cursor() as cursor:
            with cursor.copy(f"COPY {TEMPLATE} TO STDOUT".encode()) as copy:
                spool.writelines(copy)
            spool.seek(0)
            with cursor.copy(f"COPY {table} FROM STDIN (FREEZE)".encode()) as copy:
                while block := spool.read(1 << 20):
                    copy.write(block)

    def _select_release(self) -> Composed:
        """$1 is the release, and $2 the class of each row."""
        rows, position = self._rows, {name: n for n, name in enumerate(sorted(self._rows.policy.having("quasi")), 1)}
        labels, payload, order, outputs = [SQL("class")], [SQL("($2::int[])[n] AS class")], [SQL("class")], []
        for number, (name, source, part) in enumerate(self._shape):
            column, alias = rows.source.columns[source], Identifier(f"v{number}")
            if part == "value":
                payload.append(SQL("{} AS {}").format(rows.column(source), alias))
                order.append(_sort_key(alias, column))
            else:
                labels.append(SQL("{} AS {}").format(_label(part, position[source], column), alias))
            outputs.append(SQL("{} AS {}").format(alias, Identifier(name)))
        return SQL(
            """SELECT {outputs}
               FROM (SELECT *, {keys} FROM (SELECT {payload} FROM {snapshot}) r ORDER BY {names} OFFSET 0) r
               JOIN (SELECT {labels} FROM pganon.ledger_class WHERE release = $1 ORDER BY class OFFSET 0) c
               USING (class)
               ORDER BY {qualified}"""
        ).format(
            outputs=SQL(", ").join(outputs),
            payload=SQL(", ").join(payload),
            snapshot=SQL(snapshot.TABLE),
            labels=SQL(", ").join(labels),
            keys=SQL(", ").join(SQL("{} AS {}").format(key, Identifier(f"s{n}")) for n, key in enumerate(order)),
            names=SQL(", ").join(Identifier(f"s{n}") for n in range(len(order))),
            qualified=SQL(", ").join(Identifier("r", f"s{n}") for n in range(len(order))),
        )


def _sort_key(cell: Identifier, column: SourceColumn) -> Composable:
    """Values that print differently must never tie, or their order would be the source's."""
    if column.kind in ("integer", *TIMES):
        return cell
    if column.kind == "float":
        return SQL("float8send({})").format(cell)
    return SQL("format('%L', {}) COLLATE \"C\"" if column.type == "character" else '{}::text COLLATE "C"').format(cell)


def _label(part: str, position: int, column: SourceColumn) -> Composable:
    if part == "label":
        return SQL('labels[{}] COLLATE "default"').format(position)
    text = f"nullif(lows[{position}], '-Infinity')" if part == "low" else f"nullif(highs[{position}], 'Infinity')"
    if column.kind not in TIMES:
        return SQL(f"{text}::{column.type}")
    moment = (
        f"date 'epoch' + {text}::int"
        if column.kind == "date"
        else f"timestamp 'epoch' + {text}::int8 / {MICROSECONDS_A_DAY} * interval '1 day'"
        f" + {text}::int8 % {MICROSECONDS_A_DAY} * interval '1 microsecond'"
    )
    return SQL(f"CASE WHEN {text} LIKE '%Infinity' THEN {text}::{column.type} ELSE ({moment})::{column.type} END")


def vacuum(conn: Connection, tables: list[str]) -> None:
    """Next month's rows reuse the space. The work is already committed, so a failure here is no failure of it."""
    with suppress(psycopg.Error):
        conn.execute(f"VACUUM (SKIP_LOCKED, TRUNCATE false) {', '.join(tables)}".encode())
