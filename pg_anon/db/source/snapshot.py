"""One consistent copy of the policy's columns, with its rows numbered. Kept columns never leave the server.

It holds sensitive and kept values as they are released, so nothing after it sees one that is not coarsened.
It is a temporary table. Where nothing can be written it is a subquery, which REPEATABLE READ keeps consistent.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from psycopg.sql import SQL, Composable, Composed, Identifier

from pg_anon import limits
from pg_anon.columns import NUMBERS, ORDERED, Array, Column
from pg_anon.db.connection import Connection, set_local, value
from pg_anon.db.source import time_zones
from pg_anon.db.source.coarsening import Coarsened, as_released, coarsen
from pg_anon.db.source.former_hashes import former_hashes
from pg_anon.db.source.hashing import hash_text, stable_hash
from pg_anon.db.source.quietly import read_quietly, select_quietly
from pg_anon.db.source.reader import Wanted, read_columns
from pg_anon.db.source.relation import Source, SourceColumn, present
from pg_anon.db.source.validation import spell_missing
from pg_anon.errors import UsageError
from pg_anon.policy.coarsening import note_unlisted
from pg_anon.policy.model import Policy
from pg_anon.progress import Progress

TABLE = "pg_temp.pganon_snapshot"
# MATERIALIZED gives the inner query the same plan, and so the same row numbers, whatever is selected from it.
SUBQUERY = "(WITH pganon_snapshot AS MATERIALIZED ({}) TABLE pganon_snapshot) AS snapshot"
LEAVES = "FROM pganon.hierarchy_node WHERE hierarchy = {2} AND is_value"
UNKNOWN_TEXTS = f"SELECT btrim(({{0}})::text) FROM {{1}} WHERE {{0}} IS NOT NULL EXCEPT SELECT btrim(label) {LEAVES};"
UNKNOWN_NUMBERS = (
    "SELECT {0} FROM {1} WHERE {0} IS NOT NULL "
    f"EXCEPT SELECT label::numeric {LEAVES} AND label ~ '^-?[0-9]+[.]?[0-9]*$';"
)
# The engine only asks which sensitive values are equal, so one with more bytes than this travels as a digest.
LONGEST_SENSITIVE = 8_192
SHORTENED = """CASE WHEN octet_length({0}::text) <= {1} THEN {0}::text
                    ELSE left({0}::text, {1} / 4) || encode(sha256(textsend({0}::text)), 'hex') END"""


@dataclass(frozen=True)
class Rows:
    """What the engine needs of a snapshot, in the order of its row numbers."""

    columns: dict[str, Column]
    keys: Array | None
    unread: Array | None  # A hash of the kept columns, which shows a change in them.
    former_keys: list[Array] = field(default_factory=list)  # What else 0.2.0 may have stored in place of `keys`.
    former_unread: list[Array] = field(default_factory=list)


@dataclass(frozen=True)
class Snapshot:
    """Row n of the relation is row n - 1 of the arrays."""

    source: Source  # A coarsened column has the kind and type in which it is released.
    policy: Policy
    rows: int
    subquery: Composable | None = None  # Where there is no temporary table, this stands for it.

    @property
    def key(self) -> list[str]:
        """The source's columns that identify a row. The snapshot's column `key` holds their number."""
        return self.source.key_under(self.policy)

    @property
    def relation(self) -> Composable:
        """What to put after FROM. It brings its own alias, `snapshot`, and numbers its rows from 1 in column n."""
        return self.subquery or SQL(f"{TABLE} AS snapshot")

    def column(self, name: str) -> Identifier:
        """The snapshot's column for the source's column `name`."""
        return Identifier(alias(self.policy, name))

    def read(self, conn: Connection, progress: Progress, for_series: bool = False, former: bool = False) -> Rows:
        """Fetch the columns that the engine works on.

        `for_series` also fetches what identifies each row, and `former` the other hashes that 0.2.0 may have stored.
        """
        names = list(self.policy.having("quasi", "sensitive", "person", "survey_weight"))
        wanted = [self._wanted(name) for name in names]
        kept = {name: self.column(name) for name in self.policy.having("keep")}
        hashes: dict[str, Composable] = {}
        if for_series and self.key:
            hashes["keys"] = SQL("key")
        if for_series and kept:
            hashes["unread"] = stable_hash(conn, [kept[name] for name in sorted(kept)])
        wanted += [Wanted(cell, "bigint", raw=True) for cell in hashes.values()]
        fetched = self._fetch(conn, wanted, progress)
        numbers = {name: column.values for name, column in zip(hashes, fetched[len(names) :], strict=True)}
        rows = Rows(dict(zip(names, fetched, strict=False)), numbers.get("keys"), numbers.get("unread"))
        if former and rows.keys is not None:
            return replace(rows, former_keys=self._former(conn, _spelt_key(self.source, self.key).values(), rows.keys))
        if former and rows.unread is not None:  # That version hashed the kept columns in the policy's order.
            return replace(rows, former_unread=self._former(conn, kept.values(), rows.unread))
        return rows

    def unknown_values(self, name: str) -> str:
        """A query for the values of column `name` that its hierarchy lacks. The message itself must not hold them."""
        column = self.source.columns[name]
        rule = self.policy.columns[name]
        source = self.source.table or f"({(self.policy.query or '').strip().rstrip(';')}) AS source"
        query = SQL(UNKNOWN_NUMBERS if column.kind in NUMBERS else UNKNOWN_TEXTS)
        return query.format(present(Identifier(name), column, rule.missing), SQL(source), rule.hierarchy).as_string()

    def _former(self, conn: Connection, cells: Collection[Composable], current: Array) -> list[Array]:
        def read_hashes(cell: Composable) -> Array:
            return self._fetch(conn, [Wanted(cell, "bigint", raw=True)], Progress())[0].values

        return former_hashes(conn, self.relation, list(cells), current, read_hashes) if cells else []

    def _fetch(self, conn: Connection, wanted: list[Wanted], progress: Progress) -> list[Column]:
        table = None if self.subquery else TABLE
        return read_columns(conn, self.relation, table, wanted, self.rows, progress)

    def _wanted(self, name: str) -> Wanted:
        column = self.source.columns[name]
        rule = self.policy.columns[name]
        if rule.role == "person":
            return Wanted(self.column(name), "bigint")
        cell = present(self.column(name), column, rule.missing)
        text_type = "citext" if column.kind == "citext" else "text"
        if rule.role == "quasi" and time_zones.is_shifted(column, self.policy.time_zone):
            return Wanted(time_zones.local_time(cell, self.policy.time_zone), "timestamp without time zone")
        if rule.role == "quasi":
            return Wanted(cell, column.type if column.kind in ORDERED else text_type)
        if column.kind in NUMBERS:
            return Wanted(cell, "double precision")
        if _is_loose(column):
            cell = Identifier(alias(self.policy, name, "same_"))
        return Wanted(SQL(SHORTENED).format(cell, LONGEST_SENSITIVE), text_type)


def alias(policy: Policy, name: str, prefix: str = "c") -> str:
    """The snapshot's name for the column `name` of `policy`, whose own name could clash with n or key."""
    return f"{prefix}{list(policy.columns).index(name)}"


