"""numpy arrays to and from PostgreSQL's binary array format, with no Python object per element."""

from typing import Any

import numpy as np
from psycopg import Cursor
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


def execute_with_arrays(conn: Connection, query: Any, *params: Any) -> Cursor[Any]:
    """The query must cast each array parameter to its type."""
    cursor = conn.cursor()
    cursor.adapters.register_dumper(np.ndarray, _ArrayDumper)
    return cursor.execute(query, params)


def parse_array(sent: bytes, dtype: str) -> Array:
    """From the result of array_send, for an array with no NULL in it."""
    return np.frombuffer(sent[HEADER_BYTES:], _element(np.dtype(dtype)))["value"].astype(dtype)
