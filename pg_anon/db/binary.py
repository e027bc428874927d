"""numpy arrays to and from PostgreSQL's binary array format, with no Python object per element."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from psycopg import Copy, Cursor
from psycopg.adapt import Dumper
from psycopg.postgres import types
from psycopg.pq import Format

from pg_anon.columns import Array
from pg_anon.db.connection import Connection
from pg_anon.db.types import TYPE_OF_DTYPE

HEADER_BYTES = 20


def _element(dtype: np.dtype) -> np.dtype:
    return np.dtype([("length", ">i4"), ("value", dtype.newbyteorder(">"))])


class _ArrayDumper(Dumper):
    format = Format.BINARY

    def dump(self, obj: Array) -> bytes:
        elements = np.empty(len(obj), _element(obj.dtype))
        elements["length"], elements["value"] = obj.itemsize, obj
        header = np.array([1, 0, types[TYPE_OF_DTYPE[obj.dtype.name]].oid, len(obj), 1], ">i4")
        return header.tobytes() + elements.tobytes()


def _cursor(conn: Connection) -> Cursor[Any]:
    cursor = conn.cursor()
    cursor.adapters.register_dumper(np.ndarray, _ArrayDumper)
    return cursor


def execute_with_arrays(conn: Connection, query: Any, *params: Any) -> Cursor[Any]:
    """The query must cast each array parameter to its type."""
    return _cursor(conn).execute(query, params)


@contextmanager
def copy_with_arrays(conn: Connection, target: str) -> Iterator[Copy]:
    """COPY rows into `target`, a table and its columns. The server makes fewer copies of them than of parameters."""
    with _cursor(conn).copy(f"COPY {target} FROM STDIN (FORMAT binary)".encode()) as copy:
        yield copy


def parse_array(sent: bytes, dtype: str) -> Array:
    """From the result of array_send, for an array with no NULL in it."""
    return np.frombuffer(sent[HEADER_BYTES:], _element(np.dtype(dtype)))["value"].astype(dtype)
