"""Labels from a hierarchy: a label is a node, and its span is the node's run of depth-first numbers."""

import re
from collections import Counter
from typing import Any

import numpy as np

from pg_anon.columns import Array, Labels
from pg_anon.engine.encode.line import NULL, Line
from pg_anon.hierarchy.kinds import ROOT

NULL_NODE = 1
LOOKS_LIKE_BOUNDS = re.compile(r"(?=.*\d)(?:[-\u2013\s\d.,:;/+<>=\u2264\u2265\[\]()]|to)+")


class Nodes:
    """Node 0 is the root and node 1 is NULL. The label that covers two labels lies over both their spans."""

    def __init__(self, paths: list[tuple[str, ...]]) -> None:
        """Each path runs from a leaf up to the node under the root."""
        branches: dict[Any, Any] = {}
        for number, path in enumerate(paths):
            level = branches
            for name in path[:0:-1]:
                level = level.setdefault(name, {})
            level[number] = path[0]  # keyed by number: a leaf may share its name with a branch

        names, parents, depths, leaves = [ROOT, ""], [0, 0], [0, 1], [0] * len(paths)
        stack = [(iter(branches.items()), 0)]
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

        self.names = np.array(names, object)
        self.parent, self.depth = np.array(parents), np.array(depths)
        self.leaf_of_path = np.array(leaves, np.int64)
        self.leaves = np.sort(self.leaf_of_path)
        self.last = len(names) - 1
        self.end = self._gather(np.arange(len(names)), np.maximum)
        self._first_leaf = np.searchsorted(self.leaves, np.arange(len(names)))
        self._leaf_count = np.searchsorted(self.leaves, self.end, side="right") - self._first_leaf
        self.text = self._distinct_labels()
        unchanged = self._leaf_count == 0
        single = np.flatnonzero(self._leaf_count == 1)
        unchanged[single] = self.names[single] == self.names[self.leaves[self._first_leaf[single]]]
        self._cost = np.where(unchanged, 0, self._leaf_count / max(len(paths), 1))
        self._cost[0] = 1
        self._bounds: Labels | None = None

    def measure_on(self, line: Line, start: Array, end: Array) -> None:
        """For numbers and dates: take each node's bounds and loss from the places of the nodes under it."""
        start, end = self._gather(start, np.minimum), self._gather(end, np.maximum)
        start[NULL_NODE] = end[NULL_NODE] = start[0] = NULL
        end[0] = line.last
        self._cost, self._bounds = line.cost(start, end), line.describe(start, end)
        # A label such as 20-24 may not be true of its leaves; their bounds are.
        numeric = np.array([bool(LOOKS_LIKE_BOUNDS.fullmatch(name)) for name in self.names])
        numeric[self.leaves] = False
        self.names = np.where(numeric, self._bounds.text, self.names)
        self.text = self._distinct_labels()

    def levels(self) -> Array:
        """The span over NULL and over each leaf, by level. Levels count down from the root, so bands never overlap."""
        nodes = np.append(NULL_NODE, self.leaves)
        spans = []
        for depth in range(self.depth.max(), -1, -1):
            nodes = np.where(self.depth[nodes] > depth, self.parent[nodes], nodes)
            spans.append(np.stack([nodes, self.end[nodes]], axis=1))
        return np.array(spans, np.int32)

    def cost(self, start: Array, end: Array) -> Array:
        return self._cost[start]

    def says_nothing(self, start: Array, end: Array) -> Array:
        return start == 0

    def describe(self, start: Array, end: Array) -> Labels:
        leaves = {
            self.text[node]: self.names[self.leaves[self._first_leaf[node] :][: self._leaf_count[node]]].tolist()
            for node in {0, *start.tolist()} - {NULL_NODE}
        }
        bounds = self._bounds
        if bounds is None or bounds.low is None or bounds.high is None:
            return Labels(self.text[start], leaves=leaves)
        return Labels(self.text[start], bounds.low[start], bounds.high[start], leaves)

    def restore(self, labels: Labels) -> tuple[Array, Array]:
        """Spans over all that an earlier release's labels stood for, even if the hierarchy has been edited since."""
        leaf_named = dict(zip(self.names[self.leaves], self.leaves.tolist(), strict=True))
        node_labelled = dict(zip(self.text, range(self.last + 1), strict=True))
        spans: dict[str | None, tuple[int, int]] = {None: (NULL_NODE, NULL_NODE), ROOT: (0, self.last)}
        for text in labels.leaves.keys() - {ROOT}:
            nodes = [leaf_named[name] for name in labels.leaves[text] if name in leaf_named]
            if (same := node_labelled.get(text)) is not None:
                nodes += [same, self.end[same]]
            spans[text] = (min(nodes), max(nodes)) if nodes else spans[ROOT]
        start, end = np.array([spans[text] for text in labels.text], np.int64).reshape(-1, 2).T
        return start, end

    def _gather(self, by_node: Array, combine: np.ufunc) -> Array:
        for depth in range(self.depth.max(), 0, -1):
            nodes = np.flatnonzero(self.depth == depth)
            combine.at(by_node, self.parent[nodes], by_node[nodes])
        return by_node

    def _distinct_labels(self) -> Array:
        """Nodes over different leaves never print alike: `Other` under two parents says which one it is."""
        text = self.names.copy()
        text[NULL_NODE] = None
        uses = Counter(text.tolist())
        if len(uses) == len(text):
            return text
        extents = list(zip(self._first_leaf.tolist(), self._leaf_count.tolist(), strict=True))
        shared = [node for node in range(NULL_NODE + 1, len(text)) if uses[text[node]] > 1]
        meanings = Counter(name for name, _ in {(text[node], extents[node]) for node in shared})
        chosen: dict[tuple[str, tuple[int, int]], str] = {}
        for node in shared:
            name, (first, count) = text[node], extents[node]
            is_the_value = count == 1 and self.names[self.leaves[first]] == name
            if name != ROOT and (is_the_value or meanings[name] == 1):
                continue
            if (name, extents[node]) not in chosen:
                parent = self.parent[node]
                label = f'"{name}"' if is_the_value else f"{name} ({text[parent] if parent else 'all'})"
                while label in uses:
                    label += "'"
                uses[label], chosen[name, extents[node]] = 1, label
            text[node] = chosen[name, extents[node]]
        return text
