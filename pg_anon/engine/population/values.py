"""Where the values of a population table lie on a quasi-identifier's scale.

A value has a first and a last position. Place p of the scale is position 2p, and the odd positions lie between places.
"""

from collections import defaultdict
from decimal import Decimal

import numpy as np

from pg_anon.columns import NUMBERS, TIMES, Array, Column, Labels
from pg_anon.engine.encode.line import FIRST_POINT, NULL, OPEN_LOW, TICKS, Line, extremes, is_finite, number_text
from pg_anon.engine.encode.tree import NULL_NODE, ROOT_NODE, Nodes
from pg_anon.errors import UsageError
from pg_anon.hierarchy.kinds import ROOT, Hierarchy, Prefixes, Tree
from pg_anon.policy.population import PopulationTable, SharedColumn

ONLY_UNDER_ROOT = (ROOT_NODE, ROOT_NODE)


def line_positions(line: Line, shared: SharedColumn, table: PopulationTable) -> Array:
    """[row, 2]: the positions of its number, date or band. A NULL bound is open, and two NULL bounds are NULL."""
    low, high = table.columns[shared.low], table.columns[shared.high]
    if shared.has_bands:
        _refuse_overlapping_bands(shared, low, high)
    first = np.append(_positions(line, low), 2 * OPEN_LOW)[low.codes]
    last = np.append(_positions(line, high), 2 * line.open_high)[high.codes]
    positions = np.stack([first, last], axis=1)
    positions[(low.codes < 0) & (high.codes < 0)] = 2 * NULL
    return positions


def node_positions(nodes: Nodes, shared: SharedColumn, table: PopulationTable, hierarchy: Hierarchy | None) -> Array:
    """[row, 2]: the positions of its value or group. A value that is no leaf lies at the lowest node over it."""
    column = table.columns[shared.low]
    fold = str.lower if shared.ignores_case else str
    texts = [fold(text) for text in _texts(column, hierarchy.digits if isinstance(hierarchy, Prefixes) else None)]
    leaves = {fold(nodes.names[leaf]): (leaf, leaf) for leaf in nodes.leaves.tolist()}
    if isinstance(hierarchy, Prefixes):
        spans = _code_spans(nodes, leaves, texts, hierarchy, shared.name)
    else:
        known = _groups(hierarchy, leaves, shared.ignores_case) | leaves
        spans = [known.get(text, ONLY_UNDER_ROOT) for text in texts]
    if leaves and set(spans) <= {ONLY_UNDER_ROOT}:
        raise UsageError(
            f"No value in the population's column \"{shared.name}\" is one of the source's or of its hierarchy.",
            "Spell them as the source does, in a view.",
        )
    positions = 2 * np.array([*spans, (NULL_NODE, NULL_NODE)])
    used = np.unique(positions[np.unique(column.codes)], axis=0)
    if (used[1:, 0] <= used[:-1, 1]).any():
        raise _overlap(shared)
    return positions[column.codes]


def with_band_bounds(earlier: Labels | None, shared: SharedColumn, table: PopulationTable, source: Column) -> Labels:
    """The earlier labels and, under labels that say nothing, the bands' bounds. Labels may then end at those."""
    bounds = [_bound_texts(table.columns[name], source) for name in (shared.low, shared.high)]
    texts = np.array(sorted(bounds[0] | bounds[1]), object)
    labels = Labels(np.full(len(texts), ROOT, object), texts, texts)
    if earlier is None or earlier.low is None or earlier.high is None:
        return labels
    return Labels(np.append(earlier.text, labels.text), np.append(earlier.low, texts), np.append(earlier.high, texts))


def _bound_texts(bounds: Column, source: Column) -> set[str]:
    """The finite bounds that the source's type can hold."""
    numbers = bounds.values[is_finite(bounds.values, bounds.kind)].tolist()
    if source.values.dtype.kind == "i":
        return {str(int(it)) for it in numbers if it == int(it) and abs(it) < (source.largest or 2**63)}
    return {number_text(it) for it in numbers if abs(it) < (source.largest or np.inf)}


