"""What a source table or query is: its columns, its key, and the tables under it."""

from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from psycopg import errors
from psycopg.sql import SQL, Composable, Identifier, Literal

from pg_anon import limits
from pg_anon.columns import Kind
from pg_anon.db.connection import Connection, records, users_search_path, value, values
from pg_anon.db.types import pg_type
from pg_anon.errors import UsageError, did_you_mean, nearest
from pg_anon.policy.model import Policy

COLUMNS = """
    WITH RECURSIVE typed AS (
        SELECT attnum, attname, atttypid AS type, attcollation FROM pg_attribute
        WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT attnum, attname, typbasetype, attcollation FROM typed JOIN pg_type t ON t.oid = type WHERE typtype = 'd'
    )
    SELECT attname AS name, format_type(type, NULL) AS type, typname = 'citext' AS is_citext, typtype = 'e' AS is_enum,
           coalesce(collisdeterministic, true) AS is_deterministic
    FROM typed JOIN pg_type t ON t.oid = type LEFT JOIN pg_collation c ON c.oid = attcollation
    WHERE typtype <> 'd' ORDER BY attnum"""

# The relation, the relations that it reads if it is a view, and their partitions and children.
RELATIONS = """
    WITH RECURSIVE under (relation) AS (
        SELECT $1::oid
        UNION
        SELECT next FROM under, LATERAL (
            SELECT inhrelid FROM pg_inherits WHERE inhparent = relation
            UNION ALL
            SELECT refobjid FROM pg_rewrite r JOIN pg_depend ON (classid, objid) = ('pg_rewrite'::regclass, r.oid)
            WHERE ev_class = relation AND ev_type = '1' AND refclassid = 'pg_class'::regclass
        ) n (next)
    )
    SELECT c.oid, format('%I.%I', nspname, relname)
    FROM under JOIN pg_class c ON c.oid = relation JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relpersistence <> 't' AND relkind IN ('r', 'p', 'v', 'm', 'f') ORDER BY 2"""

UNIQUE_INDEXES = """
    SELECT indrelid = $1::oid AS is_own, indisprimary AS is_primary, ARRAY(
        SELECT attname::text FROM pg_attribute WHERE attrelid = indrelid AND attnum > 0 AND (
            attnum = ANY ((indkey::int2[])[:indnkeyatts - 1])
            OR (indexprs IS NOT NULL AND indnkeyatts = 1 AND pg_get_expr(indexprs, indrelid) ~ (
                '(^|[( ])' || regexp_replace(quote_ident(attname), '\\W', '\\\\\\&', 'g') || '([), :]|$)'
            ))
        ) ORDER BY attname
    ) AS columns
    FROM pg_index WHERE indrelid = ANY ($2::oid[]) AND indisunique"""

FOREIGN_KEYS = """
    SELECT attname FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
    WHERE conrelid = ANY ($1::oid[]) AND contype = 'f'"""

# A failed cast in a view or query repeats the value, to the client and to the server's log. Caught here, it does not.
QUIETLY = """
BEGIN
    EXECUTE {};
EXCEPTION
    WHEN insufficient_privilege OR undefined_function OR insufficient_resources OR lock_not_available
        OR object_not_in_prerequisite_state OR transaction_rollback OR connection_exception THEN RAISE;
    WHEN OTHERS THEN RAISE EXCEPTION USING ERRCODE = SQLSTATE,
        MESSAGE = 'reading the source raised SQLSTATE ' || SQLSTATE || '; the message is withheld, as it may hold data';
END"""

_query_numbers = count()


@dataclass(frozen=True)
class SourceColumn:
    name: str
    kind: Kind
    type: str  # under any domains, and without a length or precision
    unique: bool  # part of a primary key or unique by itself, here or under this name in a table that is read
    foreign: bool


@dataclass(frozen=True)
class Source:
    oid: int
    view: Composable  # what to select from
    table: str | None  # qualified and quoted; None for a query
    default_name: str | None
    columns: dict[str, SourceColumn]
    key: list[str]  # the primary key
    relations: dict[int, str]  # every table and view that holds its rows
    unique_together: list[list[str]]

    def key_under(self, policy: Policy) -> list[str]:
        """The columns that identify a row from one release to the next."""
        return sorted(policy.key or self.key)

    def __str__(self) -> str:
        return self.table or "the query"


