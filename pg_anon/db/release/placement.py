"""Putting a relation in place of the last one without disturbing its readers."""

import time
from collections.abc import Callable, Mapping

from psycopg import errors
from psycopg.sql import SQL, Composable, Identifier

from pg_anon.db.connection import Connection, lock, value
from pg_anon.db.release import grants
from pg_anon.db.release.comments import Comments, read_comments, write_comments
from pg_anon.db.release.publication import Publication, dependents, find, is_ours, refuse_if_renamed
from pg_anon.db.release.store import create_table, describe_columns, fill_frozen
from pg_anon.errors import DatabaseError, UsageError
from pg_anon.policy.model import Policy

LOCK_ATTEMPTS = 60
CLASS = "pganon_class"  # A view leaves out the column of this name, which only the checks need.


class Placement:
    """Where one relation goes: a release, or something made from it. Call `plan`, then `show` or `copy`, then `finish`.

    It is made before the long work, so that it can refuse early.

    Args:
        conn: In the release's transaction.
        name: The relation's name in the policy's schema.
        policy: Gives the schema, and whether it is a view or a table.
        comments: What to say about it and its columns.
        preview: Is it for its owner alone?
        part_of: The name of the release that it is made from, if it is not a release itself.
    """

    def __init__(
        self,
        conn: Connection,
        name: str,
        policy: Policy,
        comments: Comments,
        preview: bool,
        part_of: str | None = None,
    ) -> None:
        self._conn = conn
        self._name = name
        self._policy = policy
        self._comments = comments
        self._preview = preview
        self._part_of = part_of
        self.relation: str = value(conn, "SELECT format('%I.%I', $1::text, $2::text)", policy.schema, name)
        self.before = before = find(conn, name)
        if before:
            refuse_if_renamed(conn, before)
        self._old = before if before and is_ours(conn, before.relation, before.storage) else None
        is_replaceable = self._old and self._old.relation == self.relation
        exists = value(conn, "SELECT to_regclass($1) IS NOT NULL", self.relation)
        if (exists and not is_replaceable) or (before and before.part_of != part_of):
            raise UsageError(
                f"{self.relation} exists, and is not a release that pg-anon wrote for this policy.",
                "Rename or drop it, or choose another --name.",
            )
        self.swaps = False
        self._extends = False
        self._renames: dict[str, str] = {}

    def plan(self, template: str, former_names: Mapping[str, str] | None = None) -> None:
        """Decide whether the rows can be replaced in place, or new storage must be swapped in.

        Args:
            template: A table with the columns that the relation is to have.
            former_names: The name that a column has in the relation now, where it is renamed.
        """
        self._template = template
        wanted = describe_columns(self._conn, template)
        if self._policy.form == "view":
            wanted = [column for column in wanted if column[0] != CLASS]
        self._columns = SQL(", ").join(Identifier(name) for name, *_ in wanted)
        if not (old := self._old):
            return
        names = {name for name, *_ in wanted}
        self._renames = {was: name for name, was in (former_names or {}).items() if was != name and name in names}
        now = [(self._renames.get(name, name), *rest) for name, *rest in describe_columns(self._conn, old.relation)]
        is_view = old.relation != old.storage
        stays = old.relation == self.relation and is_view == (self._policy.form == "view")
        fits = stays and now == wanted and not self._renames
        self._extends = stays and is_view and now == wanted[: len(now)]
        in_the_way = [] if self._extends else dependents(self._conn, old.relation)
        if in_the_way and (old.preview or not fits):
            raise UsageError(
                f"{old.relation} must be made anew, as {_why_anew(old.preview, stays, now, wanted)}, "
                f"and these views depend on it: {', '.join(in_the_way)}.",
                "Drop them first, or keep the release as it was.",
            )
        # Deleted rows stay visible to an open snapshot, so a new grant would show it rows that it must not see.
        self.swaps = not fits or old.preview or (old.withdrawn and not in_the_way)

    def show(self, view: str) -> str:
        """Let readers see a private view. Returns the relation to verify."""
        if self._old and self._old.storage != view:
            self.swaps = True
        return self._put(view)

    def copy(self, rows: Composable | Callable[[str], None], release: int) -> str:
        """Give readers a table of their own. Returns the relation to verify.

        `rows` is a query, or a function that inserts them into the table that it is given.
        """
        conn = self._conn
        if self._old and not self.swaps:
            table = self._old.storage
            # DELETE blocks no reader, and an open snapshot keeps the whole old release. TRUNCATE would do neither.
            conn.execute(f"DELETE FROM {table}".encode())
        else:
            count = value(conn, "SELECT count(*) FROM pg_class WHERE relname LIKE $1", f"copy\\_{release}\\_%")
            table = f"pganon.copy_{release}_{count + 1}"
            create_table(conn, table, self._template, self._name)
        is_frozen = self.swaps and not self._preview
        if callable(rows):
            rows(self._template if is_frozen else table)
            if is_frozen:
                fill_frozen(conn, table, SQL("TABLE {}").format(SQL(self._template)))
        elif is_frozen:
            fill_frozen(conn, table, rows)
        else:
            conn.execute(SQL("INSERT INTO {} {}").format(SQL(table), rows))
        # Whoever may read a table may read its statistics, which would go on showing a value that was erased.
        conn.execute(f"ANALYZE {table}".encode())
        return self._put(table)

    def finish(self, release: int, sources: list[str]) -> None:
        """The last step before the commit. `sources` names the relations that readers must not be able to read."""
        if self.swaps:
            briefly(self._conn, self.relation, self._swap)
        if self._preview:
            self._conn.execute("CALL pganon._make_private($1)", [self.relation])
        self._conn.execute(
            """INSERT INTO pganon.publication VALUES ($1, $2, $3, $4, $5::text[], false, $6)
               ON CONFLICT (name) DO UPDATE
               SET release = $2, relation = $3, storage = $4, sources = excluded.sources, withdrawn = false""",
            [self._name, release, self.relation, self.storage, sources, self._part_of],
        )

    def _put(self, storage: str) -> str:
        self.storage = storage
        self._create_schema()
        if self.swaps:
            return storage  # Replacing the relation locks readers out, so that comes last.
        if not self._old:
            if self.before:  # Someone dropped the view.
                drop_copy(self._conn, self.before.storage)
            self._expose({})
        return self.relation

    def _swap(self) -> None:
        conn, old = self._conn, self._old
        assert old
        if self._extends:
            for was, name in self._renames.items():
                conn.execute(
                    SQL("ALTER VIEW {} RENAME {} TO {}").format(SQL(old.relation), *map(Identifier, (was, name)))
                )
            self._create_view("CREATE OR REPLACE")
            drop_copy(conn, old.storage)
            write_comments(conn, self.relation, "view", self._comments, read_comments(conn, self.relation))
            return
        readers, comments = grants.readers(conn, old.relation), read_comments(conn, old.relation)
        if old.relation != old.storage:
            conn.execute(f"DROP VIEW {old.relation}".encode())
        drop_copy(conn, old.storage)
        self._expose(comments)
        grants.restore(conn, self.relation, self._policy.schema, readers)

    def _expose(self, earlier_comments: dict[str | None, str]) -> None:
        conn = self._conn
        if self._policy.form == "view":
            self._create_view("CREATE")
            conn.execute("CALL pganon._make_private($1)", [self.relation])
        else:
            schema, table = Identifier(self._policy.schema), Identifier(self.storage.removeprefix("pganon."))
            move = SQL("ALTER TABLE pganon.{0} SET SCHEMA {1}; ALTER TABLE {1}.{0} RENAME TO {2}")
            conn.execute(move.format(table, schema, Identifier(self._name)))
        write_comments(conn, self.relation, self._policy.form, self._comments, earlier_comments)
        if self._policy.form == "table":
            self.storage = self.relation

    def _create_view(self, command: str) -> None:
        parts = SQL(command), SQL(self.relation), self._columns, SQL(self.storage)
        self._conn.execute(SQL("{} VIEW {} AS SELECT {} FROM {}").format(*parts))

    def _create_schema(self) -> None:
        conn, schema = self._conn, self._policy.schema
        exists = "SELECT true FROM pg_namespace WHERE nspname = $1"
        if not value(conn, exists, schema):
            lock(conn, "schemas")
            if not value(conn, exists, schema):
                conn.execute(SQL("CREATE SCHEMA {}").format(Identifier(schema)))
                conn.execute("CALL pganon._make_schema_private(quote_ident($1)::regnamespace)", [schema])


