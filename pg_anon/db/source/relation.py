"""What a source table or query is: its columns, its key, and the tables under it."""

from dataclasses import dataclass, replace
from typing import Any

from psycopg import errors
from psycopg.sql import SQL, Composable, Identifier, Literal
from psycopg.types.json import Jsonb

from pg_anon import limits
from pg_anon.columns import NUMBERS, Kind
from pg_anon.db import sessions
from pg_anon.db.connection import Connection, records, users_search_path, value, values
from pg_anon.db.source.query import create_view, describe_subquery
from pg_anon.db.source.quietly import select_quietly
from pg_anon.db.types import pg_type
from pg_anon.errors import UsageError, did_you_mean, nearest
from pg_anon.policy.model import Policy

ATTRIBUTES = """
    SELECT attnum, attname, atttypid, atttypmod, attcollation FROM pg_attribute
    WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped"""

# The type of each attribute under any domains.
COLUMNS = """
    WITH RECURSIVE typed AS (
        SELECT * FROM jsonb_to_recordset($1)
            AS listed (attnum int, attname text, atttypid oid, atttypmod int, attcollation oid)
        UNION ALL
        SELECT attnum, attname, typbasetype, typtypmod, attcollation
        FROM typed JOIN pg_type t ON t.oid = atttypid WHERE typtype = 'd'
    )
    SELECT attname AS name, format_type(atttypid, NULL) AS type, format_type(atttypid, atttypmod) AS declared_type,
           typname = 'citext' AS is_citext, typtype = 'e' AS is_enum,
           coalesce(collisdeterministic, true) AS is_deterministic
    FROM typed JOIN pg_type t ON t.oid = atttypid LEFT JOIN pg_collation c ON c.oid = attcollation
    WHERE typtype <> 'd' ORDER BY attnum"""

