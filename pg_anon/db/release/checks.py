"""Calling the checks in sql/."""

from dataclasses import replace
from typing import Any

from psycopg.sql import SQL, Identifier
from psycopg.types.json import Jsonb

from pg_anon.columns import NO_CLASS, Array
from pg_anon.db.binary import execute_with_arrays
from pg_anon.db.catalog.install import install_models_for_session
from pg_anon.db.connection import Connection, records
from pg_anon.db.source import snapshot
from pg_anon.db.source.snapshot import Snapshot
from pg_anon.results.checks import Check

AUDIT = "privileges"


def _run(conn: Connection, call: str, *params: Any) -> list[Check]:
    return [Check(**row) for row in records(conn, f"SELECT * FROM {call}", *params)]


def of_publication(conn: Connection, name: str) -> list[Check]:
    return _run(conn, "pganon.verify($1)", name)


def of_written(conn: Connection, relation: str, release: int) -> list[Check]:
    return _run(conn, "pganon._check_release($1, $2)", relation, release)


def of_privileges(conn: Connection, name: str) -> list[Check]:
    return _run(conn, "pganon._audit($1)", name)


def of_table(conn: Connection, relation: int, requirement: dict[str, Any]) -> list[Check]:
    install_models_for_session(conn)
    return _run(conn, "pg_temp._check_table($1::oid, $2)", relation, Jsonb(requirement))


def of_newcomers(conn: Connection, rows: Snapshot, classes: Array, requirement: dict[str, Any]) -> list[Check]:
    """What is left when the last release is subtracted from this one must have k people and l values by itself."""
    if (classes == NO_CLASS).all():
        return []
    relation, names = _copy_groups(conn, rows, classes, "pganon_newcomers")
    alone = {
        "k": requirement["k"],
        "quasi": ["class"],
        "person": names.get(requirement["person"]),
        "sensitive": [rule | {"column": names[rule["column"]], "t": None} for rule in requirement["sensitive"]],
    }
    return _about("newcomers'", names, _run(conn, "pganon._check_table($1, $2)", relation, Jsonb(alone)))


def of_origins(
    conn: Connection, rows: Snapshot, origins: Array, requirement: dict[str, Any], l: dict[str, int]
) -> list[Check]:
    """What is left when this release is intersected with the earlier ones must have l different values by itself."""
    if max(l.values(), default=1) == 1 or (origins == NO_CLASS).all():
        return []
    relation, names = _copy_groups(conn, rows, origins, "pganon_origins")
    rules = [
        rule | {"column": names[rule["column"]], "l": l[rule["column"]], "diversity": "distinct", "t": None}
        for rule in requirement["sensitive"]
    ]
    return _about(
        "earlier rows'", names, _run(conn, "pganon._check_sensitive($1, '{class}', $2)", relation, Jsonb(rules))
    )


def _copy_groups(conn: Connection, rows: Snapshot, groups: Array, table: str) -> tuple[str, dict[str, str]]:
    """A table of the rows that have a group, and its names for the source's columns. A release has no key."""
    cells = [SQL("($1::int[])[n] AS class"), *map(rows.column, rows.policy.having("sensitive", "person"))]
    query = SQL("CREATE TABLE {} AS SELECT * FROM (SELECT {} FROM {}) r WHERE class >= 0")
    execute_with_arrays(
        conn, query.format(Identifier("pg_temp", table), SQL(", ").join(cells), SQL(snapshot.TABLE)), groups
    )
    return f"pg_temp.{table}", {name: snapshot.alias(rows.policy, name) for name in rows.policy.columns}


def _about(whose: str, names: dict[str, str], found: list[Check]) -> list[Check]:
    source_name = {alias: name for name, alias in names.items()}
    return [
        replace(check, check_name=f"{whose} {check.check_name}", column_name=source_name.get(check.column_name or ""))
        for check in found
    ]
