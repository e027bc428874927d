"""Opening a libpq connection from a connection string or a SQLAlchemy Engine."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

import psycopg
from psycopg.pq import Conninfo
from psycopg.pq.abc import PGconn

from pg_anon.errors import ConnectionLostError, UsageError

if TYPE_CHECKING:
    from sqlalchemy import Engine

# Two sessions that agree on these mean the same table by the same name, and have the same rights on it.
IDENTITY = """
    SELECT pg_catalog.concat_ws(' ', pg_catalog.date_part('epoch', pg_catalog.pg_postmaster_start_time())::numeric,
                                pg_catalog.current_database(), current_user, pg_catalog.current_schemas(false))"""


@contextmanager
def open_libpq(dsn: "str | Engine | None") -> Iterator[PGconn]:
    """An idle connection to where `dsn` leads. It belongs to no pool of SQLAlchemy's, so its settings may change."""
    if dsn is None or isinstance(dsn, str):
        with closing(_connect(dsn or "")) as conn:
            yield conn.pgconn
        return
    if dsn.dialect.name != "postgresql":
        raise UsageError(f"The Engine is for {dsn.dialect.name}.", "Give an Engine for PostgreSQL.")
    try:
        pooled: Any = dsn.raw_connection()
    except dsn.dialect.loaded_dbapi.Error as error:
        raise _cannot_connect(error) from None
    if isinstance(pooled.driver_connection, psycopg.Connection):
        conn = pooled.driver_connection
        pooled.detach()
        with closing(conn):
            conn.rollback()
            yield conn.pgconn
        return
    with closing(pooled):
        conn = _connect_beside(dsn, pooled)
    with closing(conn):
        yield conn.pgconn


def _connect(dsn: str, **parameters: Any) -> psycopg.Connection[Any]:
    defaults: dict[str, Any] = {"fallback_application_name": "pg-anon", "client_encoding": "UTF8"}
    try:
        return psycopg.connect(dsn, **parameters | defaults)
    except psycopg.ProgrammingError:  # Its message could repeat a password.
        raise UsageError(
            "The DSN is not a connection string.", "Write postgresql://user@host/database, or host=... dbname=..."
        ) from None
    except psycopg.OperationalError as error:
        raise _cannot_connect(error) from None


def _cannot_connect(error: Exception) -> ConnectionLostError:
    first_line = str(error).partition("\n")[0]
    return ConnectionLostError(
        f"Cannot connect to PostgreSQL: {first_line.split(': ', 1)[-1]}.",
        "Check that the server is running, and --dsn or PGHOST, PGPORT, PGDATABASE and PGUSER.",
    )


def _connect_beside(engine: "Engine", pooled: Any) -> psycopg.Connection[Any]:
    """Another driver's connection cannot be taken over, so this opens one like it, and proves that it is."""
    if engine.dialect.driver == "psycopg2":  # The URL lacks what `connect_args` or `creator` gave.
        info = pooled.driver_connection.info
        parameters = info.dsn_parameters | {"password": info.password}
    else:
        parameters = engine.url.translate_connect_args(username="user", database="dbname") | dict(engine.url.query)
    refusal = UsageError(
        f"pg-anon cannot reach the same database, role and search path as this {engine.dialect.driver} Engine.",
        "Create the Engine with postgresql+psycopg://, or give a connection string.",
    )
    if not parameters.get("dbname"):
        raise refusal
    cursor = pooled.cursor()
    cursor.execute(IDENTITY)
    [expected] = cursor.fetchone()
    keywords = {option.keyword.decode() for option in Conninfo.get_defaults()}
    conn = _connect("", autocommit=True, **{key: setting for key, setting in parameters.items() if key in keywords})
    if conn.execute(IDENTITY).fetchone() != (expected,):
        conn.close()
        raise refusal
    return conn
