"""A column's values become the leaves of a tree: a listed hierarchy, code prefixes, or just `*`."""

import re
from decimal import Decimal

import numpy as np

from pg_anon.columns import ORDERED, TIMES, Array, Column, Labels
from pg_anon.engine.encode import rounding
from pg_anon.engine.encode.line import NULL, OPEN_LOW, Line, extremes, number_text, parse_numbers
from pg_anon.engine.encode.numeric import parse_cuts, parse_number
from pg_anon.engine.encode.tree import Nodes
from pg_anon.errors import UnknownValuesError, UsageError
from pg_anon.hierarchy.kinds import ROOT, Prefixes, Tree
from pg_anon.policy.model import ColumnPolicy

Path = tuple[str, ...]
UNKNOWN = -1


def tree_cells(
    name: str, column: Column, rule: ColumnPolicy, hierarchy: Tree | Prefixes | None, earlier: Labels | None
) -> tuple[Nodes, Array]:
    """The tree, and the cell of NULL and of each value."""
    # Leaves that earlier labels stood for stay in the tree, so that those labels do too.
    known = [leaf for text, leaves in (earlier.leaves if earlier else {}).items() if text != ROOT for leaf in leaves]
    if column.kind not in ORDERED:
        nodes, path_of_value = _text_tree(column, hierarchy, known)
    elif isinstance(hierarchy, Tree):
        nodes, path_of_value = _number_tree(name, column, rule, hierarchy)
    else:
        assert hierarchy
        nodes, path_of_value = _number_prefixes(name, column, rule, hierarchy, known)
    lacking = path_of_value == UNKNOWN
    if lacking.any():
        rows = int(np.append(lacking, False)[column.codes].sum())
        raise UnknownValuesError(name, rule.hierarchy or "", int(lacking.sum()), rows)
    return nodes, np.append(0, np.searchsorted(nodes.leaves, nodes.leaf_of_path[path_of_value]) + 1)


def _text_tree(column: Column, hierarchy: Tree | Prefixes | None, known: list[str]) -> tuple[Nodes, Array]:
    values: list[str] = column.values.tolist()
    fold = str.lower if column.kind == "citext" else str
    if isinstance(hierarchy, Prefixes):
        values = [_code(fold(value), hierarchy) for value in values]
        paths = [_prefix_path(code, hierarchy) for code in sorted({*known, *values})]
    else:
        paths = list(hierarchy.paths) if hierarchy else []
        if not hierarchy or hierarchy.other:
            listed = {fold(path[0]) for path in paths}
            spelling = {fold(value): value for value in values + known}
            above = (hierarchy.other,) if hierarchy and hierarchy.other else ()
            paths += [(spelling[key], *above) for key in sorted(spelling.keys() - listed)]
    number = {fold(path[0]): index for index, path in enumerate(paths)}
    return Nodes(paths), np.array([number.get(fold(value), UNKNOWN) for value in values], np.int64)


def _code(value: str, rule: Prefixes) -> str:
    digits = re.match(r"\s*([0-9]+)(?:[-\s][0-9]*)?\s*$", value) if rule.digits else None
    return digits[1][: rule.digits].zfill(rule.digits or 0) if digits else value


def _prefix_path(code: str, rule: Prefixes) -> Path:
    def prefix(length: int) -> str:
        stars = rule.digits - length if len(code) == rule.digits else 1
        return code if len(code) < length else code[:length] + "*" * stars

    return code, *map(prefix, rule.lengths)


def _number_prefixes(
    name: str, column: Column, rule: ColumnPolicy, prefixes: Prefixes, known: list[str]
) -> tuple[Nodes, Array]:
    digits = prefixes.digits
    if not digits or column.kind in TIMES or rule.top is not None or rule.bottom is not None:
        raise UsageError(
            f'Prefixes of the {column.kind} column "{name}" need codes of a known length, and no top or bottom.',
            f'Build hierarchy "{rule.hierarchy}" with --digits, or use bands.',
        )
    texts = [number_text(value).zfill(digits) for value in column.values.tolist()]
    if not all(text.isdigit() and len(text) == digits for text in texts):
        raise UsageError(
            f'Column "{name}" holds numbers that are not codes of up to {digits} digits.',
            f'List them under "missing" in the policy, or build hierarchy "{rule.hierarchy}" with more --digits.',
        )
    codes = sorted({*known, *texts})
    nodes = Nodes([_prefix_path(code, prefixes) for code in codes])
    low, high = (np.array([int("0" + text.replace("*", fill)) for text in nodes.names]) for fill in "09")
    high = np.minimum(high, int(min(column.largest or np.inf, 10**digits)))
    line = Line("integer", [low, high], column.values.astype(np.int64))
    nodes.measure_on(line, line.place(low), line.place(high))
    return nodes, np.searchsorted(codes, texts)


def _number_tree(name: str, column: Column, rule: ColumnPolicy, tree: Tree) -> tuple[Nodes, Array]:
    """Leaves match as numbers, so 007 is 7, and sort as numbers."""
    values, kind = column.values, column.kind
    minus_infinity, infinity, nan = extremes(values, kind)
    finite = values[~(minus_infinity | infinity | nan)]
    above: dict[Decimal, Path] = {}
    for leaf, *ancestors in tree.paths:
        number = parse_number(leaf, kind)
        if number is None or (
            values.dtype.kind == "i" and (abs(number) >= 2**63 or number != number.to_integral_value())
        ):
            continue
        if above.setdefault(number, tuple(ancestors)) != tuple(ancestors):
            raise UsageError(f'Hierarchy "{rule.hierarchy}" lists the number {leaf} under two parents.', "Keep one.")
    if tree.other:
        above = {Decimal(str(value)): (tree.other,) for value in finite.tolist()} | above
    numbers = sorted(above)
    points = parse_numbers(np.array([number_text(number) for number in numbers], object), values.dtype)
    bottom, top = (
        parse_cuts(name, [] if cut is None else [cut], kind, values.dtype) for cut in (rule.bottom, rule.top)
    )
    kept = np.flatnonzero((points[:, None] >= bottom).all(axis=1) & (points[:, None] < top).all(axis=1))
    points, under_bottom = points[kept], bottom - int(rounding.is_whole(finite))
    line = Line(kind, [points, under_bottom, top], finite)

    # The bands below the bottom and from the top on are two more leaves, directly under the root.
    start = np.concatenate([line.place(points), [OPEN_LOW] * len(bottom), line.place(top)]).astype(np.int64)
    end = np.concatenate([line.place(points), line.place(under_bottom), [line.open_high] * len(top)]).astype(np.int64)
    ancestry = [above[numbers[index]] for index in kept] + [()] * (len(bottom) + len(top))
    nodes = Nodes([(leaf, *path) for leaf, path in zip(line.describe(start, end).text, ancestry, strict=True)])
    node_start, node_end = np.full(nodes.last + 1, line.last), np.full(nodes.last + 1, NULL)
    node_start[nodes.leaf_of_path], node_end[nodes.leaf_of_path] = start, end
    nodes.measure_on(line, node_start, node_end)

    path_of_point = {point: index for index, point in enumerate(points.tolist())}
    path_of_value = np.array([path_of_point.get(value, UNKNOWN) for value in values.tolist()], np.int64)
    comparable = np.flatnonzero(~nan)
    path_of_value[comparable[(values[comparable, None] < bottom).any(axis=1)]] = len(points)
    path_of_value[comparable[(values[comparable, None] >= top).any(axis=1)]] = len(start) - 1
    return nodes, path_of_value
