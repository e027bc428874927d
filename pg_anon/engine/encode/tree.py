"""Labels from a hierarchy: a label is a node, and its span is the node's run of depth-first numbers."""

import re
from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np

from pg_anon.columns import Array, Labels
from pg_anon.engine.encode.line import NULL, Line
from pg_anon.hierarchy.kinds import ROOT

ROOT_NODE = 0
NULL_NODE = 1
LOOKS_LIKE_BOUNDS = re.compile(r"(?=.*\d)(?:[-\u2013\s\d.,:;/+<>=\u2264\u2265\[\]()]|to)+")


class Nodes:
    """A tree whose nodes are numbered depth first. The label that covers two labels lies over both their spans.

    Attributes:
        names: [node]: its name in the hierarchy.
        text: [node]: its label, which differs from its name where that would be ambiguous.
        parent: [node]: its parent.
        depth: [node]: how far it lies under the root.
        end: [node]: the last node under it.
        leaves: The leaves, in order.
        leaf_of_path: [path]: its leaf.
        last: The last node.
    """

    def __init__(self, paths: list[tuple[str, ...]], earlier: Labels | None = None) -> None:
        """Each path runs from a leaf up to the node under the root. `earlier` has the labels of a running series."""
        names, parents, depths, leaves = _number_nodes(paths)
        self.names = np.array(names, object)
        self.parent = np.array(parents)
        self.depth = np.array(depths)
        self.leaf_of_path = np.array(leaves, np.int64)
        self.leaves = np.sort(self.leaf_of_path)
        self.last = len(names) - 1
        self.end = self._gather(np.arange(len(names)), np.maximum)
        self._first_leaf = np.searchsorted(self.leaves, np.arange(len(names)))
        self._leaf_count = np.searchsorted(self.leaves, self.end, side="right") - self._first_leaf
        # A leaf names its value, and so does a group that only repeats the name of its one leaf.
        self._is_value = np.zeros(len(names), bool)
        single = np.flatnonzero(self._leaf_count == 1)
        self._is_value[single] = self.names[single] == self.names[self.leaves[self._first_leaf[single]]]
        self._is_value[ROOT_NODE] = False
        self._cost = np.where(self._is_value, 0, self._leaf_count / max(len(paths), 1))
        self._cost[ROOT_NODE] = 1
        self._bounds: Labels | None = None
        self._released = set(earlier.leaves if earlier else ())
        self._shown_as, self.text = self._labels()

    def spread(self, start: Array, end: Array) -> tuple[Array, Array]:
        """Widen each node's span on a line, in place, so that it covers the spans of the nodes under it."""
        return self._gather(start, np.minimum), self._gather(end, np.maximum)

    def measure_on(self, line: Line, start: Array, end: Array) -> None:
        """For numbers and dates: take each node's bounds and loss from its span on a line."""
        start[NULL_NODE] = end[NULL_NODE] = NULL
        start[ROOT_NODE], end[ROOT_NODE] = NULL, line.last
        self._cost = line.cost(start, end)
        self._bounds = line.describe(start, end)
        # A name such as 20-24 may not be true of its leaves, but their bounds are.
        is_range = np.array([bool(LOOKS_LIKE_BOUNDS.fullmatch(name)) for name in self.names])
        is_range[self.leaves] = False
        self.names = np.where(is_range, self._bounds.text, self.names)
        single = np.flatnonzero(self._leaf_count == 1)
        self._is_value[single] = self.names[single] == self.names[self.leaves[self._first_leaf[single]]]
        self._shown_as, self.text = self._labels()

    def levels(self) -> Array:
        """The span over NULL and over each leaf, by level. Levels count down from the root, so bands never overlap."""
        nodes = np.append(NULL_NODE, self.leaves)
        spans = []
        for depth in range(self.depth.max(), -1, -1):
            nodes = np.where(self.depth[nodes] > depth, self.parent[nodes], nodes)
            spans.append(np.stack([nodes, self.end[nodes]], axis=1))
        return np.array(spans, np.int32)

    def cost(self, start: Array, end: Array) -> Array:
        return self._cost[self._shown_as[start]]

    def says_nothing(self, start: Array, end: Array) -> Array:
        return start == ROOT_NODE

    def is_label(self, start: Array, end: Array) -> Array:
        """Is each span that of one node?"""
        return self.end[start] == end

    def describe(self, start: Array, end: Array) -> Labels:
        nodes = self._shown_as[start]
        leaves = {
            self.text[node]: self.names[self.leaves[self._first_leaf[node] :][: self._leaf_count[node]]].tolist()
            for node in {ROOT_NODE, *nodes.tolist()} - {NULL_NODE}
        }
        bounds = self._bounds
        if bounds is None or bounds.low is None or bounds.high is None:
            return Labels(self.text[nodes], leaves=leaves)
        return Labels(self.text[nodes], bounds.low[nodes], bounds.high[nodes], leaves)

    def restore(self, labels: Labels) -> tuple[Array, Array]:
        """Spans over all that an earlier release's labels stood for, even if the hierarchy has been edited since."""
        node_labelled = dict(zip(self.text, self._shown_as.tolist(), strict=True))
        spans: dict[str | None, tuple[int, int]] = {None: (NULL_NODE, NULL_NODE), ROOT: (ROOT_NODE, self.last)}
        for text in labels.leaves.keys() - {ROOT}:
            nodes = self._leaves_named(labels.leaves[text])
            if (same := node_labelled.get(text)) is not None:
                nodes += [same, int(self.end[same])]
            spans[text] = (min(nodes), max(nodes)) if nodes else spans[ROOT]
        start, end = np.array([spans[text] for text in labels.text], np.int64).reshape(-1, 2).T
        return start, end

    def group_over(self, names: list[str]) -> int:
        """The lowest group over the leaves with these names."""
        leaves = self._leaves_named(names)
        group = self.parent[min(leaves)] if leaves else ROOT_NODE
        while leaves and self.end[group] < max(leaves):
            group = self.parent[group]
        return int(group)

    @cached_property
    def _leaf_named(self) -> dict[str, int]:
        return dict(zip(self.names[self.leaves], self.leaves.tolist(), strict=True))

    def _leaves_named(self, names: list[str]) -> list[int]:
        return [self._leaf_named[name] for name in names if name in self._leaf_named]

    def _gather(self, by_node: Array, combine: np.ufunc) -> Array:
        for depth in range(self.depth.max(), 0, -1):
            nodes = np.flatnonzero(self.depth == depth)
            combine.at(by_node, self.parent[nodes], by_node[nodes])
        return by_node

    def _labels(self) -> tuple[Array, Array]:
        """For each node, the node whose label it shows, and that label.

        A group that is named like its parent shows as the parent, which is true of it and can be read.
        """
        every_node = np.arange(self.last + 1)
        shown_as = every_node.copy()
        repeats_parent = (self.names == self.names[self.parent]) & ~self._is_value
        for node in np.flatnonzero(repeats_parent):  # Parents come before their children.
            shown_as[node] = shown_as[self.parent[node]]
        text = self._distinct_labels(shown_as)
        if self._released - {*text} and (shown_as != every_node).any():
            # A series that has told such groups apart goes on doing so, since its labels must not change.
            apart = self._distinct_labels(every_node)
            if (self._released - {*text}) & {*apart}:
                return every_node, apart
        return shown_as, text

    def _distinct_labels(self, shown_as: Array) -> Array:
        """Nodes over different leaves never print alike: `Other` under two parents says which one it is."""
        text = self.names.copy()
        text[NULL_NODE] = None
        own = np.flatnonzero(shown_as == np.arange(len(text)))
        uses = Counter(text[own].tolist())
        if len(uses) == len(own):
            return text
        extents = list(zip(self._first_leaf.tolist(), self._leaf_count.tolist(), strict=True))
        shared = [node for node in own.tolist() if node > NULL_NODE and uses[text[node]] > 1]
        meanings = Counter(name for name, _ in {(text[node], extents[node]) for node in shared})
        chosen: dict[tuple[str, tuple[int, int]], str] = {}
        for node in shared:
            name = text[node]
            if name != ROOT and (self._is_value[node] or meanings[name] == 1):
                continue
            if (name, extents[node]) not in chosen:
                parent = shown_as[self.parent[node]]
                label = f'"{name}"' if self._is_value[node] else f"{name} ({text[parent] if parent else 'all'})"
                while label in uses:
                    label += "'"
                uses[label] = 1
                chosen[name, extents[node]] = label
            text[node] = chosen[name, extents[node]]
        return text[shown_as]


def _number_nodes(paths: list[tuple[str, ...]]) -> tuple[list[str], list[int], list[int], list[int]]:
    """Each node's name, parent and depth, in depth-first order, and the leaf of each path."""
    branches: dict[Any, Any] = {}
    for number, path in enumerate(paths):
        level = branches
        for name in path[:0:-1]:
            level = level.setdefault(name, {})
        level[number] = path[0]  # A leaf is keyed by its number, since it may share its name with a group.

    names = [ROOT, ""]
    parents = [ROOT_NODE, ROOT_NODE]
    depths = [0, 1]
    leaves = [0] * len(paths)
    stack = [(iter(branches.items()), ROOT_NODE)]
    while stack:
        children, parent = stack[-1]
        for key, below in children:
            is_leaf = isinstance(key, int)
            names.append(below if is_leaf else key)
            parents.append(parent)
            depths.append(len(stack))
            if not is_leaf:
                stack.append((iter(below.items()), len(names) - 1))
                break
            leaves[key] = len(names) - 1
        else:
            stack.pop()
    return names, parents, depths, leaves
