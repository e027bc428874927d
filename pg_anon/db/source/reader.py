"""Columns travel packed, a run of pages at a time, and arrive as codes: no Python object per cell."""

import secrets
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from psycopg.sql import SQL, Composable

from pg_anon.columns import EARLIEST, LATEST, Array, Column, Kind, decimal_column
from pg_anon.db.connection import Connection, value
from pg_anon.db.types import pg_type
from pg_anon.progress import Progress

PAGES = 2_000
SEPARATOR = "\x1f"
DAYS_TO_2000 = 10_957  # where PostgreSQL counts from


@dataclass(frozen=True)
class Wanted:
    cell: Composable
    type: str  # one with a send function, or numeric, citext or text
    raw: bool = False  # a number for each row in `values`, and no codes


def read_columns(conn: Connection, table: str, wanted: list[Wanted], rows: int, progress: Progress) -> list[Column]:
    """`table` numbers its rows 1, 2, ... in column n, in the order that they are stored."""
    pieces: list[list[Any]] = [[] for _ in wanted]
    nulls: list[list[Array]] = [[] for _ in wanted]
    done = 0
    for count, cells, null_rows in _chunks(conn, table, wanted):
        for index, item in enumerate(wanted):
            pieces[index].append(cells[index] if item.raw else cells[index].dictionary_encode())
            nulls[index].append(null_rows[index])
        done += count
        progress.advance(done / max(rows, 1))
    assert done == rows
    return [_column(item, pieces.pop(0), np.concatenate(nulls.pop(0)), rows) for item in wanted]


def _chunks(conn: Connection, table: str, wanted: list[Wanted]) -> Iterator[tuple[int, list[Any], list[Array]]]:
    """The server packs the next chunk while this one is unpacked."""
    pages = value(conn, "SELECT pg_relation_size($1) / current_setting('block_size')::int", table)

    def fetch(page: int, separator: str = SEPARATOR) -> Any:
        query = SQL("SELECT count(*), {} FROM {} WHERE ctid >= {}::tid AND ctid < {}::tid").format(
            SQL(", ").join(_packed(item, separator) for item in wanted),
            SQL(table),
            f"({page},0)",
            f"({page + PAGES},0)",
        )
        return conn.execute(query, binary=True).fetchone()

    with ThreadPoolExecutor(1) as ahead:
        upcoming = ahead.submit(fetch, 0)
        for page in range(0, max(pages, 1), PAGES):
            packed, separator = upcoming.result(), SEPARATOR
            if page + PAGES < pages:
                upcoming = ahead.submit(fetch, page + PAGES)
            null_rows = [np.frombuffer(sent or b"", ">i4") - 1 for sent in packed[2::2]]
            while True:
                cells = [_unpacked(item, sent, separator) for item, sent in zip(wanted, packed[1::2], strict=True)]
                if all(len(a) + len(b) == packed[0] for a, b in zip(cells, null_rows, strict=True)):
                    break
                separator = SEPARATOR + secrets.token_hex(8)  # some value holds the separator
                packed = fetch(page, separator)
            yield packed[0], cells, null_rows


def _packed(item: Wanted, separator: str) -> Composable:
    """The cells that are not NULL, and the numbers of the rows that are."""
    if send := pg_type(item.type).send:
        cells = SQL("string_agg({}(({})::{}), '')").format(SQL(send), item.cell, SQL(item.type))
    else:
        cells = SQL("textsend(string_agg(({})::text, {}))").format(item.cell, separator)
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
    # Through dlpack, since pyarrow's own conversions import pandas, which takes longer than most reads.
    chunks = pa.chunked_array(pieces).unify_dictionaries().chunks
    codes, is_known = np.full(rows, -1, np.int32), np.ones(rows, bool)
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
    if kind == "float":  # a real becomes the digits that it prints
        return numbers.astype(str).astype(np.float64) if numbers.itemsize == 4 else numbers
    if kind == "integer":
        return numbers.astype(np.int64)
    limits, shift = np.iinfo(numbers.dtype), DAYS_TO_2000 * (1 if kind == "date" else 86_400_000_000)
    moments = np.minimum(numbers.astype(np.int64), LATEST - shift) + shift
    return np.where(numbers == limits.min, EARLIEST, np.where(numbers == limits.max, LATEST, moments))