def _positions(line: Line, column: Column) -> Array:
    minus_infinity, infinity, nan = extremes(column.values, column.kind)
    finite = ~(minus_infinity | infinity | nan)
    points, values = line.points, column.values[finite]
    if object in (points.dtype, values.dtype):
        points, values = (np.array([Decimal(str(it)) for it in side.tolist()], object) for side in (points, values))
    positions = np.full(len(finite), 2 * line.last)
    positions[minus_infinity] = 2 * OPEN_LOW
    positions[infinity] = 2 * line.open_high
    below, up_to = np.searchsorted(points, values, "left"), np.searchsorted(points, values, "right")
    positions[finite] = 2 * FIRST_POINT + below + up_to - 1
    return positions


def _refuse_overlapping_bands(shared: SharedColumn, low: Column, high: Column) -> None:
    """Bands may touch, as 20 to 30 and 30 to 40 do, where the column holds fractions."""
    pairs = np.unique(np.stack([low.codes, high.codes], axis=1), axis=0)
    pairs = pairs[(pairs >= 0).any(axis=1)]
    starts = np.append(low.values.astype(np.float64), -np.inf)[pairs[:, 0]]
    ends = np.append(high.values.astype(np.float64), np.inf)[pairs[:, 1]]
    if not (starts <= ends).all():
        raise UsageError(f'The population table has "{shared.low}" above "{shared.high}".', "Swap them.")
    touches = (starts[1:] == ends[:-1]).any() and not shared.ends_early
    if touches or (starts[1:] < ends[:-1]).any() or (starts[1:] == starts[:-1]).any():
        raise _overlap(shared)


def _overlap(shared: SharedColumn) -> UsageError:
    return UsageError(
        f'Some values of "{shared.name}" in the population table overlap, so people could be counted twice.',
        "Leave out rows of totals, in a view. A band includes both of its bounds, as in 20 to 24 and 25 to 29.",
    )


def _texts(column: Column, digits: int | None) -> list[str]:
    """The values as a hierarchy's leaves spell them."""
    if column.kind in NUMBERS:
        return [number_text(value).zfill(digits or 0) for value in column.values.tolist()]
    if column.kind in TIMES:
        return [text.replace("T", " ") for text in column.values.view(TICKS[column.kind]).astype(str).tolist()]
    return column.values.tolist()


def _groups(
    hierarchy: Hierarchy | None, leaves: dict[str, tuple[int, int]], ignores_case: bool
) -> dict[str, tuple[int, int]]:
    """The span over the leaves of each group, unless it may stand for values that are no leaf."""
    if not isinstance(hierarchy, Tree):
        return {}
    fold = str.lower if ignores_case else str
    members = defaultdict(list)
    for leaf, *groups in hierarchy.paths:
        for group in set(groups) - {hierarchy.other}:
            members[fold(group)].append(leaves.get(fold(leaf), ONLY_UNDER_ROOT)[0])
    return {group: (min(found), max(found)) for group, found in members.items() if ROOT_NODE not in found}


def _code_spans(
    nodes: Nodes, leaves: dict[str, tuple[int, int]], texts: list[str], prefixes: Prefixes, name: str
) -> list[tuple[int, int]]:
    with_children: list[int] = np.flatnonzero(nodes.end > np.arange(len(nodes.end))).tolist()
    groups = {nodes.names[node].rstrip("*"): node for node in with_children if nodes.names[node].endswith("*")}
    lengths = sorted({0, *prefixes.lengths}, reverse=True)
    spans = []
    for text in texts:
        stem = text.rstrip("*")
        if stem != text and len(stem) not in prefixes.lengths:
            raise UsageError(
                f'The population\'s column "{name}" has prefixes of a length that its hierarchy lacks.',
                "Leave out rows of totals, or add that length to the hierarchy.",
            )
        if text.isdigit() and len(text) < (prefixes.digits or 0):
            raise UsageError(
                f'The population\'s column "{name}" has codes of under {prefixes.digits} digits, '
                "which may be prefixes or may have lost their leading zeros.",
                "Pad them with zeros, or end prefixes with *, in a view.",
            )
        holder = next(groups[stem[:length]] for length in lengths if length <= len(stem) and stem[:length] in groups)
        is_whole_group = stem != text and stem in groups
        spans.append((holder, nodes.end[holder]) if is_whole_group else leaves.get(text, (holder, holder)))
    return spans
