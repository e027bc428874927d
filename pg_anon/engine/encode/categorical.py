"""A column's values become the leaves of a tree: a listed hierarchy, code prefixes, or just `*`."""

from decimal import Decimal

import numpy as np

from pg_anon.columns import ORDERED, TIMES, Array, Column, Labels
from pg_anon.engine.encode import rounding
from pg_anon.engine.encode.leaves import ambiguous_leaf, match_texts
from pg_anon.engine.encode.line import NULL, OPEN_LOW, Line, extremes, is_finite, number_text, parse_numbers
from pg_anon.engine.encode.numeric import parse_cuts, parse_number
from pg_anon.engine.encode.tails import Tails, rows_by_value
from pg_anon.engine.encode.tree import Nodes
from pg_anon.errors import UnknownValuesError, UsageError
from pg_anon.hierarchy.kinds import ROOT, Prefixes, Tree
from pg_anon.hierarchy.spelling import code_of, prefix_label
from pg_anon.policy.model import ColumnPolicy

Path = tuple[str, ...]
UNKNOWN = -1


def tree_cells(
    name: str,
    column: Column,
    rule: ColumnPolicy,
    hierarchy: Tree | Prefixes | None,
    earlier: Labels | None,
    tails: Tails | None = None,
) -> tuple[Nodes, Array]:
    """The tree, and the cell of NULL and of each value.

    Args:
        name: The column's name, for messages.
        column: Its values.
        rule: Its policy.
        hierarchy: With none, every value is a leaf directly under the root.
        earlier: The labels that a series has released.
        tails: For numbers and dates. A group that reaches into a tail gets an open bound.
    """
    nodes, path_of_value = _build(name, column, rule, hierarchy, earlier, tails)
    if (path_of_value == UNKNOWN).any():
        rows = rows_by_value(column)[path_of_value == UNKNOWN]
        if rows.any() and isinstance(hierarchy, Prefixes):
            raise UsageError(
                f'Column "{name}" holds numbers that are not codes of up to {hierarchy.digits} digits.',
                f'List them under "missing" in the policy, or build hierarchy "{rule.hierarchy}" with more --digits.',
            )
        if rows.any():
            raise UnknownValuesError(name, rule.hierarchy or "", int((rows > 0).sum()), int(rows.sum()))
    # A value that is still unknown has no rows, so any cell will do for it.
    cell_of_path = np.append(np.searchsorted(nodes.leaves, nodes.leaf_of_path) + 1, 0)
    return nodes, np.append(0, cell_of_path[path_of_value])


def lacking_values(name: str, column: Column, rule: ColumnPolicy, hierarchy: Tree | Prefixes) -> Array:
    """[value]: does the hierarchy have no place for it?"""
    if column.kind not in ORDERED and (isinstance(hierarchy, Prefixes) or hierarchy.other):
        return np.zeros(len(column.values), bool)
    # This is asked in a running series, which no odd spelling of a leaf may stop.
    no_labels = Labels(np.empty(0, object))
    return _build(name, column, rule, hierarchy, no_labels, None)[1] == UNKNOWN


def _build(
    name: str,
    column: Column,
    rule: ColumnPolicy,
    hierarchy: Tree | Prefixes | None,
    earlier: Labels | None,
    tails: Tails | None,
) -> tuple[Nodes, Array]:
    """The tree, and the number of each value's path in it, or UNKNOWN."""
    if column.kind not in ORDERED:
        return _text_tree(column, hierarchy, earlier)
    if isinstance(hierarchy, Tree):
        return _number_tree(name, column, rule, hierarchy, earlier, tails)
    assert hierarchy
    return _number_prefixes(name, column, rule, hierarchy, earlier)


def _earlier_leaves(earlier: Labels | None) -> list[str]:
    """The leaves that earlier labels stood for. They stay in the tree, so that those labels do too."""
    return [leaf for text, leaves in (earlier.leaves if earlier else {}).items() if text != ROOT for leaf in leaves]


