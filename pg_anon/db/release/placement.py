"""Putting a release in place of the last one without disturbing its readers."""

import time
from collections.abc import Callable

from psycopg import errors
from psycopg.sql import SQL, Identifier

from pg_anon.columns import Array
from pg_anon.db.connection import Connection, lock, value
from pg_anon.db.release import grants
from pg_anon.db.release.publication import dependents, find, is_ours, refuse_if_renamed
from pg_anon.db.release.storage import TEMPLATE, Writer
from pg_anon.db.source.relation import Source
from pg_anon.errors import DatabaseError, UsageError
from pg_anon.policy.model import Policy
from pg_anon.policy.output import OutputColumn

LOCK_ATTEMPTS = 60
TABLE_COMMENT = (
    "Anonymized by pg-anon. Rows with the same generalized columns form a class of several people. "
    "Bands of different classes may overlap, and some source rows may be left out."
)
COMMENTS = {
    "label": "Generalized {0}: a value, a band or group that contains it, or * for any. NULL where it is unknown. "
    "Labels can overlap, so the count for one is not the total for its range.",
    "low": "The lowest that {0} can be in this row; NULL where there is no lower bound. "
    "For sorting and filtering: counts and averages by it lean low.",
    "high": "The highest that {0} can be in this row; NULL where there is no upper bound. "
    "For sorting and filtering: counts and averages by it lean high.",
    "value": "{0}, unchanged.",
}


