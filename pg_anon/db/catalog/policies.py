"""Policies in the catalog."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

import msgspec
from psycopg.sql import SQL, Identifier
from psycopg.types.json import Jsonb

from pg_anon.db.catalog import hierarchies
from pg_anon.db.connection import Connection, records, value, values
from pg_anon.errors import UsageError, did_you_mean
from pg_anon.policy.model import Policy
from pg_anon.policy.validation import parse_policy

# These keys of the TOML form are reserved words in SQL, so their columns have other names.
COLUMN_OF_KEY = {"table": "source_table", "schema": "release_schema", "as": "form", "grant": "readers"}
NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?")


@dataclass(frozen=True)
class StoredPolicy:
    name: str
    policy: Policy
    approved: bool
    version: int
    effects: list[str] = field(default_factory=list, compare=False)  # What approving it does to a running series.


@dataclass(frozen=True)
class PolicyInfo:
    name: str
    source: str
    k: int
    method: str
    approved: bool
    version: int


def describe_all(conn: Connection) -> list[PolicyInfo]:
    """Every policy, by name."""
    query = """SELECT name, coalesce(source_table, query) AS source, k, method, approved, version
               FROM pganon.policy ORDER BY name"""
    return [PolicyInfo(**row) for row in records(conn, query)]


def exists(conn: Connection, name: str) -> bool:
    """Whether there is a policy called `name`."""
    return bool(value(conn, "SELECT true FROM pganon.policy WHERE name = $1", name))


def require(conn: Connection, name: str) -> None:
    """Refuse a `name` that no policy has, and suggest the nearest."""
    if not exists(conn, name):
        known = values(conn, "SELECT name FROM pganon.policy")
        fix = did_you_mean(name, known, "Add one with `pg-anon policy draft` or `pg-anon policy apply`.")
        raise UsageError(f'There is no policy named "{name}".', fix)


def load(conn: Connection, name: str) -> StoredPolicy:
    """The policy `name`. It is validated again, since it may have been edited in SQL."""
    require(conn, name)
    row, columns = conn.execute(
        """SELECT jsonb_strip_nulls(to_jsonb(p)) - '{approved_by,approved_at}'::text[], ARRAY(
               SELECT jsonb_strip_nulls(to_jsonb(listed)) - '{policy,position}'::text[]
               FROM pganon.policy_column listed WHERE policy = p.name ORDER BY position, name
           ) FROM pganon.policy p WHERE name = $1""",
        [name],
    ).fetchall()[0]
    approved, version, _ = (row.pop(key) for key in ("approved", "version", "changed_at"))
    key_of_column = {column: key for key, column in COLUMN_OF_KEY.items()}
    settings = {key_of_column.get(column, column): item for column, item in row.items()}
    settings["columns"] = {column.pop("name"): _with_numbers(column) for column in columns}
    return StoredPolicy(name, parse_policy(settings), approved, version)


def _with_numbers(column: dict[str, Any]) -> dict[str, Any]:
    """step, top and bottom are text in SQL, as they also hold dates and units."""
    texts = {key: column[key] for key in ("step", "top", "bottom") if NUMBER.fullmatch(column.get(key, ""))}
    return column | {key: json.loads(text) for key, text in texts.items()}


def save(conn: Connection, policy: Policy, approved: bool) -> StoredPolicy:
    """Store `policy`, `approved` or as a draft. It becomes a new version unless it is the same as the last."""
    assert policy.name
    for rule in policy.columns.values():
        if rule.hierarchy:
            hierarchies.require(conn, rule.hierarchy)
    try:
        stored = load(conn, policy.name)
        is_same = (stored.policy, list(stored.policy.columns)) == (policy, list(policy.columns))
        # Versions up to 0.2.0 did not record who approved, so approving such a policy again is a change.
        query = "SELECT approved = $2 AND (approved_by IS NOT NULL) = $2 FROM pganon.policy WHERE name = $1"
        if is_same and value(conn, query, policy.name, approved):
            return stored
    except UsageError:  # There is none yet, or it is broken.
        pass
    row = {
        COLUMN_OF_KEY.get(item.encode_name, item.encode_name): getattr(policy, item.name)
        for item in msgspec.structs.fields(policy)
        if item.name != "columns"
    } | {"approved": approved}
    conn.execute(
        SQL(
            """INSERT INTO pganon.policy ({0}) SELECT {0} FROM jsonb_populate_record(NULL::pganon.policy, $1)
               ON CONFLICT (name) DO UPDATE SET ({0}) = ({1})"""
        ).format(SQL(", ").join(map(Identifier, row)), SQL(", ").join(Identifier("excluded", key) for key in row)),
        [Jsonb(msgspec.to_builtins(row))],
    )
    columns = [
        {"policy": policy.name, "name": name, "position": position, **rule}
        for position, (name, rule) in enumerate(policy.to_dict()["columns"].items(), 1)
    ]
    conn.execute("DELETE FROM pganon.policy_column WHERE policy = $1", [policy.name])
    conn.execute(
        "INSERT INTO pganon.policy_column SELECT * FROM jsonb_populate_recordset(NULL::pganon.policy_column, $1)",
        [Jsonb(columns)],
    )
    return load(conn, policy.name)


def drop(conn: Connection, name: str) -> None:
    """Remove the policy `name`. Its releases stay."""
    require(conn, name)
    conn.execute("DELETE FROM pganon.policy WHERE name = $1", [name])
