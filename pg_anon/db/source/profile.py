"""Profiles every column of a source from one bounded sample, for the drafted policy."""

import random

from psycopg import sql

from pg_anon.db.connection import Connection
from pg_anon.db.source.relation import Source, select_quietly
from pg_anon.policy.draft.profiles import COMPOUND_TYPE, ColumnProfile, summarize

SAMPLE_CELLS = 1_000_000
SAMPLE_ROWS = 20_000
CELL_CHARACTERS = 200


def profile(conn: Connection, source: Source) -> list[ColumnProfile]:
    """The sample is spread over all rows, since the first rows of a sorted table say little about the rest."""
    columns = list(source.columns.values())
    [(rows,)] = select_quietly(conn, sql.SQL("SELECT count(*) FROM {}").format(source.view))
    share = min(SAMPLE_ROWS, SAMPLE_CELLS / max(len(columns), 1)) / max(rows, 1)
    cells = [
        sql.SQL("NULL AS {0}" if COMPOUND_TYPE.fullmatch(column.type) else "left({0}::text, {1}) AS {0}").format(
            sql.Identifier(column.name), CELL_CHARACTERS
        )
        for column in columns
    ]
    query = sql.SQL("SELECT {} FROM {} WHERE random() < {}").format(sql.SQL(", ").join(cells), source.view, share)
    conn.execute("SELECT setseed(0)")  # the same table gets the same draft
    sample = select_quietly(conn, query)
    conn.execute("SELECT setseed($1)", [random.SystemRandom().random()])
    is_one_table = len(source.relations) == 1 and source.table is not None  # a join repeats even a primary key
    return [
        summarize(
            column.name,
            [row[position] for row in sample],
            kind=column.kind,
            type=column.type,
            unique=is_one_table and [column.name] in source.unique_together,
            in_key=column.unique or column.foreign,
            rows=rows,
        )
        for position, column in enumerate(columns)
    ]
