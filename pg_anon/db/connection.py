"""Connections that pin their settings for each transaction, and leave nothing behind it.

Behind a pooler such as PgBouncer, the next transaction on the same server session may be another client's. So the
settings and the role are SET LOCAL, and temporary objects are dropped before each commit.
"""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import psycopg
from psycopg import IsolationLevel, errors
from psycopg.pq import TransactionStatus
from psycopg.rows import dict_row
from psycopg.sql import SQL, Composable, Composed, Identifier

from pg_anon.db import failures, sessions
from pg_anon.db.engines import open_libpq
from pg_anon.errors import DatabaseError

if TYPE_CHECKING:
    from sqlalchemy import Engine

Query: TypeAlias = str | SQL | Composed
Dsn: TypeAlias = "str | Engine | None"

OLDEST_SERVER = 14
LONGEST_WAIT = "10min"  # This is the lock_timeout of a role that has none.
SETTINGS = {
    # These decide how a value prints, and so how it is grouped and hashed.
    "TimeZone": "UTC",
    "DateStyle": "ISO",
    "IntervalStyle": "postgres",
    "extra_float_digits": "3",
    "bytea_output": "hex",
    "standard_conforming_strings": "on",
    "row_security": "off",  # Rows that a policy would hide raise an error, and do not silently go missing.
    "idle_in_transaction_session_timeout": "0",  # The transaction waits while the engine works.
    "jit": "off",
    "work_mem": "128MB",
}
# A read-only transaction reads its source more than once, and must get the rows in the same order each time.
READ_ONLY_SETTINGS = {"synchronize_seqscans": "off", "max_parallel_workers_per_gather": "0"}
NEEDS_NO_TRANSACTION = re.compile(r"\s*(VACUUM|(CREATE|DROP) DATABASE)\b")
SESSION = """
    SELECT pg_catalog.current_schemas(false), pg_catalog.current_setting('transaction_read_only')::pg_catalog.bool,
           pg_catalog.pg_backend_pid(), pg_catalog.current_setting('statement_timeout'),
           pg_catalog.current_setting('lock_timeout'), pg_catalog.current_setting('transaction_timeout', true)"""


class _Cursor(psycopg.RawCursor[Any]):
    """Gives a lone statement a transaction of its own, so that the pinned settings apply to it too."""

    def execute(self, query: Any, params: Any = None, **options: Any) -> Self:
        conn = self.connection
        if conn.info.transaction_status == TransactionStatus.IDLE:
            text = query.as_bytes(conn) if isinstance(query, Composable) else query
            if not NEEDS_NO_TRANSACTION.match(text.decode() if isinstance(text, bytes) else text):
                with conn.transaction():
                    return super().execute(query, params, **options)
        return super().execute(query, params, **options)