class Placement:
    """Where the next release goes. Made before the long work, so that it can refuse early."""

    def __init__(self, conn: Connection, name: str, policy: Policy, output: list[OutputColumn], preview: bool) -> None:
        self._conn, self._name, self._policy, self._output, self._preview = conn, name, policy, output, preview
        self.relation: str = value(conn, "SELECT format('%I.%I', $1::text, $2::text)", policy.schema, name)
        self.before = before = find(conn, name)
        if before:
            refuse_if_renamed(conn, before)
        self._old = before if before and is_ours(conn, before.relation, before.storage) else None
        if self._exists(self.relation) and (self._old is None or self._old.relation != self.relation):
            raise UsageError(
                f"{self.relation} exists, and is not a release that pg-anon wrote.",
                "Rename or drop it, or choose another --name.",
            )
        self._swaps = self._extends = False

    def plan(self) -> None:
        """Once TEMPLATE exists: can the rows be replaced in place, or must a new table be swapped in?"""
        if not (old := self._old):
            return
        now, wanted = self._columns(old.relation), self._columns(TEMPLATE)
        is_view, wants_view = old.relation != old.storage, self._policy.form == "view"
        stays = old.relation == self.relation and is_view == wants_view
        fits = stays and now == wanted
        self._extends = stays and is_view and now == wanted[: len(now)]
        in_the_way = [] if self._extends else dependents(self._conn, old.relation)
        if in_the_way and (old.preview or not fits):
            raise UsageError(
                f"{old.relation} must be made anew, as it is a preview or its columns, form or schema change, "
                f"and these views depend on it: {', '.join(in_the_way)}.",
                "Drop them first, or keep the release as it was.",
            )
        # Deleted rows stay visible to an open snapshot, so a new grant would show it rows that it must not see.
        self._swaps = not fits or old.preview or (old.withdrawn and not in_the_way)

    def clear(self) -> None:
        """DELETE and INSERT block no reader, and an open snapshot keeps the whole old release. TRUNCATE would not."""
        if self._old and not self._swaps:
            self._conn.execute(f"DELETE FROM {self._old.storage}".encode())

    def write(self, writer: Writer, release: int, classes: Array) -> str:
        """Returns the relation to verify. Readers see nothing of it before the commit."""
        self._create_schema()
        if self._old and not self._swaps:
            self.storage = self._old.storage
            writer.insert(self.storage, release, classes)
            return self.relation
        self.storage = f"pganon.release_{release}"
        if self._swaps and not self._preview:
            writer.create_frozen(self.storage, release, classes)
        else:
            writer.create(self.storage)
            writer.insert(self.storage, release, classes)
        if self._swaps:
            return self.storage  # replacing the view locks readers out, so that comes last
        self._drop_abandoned_storage()
        self._expose()
        return self.relation

    def finish(self, release: int, source: Source) -> None:
        """The last step before the commit."""
        if self._swaps:
            briefly(self._conn, self.relation, self._swap)
        if self._preview:
            self._conn.execute("CALL pganon._make_private($1)", [self.relation])
        self._conn.execute(
            """INSERT INTO pganon.publication VALUES ($1, $2, $3, $4, $5::text[]) ON CONFLICT (name) DO UPDATE
               SET release = $2, relation = $3, storage = $4, sources = excluded.sources, withdrawn = false""",
            [self._name, release, self.relation, self.storage, list(source.relations.values())],
        )

    def _swap(self) -> None:
        conn, old = self._conn, self._old
        assert old
        if self._extends:
            conn.execute(f"CREATE OR REPLACE VIEW {self.relation} AS TABLE {self.storage}".encode())
            conn.execute(f"DROP TABLE {old.storage}".encode())
            self._comment(self._comments(self.relation))
            return
        readers, comments = grants.readers(conn, old.relation), self._comments(old.relation)
        if old.relation != old.storage:
            conn.execute(f"DROP VIEW {old.relation}".encode())
        conn.execute(f"DROP TABLE {old.storage}".encode())
        self._expose(comments)
        grants.restore(conn, self.relation, self._policy.schema, readers)

    def _expose(self, comments: dict[str | None, str] | None = None) -> None:
        if self._policy.form == "view":
            self._conn.execute(f"CREATE VIEW {self.relation} AS TABLE {self.storage}".encode())
            self._conn.execute("CALL pganon._make_private($1)", [self.relation])
        else:
            schema, table = Identifier(self._policy.schema), Identifier(self.storage.removeprefix("pganon."))
            self._conn.execute(
                SQL("ALTER TABLE pganon.{0} SET SCHEMA {1}; ALTER TABLE {1}.{0} RENAME TO {2}").format(
                    table, schema, Identifier(self._name)
                )
            )
            self.storage = self.relation
        self._comment(comments or {})

    def _comment(self, earlier: dict[str | None, str]) -> None:
        """What people wrote stays; what we wrote follows the column's role."""
        relation = SQL(self.relation)
        kind, text = SQL(self._policy.form), earlier.get(None, TABLE_COMMENT)
        statements = [SQL("COMMENT ON {} {} IS {}").format(kind, relation, text)]
        for name, source, part in self._output:
            ours = {comment.format(source) for comment in COMMENTS.values()}
            text = earlier[name] if name in earlier and earlier[name] not in ours else COMMENTS[part].format(source)
            statements.append(SQL("COMMENT ON COLUMN {}.{} IS {}").format(relation, Identifier(name), text))
        self._conn.execute(SQL("; ").join(statements))

    def _comments(self, relation: str) -> dict[str | None, str]:
        query = """SELECT attname, description FROM pg_description
                   LEFT JOIN pg_attribute ON (attrelid, attnum) = (objoid, objsubid)
                   WHERE (classoid, objoid) = ('pg_class'::regclass, $1::regclass)"""
        return dict(self._conn.execute(query, [relation]).fetchall())

    def _create_schema(self) -> None:
        exists = "SELECT true FROM pg_namespace WHERE nspname = $1"
        if not value(self._conn, exists, self._policy.schema):
            lock(self._conn, "schemas")
            if not value(self._conn, exists, self._policy.schema):
                self._conn.execute(SQL("CREATE SCHEMA {}").format(Identifier(self._policy.schema)))
                self._conn.execute(
                    "CALL pganon._make_schema_private(quote_ident($1)::regnamespace)", [self._policy.schema]
                )

    def _drop_abandoned_storage(self) -> None:
        """Someone dropped the view."""
        if self.before and is_ours(self._conn, self.before.storage, self.before.storage):
            self._conn.execute(f"DROP TABLE {self.before.storage}".encode())

    def _exists(self, relation: str) -> bool:
        return value(self._conn, "SELECT to_regclass($1) IS NOT NULL", relation)

    def _columns(self, relation: str) -> list[tuple[object, ...]]:
        query = """SELECT attname, atttypid, atttypmod, attcollation FROM pg_attribute
                   WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""
        return self._conn.execute(query, [relation]).fetchall()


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
