"""A user's query as something to select from: a temporary view or, where nothing can be written, a subquery."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from typing import Any

from psycopg import errors
from psycopg.sql import SQL, Composable, Identifier

from pg_anon.db import sessions
from pg_anon.db.connection import Connection, local_setting, users_search_path, value, values
from pg_anon.errors import UsageError

FIX = "Give one SELECT statement, with a name for each column."
SCANNED = """
    SELECT DISTINCT to_regclass(format('%I.%I', node->>'Schema', node->>'Relation Name'))::oid
    FROM jsonb_path_query($1::text::jsonb, 'strict $.** ? (exists (@."Relation Name"))') node"""

_view_numbers = count()


@dataclass(frozen=True)
class Subquery:
    """What the catalog would say of a view of the query."""

    sql: Composable  # It brings its own alias.
    attributes: list[dict[str, Any]]  # In the terms of pg_attribute.
    tables: list[int]


def create_view(conn: Connection, query: str) -> int:
    """The OID of a view of `query` that lasts until the transaction ends."""
    name = f"pganon_query_{next(_view_numbers)}"
    _parse(conn, f"CREATE TEMPORARY VIEW {name} AS {query}")
    return value(conn, "SELECT $1::regclass::oid", f"pg_temp.{name}")


def describe_subquery(conn: Connection, query: str) -> Subquery:
    """Learn the columns and tables of `query` without running it, and without writing."""
    plan = _parse(conn, f"EXPLAIN (VERBOSE, FORMAT JSON) {query}").pgresult.get_value(0, 0).decode()
    subquery = "(" + query.strip().rstrip("; \t\r\n") + "\n) AS source"  # The new line ends a trailing comment.
    columns = _parse(conn, f"SELECT * FROM {subquery} LIMIT 0")
    names = [column.name for column in columns.description]
    if len(set(names)) < len(names):
        raise UsageError("The query is not valid: two of its columns have one name.", FIX)
    types = [column.type_code for column in columns.description]
    collatable = values(conn, "SELECT oid FROM pg_type WHERE oid = ANY ($1::oid[]) AND typcollation <> 0", types)
    probes = [
        SQL("pg_catalog.pg_collation_for({})::pg_catalog.regcollation::pg_catalog.oid").format(Identifier(name))
        if oid in collatable
        else SQL("NULL")
        for name, oid in zip(names, types, strict=True)
    ]
    null_row = SQL("SELECT {} FROM (SELECT) one LEFT JOIN (SELECT * FROM {} LIMIT 0) no_rows ON true")
    collations = _parse(conn, null_row.format(SQL(", ").join(probes), SQL(subquery)).as_string(conn)).fetchone()
    attributes = [
        {
            "attnum": place,
            "attname": name,
            "atttypid": types[place],
            "atttypmod": columns.pgresult.fmod(place),
            "attcollation": collations[place],
        }
        for place, name in enumerate(names)
    ]
    return Subquery(SQL(subquery), attributes, values(conn, SCANNED, plan))


def _parse(conn: Connection, statement: str) -> Any:
    """Binary results need the extended protocol, which takes one statement only."""
    with _refusing_invalid():
        try:
            with conn.transaction(), local_setting(conn, "lock_timeout", "200ms"), users_search_path(conn):
                return conn.execute(statement.encode(), binary=True)
        except errors.LockNotAvailable:  # Which tables the query reads is not known until it has their locks.
            sessions.announce_wait(sessions.blocking_reads(conn, None), conn.timeouts)
        with users_search_path(conn):
            return conn.execute(statement.encode(), binary=True)


@contextmanager
def _refusing_invalid() -> Iterator[None]:
    try:
        yield
    except errors.InsufficientPrivilege:
        raise
    except (errors.ProgrammingError, errors.DataError, errors.NotSupportedError) as error:
        raise UsageError(
            f"The query is not valid: {error.diag.message_primary}.",
            FIX,
            public_cause="The policy's query is not valid.",
        ) from None
