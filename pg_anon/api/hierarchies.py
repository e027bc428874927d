"""Keeping hierarchies in the catalog."""

from pathlib import Path

from pg_anon.db.catalog import hierarchies
from pg_anon.db.catalog.hierarchies import HierarchyInfo
from pg_anon.db.catalog.install import editing_catalog, open_catalog
from pg_anon.db.connection import Connection, Dsn
from pg_anon.db.source import relation as source
from pg_anon.errors import UsageError
from pg_anon.hierarchy.building import tree_by_frequency, tree_from_levels, tree_from_parents
from pg_anon.hierarchy.files import read_tree, tree_csv
from pg_anon.hierarchy.kinds import Hierarchy, Tree


def save_hierarchy(dsn: Dsn, name: str, hierarchy: Hierarchy) -> HierarchyInfo:
    """Store a `Tree`, or a rule: `Bands`, `Dates` or `Prefixes`."""
    with editing_catalog(dsn) as conn:
        return _save(conn, name, hierarchy)


def _save(conn: Connection, name: str, hierarchy: Hierarchy) -> HierarchyInfo:
    hierarchies.save(conn, name, hierarchy)
    return next(info for info in hierarchies.describe_all(conn) if info.name == name)


def import_hierarchy(
    dsn: Dsn, name: str, path: str | Path, *, header: bool | None = None, delimiter: str | None = None
) -> HierarchyInfo:
    """From a CSV file with a line for each value: the value, then its ever wider groups."""
    return save_hierarchy(dsn, name, read_tree(path, header, delimiter))


def build_hierarchy(
    dsn: Dsn,
    name: str,
    *,
    levels_query: str | None = None,
    parents_query: str | None = None,
    table: str | None = None,
    column: str | None = None,
) -> HierarchyInfo:
    """From a query with a column for each level, a query of children and parents, or a column's frequencies."""
    if [bool(levels_query), bool(parents_query), bool(table or column)].count(True) != 1 or bool(table) != bool(column):
        raise UsageError("A hierarchy is built one way.", "Give one query, or a table and a column.")
    with editing_catalog(dsn) as conn:
        if table and column:
            return _save(conn, name, tree_by_frequency(source.count_values(conn, table, column)))
        build = tree_from_levels if levels_query else tree_from_parents
        return _save(conn, name, build(source.select(conn, levels_query or parents_query or "")))


def get_hierarchy(dsn: Dsn, name: str) -> Hierarchy:
    with open_catalog(dsn) as conn:
        return hierarchies.load(conn, name)[0]


def export_hierarchy(dsn: Dsn, name: str) -> str:
    """The CSV text that `import_hierarchy` reads."""
    hierarchy = get_hierarchy(dsn, name)
    if not isinstance(hierarchy, Tree):
        raise UsageError(f'Hierarchy "{name}" is a rule, and lists no values.', "See it with `pg-anon hierarchy show`.")
    return tree_csv(hierarchy)


def list_hierarchies(dsn: Dsn = None) -> list[HierarchyInfo]:
    with open_catalog(dsn) as conn:
        return hierarchies.describe_all(conn)


def drop_hierarchy(dsn: Dsn, name: str) -> None:
    with editing_catalog(dsn) as conn:
        hierarchies.drop(conn, name)
