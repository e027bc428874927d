"""Reading a source without leaking through its errors.

A failed cast in a view or query repeats the value, to the client and to the server's log. Caught in a DO block,
it does not.
"""

from typing import Any

from psycopg.sql import SQL, Composable, Literal

from pg_anon.db.connection import Connection, users_search_path

CAUGHT = """
DECLARE
    result refcursor := 'pganon_result';
BEGIN
    {}
EXCEPTION
    WHEN insufficient_privilege OR undefined_function OR insufficient_resources OR lock_not_available
        OR object_not_in_prerequisite_state OR transaction_rollback OR connection_exception THEN RAISE;
    WHEN OTHERS THEN RAISE EXCEPTION USING ERRCODE = SQLSTATE,
        MESSAGE = 'reading the source raised SQLSTATE ' || SQLSTATE || '; the message is withheld, as it may hold data';
END"""
RUN = "EXECUTE {};"
# Moving to the end computes every row inside the block. A cursor, unlike a temporary table, also works on a standby.
RUN_INTO_CURSOR = "OPEN result SCROLL FOR EXECUTE {}; MOVE FORWARD ALL IN result; MOVE ABSOLUTE 0 IN result;"


def read_quietly(conn: Connection, statement: Composable) -> None:
    """Run a `statement` that reads a source, on the user's search path. Needs a transaction."""
    _run(conn, RUN, statement)


def select_quietly(conn: Connection, query: Composable) -> list[Any]:
    """The rows of a `query` over a source, on the user's search path. Needs a transaction."""
    _run(conn, RUN_INTO_CURSOR, SQL("WITH pganon_result AS MATERIALIZED ({}) TABLE pganon_result").format(query))
    rows = conn.execute("FETCH ALL FROM pganon_result").fetchall()
    conn.execute("CLOSE pganon_result")
    return rows


def _run(conn: Connection, template: str, statement: Composable) -> None:
    body = SQL(CAUGHT).format(SQL(template).format(Literal(statement.as_string(conn))))
    with users_search_path(conn):
        conn.execute(SQL("DO {}").format(Literal(body.as_string(conn))))
    conn.timeouts.waiting_for = ""
