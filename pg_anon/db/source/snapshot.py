"""One consistent copy of the policy's columns, in a temporary table. Kept columns never leave the server."""

from dataclasses import dataclass

from psycopg.sql import SQL, Composable, Composed, Identifier, Literal

from pg_anon import limits
from pg_anon.columns import NUMBERS, ORDERED, Array, Column
from pg_anon.db.connection import Connection, value
from pg_anon.db.source.hashing import hash_text, stable_hash
from pg_anon.db.source.reader import Wanted, read_columns
from pg_anon.db.source.relation import Source, SourceColumn, read_quietly
from pg_anon.db.source.validation import spell_missing
from pg_anon.errors import UsageError
from pg_anon.policy.model import Policy
from pg_anon.progress import Progress

TABLE = "pg_temp.pganon_snapshot"
LEAVES = "FROM pganon.hierarchy_node WHERE hierarchy = {2} AND is_value"
UNKNOWN_TEXTS = f"SELECT ({{0}})::text FROM {{1}} WHERE {{0}} IS NOT NULL EXCEPT SELECT label {LEAVES};"
UNKNOWN_NUMBERS = (
    "SELECT {0} FROM {1} WHERE {0} IS NOT NULL "
    f"EXCEPT SELECT label::numeric {LEAVES} AND label ~ '^-?[0-9]+[.]?[0-9]*$';"
)


@dataclass(frozen=True)
class Rows:
    """What the engine needs of a snapshot, in the order of its row numbers."""

    columns: dict[str, Column]
    keys: Array | None
    unread: Array | None  # with no key: a hash of the columns that stay on the server, to notice a change in them


@dataclass(frozen=True)
class Snapshot:
    """Row n of the table is row n - 1 of the arrays."""

    source: Source
    policy: Policy
    rows: int

    @property
    def key(self) -> list[str]:
        return self.source.key_under(self.policy)

    @property
    def relation(self) -> Composable:
        """What to put after FROM. It brings its own alias, `snapshot`, and numbers its rows from 1 in column n."""
        return SQL(f"{TABLE} AS snapshot")

    def column(self, name: str) -> Identifier:
        return Identifier(alias(self.policy, name))

    def read(self, conn: Connection, progress: Progress, for_series: bool = False) -> Rows:
        names = list(self.policy.having("quasi", "sensitive", "person"))
        wanted = [self._wanted(name) for name in names]
        kept = [self.column(name) for name in self.policy.having("keep")]
        identity = for_series and (SQL("key") if self.key else kept and stable_hash(conn, kept))
        if identity:
            wanted.append(Wanted(identity, "bigint", raw=True))
        columns = read_columns(conn, TABLE, wanted, self.rows, progress)
        numbers = columns.pop().values if identity else None
        return Rows(dict(zip(names, columns, strict=True)), *((numbers, None) if self.key else (None, numbers)))

    def unknown_values(self, name: str) -> str:
        """A query for the values that a column's hierarchy lacks. The message itself must not hold them."""
        column, rule = self.source.columns[name], self.policy.columns[name]
        source = self.source.table or f"({(self.policy.query or '').strip().rstrip(';')}) AS source"
        query = SQL(UNKNOWN_NUMBERS if column.kind in NUMBERS else UNKNOWN_TEXTS)
        return query.format(_present(Identifier(name), column, rule.missing), SQL(source), rule.hierarchy).as_string()

    def _wanted(self, name: str) -> Wanted:
        column, rule = self.source.columns[name], self.policy.columns[name]
        if rule.role == "person":
            return Wanted(self.column(name), "bigint")
        cell = _present(self.column(name), column, rule.missing)
        if rule.role == "quasi":
            return Wanted(
                cell, column.type if column.kind in ORDERED else "citext" if column.kind == "citext" else "text"
            )
        if column.kind in NUMBERS:
            return Wanted(cell, "double precision")
        return Wanted(Identifier(alias(self.policy, name, "same_")) if _is_loose(column) else cell, "text")


def alias(policy: Policy, name: str, prefix: str = "c") -> str:
    """A source column's name in the snapshot, where its own could clash with n or key."""
    return f"{prefix}{list(policy.columns).index(name)}"


def take_snapshot(conn: Connection, source: Source, policy: Policy) -> Snapshot:
    """One statement reads the whole source, so it is consistent whatever else is going on."""
    policy = spell_missing(conn, policy, source)
    items: list[Composable] = [SQL("pg_catalog.row_number() OVER ()::pg_catalog.int4 AS n")]
    for name, rule in policy.columns.items():
        column = source.columns[name]
        present = _present(Identifier(name), column, rule.missing)
        cell = _person_number(conn, present, column) if rule.role == "person" else Identifier(name)
        items.append(SQL("{} AS {}").format(cell, Identifier(alias(policy, name))))
        if rule.role == "sensitive" and _is_loose(column):
            items.append(SQL("{} AS {}").format(_one_spelling(present), Identifier(alias(policy, name, "same_"))))
    if key := source.key_under(policy):
        is_number = len(key) == 1 and source.columns[key[0]].kind == "integer"
        cells: list[Composable] = [Identifier(name) for name in key]
        number = (
            SQL("coalesce({}, {})").format(cells[0], stable_hash(conn, cells))
            if is_number
            else stable_hash(conn, cells)
        )
        items.append(SQL("{} AS key").format(number))
    create = SQL("CREATE TABLE {} AS SELECT {} FROM {} LIMIT {}").format(
        SQL(TABLE), SQL(", ").join(items), source.view, limits.ROWS + 1
    )
    read_quietly(conn, create)
    rows = value(conn, f"SELECT count(*) FROM {TABLE}")
    if rows > limits.ROWS:
        raise UsageError(f"{source} has more than {limits.ROWS:,} rows.", "Publish it in parts, with --query.")
    return Snapshot(source, policy, rows)


def _is_loose(column: SourceColumn) -> bool:
    """Can two equal values print differently?"""
    return column.kind in ("citext", "other")


def _present(cell: Composable, column: SourceColumn, missing: list[str]) -> Composable:
    if not missing:
        return cell
    compared = SQL("pg_catalog.numeric" if column.kind in NUMBERS else "pg_catalog.text")
    return SQL("CASE WHEN {0}::{1} <> ALL ({2}::{1}[]) THEN {0} END").format(cell, compared, Literal(missing))


def _one_spelling(cell: Composable) -> Composed:
    return SQL('pg_catalog.min(({0})::pg_catalog.text COLLATE "C") OVER (PARTITION BY {0})').format(cell)


def _person_number(conn: Connection, cell: Composable, column: SourceColumn) -> Composed:
    """Two people who share a hash count as one, which errs on the safe side."""
    if column.kind == "integer":
        return SQL("({})::pg_catalog.int8").format(cell)
    text = cell if column.kind == "text" else _one_spelling(cell)
    return hash_text(conn, text)
