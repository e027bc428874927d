"""The candidate values of a column whose labels are the nodes of a hierarchy.

A value that fewer than k people hold is never drawn, since that would show that it exists. Such values are stood in
for by the node that pools them: `Asia`, `021**` or `*`.
"""

import numpy as np

from pg_anon.columns import ORDERED, Array, Column, Labels
from pg_anon.engine.encode.line import NOT_FINITE, parse_numbers
from pg_anon.engine.encode.tree import NULL_NODE, Nodes
from pg_anon.engine.estimates.dealing import NO_POOL, Candidates
from pg_anon.engine.estimates.levels import Levels
from pg_anon.engine.estimates.numbers import middle
from pg_anon.engine.estimates.totals import Totals
from pg_anon.results.estimates import Estimates


def node_candidates(levels: Levels, totals: Totals, labels: Labels, holds_labels: bool) -> Candidates:
    """The node of each total, and that of each label with no total under it.

    `holds_labels` says whether the column's type can hold the name of a node as well as a value.
    """
    tree = levels.axis.scale
    assert isinstance(tree, Nodes)
    start, end = tree.restore(labels)
    pool = np.argsort(totals.start)
    pooled = totals.start[pool]
    first, last = np.searchsorted(pooled, start), np.searchsorted(pooled, end, side="right") - 1

    # Such a label stands in for its own rows. Its text is kept, since an edited hierarchy may no longer have its node.
    empty = np.flatnonzero(first > last)
    _, examples, which = np.unique(list(map(repr, labels.text[empty])), return_index=True, return_inverse=True)
    first[empty] = last[empty] = len(pooled) + which
    nodes = np.append(pooled, start[empty[examples]])
    texts = np.append(tree.text[pooled], labels.text[empty[examples]])
    pool = np.append(pool, np.full(len(examples), NO_POOL))

    leaves: dict[str, list[str]] = {}
    if levels.column.kind in ORDERED:
        values, is_known = _numbers(levels, tree, nodes)
    else:
        is_value = np.isin(nodes, tree.leaves) & (texts == tree.text[nodes])
        is_known = (nodes != NULL_NODE) & (holds_labels | is_value)
        values = np.where(is_value, tree.names[nodes], texts)[is_known]
        groups = nodes[is_known & ~is_value & (pool != NO_POOL)]
        leaves = tree.describe(groups, tree.end[groups]).leaves
    codes = np.where(is_known, np.cumsum(is_known) - 1, -1)
    column = Column.sorting(codes, values, levels.column.kind, levels.column.largest)
    return Candidates(Estimates(**vars(column), leaves=leaves), pool, np.ones(len(nodes)), first, last)


def _numbers(levels: Levels, tree: Nodes, nodes: Array) -> tuple[Array, Array]:
    """A number for each node that can have one, and which nodes those are.

    A node that is a range, such as the ages 86 to 90, takes its middle. In a group of codes the middle could be a code
    of another group, so such a node has no number.
    """
    has_bounds, low, high = _bounds(levels, tree, nodes)
    nodes = nodes[has_bounds]
    is_leaf = np.isin(nodes, tree.leaves)
    numbers = middle(low, high, levels.whole)

    leaf_has_bounds, leaf_numbers, _ = _bounds(levels, tree, tree.leaves)
    leaves, in_order = tree.leaves[leaf_has_bounds], np.sort(leaf_numbers)
    leaves_under = np.searchsorted(leaves, tree.end[nodes], side="right") - np.searchsorted(leaves, nodes)
    leaves_between = np.searchsorted(in_order, high, side="right") - np.searchsorted(in_order, low)
    # Where the hierarchy takes unlisted values, its bounds come from the source, and may be one person's.
    # A group with an open side takes its one bound, which is a leaf of its own.
    has_number = is_leaf | (((leaves_under == leaves_between) | (low == high)) & (not levels.open_ended))

    if levels.whole:
        # Rare codes must not swell the count of a common code that happens to lie in the middle.
        common = set(numbers[is_leaf].tolist())
        for index in np.flatnonzero(~is_leaf):
            while numbers[index] in common and numbers[index] < high[index]:
                numbers[index] += 1
    is_known = has_bounds.copy()
    is_known[has_bounds] = has_number
    return numbers[has_number], is_known


def _bounds(levels: Levels, tree: Nodes, nodes: Array) -> tuple[Array, Array, Array]:
    """Which nodes have a finite bound, and the bounds of those. An open side takes the other side's."""
    described = tree.describe(nodes, tree.end[nodes])
    assert described.low is not None and described.high is not None
    has_low, has_high = (
        np.array([text not in (None, *NOT_FINITE) for text in texts], bool) for texts in (described.low, described.high)
    )
    has_bounds = has_low | has_high
    low = np.where(has_low, described.low, described.high)[has_bounds]
    high = np.where(has_high, described.high, described.low)[has_bounds]
    dtype = levels.column.values.dtype
    return has_bounds, parse_numbers(low, dtype), parse_numbers(high, dtype)
