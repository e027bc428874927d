"""Builds trees from lookup tables and from counts."""

from collections.abc import Iterable, Mapping, Sequence

from pg_anon import limits
from pg_anon.errors import UsageError
from pg_anon.hierarchy.kinds import ROOT, Tree

RARE_GROUP = "(other)"
RARE_SHARE = 0.01
RARE_COUNT = 20  # A group's label never names a value that fewer rows have, however small the table.
DOMINANT_SHARE = 0.2
GROUP_SIZE = 3

Path = tuple[str, ...]


def without_root(paths: list[Path]) -> list[Path]:
    """Drop the last level where it is the same on every path, and the * that pads short paths."""
    if len({path[-1] for path in paths}) == 1 and any(len(path) > 1 for path in paths):
        paths = [path[:-1] or path for path in paths]
    return [_unpadded(path) if path[-1] == ROOT else path for path in paths]


def _unpadded(path: Path) -> Path:
    while len(path) > 1 and path[-1] == ROOT:
        path = path[:-1]
    return path


def tree_from_levels(rows: Iterable[Sequence[object]]) -> Tree:
    """Each row is a value and then its ever wider groups. NULL groups, and rows with a NULL value, are skipped."""
    by_leaf: dict[str, Path] = {}
    for row in rows:
        if row and row[0] is not None:
            path = tuple(str(cell) for cell in row if cell is not None)
            if by_leaf.setdefault(path[0], path) != path:
                raise UsageError(
                    f'"{path[0]}" has two parents in the query\'s result.',
                    "Return one row for each value, with the value first and its widest group last.",
                )
    return Tree(without_root(list(by_leaf.values())))


def tree_from_parents(rows: Iterable[Sequence[object]]) -> Tree:
    """Each row is a child and its parent.

    A top node has NULL or itself for a parent, or has no row. If there is only one, it is the root.
    Data may hold an inner node, such as a diagnosis coded only to its chapter, so each also gets a leaf under itself.
    """
    parents: dict[str, str | None] = {}
    for row in rows:
        if len(row) != 2:
            raise UsageError(f"The query returns {len(row)} columns.", "Return two: the child, then its parent.")
        if row[0] is not None:
            child = str(row[0])
            parent = None if row[1] is None or str(row[1]) == child else str(row[1])
            if parents.setdefault(child, parent) != parent:
                raise UsageError(f'"{child}" has two parents.', "Keep one row for each child, with the child first.")
    inner = dict.fromkeys(parent for parent in parents.values() if parent is not None)
    lineages = [_lineage(node, parents) for node in parents | inner if node != ROOT]
    return Tree(without_root([(path[0], *path) if path[0] in inner else path for path in lineages]))


def _lineage(node: str, parents: Mapping[str, str | None]) -> Path:
    """The node and its ancestors, from the node up."""
    lineage = [node]
    while (parent := parents.get(lineage[-1])) is not None:
        if parent in lineage:
            cycle = " > ".join(f'"{label}"' for label in [*lineage[lineage.index(parent) :], parent])
            raise UsageError(f"The parents form a cycle: {cycle}.", "Give one of these another parent, or NULL.")
        if len(lineage) > limits.HIERARCHY_DEPTH:
            raise UsageError(
                f'"{node}" has more than {limits.HIERARCHY_DEPTH} ancestors.', "Drop some levels, or break the cycle."
            )
        lineage.append(parent)
    return tuple(lineage)


def tree_by_frequency(counts: Mapping[str, int]) -> Tree:
    """Dominant values stand alone, common ones join others about as common, and rare or new ones share one group."""
    total = sum(counts.values())
    ranked = sorted(counts, key=lambda value: (-counts[value], value))
    named = [value for value in ranked if counts[value] >= max(RARE_COUNT, RARE_SHARE * total)]
    dominant = [value for value in named if counts[value] >= DOMINANT_SHARE * total]
    common = named[len(dominant) :]
    if len(common) % GROUP_SIZE == 1:  # A group of one would hide nothing.
        common.pop()
    paths: list[Path] = [(value,) for value in dominant]
    for start in range(0, len(common), GROUP_SIZE):
        *others, last = group = common[start : start + GROUP_SIZE]
        paths += [(value, f"{', '.join(others)} or {last}") for value in group]
    paths += [(value, RARE_GROUP) for value in ranked[len(paths) :]]
    return Tree(paths, other=RARE_GROUP)
