"""Fetching columns as codes. They travel packed, a chunk of rows at a time, with no Python object for each cell."""

import secrets
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from psycopg.sql import SQL, Composable

from pg_anon.columns import EARLIEST, LATEST, Array, Column, Kind, decimal_column
from pg_anon.db.connection import Connection, value, values
from pg_anon.db.types import pg_type
from pg_anon.errors import UsageError
from pg_anon.progress import Progress

# A chunk's column arrives as one value, which holds at most 1 GB.
PAGES = 400  # Values that are compressed inside so many pages cannot reach that size: lz4 saves at most 255 to 1.
CHUNK_BYTES = 64 * 2**20
NARROW_ROW_BYTES = 1_000  # Rows with no more text than this cannot overfill a run of pages, however well they compress.
FIXED_CELL_BYTES = 8
SEPARATOR = "\x1f"
DAYS_TO_2000 = 10_957  # PostgreSQL counts from 2000, and the engine from 1970.
HAS_OUT_OF_LINE_VALUES = "SELECT pg_relation_size(reltoastrelid) > 0 FROM pg_class WHERE oid = $1::regclass"
CHUNK_STARTS = """
    SELECT min(place)::text FROM (
        SELECT {place} AS place, n, sum({size}) OVER (ORDER BY n) / {chunk_bytes} AS chunk FROM {relation}
    ) running GROUP BY chunk ORDER BY chunk"""


@dataclass(frozen=True)
class Wanted:
    """One column to fetch."""

    cell: Composable
    type: str  # A type with a send function, or numeric, citext or text.
    raw: bool = False  # Put a number for each row in `values`, and make no codes. The cell must never be NULL.


def read_columns(
    conn: Connection, relation: Composable, table: str | None, wanted: list[Wanted], rows: int, progress: Progress
) -> list[Column]:
    """Fetch the `wanted` columns of `relation`, which has `rows` rows, numbered from 1 in column n in their order.

    `table` is the relation's name, or None if it is a subquery. `progress` hears of each chunk.
    """
    pieces: list[list[Any]] = [[] for _ in wanted]
    nulls: list[list[Array]] = [[] for _ in wanted]
    done = 0
    for count, cells, null_rows in _chunks(conn, relation, _cut(conn, relation, table, wanted), wanted):
        for index, item in enumerate(wanted):
            pieces[index].append(cells[index] if item.raw else cells[index].dictionary_encode())
            nulls[index].append(null_rows[index])
        done += count
        progress.advance(done / max(rows, 1))
    if done != rows:
        raise UsageError(
            "The source gives other rows each time that it is read.", "Connect to the primary, where it is read once."
        )
    return [_column(item, pieces.pop(0), np.concatenate(nulls.pop(0)), rows) for item in wanted]


def _cut(conn: Connection, relation: Composable, table: str | None, wanted: list[Wanted]) -> list[Composable]:
    """The condition that selects each chunk. Pages say nothing of a long value's size, so long values are measured."""
    texts = [SQL("coalesce(octet_length(({})::text), 0)").format(item.cell) for item in wanted if _is_text(item)]
    text_bytes = SQL(" + ").join([SQL("0::int8"), *texts])
    place = SQL("ctid" if table else "n")
    has_long_rows = SQL("SELECT true FROM {} WHERE {} > {} LIMIT 1").format(relation, text_bytes, NARROW_ROW_BYTES)
    if table and not (texts and value(conn, HAS_OUT_OF_LINE_VALUES, table) and value(conn, has_long_rows)):
        pages = value(conn, "SELECT pg_relation_size($1) / current_setting('block_size')::int", table)
        starts = [f"({page},0)" for page in range(0, pages, PAGES)]
    else:
        size = SQL("({} + {})::int4").format(text_bytes, FIXED_CELL_BYTES * len(wanted))
        query = SQL(CHUNK_STARTS).format(place=place, size=size, chunk_bytes=CHUNK_BYTES, relation=relation)
        starts = values(conn, query)
    if not starts:
        return [SQL("true")]
    inner = [SQL("{0} >= {1} AND {0} < {2}").format(place, start, end) for start, end in pairwise(starts)]
    return [*inner, SQL("{} >= {}").format(place, starts[-1])]


def _is_text(item: Wanted) -> bool:
    return item.type in ("text", "citext")