class Connection(psycopg.Connection[Any]):
    """What `connect` yields. Parameters are written $1, $2, and a temporary object lasts for one transaction."""

    users_path: str  # The search path that the session came with.
    is_read_only: bool
    is_pooled: bool
    timeouts: failures.Timeouts
    _settings: dict[str, str]

    @contextmanager
    def transaction(self, savepoint_name: str | None = None, force_rollback: bool = False) -> Iterator[Any]:
        """As in psycopg. The outermost block also pins the settings, and drops the temporary objects at its end."""
        is_outermost = self.info.transaction_status == TransactionStatus.IDLE
        with super().transaction(savepoint_name, force_rollback) as transaction:
            if is_outermost:
                self.timeouts.transaction_start = time.monotonic()
                # SET takes no snapshot, unlike set_config(), so the caller can still choose an isolation level.
                pins = [SQL("SET LOCAL {} = {}").format(SQL(name), to) for name, to in self._settings.items()]
                self.execute(SQL("; ").join([SQL("SET LOCAL search_path = pg_catalog, pg_temp"), *pins]))
            yield transaction
            if is_outermost and not force_rollback and not self.is_read_only:
                self.execute("DISCARD TEMP")

    def act_as(self, role: str) -> None:
        """Run all later statements as `role`."""
        self._settings["role"] = role
        # VACUUM runs outside any transaction, so only a role of the session reaches it.
        scope = "LOCAL" if self.is_pooled else "SESSION"
        self.execute(SQL("SET {} ROLE {}").format(SQL(scope), Identifier(role)))

    def _prepare_session(self) -> None:
        if self.info.server_version < OLDEST_SERVER * 10_000:
            raise DatabaseError("The server is too old.", f"Use PostgreSQL {OLDEST_SERVER} or later.")
        self.autocommit = True
        self.prepare_threshold = None
        self.isolation_level = IsolationLevel.READ_COMMITTED  # What follows a lock must see what came before it.
        with super().transaction():
            self.execute("SET client_encoding = 'UTF8'")  # Poolers keep this setting apart for each client.
            schemas, self.is_read_only, process, statement, wait, transaction = self.execute(SESSION).fetchall()[0]
            checks_client = self._accepts("SET LOCAL client_connection_check_interval = '1s'")
            self.is_pooled = process != self.info.backend_pid  # A pooler makes up the number that it tells the client.
            if not self.is_pooled:
                self.execute("SET idle_session_timeout = 0")
                self._accepts("SET temp_buffers = '256MB'")  # It is too late once a session has used a temporary table.
        self.users_path = ", ".join(Identifier(schema).as_string() for schema in schemas)
        self.timeouts = failures.Timeouts(statement, LONGEST_WAIT if wait == "0" else wait, transaction or "0")
        self._settings = SETTINGS | {"lock_timeout": self.timeouts.lock}
        if checks_client:  # This frees the locks of a killed client, and not every platform has it.
            self._settings["client_connection_check_interval"] = "1s"
        if self.is_read_only:
            self._settings |= READ_ONLY_SETTINGS
            self.isolation_level = IsolationLevel.REPEATABLE_READ
        self.cursor_factory = _Cursor

    def _accepts(self, setting: str) -> bool:
        with suppress(errors.InvalidParameterValue), super().transaction():
            self.execute(setting)
            return True
        return False


@contextmanager
def connect(dsn: Dsn) -> Iterator[Connection]:
    """Connect through a connection string, a SQLAlchemy Engine or, with None, libpq's environment.

    Any error of the server's leaves the block as a `PgAnonError` that repeats no cell's value.
    """
    with open_libpq(dsn) as libpq:
        conn = Connection(libpq)
        conn.timeouts = failures.Timeouts()
        try:
            with conn:
                conn._prepare_session()
                yield conn
        except psycopg.Error as error:
            raise failures.explain(error, conn.timeouts) from None


def require_writable(conn: Connection) -> None:
    """Refuse a standby or a read-only session before any long work."""
    if conn.is_read_only:
        raise failures.read_only()


@contextmanager
def local_setting(conn: Connection, name: str, setting: str) -> Iterator[None]:
    """Change the setting `name` for a block inside a transaction. After an error, the rollback restores it."""
    before = value(conn, "SELECT pg_catalog.current_setting($1)", name)
    set_local(conn, name, setting)
    yield
    set_local(conn, name, before)


def set_local(conn: Connection, name: str, setting: str) -> None:
    """Change the setting `name` until the transaction ends."""
    conn.execute("SELECT pg_catalog.set_config($1, $2, true)", [name, setting])


@contextmanager
def users_search_path(conn: Connection) -> Iterator[None]:
    """For names and queries that the user wrote. Call functions by their full names here. Needs a transaction."""
    with local_setting(conn, "search_path", conn.users_path):
        yield


def value(conn: Connection, query: Query, *params: Any) -> Any:
    """The first cell of the result, or None."""
    row = conn.execute(query, params).fetchone()
    return row[0] if row else None


def values(conn: Connection, query: Query, *params: Any) -> list[Any]:
    """The first column of the result."""
    return [row[0] for row in conn.execute(query, params)]


def records(conn: Connection, query: Query, *params: Any) -> list[dict[str, Any]]:
    """The rows of the result, each by its columns' names."""
    return conn.cursor(row_factory=dict_row).execute(query, params).fetchall()


def lock(conn: Connection, subject: str) -> None:
    """Wait for other pg-anon runs that work on `subject`, and hold them off until this transaction ends."""
    key = value(conn, "SELECT hashtextextended('pganon ' || $1::text, 0)", subject)
    if not value(conn, "SELECT pg_try_advisory_xact_lock($1)", key):
        sessions.announce_wait(sessions.holding_advisory_lock(conn, key), conn.timeouts)
        conn.execute("SELECT pg_advisory_xact_lock($1)", [key])
        conn.timeouts.waiting_for = ""