# Some relations, the relations that they read if they are views, and their partitions and children.
RELATIONS = """
    WITH RECURSIVE under (relation) AS (
        SELECT unnest($1::oid[])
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

NAME = """
    SELECT nspname, relname, format('%I.%I', nspname, relname), relkind = 'r'
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = $1::oid"""

NO_OID = 0


@dataclass(frozen=True)
class SourceColumn:
    """One column of a source."""

    name: str
    kind: Kind
    type: str  # This is under any domains, and has no length or precision.
    unique: bool  # It is in a primary key or unique by itself, here or under this name in a table that is read.
    foreign: bool
    declared_type: str = ""  # This is `type` with its length or precision, which can change how a value prints.


@dataclass(frozen=True)
class Source:
    """A table, view or query to release from."""

    oid: int  # A query on a read-only connection has NO_OID.
    view: Composable  # What to put after FROM. Add no alias, since a query may bring its own.
    table: str | None  # The qualified and quoted name, or None for a query.
    default_name: str | None
    columns: dict[str, SourceColumn]
    key: list[str]  # The primary key.
    relations: dict[int, str]  # Every table and view that holds its rows, by OID.
    unique_together: list[list[str]]

    def key_under(self, policy: Policy) -> list[str]:
        """The columns that identify a row from one release to the next: those of `policy`, or the primary key."""
        return sorted(policy.key or self.key)

    def __str__(self) -> str:
        return self.table or "the query"


def open_source(conn: Connection, table: str | None = None, query: str | None = None) -> Source:
    """Describe a `table` or view, named as in psql, or else a `query`. Needs a transaction."""
    view: Composable
    if table or not conn.is_read_only:
        oid = find_table(conn, table) if table else create_view(conn, query or "")
        schema, name, qualified, is_plain_table = conn.execute(NAME, [oid]).fetchall()[0]
        view = Identifier(schema, name)
        attributes = records(conn, ATTRIBUTES, oid)
        roots = [oid]
    else:
        subquery = describe_subquery(conn, query or "")
        oid = NO_OID
        is_plain_table = False
        view = subquery.sql
        attributes = subquery.attributes
        roots = subquery.tables
    relations = dict(conn.execute(RELATIONS, [roots]).fetchall())
    sessions.announce_wait(sessions.blocking_reads(conn, list(relations)), conn.timeouts)
    indexes = records(conn, UNIQUE_INDEXES, oid, list(relations))
    source = Source(
        oid=oid,
        view=view,
        table=qualified if table else None,
        default_name=name if table else None,
        columns=_columns(conn, attributes, indexes, foreign=values(conn, FOREIGN_KEYS, list(relations))),
        key=next((index["columns"] for index in indexes if index["is_own"] and index["is_primary"]), []),
        relations=relations,
        unique_together=[index["columns"] for index in indexes if index["columns"]],
    )
    # A primary key does not bind the tables that inherit from its own.
    has_heirs = is_plain_table and len(relations) > 1
    return replace(source, key=[]) if source.key and has_heirs and not is_key(conn, source, source.key) else source


def _columns(
    conn: Connection, attributes: list[dict[str, Any]], indexes: list[dict[str, Any]], foreign: list[str]
) -> dict[str, SourceColumn]:
    identifying = [index["columns"] for index in indexes if index["is_primary"] or len(index["columns"]) == 1]
    unique = {name for names in identifying for name in names}
    return {
        row["name"]: SourceColumn(
            name=row["name"],
            kind=_kind(row),
            type=row["type"],
            unique=row["name"] in unique,
            foreign=row["name"] in foreign,
            declared_type=row["declared_type"],
        )
        for row in records(conn, COLUMNS, Jsonb(attributes))
    }


def _kind(column: dict[str, Any]) -> Kind:
    if not column["is_deterministic"]:  # Under its collation, texts that differ can be equal.
        return "other"
    if column["is_citext"]:
        return "citext"
    return "text" if column["is_enum"] else pg_type(column["type"]).kind


def lookup_table(conn: Connection, table: str) -> int | None:
    """The OID of `table`, named as in psql. None if there is none, or if its schema is closed to this role."""
    try:
        return _resolve(conn, table)
    except errors.InsufficientPrivilege:
        return None


def _resolve(conn: Connection, table: str) -> int | None:
    try:
        with conn.transaction(), users_search_path(conn):
            return value(conn, "SELECT pg_catalog.to_regclass($1)::pg_catalog.oid", table)
    except (errors.InvalidName, errors.SyntaxError, errors.FeatureNotSupported):
        return None


def find_table(conn: Connection, table: str) -> int:
    """The OID of the table or view `table`, named as in psql. An unknown name is refused, with the nearest one."""
    oid = _resolve(conn, table)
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
    """The name of the relation `oid`, without its schema."""
    return value(conn, "SELECT relname FROM pg_class WHERE oid = $1::oid", oid)


def present(cell: Composable, column: SourceColumn, missing: list[str]) -> Composable:
    """SQL for a `cell` of `column`, or for NULL if its value is one of `missing`."""
    if not missing:
        return cell
    compared = SQL("pg_catalog.numeric" if column.kind in NUMBERS else "pg_catalog.text")
    return SQL("CASE WHEN {0}::{1} <> ALL ({2}::{1}[]) THEN {0} END").format(cell, compared, Literal(missing))


def is_key(conn: Connection, source: Source, columns: list[str]) -> bool:
    """Whether no two rows of `source` agree in all of `columns`."""
    query = SQL("SELECT pg_catalog.count(DISTINCT ({})) = pg_catalog.count(*) AS is_key FROM {}")
    return select_quietly(conn, query.format(SQL(", ").join(map(Identifier, columns)), source.view))[0][0]


def count_values(conn: Connection, table: str, column: str) -> dict[str, int]:
    """The number of rows of `table` that have each value of `column`, as text."""
    source = open_source(conn, table)
    if column not in source.columns:
        raise UsageError(f'{source} has no column "{column}".', did_you_mean(column, source.columns))
    counts = SQL('SELECT {0}::text COLLATE "C" AS value, count(*) FROM {1} WHERE {0} IS NOT NULL GROUP BY 1 LIMIT {2}')
    return dict(select_quietly(conn, counts.format(Identifier(column), source.view, limits.HIERARCHY_LEAVES + 1)))


def select(conn: Connection, query: str) -> list[tuple[str | None, ...]]:
    """The distinct rows of a user's `query`, as text."""
    source = open_source(conn, query=query)
    columns = SQL(", ").join(SQL("{}::pg_catalog.text").format(Identifier(name)) for name in source.columns)
    rows = SQL("SELECT DISTINCT {} FROM {} LIMIT {}").format(columns, source.view, limits.HIERARCHY_LEAVES + 1)
    return sorted(select_quietly(conn, rows), key=lambda row: [cell or "" for cell in row[::-1]])