def _chunks(
    conn: Connection, relation: Composable, conditions: list[Composable], wanted: list[Wanted]
) -> Iterator[tuple[int, list[Any], list[Array]]]:
    """Each chunk's number of rows, its cells, and its NULL rows. The server packs one while the last is unpacked."""

    def fetch(condition: Composable, separator: str = SEPARATOR) -> Any:
        columns = SQL(", ").join(_packed(item, separator) for item in wanted)
        query = SQL("SELECT count(*), {} FROM {} WHERE {}").format(columns, relation, condition)
        return conn.execute(query, binary=True).fetchone()

    with ThreadPoolExecutor(1) as ahead:
        upcoming = ahead.submit(fetch, conditions[0])
        for condition, following in pairwise([*conditions, None]):
            assert condition
            packed = upcoming.result()
            if following:
                upcoming = ahead.submit(fetch, following)
            null_rows = [np.frombuffer(sent or b"", ">i4") - 1 for sent in packed[2::2]]
            separator = SEPARATOR
            while True:
                cells = [_unpacked(item, sent, separator) for item, sent in zip(wanted, packed[1::2], strict=True)]
                if all(len(known) + len(null) == packed[0] for known, null in zip(cells, null_rows, strict=True)):
                    break
                separator = SEPARATOR + secrets.token_hex(8)  # There are too many cells, so one holds the separator.
                packed = fetch(condition, separator)
            yield packed[0], cells, null_rows


def _packed(item: Wanted, separator: str) -> Composable:
    """The cells that are not NULL, and the numbers of the rows that are."""
    if send := pg_type(item.type).send:
        cells = SQL("string_agg({}(({})::{}), '')").format(SQL(send), item.cell, SQL(item.type))
    else:
        cells = SQL("textsend(string_agg(({})::text, {}))").format(item.cell, separator)
    if item.raw:  # The test for NULL would compute each hash again.
        return SQL("{}, NULL::bytea").format(cells)
    # As text, a composite of NULLs is not NULL.
    cell = SQL("({})::text").format(item.cell) if item.type == "text" else item.cell
    return SQL("{}, string_agg(int4send(n), '') FILTER (WHERE {} IS NULL)").format(cells, cell)


def _unpacked(item: Wanted, sent: bytes | None, separator: str) -> Any:
    if pg_type(item.type).send:
        layout = np.dtype(pg_type(item.type).layout)
        numbers = np.frombuffer(sent or b"", layout).astype(layout.newbyteorder("="))
        if item.raw:
            return numbers
        return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [None, pa.py_buffer(numbers)])
    ends = pa.py_buffer(np.array([0, len(sent or b"")], np.int32))
    whole = pa.Array.from_buffers(pa.string(), int(sent is not None), [None, ends, pa.py_buffer(sent or b"")])
    return pc.split_pattern(whole, separator).values


def _column(item: Wanted, pieces: list[Any], null_rows: Array, rows: int) -> Column:
    if item.raw:
        return Column(np.empty(0, np.int32), np.concatenate(pieces), "integer")
    # The arrays go through dlpack: pyarrow's own conversions import pandas, which takes longer than most reads.
    chunks = pa.chunked_array(pieces).unify_dictionaries().chunks
    codes = np.full(rows, -1, np.int32)
    is_known = np.ones(rows, bool)
    is_known[null_rows] = False
    codes[is_known] = np.concatenate([np.from_dlpack(chunk.indices) for chunk in chunks])
    distinct = chunks[0].dictionary
    known = pg_type(item.type)
    if not known.send:
        texts = np.array(distinct.to_pylist(), object)
        if item.type == "numeric":
            return decimal_column(codes, texts)
        return Column.sorting(codes, texts, "citext" if item.type == "citext" else "text")
    return Column.sorting(codes, _in_engine_units(np.from_dlpack(distinct), known.kind), known.kind, known.largest)


def _in_engine_units(numbers: Array, kind: Kind) -> Array:
    if kind == "float":  # A real becomes the digits that it prints.
        return numbers.astype(str).astype(np.float64) if numbers.itemsize == 4 else numbers
    if kind == "integer":
        return numbers.astype(np.int64)
    limits = np.iinfo(numbers.dtype)
    shift = DAYS_TO_2000 * (1 if kind == "date" else 86_400_000_000)
    moments = np.minimum(numbers.astype(np.int64), LATEST - shift) + shift
    return np.where(numbers == limits.min, EARLIEST, np.where(numbers == limits.max, LATEST, moments))