def open_source(conn: Connection, table: str | None = None, query: str | None = None) -> Source:
    """Needs a transaction. A query becomes a temporary view."""
    oid = find_table(conn, table) if table else _view_of(conn, query or "")
    schema, name, qualified = conn.execute(
        """SELECT nspname, relname, format('%I.%I', nspname, relname)
           FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = $1::oid""",
        [oid],
    ).fetchall()[0]
    relations = dict(conn.execute(RELATIONS, [oid]).fetchall())
    indexes = records(conn, UNIQUE_INDEXES, oid, list(relations))
    unique = {
        name for index in indexes if index["is_primary"] or len(index["columns"]) == 1 for name in index["columns"]
    }
    foreign = values(conn, FOREIGN_KEYS, list(relations))
    columns = {}
    for row in records(conn, COLUMNS, oid):
        kind: Kind = "citext" if row["is_citext"] else "text" if row["is_enum"] else pg_type(row["type"]).kind
        columns[row["name"]] = SourceColumn(
            row["name"],
            kind if row["is_deterministic"] else "other",
            row["type"],
            row["name"] in unique,
            row["name"] in foreign,
        )
    source = Source(
        oid=oid,
        view=Identifier(schema, name),
        table=qualified if table else None,
        default_name=name if table else None,
        columns=columns,
        key=next((index["columns"] for index in indexes if index["is_own"] and index["is_primary"]), []),
        relations=relations,
        unique_together=[index["columns"] for index in indexes if index["columns"]],
    )
    # A primary key does not bind the tables that inherit from its own.
    has_heirs = len(relations) > 1 and value(conn, "SELECT relkind = 'r' FROM pg_class WHERE oid = $1::oid", oid)
    return replace(source, key=[]) if source.key and has_heirs and not is_key(conn, source, source.key) else source


def lookup_table(conn: Connection, table: str) -> int | None:
    """Read a name as psql would."""
    try:
        with conn.transaction(), users_search_path(conn):
            return value(conn, "SELECT pg_catalog.to_regclass($1)::pg_catalog.oid", table)
    except (errors.InvalidName, errors.SyntaxError, errors.FeatureNotSupported):
        return None


def find_table(conn: Connection, table: str) -> int:
    oid = lookup_table(conn, table)
    tables = """FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
                WHERE relkind IN ('r', 'p', 'v', 'm', 'f')"""
    if oid and value(conn, f"SELECT true {tables} AND c.oid = $1::oid", oid):
        return oid
    known = conn.execute(
        f"""SELECT CASE WHEN $1 THEN nspname || '.' || relname ELSE relname END, format('%I.%I', nspname, relname)
            {tables} AND nspname !~ '^(pg_|information_schema$|pganon$)' ORDER BY nspname = 'anonymized' DESC""",
        ["." in table],
    ).fetchall()
    spelling = dict(known)
    near = nearest(table.replace('"', ""), spelling)
    fix = f"Did you mean {spelling[near]}?" if near else "Check the name and the database."
    raise UsageError(f"There is no table or view {table}.", fix)


def table_name(conn: Connection, oid: int) -> str:
    return value(conn, "SELECT relname FROM pg_class WHERE oid = $1::oid", oid)


def _view_of(conn: Connection, query: str) -> int:
    name = f"pganon_query_{next(_query_numbers)}"
    try:
        with users_search_path(conn):
            # Binary results need the extended protocol, which takes one statement only.
            conn.execute(f"CREATE TEMPORARY VIEW {name} AS {query}".encode(), binary=True)
    except (errors.ProgrammingError, errors.DataError, errors.NotSupportedError) as error:
        if isinstance(error, errors.InsufficientPrivilege):
            raise
        raise UsageError(
            f"The query is not valid: {error.diag.message_primary}.",
            "Give one SELECT statement, with a name for each column.",
        ) from None
    return value(conn, "SELECT $1::regclass::oid", f"pg_temp.{name}")


def read_quietly(conn: Connection, statement: Composable) -> None:
    """Run a statement that reads a source, on the user's search path."""
    body = SQL(QUIETLY).format(Literal(statement.as_string(conn))).as_string(conn)
    with users_search_path(conn):
        conn.execute(SQL("DO {}").format(Literal(body)))


def select_quietly(conn: Connection, query: Composable) -> list[Any]:
    """The rows of a query over a source. Its columns need different names."""
    read_quietly(conn, SQL("CREATE TABLE pg_temp.pganon_result AS {}").format(query))
    rows = conn.execute("TABLE pg_temp.pganon_result").fetchall()
    conn.execute("DROP TABLE pg_temp.pganon_result")
    return rows


def is_key(conn: Connection, source: Source, columns: list[str]) -> bool:
    """Does every row have values of its own?"""
    query = SQL("SELECT pg_catalog.count(DISTINCT ({})) = pg_catalog.count(*) AS is_key FROM {}")
    return select_quietly(conn, query.format(SQL(", ").join(map(Identifier, columns)), source.view))[0][0]


def count_values(conn: Connection, table: str, column: str) -> dict[str, int]:
    source = open_source(conn, table)
    if column not in source.columns:
        raise UsageError(f'{source} has no column "{column}".', did_you_mean(column, source.columns))
    counts = SQL('SELECT {0}::text COLLATE "C" AS value, count(*) FROM {1} WHERE {0} IS NOT NULL GROUP BY 1 LIMIT {2}')
    return dict(select_quietly(conn, counts.format(Identifier(column), source.view, limits.HIERARCHY_LEAVES + 1)))


def select(conn: Connection, query: str) -> list[tuple[str | None, ...]]:
    """The distinct rows of a user's query, as text."""
    source = open_source(conn, query=query)
    columns = SQL(", ").join(SQL("{}::pg_catalog.text").format(Identifier(name)) for name in source.columns)
    rows = SQL("SELECT DISTINCT {} FROM {} LIMIT {}").format(columns, source.view, limits.HIERARCHY_LEAVES + 1)
    return sorted(select_quietly(conn, rows), key=lambda row: [cell or "" for cell in row[::-1]])
