"""Measuring what a release still tells about its sensitive columns. It reads only what readers can."""

from typing import Any

from psycopg.sql import SQL, Composable, Composed, Identifier
from psycopg.types.json import Jsonb

from pg_anon.db.connection import Connection
from pg_anon.results.report import Exposure, Narrowing

# Each measure is a pass over the release, so kept columns are tried one by one only up to this many passes.
MOST_PASSES = 40

# A group is the rows that a reader cannot tell apart. `n` counts the rows of one value in it, and `total` of all.
CELLS = """
    SELECT n, sum(n) OVER (PARTITION BY {groups}) AS total, harmless, exempt FROM (
        SELECT {groups}, count(*) AS n, coalesce({harmless}, false) AS harmless, coalesce({exempt}, false) AS exempt
        FROM (SELECT {known}, {value} AS value FROM {relation}) shown
        WHERE num_nulls(value) = 0 GROUP BY {groups}, value
    ) counted"""
CONFIDENCE = """
    SELECT coalesce(max(n / total), 0)::float8, coalesce(max(n / total) FILTER (WHERE NOT exempt), 0)::float8
    FROM ({}) cells WHERE NOT harmless"""
NARROWED = "SELECT coalesce(sum(n) FILTER (WHERE n = total AND NOT harmless) / sum(n), 0)::float8 FROM ({}) cells"


def measure(conn: Connection, relation: str, requirement: dict[str, Any], kept: list[str]) -> tuple[Exposure, ...]:
    """An `Exposure` for each sensitive column.

    Args:
        conn: A connection as the catalog's owner.
        relation: The release.
        requirement: Its requirement, from the log. Values are counted as its checks count them.
        kept: Its kept columns.
    """
    rules = requirement.get("cohorts", requirement["sensitive"])
    known_sets: list[tuple[str, ...]] = [(name,) for name in kept[: MOST_PASSES // max(len(rules), 1)]]
    if kept and tuple(kept) not in known_sets:
        known_sets.append(tuple(kept))
    return tuple(_exposure(conn, relation, requirement["labelled"], rule, known_sets) for rule in rules)


def _exposure(
    conn: Connection, relation: str, labelled: list[str], rule: dict[str, Any], known_sets: list[tuple[str, ...]]
) -> Exposure:
    reading = conn.execute("SELECT * FROM pganon._reading($1, $2)", [relation, Jsonb(rule)]).fetchall()[0]
    value, harmless, exempt = map(SQL, reading)

    def run(query: str, *known: Composable) -> tuple[float, ...]:
        groups = [Identifier(f"known_{place}") for place in range(len(known))]
        cells = SQL(CELLS).format(
            groups=SQL(", ").join(groups),
            known=SQL(", ").join(SQL("{} AS {}").format(*pair) for pair in zip(known, groups, strict=True)),
            value=value,
            harmless=harmless,
            exempt=exempt,
            relation=SQL(relation),
        )
        return conn.execute(SQL(query).format(cells)).fetchall()[0]

    labels = _printed(labelled)
    confidence, minority_confidence = run(CONFIDENCE, labels)
    narrowings = [Narrowing(known, run(NARROWED, labels, _printed(list(known)))[0]) for known in known_sets]
    narrowings.sort(key=lambda each: -each.share)
    return Exposure(rule["column"], confidence, minority_confidence, tuple(narrowings))


def _printed(columns: list[str]) -> Composed:
    """A reader can tell apart whatever prints differently, and not every type can be grouped."""
    return SQL('ROW({})::text COLLATE "C"').format(SQL(", ").join(map(Identifier, columns)))