def remove(conn: Connection, published: Publication, what: str, way_back: str) -> None:
    """Drop a relation that was made from a release. The error names `what` the policy has lost, and the `way_back`."""
    refuse_if_renamed(conn, published)
    is_in_place = is_ours(conn, published.relation, published.storage)
    if is_in_place and (views := dependents(conn, published.relation)):
        raise UsageError(
            f"The policy no longer has {what}, and these views depend on {published.relation}: {', '.join(views)}.",
            f"Drop them first, or {way_back}.",
        )

    def drop() -> None:
        if is_in_place and published.relation != published.storage:
            conn.execute(f"DROP VIEW {published.relation}".encode())
        drop_copy(conn, published.storage)

    briefly(conn, published.relation, drop)
    conn.execute("DELETE FROM pganon.publication WHERE name = $1", [published.name])


def drop_copy(conn: Connection, storage: str) -> None:
    """Drop storage that is one table. A store, which is a view, may still serve the series."""
    is_table = value(conn, "SELECT relkind = 'r' FROM pg_class WHERE oid = to_regclass($1)", storage)
    if is_table and is_ours(conn, storage, storage):
        conn.execute(f"DROP TABLE {storage}".encode())


def _why_anew(is_preview: bool, stays: bool, now: list[tuple[object, ...]], wanted: list[tuple[str, str, int]]) -> str:
    if is_preview:
        return "it is a preview"
    if not stays:
        return "its form or schema changes"
    by_name = {name: rest for name, *rest in wanted}
    for name, *rest in now:
        if name not in by_name:
            return f'column "{name}" is dropped'
        if by_name[name] != rest:
            return f'column "{name}" changes from {rest[0]} to {by_name[name][0]}'
    return (
        "a table cannot gain or rename a column in place" if now == wanted[: len(now)] else "its columns change order"
    )


def briefly(conn: Connection, relation: str, change: Callable[[], None]) -> None:
    """DDL that waits behind a long reader stalls every new reader, so it waits a moment at a time."""
    for _ in range(LOCK_ATTEMPTS):
        try:
            with conn.transaction():
                conn.execute("SET LOCAL lock_timeout = '100ms'")
                return change()
        except (errors.LockNotAvailable, errors.DeadlockDetected):
            time.sleep(0.2)
    raise DatabaseError(
        f"{relation} must be made anew, and a reader's open transaction is using it.",
        "Try again when that transaction has ended.",
    )
