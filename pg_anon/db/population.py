"""Reading the table under `[population]`, and checking a release against it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace
from psycopg.sql import SQL, Composable, Identifier

from pg_anon.columns import ORDERED
from pg_anon.db.connection import Connection, records, users_search_path, value
from pg_anon.db.source import time_zones
from pg_anon.db.source.quietly import read_quietly, select_quietly
from pg_anon.db.source.reader import Wanted, read_columns
from pg_anon.db.source.relation import Source, open_source
from pg_anon.errors import UsageError
from pg_anon.hierarchy.kinds import Hierarchy
from pg_anon.policy.model import Policy
from pg_anon.policy.population import (
    MOST_CELLS,
    MOST_PEOPLE,
    PopulationTable,
    SharedColumn,
    bad_counts,
    population_requirement,
    shared_columns,
)
from pg_anon.progress import Progress
from pg_anon.results.checks import Check

COPY = "pg_temp.pganon_population"
CELLS = """
    SELECT pg_catalog.row_number() OVER ({order})::pg_catalog.int4 AS n, * FROM (
        SELECT {cells}, pg_catalog.sum({count})::pg_catalog.float8 AS people FROM {table} WHERE {count} > 0
        GROUP BY {names} LIMIT {limit}
    ) cells"""
HAS_BAD_COUNT = "SELECT true AS is_bad FROM {table} WHERE ({count} BETWEEN 0 AND {most}) IS NOT TRUE LIMIT 1"


@dataclass(frozen=True)
class Reference:
    """A population table that fits a policy.

    Attributes:
        requirement: What the SQL check must find, which the release's entry in the log stores.
    """

    policy: Policy
    table: Source
    shared: list[SharedColumn]
    requirement: dict[str, Any]

    @property
    def qualified_policy(self) -> Policy:
        """The policy with the table's full name, so that no later search path can put another in its place."""
        assert self.policy.population
        return replace(self.policy, population=replace(self.policy.population, table=str(self.table)))

    def refuse_lost_columns(self, conn: Connection, last_release: int, former_names: Mapping[str, str]) -> None:
        """Refuse a table that has lost a column since a series' last release, as labels would then match more people.

        Args:
            conn: Has the catalog.
            last_release: The id of that release.
            former_names: The name that it had for each of today's columns.
        """
        last = value(conn, "SELECT requirement -> 'population' FROM pganon.release WHERE id = $1", last_release)
        if not last or last["table"] != self.requirement["table"]:
            return
        was_shared = {column["name"] for column in last["columns"]}
        is_shared = {column.name for column in self.shared}
        for name, former in former_names.items():
            if former in was_shared and name not in is_shared:
                raise UsageError(
                    f'The population table {self.table} no longer has "{name}", which the last release was matched on.',
                    "Give it that column again. To go on without it, name another table or view under [population].",
                )

    def read(self, conn: Connection) -> PopulationTable:
        """Fetch the table, with a row for each combination of values. Needs a transaction."""
        names = list(dict.fromkeys(name for column in self.shared for name in (column.low, column.high)))
        wanted = [self._wanted(name) for name in names]
        aliases = [Identifier(f"c{place}") for place in range(len(names))]
        cells = SQL(CELLS).format(
            # With no temporary table each chunk of rows is computed anew, and must find the same numbers.
            order=SQL("ORDER BY {}").format(SQL(", ").join(aliases)) if conn.is_read_only else SQL(""),
            cells=SQL(", ").join(
                SQL("{} AS {}").format(item.cell, it) for item, it in zip(wanted, aliases, strict=True)
            ),
            count=_count(self.policy),
            table=self.table.view,
            names=SQL(", ").join(SQL(str(place + 1)) for place in range(len(names))),
            limit=MOST_CELLS + 1,
        )
        relation: Composable = SQL(COPY)
        if conn.is_read_only:
            relation = SQL("(WITH population AS MATERIALIZED ({}) TABLE population) AS population").format(cells)
        else:
            read_quietly(conn, SQL("CREATE TABLE {} AS {}").format(relation, cells))
        [(rows,)] = select_quietly(conn, SQL("SELECT pg_catalog.count(*) FROM {}").format(relation))
        if rows > MOST_CELLS:
            raise UsageError(
                f"The population table has more than {MOST_CELLS:,} combinations of values.",
                "Give it fewer columns or coarser values, in a view.",
            )
        fetched = [Wanted(alias, item.type) for item, alias in zip(wanted, aliases, strict=True)]
        fetched.append(Wanted(SQL("people"), "double precision", raw=True))
        with users_search_path(conn):
            *columns, people = read_columns(
                conn, relation, None if conn.is_read_only else COPY, fetched, rows, Progress()
            )
        if not conn.is_read_only:
            conn.execute(f"DROP TABLE {COPY}")
        return PopulationTable(self.shared, dict(zip(names, columns, strict=True)), people.values)

    def _wanted(self, name: str) -> Wanted:
        column = self.table.columns[name]
        if time_zones.is_shifted(column, self.policy.time_zone):
            return Wanted(time_zones.local_time(Identifier(name), self.policy.time_zone), "timestamp without time zone")
        if column.kind in ORDERED:
            return Wanted(Identifier(name), column.type)
        return Wanted(SQL('{}::pg_catalog.text COLLATE "C"').format(Identifier(name)), "text")


def open_population(
    conn: Connection, policy: Policy, source: Source, hierarchies: Mapping[str, Hierarchy]
) -> Reference | None:
    """The policy's population table, if it has one. It raises `UsageError` for one that is unfit or unreadable."""
    asked = policy.population_models
    if not asked:
        return None
    if not asked.table:
        raise UsageError("k and max_presence under [population] need a table.", 'Add table = "schema.table" to it.')
    table = open_source(conn, asked.table)
    if not value(conn, "SELECT has_any_column_privilege($1::oid, 'SELECT')", table.oid):
        role = value(conn, "SELECT quote_ident(current_user)")
        raise UsageError(
            f"Role {role} may not read the population table {table}.", f"Run GRANT SELECT ON {table} TO {role}."
        )
    kinds, offered = ({name: column.kind for name, column in each.columns.items()} for each in (source, table))
    shared = shared_columns(policy, kinds, offered, hierarchies)
    has_bad_count = SQL(HAS_BAD_COUNT).format(table=table.view, count=_count(policy), most=MOST_PEOPLE)
    if asked.count and select_quietly(conn, has_bad_count):
        raise bad_counts(policy)
    return Reference(policy, table, shared, population_requirement(policy, str(table), shared, hierarchies))


def population_checks(conn: Connection, release: int) -> list[Check]:
    """Run k-map and δ-presence on the classes of a release in the log, if its requirement asks for them."""
    return [Check(**row) for row in records(conn, "SELECT * FROM pganon._check_population($1)", release)]


def _count(policy: Policy) -> Composable:
    """SQL for how many people a row of the population table stands for."""
    assert policy.population
    count = policy.population.count
    return SQL("{}::pg_catalog.float8").format(Identifier(count)) if count else SQL("1")
