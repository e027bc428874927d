"""A k-d tree over weighted points, for sums and maxima over boxes.

A box is [column, 2]: a first and a last coordinate. Node n has the children 2n and 2n + 1, and the root is node 1.
"""

from typing import NamedTuple

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.jit import inlined, kernel

LEAF_POINTS = 8
DEEPEST = 64
APART, PARTLY, INSIDE = 0, 1, 2


class KdTree(NamedTuple):
    """The points are ordered so that each node has a run of them.

    Attributes:
        points: [point, column]: its coordinate.
        weights: [point]: its weight.
        runs: [node, 2]: its first point, and the one after its last.
        bounds: [node, column, 2]: the box around its points.
        totals: [node]: the weight of its points.
    """

    points: Array
    weights: Array
    runs: Array
    bounds: Array
    totals: Array


def build_tree(points: Array, weights: Array) -> KdTree:
    """The tree over at least one point."""
    leaves = 1 << (max(len(points) // LEAF_POINTS, 1).bit_length() - 1)
    tree = KdTree(
        points=np.array(points, np.int32, order="C"),
        weights=np.array(weights, np.float64),
        runs=np.zeros((2 * leaves, 2), np.int64),
        bounds=np.zeros((2 * leaves, points.shape[1], 2), np.int32),
        totals=np.zeros(2 * leaves),
    )
    _split_nodes(tree)
    return tree


@kernel
def _split_nodes(tree: KdTree) -> None:
    """Halve each node along the column in which it has the greatest share of the root's extent."""
    tree.runs[1, 1] = len(tree.points)
    for node in range(1, len(tree.runs)):
        first, after = tree.runs[node, 0], tree.runs[node, 1]
        tree.totals[node] = tree.weights[first:after].sum()
        widest, most = 0, 0.0
        for column in range(tree.points.shape[1]):
            coordinates = tree.points[first:after, column]
            tree.bounds[node, column, 0], tree.bounds[node, column, 1] = coordinates.min(), coordinates.max()
            extent = tree.bounds[node, column, 1] - tree.bounds[node, column, 0]
            share = extent / (tree.bounds[1, column, 1] - tree.bounds[1, column, 0] + 1)
            if share > most:
                widest, most = column, share
        if 2 * node >= len(tree.runs):
            continue
        order = np.argsort(tree.points[first:after, widest], kind="mergesort") + first
        points, weights = tree.points[order], tree.weights[order]
        for point in range(first, after):
            tree.weights[point] = weights[point - first]
            for column in range(tree.points.shape[1]):
                tree.points[point, column] = points[point - first, column]
        middle = (first + after) // 2
        tree.runs[2 * node, 0], tree.runs[2 * node, 1] = first, middle
        tree.runs[2 * node + 1, 0], tree.runs[2 * node + 1, 1] = middle, after


@inlined
def _position(bounds: Array, node: int, boxes: Array, box: int) -> int:
    """How a node lies to a box."""
    position = INSIDE
    for column in range(boxes.shape[1]):
        first, last = boxes[box, column, 0], boxes[box, column, 1]
        if bounds[node, column, 1] < first or bounds[node, column, 0] > last or first > last:
            return APART
        if bounds[node, column, 0] < first or bounds[node, column, 1] > last:
            position = PARTLY
    return position


@inlined
def _holds(boxes: Array, box: int, points: Array, point: int) -> bool:
    column = 0
    while column < boxes.shape[1] and boxes[box, column, 0] <= points[point, column] <= boxes[box, column, 1]:
        column += 1
    return column == boxes.shape[1]


@inlined
def _pieces(tree: KdTree, boxes: Array, box: int, stack: Array, found: Array) -> int:
    """Fill `found` with the whole nodes and single points that make up a box, and return how many there are.

    Points are numbered on from the nodes.
    """
    nodes = len(tree.runs)
    stack[0] = 1
    depth = 1
    count = 0
    while depth:
        depth -= 1
        node = stack[depth]
        position = _position(tree.bounds, node, boxes, box)
        if position == INSIDE:
            found[count] = node
            count += 1
        elif position == PARTLY and 2 * node < nodes:
            stack[depth], stack[depth + 1] = 2 * node, 2 * node + 1
            depth += 2
        elif position == PARTLY:
            for point in range(tree.runs[node, 0], tree.runs[node, 1]):
                found[count] = nodes + point
                count += _holds(boxes, box, tree.points, point)
    return count


@kernel
def weigh(tree: KdTree, boxes: Array) -> Array:
    """[box]: the weight of the points inside it."""
    stack, found = np.empty(DEEPEST, np.int64), np.empty(len(tree.points) + 1, np.int64)
    nodes = len(tree.runs)
    weights = np.zeros(len(boxes))
    for box in range(len(boxes)):
        for piece in found[: _pieces(tree, boxes, box, stack, found)]:
            weights[box] += tree.totals[piece] if piece < nodes else tree.weights[piece - nodes]
    return weights


@kernel
def highest_sums(tree: KdTree, boxes: Array, amounts: Array) -> Array:
    """Add each box's amount to every point inside it. [box]: the highest sum that one of its points then has."""
    stack, found = np.empty(DEEPEST, np.int64), np.empty(len(tree.points) + 1, np.int64)
    nodes = len(tree.runs)
    sums = np.zeros(nodes + len(tree.points))
    for box in range(len(boxes)):
        for piece in found[: _pieces(tree, boxes, box, stack, found)]:
            sums[piece] += amounts[box]
    # Each node hands down what it was given, and then takes the highest sum under it.
    for node in range(2, nodes):
        sums[node] += sums[node // 2]
    for node in range(nodes - 1, 0, -1):
        if 2 * node < nodes:
            sums[node] = max(sums[2 * node], sums[2 * node + 1])
            continue
        given = sums[node]
        for point in range(nodes + tree.runs[node, 0], nodes + tree.runs[node, 1]):
            sums[point] += given
            sums[node] = max(sums[node], sums[point])
    highest = np.zeros(len(boxes))
    for box in range(len(boxes)):
        for piece in found[: _pieces(tree, boxes, box, stack, found)]:
            highest[box] = max(highest[box], sums[piece])
    return highest
