"""The ledger's record of each printed class: its labels, bounds and means, and the values that a label stands for."""

from itertools import count
from typing import Any

import msgspec
import numpy as np

from pg_anon.columns import Array, Labels, Means
from pg_anon.db.connection import Connection


def load_labels(conn: Connection, release: int, labelled: list[str]) -> dict[str, Labels]:
    """The labels of a release's classes. `labelled` names its quasi-identifiers, in order."""
    leaves: dict[int, dict[str, list[str]]] = {}
    for position, label, listed in conn.execute(
        "SELECT position, label, to_json(leaves) FROM pganon.ledger_label WHERE release = $1", [release]
    ):
        leaves.setdefault(position, {})[label] = listed
    labels = {}
    for position, name in enumerate(labelled, 1):
        texts = conn.execute(
            """SELECT json_agg(label)::text, json_agg(low)::text, json_agg(high)::text FROM (
                   SELECT labels[$2] AS label, lows[$2] AS low, highs[$2] AS high
                   FROM pganon.ledger_class WHERE release = $1 ORDER BY class
               ) classes""",
            [release, position],
        ).fetchall()[0]
        text, low, high = (np.array(msgspec.json.decode(each or "[]"), object) for each in texts)
        labels[name] = Labels(text, low, high, leaves.get(position, {}))
    return labels


def load_means(conn: Connection, release: int, averaged: list[str]) -> Means:
    """The means of a release's classes. `averaged` names their columns, in order."""
    query = """SELECT json_agg(means[$2] ORDER BY class)::text FROM pganon.ledger_class
               WHERE release = $1 HAVING count(means) > 0"""
    return {
        name: np.array(msgspec.json.decode(texts), object)
        for position, name in enumerate(averaged, 1)
        for (texts,) in conn.execute(query, [release, position])
    }


def save_classes(conn: Connection, release: int, labels: dict[str, Labels], means: Means, sizes: Array) -> None:
    """Store each class's labels, its means and its size."""
    labels = dict(sorted(labels.items()))  # They go by name, so that reordering a policy moves nothing.
    none = np.full(len(sizes), None)
    arrays = [
        _array_literals([_quoted(each.text) for each in labels.values()]),
        _array_literals([_or_null(none if each.low is None else each.low) for each in labels.values()]),
        _array_literals([_or_null(none if each.high is None else each.high) for each in labels.values()]),
        _array_literals([_or_null(means[name]) for name in sorted(means)]) if means else none,
    ]
    statement = "COPY pganon.ledger_class (release, class, size, labels, lows, highs, means) FROM STDIN"
    with conn.cursor().copy(statement) as copy:
        for number, row in enumerate(zip(sizes.tolist(), *arrays, strict=True)):
            copy.write_row((release, number, *row))
    ids = count()
    with conn.cursor().copy("COPY pganon.ledger_label (release, id, position, label, leaves) FROM STDIN") as copy:
        for position, each in enumerate(labels.values(), 1):
            for label, leaves in each.leaves.items():
                copy.write_row((release, next(ids), position, label, "{" + ",".join(_quoted(leaves)) + "}"))


def _quoted(texts: Any) -> list[str]:
    """As array elements. psycopg's own list adapter is too slow for a million labels."""
    return ["NULL" if text is None else '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"' for text in texts]


def _or_null(numbers: Array) -> list[str]:
    return [number or "NULL" for number in numbers.tolist()]


def _array_literals(columns: list[list[str]]) -> Any:
    return ("{" + ",".join(row) + "}" for row in zip(*columns, strict=True))
