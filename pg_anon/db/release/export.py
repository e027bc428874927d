"""A release's rows as a stream of Arrow tables."""

from collections.abc import Generator
from typing import Any

import pyarrow as pa
from psycopg.sql import SQL, Composable, Identifier
from pyarrow import csv

from pg_anon.columns import FLOAT_DIGITS
from pg_anon.db.connection import Connection
from pg_anon.db.source.relation import Source, SourceColumn
from pg_anon.db.types import pg_type

BATCH_BYTES = 16 * 2**20
DECIMAL_DIGITS = 38


def arrow_schema(conn: Connection, release: Source) -> tuple[Any, list[str]]:
    """The type that holds all of each column's values exactly, and the columns for which only text does."""
    probes = {column.name: probe for column in release.columns.values() if (probe := _probe(column))}
    query = SQL("SELECT {} FROM {}").format(SQL(", ").join(probes.values()), release.view)
    found = dict(zip(probes, conn.execute(query).fetchall()[0] if probes else (), strict=True))
    types = {name: _arrow_type(column) for name, column in release.columns.items()}
    for name, finding in found.items():
        if release.columns[name].kind == "decimal":
            types[name] = _decimal_type(*finding)
        elif finding:
            types[name] = pa.string()
    return pa.schema(types.items()), [name for name in probes if types[name] == pa.string()]


def _arrow_type(column: SourceColumn) -> Any:
    known = pg_type(column.type)
    return pa.timestamp("us", "UTC") if known.has_time_zone else pa.type_for_alias(known.arrow)


def _probe(column: SourceColumn) -> Composable | None:
    """For a number, what `_decimal_type` takes. For a date or time, whether a value is beyond what readers can load."""
    if column.kind == "decimal":
        probe = """ARRAY[coalesce(length(trunc(max(abs({0})) FILTER (WHERE abs({0}) < 'Infinity'))::text), 1),
                         coalesce(max(scale({0})), 0), count(*) FILTER (WHERE abs({0}) >= 'Infinity')]"""
    elif column.kind in ("date", "timestamp"):
        probe = "min({0}) < '0001-01-01' OR max({0}) >= '10000-01-01'"
    elif column.type == "time without time zone":
        probe = "max({0}) = '24:00'"
    else:
        return None
    return SQL(probe).format(Identifier(column.name))


def _decimal_type(whole_digits: int, scale: int, not_finite: int) -> Any:
    if not_finite:
        return pa.float64() if whole_digits + scale <= FLOAT_DIGITS else pa.string()
    return pa.decimal128(DECIMAL_DIGITS, scale) if whole_digits + scale <= DECIMAL_DIGITS else pa.string()


def stream(conn: Connection, release: Source, schema: Any) -> Generator[Any, None, None]:
    """The rows of `release`, as tables of `schema`. A column that it calls a string arrives as PostgreSQL prints it."""
    conn.execute("SET LOCAL synchronize_seqscans = off")
    with conn.cursor().copy(SQL("COPY (TABLE {}) TO STDOUT (FORMAT csv)").format(release.view)) as copy:
        batch = bytearray(b"\n")
        for row in copy:
            batch += row
            if len(batch) >= BATCH_BYTES:
                yield _parse(batch, schema)
                batch = bytearray(b"\n")
    if len(batch) > 1:
        yield _parse(batch, schema)


def _parse(batch: bytearray, schema: Any) -> Any:
    """A batch starts with a blank line, or the parser would drop a byte order mark from its first value."""
    table = csv.read_csv(
        pa.py_buffer(batch),
        csv.ReadOptions(column_names=schema.names, skip_rows=1, block_size=len(batch) + 1, use_threads=False),
        csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types=schema,
            null_values=[""],
            true_values=["t"],
            false_values=["f"],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    for place, field in enumerate(schema):
        if field.type == pa.binary():
            cells = [text and bytes.fromhex(text[2:].decode()) for text in table[place].to_pylist()]
            table = table.set_column(place, field, pa.array(cells, field.type))
    return table
