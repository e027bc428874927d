"""Freeing the space of a release's deleted rows, for the next rows to use."""

from contextlib import suppress

import psycopg

from pg_anon.db.connection import Connection, values


def private_tables(conn: Connection, name: str) -> list[str]:
    """The tables in which a release deletes rows: its storage, that of what is made from it, and the ledger."""
    query = """
        SELECT c.oid::regclass::text FROM pg_class c
        WHERE relkind = 'r' AND (
            c.oid IN (SELECT conrelid FROM pg_constraint, pganon.publication p
                      WHERE conname = 'written_by_pg_anon' AND p.name IN (SELECT pganon._with_parts($1))
                        AND obj_description(pg_constraint.oid, 'pg_constraint') = p.name)
            OR (relnamespace = 'pganon'::regnamespace AND relname LIKE 'ledger%')
        )"""
    return values(conn, query, name)


def vacuum(conn: Connection, tables: list[str]) -> None:
    """Run outside a transaction. Nothing depends on its success."""
    with suppress(psycopg.Error):
        conn.execute(f"VACUUM (SKIP_LOCKED, TRUNCATE false) {', '.join(tables)}".encode())
