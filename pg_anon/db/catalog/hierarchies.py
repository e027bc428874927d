"""Hierarchies in the catalog."""

from dataclasses import dataclass
from typing import Any

import msgspec
from psycopg.types.json import Jsonb

from pg_anon import limits
from pg_anon.db.connection import Connection, records, value, values
from pg_anon.errors import UsageError, did_you_mean
from pg_anon.hierarchy.kinds import Hierarchy, Tree


@dataclass(frozen=True)
class HierarchyInfo:
    name: str
    kind: str
    version: int
    leaves: int | None  # A rule lists no values, and has None.
    used_by: list[str]


def describe_all(conn: Connection) -> list[HierarchyInfo]:
    query = """
        SELECT name, kind, version,
               (SELECT nullif(count(*), 0) FROM pganon.hierarchy_node WHERE hierarchy = h.name AND is_value) AS leaves,
               ARRAY(SELECT DISTINCT policy FROM pganon.policy_column WHERE hierarchy = h.name ORDER BY 1) AS used_by
        FROM pganon.hierarchy h ORDER BY name"""
    return [HierarchyInfo(**row) for row in records(conn, query)]


def names(conn: Connection) -> list[str]:
    return values(conn, "SELECT name FROM pganon.hierarchy")


def require(conn: Connection, name: str) -> None:
    if name not in (known := names(conn)):
        fix = did_you_mean(name, known, "Add it with `pg-anon hierarchy import` or `pg-anon hierarchy build`.")
        raise UsageError(f'There is no hierarchy named "{name}".', fix)


def load(conn: Connection, name: str) -> tuple[Hierarchy, int]:
    """The hierarchy and its version."""
    require(conn, name)
    settings, version, nodes = conn.execute(
        """SELECT rule || jsonb_build_object('kind', kind), version, (
               SELECT json_agg(json_build_array(id, parent, label, is_value) ORDER BY id)
               FROM pganon.hierarchy_node WHERE hierarchy = name
           ) FROM pganon.hierarchy WHERE name = $1""",
        [name],
    ).fetchall()[0]
    if settings["kind"] == "tree":
        settings["paths"] = _paths(name, nodes or [])
    try:
        return msgspec.convert(settings, Hierarchy), version
    except (msgspec.ValidationError, UsageError) as error:
        raise UsageError(f'Hierarchy "{name}" is not valid: {error}', "Import or build it again.") from None


def _paths(name: str, nodes: list[list[Any]]) -> list[tuple[str, ...]]:
    by_id = {node: (parent, label) for node, parent, label, _ in nodes}
    branches = {parent for parent, _ in by_id.values()}
    paths = []
    for node, _, label, is_value in nodes:
        if is_value:
            path = [label] * (node in branches)  # A value with children is also a leaf under itself.
            while node is not None and len(path) <= 2 * limits.HIERARCHY_DEPTH:
                node, label = by_id[node]
                path.append(label)
            if node is not None:
                raise UsageError(
                    f'Node "{label}" of hierarchy "{name}" is in a cycle, or too many levels deep.',
                    "Give it another parent in pganon.hierarchy_node.",
                )
            paths.append(tuple(path))
    return paths


def save(conn: Connection, name: str, hierarchy: Hierarchy) -> None:
    """Store the hierarchy as a new version, unless the stored one is the same."""
    if not name:
        raise UsageError("The hierarchy has no name.", "Give it one.")
    try:
        if load(conn, name)[0] == hierarchy:
            return
    except UsageError:  # There is none yet, or a broken one, which this one replaces.
        pass
    rule = {key: item for key, item in msgspec.structs.asdict(hierarchy).items() if item and key != "paths"}
    conn.execute(
        """INSERT INTO pganon.hierarchy (name, kind, rule) VALUES ($1, $2, $3)
           ON CONFLICT (name) DO UPDATE SET kind = excluded.kind, rule = excluded.rule""",
        [name, hierarchy.__struct_config__.tag, Jsonb(rule)],
    )
    conn.execute("DELETE FROM pganon.hierarchy_node WHERE hierarchy = $1", [name])
    if isinstance(hierarchy, Tree):
        _save_nodes(conn, name, hierarchy)


def _save_nodes(conn: Connection, name: str, tree: Tree) -> None:
    branches: dict[tuple[int | None, str], int] = {}
    count = 0
    # Foreign keys are checked by plans made while the table was small, which would scan it once for every node.
    conn.execute("SET LOCAL enable_seqscan = off")
    with conn.cursor().copy("COPY pganon.hierarchy_node (hierarchy, id, parent, label, is_value) FROM STDIN") as copy:
        for path in tree.paths:
            parent = None
            for label in path[:0:-1]:
                if (parent, label) not in branches:
                    branches[parent, label] = count = count + 1
                    copy.write_row((name, count, parent, label, False))
                parent = branches[parent, label]
            count += 1
            copy.write_row((name, count, parent, path[0], True))
    conn.execute("SET LOCAL enable_seqscan TO DEFAULT")


def drop(conn: Connection, name: str) -> None:
    require(conn, name)
    if policy := value(conn, "SELECT min(policy) FROM pganon.policy_column WHERE hierarchy = $1", name):
        raise UsageError(f'Policy "{policy}" uses hierarchy "{name}".', "Change or drop the policy first.")
    conn.execute("DELETE FROM pganon.hierarchy WHERE name = $1", [name])
