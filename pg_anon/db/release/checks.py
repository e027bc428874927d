"""Calling the checks in sql/."""

from dataclasses import replace
from typing import Any

from psycopg.types.json import Jsonb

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


def of_estimates(conn: Connection, table: str, relation: str, release: int) -> list[Check]:
    return _run(conn, "pganon._check_estimates($1, $2, $3)", table, relation, release)


def of_privileges(conn: Connection, name: str) -> list[Check]:
    return _run(conn, "pganon._audit($1)", name)


def of_table(conn: Connection, relation: int, requirement: dict[str, Any]) -> list[Check]:
    schema = install_models_for_session(conn)
    return _run(conn, f"{schema}._check_table($1::oid, $2)", relation, Jsonb(requirement))


def of_exempt_values(conn: Connection, rows: Snapshot, rules: list[dict[str, Any]]) -> list[Check]:
    """Confirm, on the source, the engine's choice of the values that `max_share` does not limit."""
    names = {snapshot.alias(rows.policy, rule["column"]): rule["column"] for rule in rules}
    aliased = [rule | {"column": alias} for alias, rule in zip(names, rules, strict=True)]
    found = _run(conn, "pganon._check_exempt($1, $2)", snapshot.TABLE, Jsonb(aliased))
    return [replace(check, column_name=names[check.column_name or ""]) for check in found]
