"""Writing a release's rows: each snapshot row beside its class's labels, in the order of the released values."""

from contextlib import suppress
from tempfile import TemporaryFile

import psycopg
from psycopg.sql import SQL, Composable, Composed, Identifier

from pg_anon.columns import TIMES, Array
from pg_anon.db.binary import execute_with_arrays
from pg_anon.db.connection import Connection
from pg_anon.db.source import snapshot
from pg_anon.db.source.relation import SourceColumn
from pg_anon.db.source.snapshot import Snapshot
from pg_anon.policy.output import OutputColumn

TEMPLATE = "pg_temp.pganon_release"
MICROSECONDS_A_DAY = 86_400_000_000
SELECT_RELEASE = f"""
    SELECT {{0}}
    FROM (SELECT {{1}} FROM {snapshot.TABLE} ORDER BY {{3}} OFFSET 0) payload
    JOIN (SELECT {{2}} FROM pganon.ledger_class WHERE release = $1 ORDER BY class OFFSET 0) labels USING (class)
    ORDER BY {{3}}"""


class Writer:
    def __init__(self, conn: Connection, rows: Snapshot, output: list[OutputColumn]) -> None:
        """Makes TEMPLATE, an empty table with the release's columns."""
        self._conn, self._rows, self._output = conn, rows, output
        self._select = self._select_release()
        conn.execute(SQL("CREATE TABLE {} AS {} WITH NO DATA").format(SQL(TEMPLATE), self._select), [0, "{}"])

    def create(self, table: str) -> None:
        self._conn.execute(
            f"CREATE TABLE {table} (LIKE {TEMPLATE}, CONSTRAINT written_by_pg_anon CHECK (true));"
            f"ALTER TABLE {table} REPLICA IDENTITY FULL".encode()  # or DELETE fails under a FOR ALL TABLES publication
        )
        # Unlike the table's name, this follows it through a rename.
        mark = SQL("COMMENT ON CONSTRAINT written_by_pg_anon ON {} IS {}").format(SQL(table), self._rows.policy.name)
        self._conn.execute(mark)
        self._conn.execute("CALL pganon._make_private($1)", [table])

    def insert(self, table: str, release: int, classes: Array) -> None:
        # Sorting narrow rows and then merging the labels in is much faster than sorting labelled rows.
        self._conn.execute("SET LOCAL enable_hashjoin = off; SET LOCAL enable_nestloop = off")
        execute_with_arrays(self._conn, SQL("INSERT INTO {} {}").format(SQL(table), self._select), release, classes)
        self._conn.execute("SET LOCAL enable_hashjoin TO DEFAULT; SET LOCAL enable_nestloop TO DEFAULT")

    def create_frozen(self, table: str, release: int, classes: Array) -> None:
        """For a table that takes another's place: snapshots that are already open see frozen rows, and no others."""
        self.insert(TEMPLATE, release, classes)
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
        rows, quasi = self._rows, sorted(self._rows.policy.having("quasi"))
        labels: list[Composable] = [SQL("class")]
        payload: list[Composable] = [SQL("($2::int[])[n] AS class")]
        order: list[Composable] = [SQL("class")]
        outputs = []
        for number, (name, source, part) in enumerate(self._output):
            column, alias, key = rows.source.columns[source], Identifier(f"v{number}"), Identifier(f"s{number}")
            if part == "value":
                cell = rows.column(source)
                payload.append(SQL("{} AS {}, {} AS {}").format(cell, alias, _sort_key(cell, column), key))
                order.append(key)
            else:
                labels.append(SQL("{} AS {}").format(_label(part, quasi.index(source) + 1, column), alias))
            outputs.append(SQL("{} AS {}").format(alias, Identifier(name)))
        lists = (SQL(", ").join(items) for items in (outputs, payload, labels, order))
        return SQL(SELECT_RELEASE).format(*lists)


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
    """Free the space of deleted rows, for the next rows to use. Nothing depends on its success."""
    with suppress(psycopg.Error):
        conn.execute(f"VACUUM (SKIP_LOCKED, TRUNCATE false) {', '.join(tables)}".encode())
