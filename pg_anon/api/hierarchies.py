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
    """Store a hierarchy, as a new version if one of that name exists and differs.

    Args:
        dsn: A connection string, a SQLAlchemy `Engine`, or None for libpq's environment.
        name: What policies call it.
        hierarchy: A `Tree`, or a rule: `Bands`, `Dates` or `Prefixes`.
    """
    with editing_catalog(dsn) as conn:
        return _save(conn, name, hierarchy)


def _save(conn: Connection, name: str, hierarchy: Hierarchy) -> HierarchyInfo:
    hierarchies.save(conn, name, hierarchy)
    return next(info for info in hierarchies.describe_all(conn) if info.name == name)


def import_hierarchy(
    dsn: Dsn,
    name: str,
    path: str | Path,
    *,
    header: bool | None = None,
    delimiter: str | None = None,
    encoding: str = "UTF-8",
) -> HierarchyInfo:
    """Store a hierarchy from a CSV file.

    Args:
        dsn: A connection string, a SQLAlchemy `Engine`, or None for libpq's environment.
        name: What policies call it.
        path: A file with a line for each value: the value, then its ever wider groups.
        header: Is the first line a header? Needed only where the file leaves that in doubt.
        delimiter: A character, or "comma", "semicolon", "tab" or "bar". Needed only where that is in doubt.
        encoding: The name of the file's encoding, such as "windows-1252" or "utf-16".
    """
    return save_hierarchy(dsn, name, read_tree(path, header, delimiter, encoding))


def build_hierarchy(
    dsn: Dsn,
    name: str,
    *,
    levels_query: str | None = None,
    parents_query: str | None = None,
    table: str | None = None,
    column: str | None = None,
) -> HierarchyInfo:
    """Store a tree made from the database's own tables, in one of three ways.

    Args:
        dsn: A connection string, a SQLAlchemy `Engine`, or None for libpq's environment.
        name: What policies call it.
        levels_query: A SELECT of each value and its ever wider groups.
        parents_query: A SELECT of each child and its parent.
        table: With `column`, groups that column's values by how common they are.
        column: A column of `table`.
    """
    if [bool(levels_query), bool(parents_query), bool(table or column)].count(True) != 1 or bool(table) != bool(column):
        raise UsageError("A hierarchy is built one way.", "Give one query, or a table and a column.")
    with editing_catalog(dsn) as conn:
        if table and column:
            return _save(conn, name, tree_by_frequency(source.count_values(conn, table, column)))
        build = tree_from_levels if levels_query else tree_from_parents
        return _save(conn, name, build(source.select(conn, levels_query or parents_query or "")))


def get_hierarchy(dsn: Dsn, name: str) -> Hierarchy:
    """The latest version of the hierarchy called `name` in the database `dsn`."""
    with open_catalog(dsn) as conn:
        return hierarchies.load(conn, name)[0]


def export_hierarchy(dsn: Dsn, name: str) -> str:
    """The tree called `name` in the database `dsn`, as the CSV text that `import_hierarchy` reads."""
    hierarchy = get_hierarchy(dsn, name)
    if not isinstance(hierarchy, Tree):
        raise UsageError(f'Hierarchy "{name}" is a rule, and lists no values.', "See it with `pg-anon hierarchy show`.")
    return tree_csv(hierarchy)


def list_hierarchies(dsn: Dsn = None) -> list[HierarchyInfo]:
    """The hierarchies in the database `dsn`, by name."""
    with open_catalog(dsn) as conn:
        return hierarchies.describe_all(conn)


def drop_hierarchy(dsn: Dsn, name: str) -> None:
    """Remove the hierarchy called `name` from the database `dsn`. One that a policy uses is refused."""
    with editing_catalog(dsn) as conn:
        hierarchies.drop(conn, name)
