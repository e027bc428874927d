"""Writing a release into its store: every row of a first release, and what differs in a later one."""

from collections.abc import Mapping

import numpy as np
import psycopg
from psycopg.sql import SQL, Composable, Identifier

from pg_anon.columns import NO_CLASS, Array
from pg_anon.db.binary import execute_with_arrays
from pg_anon.db.connection import Connection, values
from pg_anon.db.release import cells
from pg_anon.db.release.patch import patch_rows, row_order
from pg_anon.db.release.store import (
    PRIVATE_COLUMNS,
    Store,
    analyze,
    create_table,
    describe_columns,
    fill_frozen,
    joined,
)
from pg_anon.db.source.relation import open_source
from pg_anon.db.source.snapshot import Snapshot
from pg_anon.ledger import Changes, Ledger
from pg_anon.policy.model import Policy
from pg_anon.policy.output import OutputColumn, averaged_columns

# These last until the next `Writer` is made. TEMPLATE is empty, and has the columns that readers get.
TEMPLATE = "pg_temp.pganon_release"
ROWS = "pg_temp.pganon_rows"
LABELS = "pg_temp.pganon_labels"

# $1 has each row's cohort, and $2 and $3 each cohort's group and class. A sort reads the first columns fastest.
FIRST_ROWS = """
    INSERT INTO {rows} SELECT pganon_entry, ($2::int[])[pganon_cohort + 1], pganon_cohort, {columns} FROM (
        SELECT * FROM (
            SELECT ($3::int[])[($1::int[])[n] + 1] AS pganon_class, ($1::int[])[n] AS pganon_cohort, {cells},
                   n - 1 AS pganon_entry
            FROM {snapshot} WHERE ($1::int[])[n] >= 0
        ) dealt
        ORDER BY {order}
    ) sorted"""

GROUP_LABELS = """
    SELECT grp AS pganon_group, class AS pganon_class, {labels}
    FROM unnest($2::int[], $3::int[]) AS listed (grp, class) JOIN pganon.ledger_class USING (class)
    WHERE release = $1"""

PATCH_LABELS = """
    DELETE FROM {table} old WHERE NOT EXISTS (SELECT FROM {wanted} new WHERE {same});
    INSERT INTO {table} SELECT {columns} FROM {wanted} new
    WHERE NOT EXISTS (SELECT FROM {table} old WHERE old.pganon_group = new.pganon_group) ORDER BY pganon_class"""