def take_snapshot(conn: Connection, source: Source, policy: Policy) -> Snapshot:
    """Read the columns of `source` that `policy` names. One statement does it, so writers cannot make it inconsistent.

    Needs a transaction, and lasts until that ends.
    """
    time_zones.require_zone(conn, policy.time_zone)
    policy = spell_missing(conn, policy, source)
    coarsened = coarsen(conn, source, policy)
    released = as_released(source, coarsened)
    named = _cells(conn, released, policy, coarsened)
    cells = [SQL("{} AS {}").format(cell, Identifier(name)) for name, cell in named.items()]
    select = SQL("SELECT {} FROM {} LIMIT {}").format(SQL(", ").join(cells), source.view, limits.ROWS + 1)
    if conn.is_read_only:
        subquery = SQL(SUBQUERY).format(select)
        [(rows,)] = select_quietly(conn, SQL("SELECT pg_catalog.count(*) FROM {}").format(subquery))
        # Every statement that uses the subquery reads the source again, whose names need the user's path.
        set_local(conn, "search_path", conn.users_path)
    else:
        subquery = None
        read_quietly(conn, SQL("CREATE TABLE {} AS {}").format(SQL(TABLE), select))
        rows = value(conn, f"SELECT count(*) FROM {TABLE}")
    if rows > limits.ROWS:
        raise UsageError(f"{source} has more than {limits.ROWS:,} rows.", "Publish it in parts, with --query.")
    snapshot = Snapshot(released, policy, rows, subquery)
    for name in (name for name, each in coarsened.items() if each.is_unlisted):
        flag = Identifier(alias(policy, name, "unlisted_"))
        unlisted = value(conn, SQL("SELECT count(*) FROM {} WHERE {}").format(snapshot.relation, flag))
        query = replace(snapshot, source=source).unknown_values(name)
        note_unlisted(policy, name, unlisted, rows, f"This lists them:\n{query}")
    return snapshot


