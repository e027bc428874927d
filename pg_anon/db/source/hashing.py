"""Hashes of cells, computed on the server. Ledgers store them, so they must never change."""

from collections.abc import Sequence

from psycopg.sql import SQL, Composable, Composed

from pg_anon.db.connection import Connection

# A SQL_ASCII server converts nothing, so it holds the bytes that its UTF-8 clients sent.
HOLDS_UTF8 = ("UTF8", "SQL_ASCII")


def stable_hash(conn: Connection, cells: Sequence[Composable]) -> Composed:
    """SQL for a bigint that depends only on how `cells` print, in their order. It is never NULL.

    It is the same in every server encoding, and `connect` pins the settings that decide how a value prints.
    It needs no search path. A ROW takes at most 1,664 cells.
    """
    return hash_text(conn, row_text(cells))


def row_text(cells: Sequence[Composable]) -> Composed:
    """SQL for `cells` as one text, in which NULL differs from every value."""
    return SQL("ROW({})::pg_catalog.text").format(SQL(", ").join(cells))


def hash_text(conn: Connection, text: Composable) -> Composed:
    """SQL for the hash of the UTF-8 bytes of `text`, or NULL if that is NULL."""
    if conn.info.parameter_status("server_encoding") in HOLDS_UTF8:
        return hash_stored_text(text)
    utf8 = SQL("pg_catalog.convert_to(({})::pg_catalog.text, 'UTF8')").format(text)
    return SQL("CASE WHEN {} IS NOT NULL THEN {} END").format(utf8, hash_bytes(utf8))


def hash_stored_text(text: Composable) -> Composed:
    """SQL for the hash of the bytes of `text` in the server's encoding."""
    return SQL('pg_catalog.hashtextextended(({})::pg_catalog.text COLLATE "C", 0)').format(text)


def hash_bytes(data: Composable) -> Composed:
    """SQL for what hashtextextended gives for a text with the bytes of the bytea `data`."""
    # Before PostgreSQL 18, SQL cannot call bytea's hash function, but a record of one field hashes as that field.
    return SQL("pg_catalog.hash_record_extended(ROW({}), 0)").format(data)
