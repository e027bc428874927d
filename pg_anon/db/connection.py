"""Connections with pinned settings, and errors that never repeat a cell's value."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeAlias

import psycopg
from psycopg import errors
from psycopg.rows import dict_row
from psycopg.sql import SQL, Composed, Identifier

from pg_anon.errors import ConnectionLostError, DatabaseError, PgAnonError, UsageError

if TYPE_CHECKING:
    from sqlalchemy import Engine

Connection: TypeAlias = psycopg.Connection[Any]
Query: TypeAlias = str | SQL | Composed
Dsn: TypeAlias = "str | Engine | None"

OLDEST_SERVER = 14
SEARCH_PATH = "pg_catalog, pg_temp"
SETTINGS = {
    "TimeZone": "UTC",
    "DateStyle": "ISO",
    "IntervalStyle": "postgres",
    "extra_float_digits": "3",
    "bytea_output": "hex",
    "standard_conforming_strings": "on",
    "row_security": "off",  # an error, in place of silently missing rows
    "default_transaction_isolation": "read committed",  # so that what follows a lock sees what came before it
    "idle_in_transaction_session_timeout": "0",  # the transaction waits while the engine works
    "lock_timeout": "10min",
    "jit": "off",
    "work_mem": "128MB",
}
# Classes of error whose messages name objects and resources only.
SAFE_TO_SHOW = ("08", "0A", "25", "28", "2B", "3D", "3F", "40", "42", "53", "54", "55", "57", "58")


@contextmanager
def connect(dsn: Dsn) -> Iterator[Connection]:
    """In autocommit mode. With no DSN, libpq's environment decides."""
    try:
        with _open(dsn) as conn:
            conn.autocommit, conn.cursor_factory, conn.prepare_threshold = True, psycopg.RawCursor, None
            _pin_settings(conn)
            yield conn
    except psycopg.Error as error:
        raise explain(error) from None


def _open(dsn: Dsn) -> Connection:
    if dsn is not None and not isinstance(dsn, str):
        if dsn.dialect.driver != "psycopg":
            return _open(dsn.url.set(drivername="postgresql").render_as_string(hide_password=False))
        pooled = dsn.raw_connection()
        conn: Any = pooled.driver_connection
        pooled.detach()  # its settings are about to change
        conn.pooled = pooled  # which would close the connection if it were collected
        conn.rollback()
        return conn
    try:
        return psycopg.connect(dsn or "", fallback_application_name="pg-anon", client_encoding="UTF8")
    except psycopg.ProgrammingError:  # its message could repeat a password
        raise UsageError(
            "The DSN is not a connection string.", "Write postgresql://user@host/database, or host=... dbname=..."
        ) from None
    except psycopg.OperationalError as error:
        raise ConnectionLostError(
            f"Cannot connect to PostgreSQL: {str(error).splitlines()[0].split(': ', 1)[-1]}.",
            "Check that the server is running, and --dsn or PGHOST, PGPORT, PGDATABASE and PGUSER.",
        ) from None


def _pin_settings(conn: Connection) -> None:
    if conn.info.server_version < OLDEST_SERVER * 10_000:
        raise DatabaseError("The server is too old.", f"Use PostgreSQL {OLDEST_SERVER} or later.")
    schemas = value(conn, "SELECT pg_catalog.current_schemas(false)")
    settings = SETTINGS | {"pganon.users_path": ", ".join(Identifier(schema).as_string() for schema in schemas)}
    conn.execute("SELECT pg_catalog.set_config('search_path', $1, false)", [SEARCH_PATH])
    conn.execute(
        "SELECT set_config(n, v, false) FROM unnest($1::text[], $2::text[]) s (n, v)",
        [[*settings], [*settings.values()]],
    )
    # The first frees the locks of a killed client. Not every server or reused session accepts these.
    for setting in ("client_connection_check_interval = '1s'", "temp_buffers = '256MB'"):
        with suppress(errors.InvalidParameterValue):
            conn.execute(f"SET {setting}")


@contextmanager
def users_search_path(conn: Connection) -> Iterator[None]:
    """For names and queries that the user wrote. Call functions by their full names here. Needs a transaction."""
    conn.execute("SELECT set_config('search_path', current_setting('pganon.users_path'), true)")
    yield
    conn.execute("SELECT pg_catalog.set_config('search_path', $1, true)", [SEARCH_PATH])


def value(conn: Connection, query: Query, *params: Any) -> Any:
    """The first cell of the result, or None."""
    row = conn.execute(query, params).fetchone()
    return row[0] if row else None


def values(conn: Connection, query: Query, *params: Any) -> list[Any]:
    return [row[0] for row in conn.execute(query, params)]


def records(conn: Connection, query: Query, *params: Any) -> list[dict[str, Any]]:
    return conn.cursor(row_factory=dict_row).execute(query, params).fetchall()


def lock(conn: Connection, subject: str) -> None:
    """Wait for other pg-anon runs that work on the same subject, and hold them off until this transaction ends."""
    conn.execute("SELECT pg_advisory_xact_lock(hashtextextended('pganon ' || $1::text, 0))", [subject])


def explain(error: psycopg.Error) -> PgAnonError:
    state, message = error.sqlstate, error.diag.message_primary or ""
    if state is None or state.startswith(("08", "57P")):
        if isinstance(error, psycopg.DataError):
            return UsageError("A name or setting holds something that PostgreSQL cannot store.", "Remove it.")
        return ConnectionLostError(
            "The connection to PostgreSQL was lost.",
            "A release is committed whole or not at all: see `pg-anon releases`, then run the command again.",
        )
    if isinstance(error, errors.UntranslatableCharacter):
        return UsageError("The database's encoding cannot hold a character of this text.", "Spell it another way.")
    if not state.startswith(SAFE_TO_SHOW):
        return DatabaseError(
            f"PostgreSQL raised {type(error).__name__} ({state}); its message is withheld, as it may hold data.",
            "If the source is a view or a query, select from it in psql to see why.",
        )
    if "row-level security" in message:
        return DatabaseError(
            f"Row-level security would hide rows from the publisher: {message}.",
            "Publish as a role with BYPASSRLS, or as the table's owner without FORCE ROW LEVEL SECURITY.",
        )
    fixes = {"42501": "Grant that privilege to the publishing role.", "55P03": "Try again when the other work is done."}
    return DatabaseError(f"PostgreSQL refused: {message}.", fixes.get(state, error.diag.message_hint or ""))