def key_number(conn: Connection, columns: Sequence[SourceColumn], cells: Sequence[Composable]) -> Composable:
    """SQL for the bigint by which a ledger knows a row: an integer key itself, and any other key's hash.

    `columns` are the key's, in the order of `Source.key_under`, and `cells` their values, in their declared types.
    """
    if [column.kind for column in columns] == ["integer"]:
        return SQL("coalesce({}, {})").format(cells[0], stable_hash(conn, cells))
    return stable_hash(conn, cells)


def person_number(conn: Connection, column: SourceColumn, cell: Composable) -> Composable:
    """SQL for the bigint that stands for a person, from a `cell` of the person `column`. NULL stays NULL.

    Two people who share a hash count as one, which errs on the safe side.
    """
    if column.kind == "integer":
        return SQL("({})::pg_catalog.int8").format(cell)
    if column.kind == "citext":
        return hash_text(conn, SQL('pg_catalog.lower(({})::pg_catalog.text COLLATE "default")').format(cell))
    if column.kind == "decimal":
        return hash_text(conn, SQL("pg_catalog.trim_scale({})").format(cell))
    return hash_text(conn, cell if column.kind == "text" else _one_spelling(cell))


def _cells(conn: Connection, source: Source, policy: Policy, coarsened: dict[str, Coarsened]) -> dict[str, Composable]:
    """The snapshot's columns, and the SQL for each over the source."""
    cells: dict[str, Composable] = {"n": SQL("pg_catalog.row_number() OVER ()::pg_catalog.int4")}
    for name, rule in policy.columns.items():
        column = source.columns[name]
        cell = coarsened[name].cell if name in coarsened else Identifier(name)
        known = present(cell, column, rule.missing)
        cells[alias(policy, name)] = person_number(conn, column, known) if rule.role == "person" else cell
        if rule.role == "sensitive" and _is_loose(column):
            cells[alias(policy, name, "same_")] = _one_spelling(known)
    for name, each in coarsened.items():
        if each.is_unlisted:
            cells[alias(policy, name, "unlisted_")] = each.is_unlisted
    if key := source.key_under(policy):
        cells["key"] = key_number(conn, [source.columns[name] for name in key], [Identifier(name) for name in key])
        cells |= {f"key_{key.index(name)}": Identifier(name) for name in _spelt_key(source, key)}
    return cells


def _spelt_key(source: Source, key: list[str]) -> dict[str, Composable]:
    """The snapshot's copies of a key's columns. It has them only if an encoding or a setting can change their text."""
    columns = [source.columns[name] for name in key]
    if all(column.kind in ORDERED or column.type == "uuid" for column in columns):
        return {}
    return {name: Identifier(f"key_{place}") for place, name in enumerate(key)}


def _is_loose(column: SourceColumn) -> bool:
    """Whether two equal values can print differently."""
    return column.kind in ("citext", "other")


def _one_spelling(cell: Composable) -> Composed:
    """The same text for all the values that equal this one."""
    return SQL('pg_catalog.min(({0})::pg_catalog.text COLLATE "C") OVER (PARTITION BY {0})').format(cell)