def _text_tree(column: Column, hierarchy: Tree | Prefixes | None, earlier: Labels | None) -> tuple[Nodes, Array]:
    values: list[str] = column.values.tolist()
    known = _earlier_leaves(earlier)
    fold = str.lower if column.kind == "citext" else str
    if isinstance(hierarchy, Prefixes):
        values = [code_of(fold(value), hierarchy) for value in values]
        paths = [_prefix_path(code, hierarchy) for code in sorted({*known, *values})]
    elif hierarchy is None:
        spelling = {fold(value): value for value in values + known}
        paths = [(spelling[key],) for key in sorted(spelling)]
    else:
        paths = list(hierarchy.paths)
        if hierarchy.other:
            listed = [path[0] for path in paths]
            places = match_texts(values, listed, fold)
            unlisted = [value for value, place in zip(values, places, strict=True) if place is None]
            spelling = {fold(value): value for value in unlisted + known}
            paths += [(spelling[key], hierarchy.other) for key in sorted(spelling.keys() - set(map(fold, listed)))]
    places = match_texts(values, [path[0] for path in paths], fold)
    return Nodes(paths, earlier), np.array([UNKNOWN if place is None else place for place in places], np.int64)


def _prefix_path(code: str, rule: Prefixes) -> Path:
    return code, *(prefix_label(code, length, rule) for length in rule.lengths)


def _number_prefixes(
    name: str, column: Column, rule: ColumnPolicy, prefixes: Prefixes, earlier: Labels | None
) -> tuple[Nodes, Array]:
    """Codes have no extremes: a prefix's bounds come from its digits, whatever values lie under it."""
    digits = prefixes.digits
    if not digits or column.kind in TIMES or rule.top is not None or rule.bottom is not None:
        raise UsageError(
            f'Prefixes of the {column.kind} column "{name}" need codes of a known length, and no top or bottom.',
            f'Build hierarchy "{rule.hierarchy}" with --digits, or use bands.',
        )
    texts = np.array([number_text(value).zfill(digits) for value in column.values.tolist()], object)
    is_code = np.array([text.isdigit() and len(text) == digits for text in texts], bool)
    codes = sorted({*_earlier_leaves(earlier), *texts[is_code]})
    nodes = Nodes([_prefix_path(code, prefixes) for code in codes], earlier)
    low, high = (np.array([int("0" + text.replace("*", fill)) for text in nodes.names]) for fill in "09")
    high = np.minimum(high, int(min(column.largest or np.inf, 10**digits)))
    line = Line("integer", [low, high], column.values[is_code].astype(np.int64))
    nodes.measure_on(line, *nodes.spread(line.place(low), line.place(high)))
    return nodes, np.where(is_code, np.searchsorted(np.array(codes, object), texts), UNKNOWN)


def _number_tree(
    name: str, column: Column, rule: ColumnPolicy, tree: Tree, earlier: Labels | None, tails: Tails | None
) -> tuple[Nodes, Array]:
    """Leaves match as numbers, so 007 is 7, and sort as numbers."""
    values, kind = column.values, column.kind
    finite = values[is_finite(values, kind)]
    groups_of = _groups_by_number(tree.paths, column, rule)
    listed = parse_numbers(np.array([number_text(number) for number in groups_of], object), values.dtype)
    if tree.other:
        unlisted = _groups_by_number([(leaf, tree.other) for leaf in _earlier_leaves(earlier)], column, rule)
        unlisted |= {Decimal(str(value)): (tree.other,) for value in finite.tolist()}
        groups_of = unlisted | groups_of
    numbers = sorted(groups_of)
    points = parse_numbers(np.array([number_text(number) for number in numbers], object), values.dtype)
    bottom, top = (
        parse_cuts(name, [] if cut is None else [cut], kind, values.dtype) for cut in (rule.bottom, rule.top)
    )

    def between_cuts(some: Array) -> Array:
        return np.asarray((some[:, None] >= bottom).all(axis=1) & (some[:, None] < top).all(axis=1))

    if earlier is None and not {*finite[between_cuts(finite)].tolist()} <= {*listed.tolist()}:
        _refuse_ambiguous_leaf(name, column, rule, tree)
    kept = np.flatnonzero(between_cuts(points))
    points = points[kept]
    under_bottom = bottom - int(rounding.is_whole(finite))
    line = Line(kind, [points, under_bottom, top], finite)

    # The bands below the bottom and from the top on are two more leaves, directly under the root.
    start = np.concatenate([line.place(points), [OPEN_LOW] * len(bottom), line.place(top)]).astype(np.int64)
    end = np.concatenate([line.place(points), line.place(under_bottom), [line.open_high] * len(top)]).astype(np.int64)
    groups = [groups_of[numbers[index]] for index in kept] + [()] * (len(bottom) + len(top))
    nodes = Nodes([(leaf, *path) for leaf, path in zip(line.describe(start, end).text, groups, strict=True)], earlier)
    node_start = np.full(nodes.last + 1, line.last)
    node_end = np.full(nodes.last + 1, NULL)
    node_start[nodes.leaf_of_path] = start
    node_end[nodes.leaf_of_path] = end
    node_start, node_end = nodes.spread(node_start, node_end)
    _open_groups(nodes, line, node_start, node_end, column, earlier, tails)
    nodes.measure_on(line, *nodes.spread(node_start, node_end))

    path_of_point = {point: index for index, point in enumerate(points.tolist())}
    path_of_value = np.array([path_of_point.get(value, UNKNOWN) for value in values.tolist()], np.int64)
    comparable = np.flatnonzero(~extremes(values, kind)[2])
    path_of_value[comparable[(values[comparable, None] < bottom).any(axis=1)]] = len(points)
    path_of_value[comparable[(values[comparable, None] >= top).any(axis=1)]] = len(start) - 1
    return nodes, path_of_value


