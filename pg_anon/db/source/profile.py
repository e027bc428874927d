"""Drawing a bounded sample of a source. The same table gives the same sample, and nothing is written."""

import random
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

from psycopg.sql import SQL, Composable, Identifier

from pg_anon.db.connection import Connection, values
from pg_anon.db.source.quietly import select_quietly
from pg_anon.db.source.relation import Source
from pg_anon.policy.sample import Sample, SampledColumn

MOST_ROWS = 5_000
FEWEST_ROWS = 1_000
MOST_CELLS = 250_000
CELL_CHARACTERS = 200
HASH_VALUES = 2**31
UNREADABLE = """SELECT attname FROM pg_attribute
                WHERE attrelid = $1::oid AND attnum > 0 AND NOT has_column_privilege(attrelid, attnum, 'SELECT')"""


def draw_sample(
    conn: Connection,
    source: Source,
    names: Sequence[str] | None = None,
    *,
    required: Collection[str] = (),
    released: Mapping[str, Composable] | None = None,
    missing: Mapping[str, Sequence[str]] | None = None,
) -> Sample:
    """The sample is spread over all rows, since the first rows of a sorted table say little about the rest.

    Args:
        conn: A connection in a transaction, which may be read-only.
        source: What to sample.
        names: The columns to read; all of them by default. The same rows are drawn whichever they are.
        required: Those that must be read. Any other is passed over if the role may not read it.
        released: For a column that is coarsened, the expression to read in its place.
        missing: For a column, the values that count as NULL.
    """
    passed_over = set(values(conn, UNREADABLE, source.oid)) - set(required)
    names = [name for name in (source.columns if names is None else names) if name not in passed_over]
    cells = {name: (released or {}).get(name, Identifier(name)) for name in names}
    [(source_rows,)] = select_quietly(conn, SQL("SELECT pg_catalog.count(*) AS n FROM {}").format(source.view))
    wanted = max(FEWEST_ROWS, min(MOST_ROWS, MOST_CELLS // max(len(source.columns), 1)))
    fraction = min(1.0, wanted / max(source_rows, 1))

    def draw(by: list[Composable]) -> Sample:
        condition = _hash_below(by, fraction) if by else SQL("pg_catalog.random() < {}").format(fraction)
        rows = _read(conn, source, list(cells.values()), condition, limit=2 * wanted)
        by_column = zip(*rows, strict=True) if rows else [()] * len(names)
        columns = {
            name: _column(source, name, texts, (missing or {}).get(name, ()))
            for name, texts in zip(names, by_column, strict=True)
        }
        return Sample(columns=columns, source_rows=source_rows, fraction=fraction)

    # Drawn by its key, a row stays in the sample from month to month, and wherever the server stores it.
    first = draw([Identifier(name) for name in source.key])
    return replace(first, draw_by=cache(lambda name: draw([cells[name]])))


def _hash_below(cells: list[Composable], fraction: float) -> Composable:
    """True for this fraction of the values, and for all rows that share one. It is never true for NULL."""
    text = SQL(" || ' ' || ").join(SQL("({})::pg_catalog.text").format(cell) for cell in cells)
    return SQL('(pg_catalog.hashtext(({}) COLLATE "C") & {}) < {}').format(
        text, HASH_VALUES - 1, round(fraction * HASH_VALUES)
    )


def _read(
    conn: Connection, source: Source, cells: list[Composable], condition: Composable, limit: int
) -> list[tuple[str | None, ...]]:
    texts = [
        SQL('pg_catalog.left(({})::pg_catalog.text COLLATE "C", {}) AS {}').format(
            cell, CELL_CHARACTERS, Identifier(f"c{place}")
        )
        for place, cell in enumerate(cells)
    ]
    query = SQL("SELECT {} FROM {} WHERE {} LIMIT {}").format(SQL(", ").join(texts), source.view, condition, limit)
    with _repeatably(conn):
        rows = select_quietly(conn, query)
    # Neighbours in a table are often alike. Sorting first makes the shuffle the same whatever order they came in.
    rows.sort(key=repr)
    random.Random(0).shuffle(rows)
    return rows


@contextmanager
def _repeatably(conn: Connection) -> Iterator[None]:
    """Have each scan start at the first row, in one process, with the same random numbers."""
    with conn.transaction(force_rollback=True):  # This undoes the settings.
        conn.execute("SET LOCAL synchronize_seqscans = off")
        conn.execute("SET LOCAL max_parallel_workers_per_gather = 0")
        conn.execute("SELECT setseed(0)")
        yield
        conn.execute("SELECT setseed($1)", [random.SystemRandom().random()])


def _column(source: Source, name: str, cells: Sequence[str | None], missing: Sequence[str]) -> SampledColumn:
    column = source.columns[name]
    is_one_table = len(source.relations) == 1 and source.table is not None  # A join repeats even a primary key.
    return SampledColumn(
        name=name,
        kind=column.kind,
        type=column.type,
        cells=cells,
        unique=[name] == source.key or (is_one_table and [name] in source.unique_together),
        in_key=column.unique,
        foreign=column.foreign,
        also_missing=missing,
    )
