"""Drawing a hierarchy as text."""

from collections.abc import Iterator
from itertools import islice

from pg_anon.hierarchy.kinds import ROOT, UNLISTED, Bands, Dates, Hierarchy, Prefixes, Tree

# The children of a node, each under its label and whether it is a leaf, since a leaf may be named like a group.
Branch = dict[tuple[str, bool], "Branch"]


def draw(hierarchy: Hierarchy, limit: int | None = None) -> str:
    """A tree in at most `limit` lines, or a rule level by level."""
    match hierarchy:
        case Tree():
            return "\n".join(_draw_tree(hierarchy, limit))
        case Bands(widths, edges):
            levels = [f"bands of width {width}" for width in widths]
            levels += [f"bands cut at {', '.join(map(str, edges))}"] if edges else []
        case Dates(units):
            levels = [f"the {unit}" for unit in units]
        case Prefixes(lengths, digits):
            unit = f"of {digits} digits" if digits else "characters"
            levels = [
                f"the first {length} {unit}" if length > 1 or digits else "the first character" for length in lengths
            ]
    numbered = reversed(list(enumerate(["the value", *levels])))
    return "\n".join([ROOT, *(f"{'    ' * depth}└── level {n}: {text}" for depth, (n, text) in enumerate(numbered))])


def _draw_tree(tree: Tree, limit: int | None) -> list[str]:
    root: Branch = {}
    for leaf, *groups in tree.paths:
        branch = root
        for group in reversed(groups):
            branch = branch.setdefault((group, False), {})
        branch[leaf, True] = {}
    if tree.other is not None:
        root.setdefault((tree.other, False), {})[UNLISTED, True] = {}
    if not limit:
        return [ROOT, *_branch_lines(root, len(tree.paths) + 1)]
    # Showing fewer children of each node, in place of cutting off the end, keeps every level in sight.
    for width in range(min(limit, len(tree.paths) + 1), 0, -1):
        lines = [ROOT, *islice(_branch_lines(root, width), limit)]
        if len(lines) <= limit:
            return lines
    return [*lines[: limit - 1], "…"]


def _branch_lines(branch: Branch, width: int, indent: str = "") -> Iterator[str]:
    for position, ((label, _), children) in enumerate(branch.items()):
        remaining = len(branch) - position
        if position >= width and remaining > 1:
            yield f"{indent}└── … {remaining:,} more"
            return
        yield f"{indent}{'└──' if remaining == 1 else '├──'} {label if label.isprintable() and label else repr(label)}"
        yield from _branch_lines(children, width, indent + ("    " if remaining == 1 else "│   "))