def _groups_by_number(paths: list[Path], column: Column, rule: ColumnPolicy) -> dict[Decimal, Path]:
    """The groups above each leaf that the column's type can hold."""
    groups_of: dict[Decimal, Path] = {}
    holds_integers = column.values.dtype.kind == "i"
    for leaf, *groups in paths:
        number = parse_number(leaf, column.kind)
        if number is None or (holds_integers and (abs(number) >= 2**63 or number != number.to_integral_value())):
            continue
        if groups_of.setdefault(number, tuple(groups)) != tuple(groups):
            raise UsageError(f'Hierarchy "{rule.hierarchy}" lists the number {leaf} under two parents.', "Keep one.")
    return groups_of


def _refuse_ambiguous_leaf(name: str, column: Column, rule: ColumnPolicy, tree: Tree) -> None:
    if leaf := ambiguous_leaf([path[0] for path in tree.paths], column.kind):
        raise UsageError(
            f'Hierarchy "{rule.hierarchy}" has the value "{leaf}", whose spelling is ambiguous for the '
            f'{column.kind} column "{name}".',
            "Write dates year first, as in 2020-01-31."
            if column.kind in TIMES
            else "Write numbers with a decimal point and no thousands separator, as in 1200.5.",
        )


def _open_groups(
    nodes: Nodes, line: Line, start: Array, end: Array, column: Column, earlier: Labels | None, tails: Tails | None
) -> None:
    """Open, in place, the bounds of the groups that reach into a tail. A hierarchy may list just the source's values.

    In a series, a group that was released open stays open, and bounds stay closed as far as any was released closed.
    """
    closed_from, closed_until = OPEN_LOW, line.open_high
    if tails and tails.lowest < tails.low:
        closed_from = line.place(column.values[[tails.low]])[0]
    if tails and tails.highest > tails.high:
        closed_until = line.place(column.values[[tails.high]])[0]
    is_group = np.ones(len(start), bool)
    is_group[nodes.leaves] = False
    if earlier is not None and earlier.low is not None:
        shown = np.array([text not in (None, ROOT) for text in earlier.text], bool)
        shown_start, shown_end = (side[shown] for side in line.restore(earlier))
        closed_from = shown_start[shown_start != OPEN_LOW].min(initial=closed_from)
        closed_until = shown_end[shown_end != line.open_high].max(initial=closed_until)
        for text in {*earlier.text[shown][shown_start == OPEN_LOW]}:
            start[nodes.group_over(earlier.leaves.get(text, []))] = OPEN_LOW
        for text in {*earlier.text[shown][shown_end == line.open_high]}:
            end[nodes.group_over(earlier.leaves.get(text, []))] = line.open_high
    start[is_group & (start < closed_from)] = OPEN_LOW
    end[is_group & (end > closed_until)] = line.open_high