class Writer:
    """Made before the long work, so that the release's columns are known early.

    Args:
        conn: In the release's transaction.
        policy: The policy of this run.
        output: The release's columns.
        snapshot: The source. An erasure and an audience have none.
        earlier: The store of the series' last release, if it has one.
        former_names: The name that each column had in that release.
    """

    def __init__(
        self,
        conn: Connection,
        policy: Policy,
        output: list[OutputColumn],
        snapshot: Snapshot | None,
        earlier: Store | None,
        former_names: Mapping[str, str],
    ) -> None:
        self._conn = conn
        self._policy = policy
        self._output = output
        self._snapshot = snapshot
        self._earlier = earlier
        self._former_names = former_names
        self._names = list(policy.having("sensitive", "keep"))
        self._create_templates()
        types = {name: type_name for name, type_name, _ in describe_columns(conn, ROWS)}
        self._order = row_order([Identifier(name) for name in self._names], [types[name] for name in self._names])

    @property
    def can_patch(self) -> bool:
        """Has the last release's store the right columns?"""
        if not self._earlier or any(new != old for new, old in self._former_names.items()):
            return False
        pairs = (self._earlier.view, TEMPLATE), (self._earlier.rows, ROWS)
        return all(describe_columns(self._conn, old) == describe_columns(self._conn, new) for old, new in pairs)

    def patch(self, release: int, ledger: Ledger, changes: Changes) -> Store:
        """Change the last release's store in place. That blocks no reader, and an open snapshot keeps what it had."""
        conn, store = self._conn, self._earlier
        assert store
        patch_rows(conn, store.rows, store.id, ledger, changes, self._snapshot)
        self.fill_labels(release, ledger)
        types = {name: type_name for name, type_name, _ in describe_columns(conn, store.labels)}
        old, new = ([Identifier(side, name) for name in types] for side in ("old", "new"))
        differs = cells.print_differently(old, new, list(types.values()))
        same = SQL("old.pganon_group = new.pganon_group AND NOT {}").format(differs)
        columns = SQL(", ").join(map(Identifier, self._label_columns))
        conn.execute(SQL(PATCH_LABELS).format(table=SQL(store.labels), wanted=SQL(LABELS), same=same, columns=columns))
        return self._analyzed(store)

    def create(self, release: int, ledger: Ledger, changes: Changes | None, added: list[str], frozen: bool) -> Store:
        """Make a new store.

        Args:
            release: Its number in the log, under which its classes are already in the ledger.
            ledger: This release's.
            changes: What differs from the last release, or None for a first one.
            added: The sensitive columns that joined the series late.
            frozen: Does it take the place of rows that an open snapshot may be about to read?
        """
        conn, store = self._conn, Store(release)
        name = self._policy.name or ""
        self.fill_labels(release, ledger)
        create_table(conn, store.labels, LABELS, name)
        conn.execute(f"ALTER TABLE {store.labels} DROP pganon_class".encode())
        create_table(conn, store.rows, ROWS, name)
        rows = ROWS if frozen else store.rows
        if changes is None:
            self._write_first(rows, ledger)
        else:
            new_columns = self._carry_over(rows, store)
            patch_rows(conn, rows, store.id, ledger, changes, self._snapshot, new_columns)
        columns = SQL(", ").join(map(Identifier, self._label_columns))
        labels = SQL("SELECT {} FROM {} ORDER BY pganon_class").format(columns, SQL(LABELS))
        if frozen:
            fill_frozen(conn, store.labels, labels)
            query = SQL("SELECT r.* FROM {} r JOIN {} USING (pganon_group) ORDER BY {}")
            fill_frozen(conn, store.rows, query.format(SQL(ROWS), SQL(LABELS), self._order))
        else:
            conn.execute(SQL("INSERT INTO {} {}").format(SQL(store.labels), labels))
        store.create_views(conn, self._output, self._policy, added)
        return self._analyzed(store)

    def fill_labels(self, release: int, ledger: Ledger) -> None:
        """Give each group on show the labels that its class has in a release, for `in_order` to join."""
        classes = _by_number(ledger.groups[ledger.shown], ledger.classes[ledger.shown])
        groups = np.flatnonzero(classes != NO_CLASS).astype(np.int32)
        insert = SQL("INSERT INTO {} {}").format(SQL(LABELS), self._group_labels())
        execute_with_arrays(self._conn, insert, release, groups, classes[groups])
        analyze(self._conn, f"{LABELS} (pganon_group)")

    def in_order(self, store: Store, *more: Composable) -> Composable:
        """A query for the written release, by class and then by value. It may select `pganon_class` among `more`."""
        return SQL("{} ORDER BY {}").format(joined(store.rows, LABELS, self._output, *more), self._order)

    @property
    def _label_columns(self) -> list[str]:
        return ["pganon_group", *(column.name for column in self._output if column.part != "value")]

    def _create_templates(self) -> None:
        conn, snapshot = self._conn, self._snapshot
        if snapshot:
            private = SQL("0 AS pganon_entry, 0 AS pganon_group, 0 AS pganon_cohort")
            rows = SQL("SELECT {}, {} FROM {}").format(private, self._source_cells(snapshot), snapshot.relation)
            self._quasi = snapshot.source.columns
        else:
            assert self._earlier
            rows = SQL("TABLE {}").format(SQL(self._earlier.rows))
            stored = open_source(conn, self._earlier.labels).columns
            self._quasi = {source: stored[name] for name, source, part in self._output if part == "low"}
        conn.execute(f"DROP TABLE IF EXISTS {TEMPLATE}, {ROWS}, {LABELS}".encode())
        create = SQL("CREATE TABLE {} AS {} WITH NO DATA")
        conn.execute(create.format(SQL(ROWS), rows))
        self._allow_null()
        conn.execute(create.format(SQL(LABELS), self._group_labels()), [0, "{}", "{}"])
        conn.execute(create.format(SQL(TEMPLATE), joined(ROWS, LABELS, self._output)))

    def _allow_null(self) -> None:
        """A withheld value is NULL, so a column whose domain forbids that takes the type under the domain."""
        query = """SELECT attname, atttypid::regtype::text FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
                   WHERE attrelid = $1::regclass AND typtype = 'd'"""
        for name, domain in self._conn.execute(query, [ROWS]).fetchall():
            try:
                with self._conn.transaction():
                    self._conn.execute(f"SELECT NULL::{domain}".encode())
            except psycopg.IntegrityError:
                [base] = values(self._conn, "SELECT pganon._type_of($1, $2)::text", ROWS, name)
                self._conn.execute(
                    SQL("ALTER TABLE {} ALTER {} TYPE {}").format(SQL(ROWS), Identifier(name), SQL(base))
                )

    def _source_cells(self, snapshot: Snapshot) -> Composable:
        person = snapshot.column(snapshot.policy.person) if snapshot.policy.person else SQL("NULL::int8")
        named = (SQL("{} AS {}").format(snapshot.column(name), Identifier(name)) for name in self._names)
        return SQL(", ").join([SQL("{} AS pganon_person").format(person), *named])

    def _group_labels(self) -> Composable:
        """$1 is the release, $2 lists groups, and $3 has the class of each."""
        quasi = sorted(self._policy.having("quasi"))
        averaged = averaged_columns(self._policy)
        zone = self._policy.time_zone
        labels = []
        for name, source, part in self._output:
            if part == "label":
                cell = cells.label(quasi.index(source) + 1)
            elif part == "mean":
                cell = cells.mean(averaged.index(source) + 1, quasi.index(source) + 1, self._quasi[source], zone)
            elif part == "weight":
                cell = cells.weight(averaged.index(source) + 1)
            elif part != "value":
                cell = cells.bound(part, quasi.index(source) + 1, self._quasi[source], zone)
            else:
                continue
            labels.append(SQL("{} AS {}").format(cell, Identifier(name)))
        return SQL(GROUP_LABELS).format(labels=SQL(", ").join(labels))

    def _write_first(self, rows: str, ledger: Ledger) -> None:
        assert self._snapshot
        groups, cohorts = ledger.groups[ledger.shown], ledger.cohorts[ledger.shown]
        query = SQL(FIRST_ROWS).format(
            rows=SQL(rows),
            columns=SQL(", ").join(map(Identifier, ["pganon_person", *self._names])),
            cells=self._source_cells(self._snapshot),
            snapshot=self._snapshot.relation,
            order=self._order,
        )
        by_number = _by_number(cohorts, groups), _by_number(cohorts, ledger.classes[ledger.shown])
        execute_with_arrays(self._conn, query, ledger.cohorts, *by_number)

    def _carry_over(self, rows: str, store: Store) -> list[str]:
        """Copy the last release's rows and withheld marks under today's columns. Returns the columns that are new."""
        conn, earlier, former = self._conn, self._earlier, self._former_names
        if earlier:
            stored = earlier.value_columns(conn)
            old_types = {name: type_name for name, type_name, _ in describe_columns(conn, earlier.rows)}
            columns: list[Composable] = [Identifier(name) for name in PRIVATE_COLUMNS]
            marks: list[Composable] = []
            for name, type_name, _ in describe_columns(conn, ROWS)[len(PRIVATE_COLUMNS) :]:
                if name not in former:
                    columns.append(SQL("NULL"))
                    marks.append(SQL("0"))
                    continue
                cast = "" if old_types[former[name]] == type_name else f"::text::{type_name}"
                columns.append(SQL("{}{}").format(Identifier(former[name]), SQL(cast)))
                marks.append(SQL("marks[{}]").format(stored.index(former[name]) + 1))
            copy = SQL("INSERT INTO {} SELECT {} FROM {}")
            conn.execute(copy.format(SQL(rows), SQL(", ").join(columns), SQL(earlier.rows)))
            copy = SQL(
                """INSERT INTO pganon.ledger_withheld
                   SELECT $1, entry, ARRAY[{}]::int8[] FROM pganon.ledger_withheld WHERE store = $2"""
            )
            conn.execute(copy.format(SQL(", ").join(marks)), [store.id, earlier.id])
        return [name for name in self._names if name not in former]

    def _analyzed(self, store: Store) -> Store:
        """The checks and the readers need a good plan for the join, and an erased value must leave the statistics."""
        analyze(self._conn, f"{store.rows}, {store.labels}")
        return store


def _by_number(parts: Array, wholes: Array) -> Array:
    """[part]: the whole that it lies in, or NO_CLASS, from a part and a whole for each entry."""
    found = np.full(int(parts.max(initial=-1)) + 1, NO_CLASS, np.int32)
    found[parts] = wholes
    return found
