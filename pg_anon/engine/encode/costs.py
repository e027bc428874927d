"""The quasi-identifiers as kernels see them. A class is a box: its first and last cell in each column."""

from typing import NamedTuple

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.encode.axis import Axis
from pg_anon.engine.encode.line import Line
from pg_anon.engine.jit import inlined, kernel


class LabelCosts(NamedTuple):
    """What any label would cost, in flat arrays that hold the cells of all columns one after another.

    Attributes:
        weight: [column]: its weight. They sum to 1.
        height: [column]: the level of `*`, or 0 for a free column, where any run of cells is a label.
        first: [column]: where its cells start: in `low` and `high` if it is free, and else in `band` and `cost`.
        low: [cell]: where it begins, as a share of the column's range. NULL and NaN lie more than 1 away.
        high: [cell]: where it ends.
        band: [cell, level]: the band over it. Levels past the column's height repeat `*`.
        cost: [cell, level]: the loss of that band.
    """

    weight: Array
    height: Array
    first: Array
    low: Array
    high: Array
    band: Array
    cost: Array


def build_label_costs(axes: list[Axis]) -> LabelCosts:
    free = [axis for axis in axes if axis.free]
    banded = [axis for axis in axes if not axis.free]
    first = {
        axis.name: start
        for group in (free, banded)
        for axis, start in zip(group, np.cumsum([0] + [axis.cells for axis in group]), strict=False)
    }
    edges = np.concatenate([np.empty((0, 2)), *(_edges(axis) for axis in free)])
    levels = max([1] + [axis.height for axis in banded]) + 1
    band = np.empty((sum(axis.cells for axis in banded), levels), np.int32)
    cost = np.empty(band.shape)
    for axis in banded:
        cells = slice(first[axis.name], first[axis.name] + axis.cells)
        for level in range(levels):
            band[cells, level] = axis.bands(min(level, axis.height))
            cost[cells, level] = axis.costs(min(level, axis.height))
    weight = np.array([axis.weight for axis in axes], np.float64)
    return LabelCosts(
        weight / weight.sum(),
        np.array([0 if axis.free else max(axis.height, 1) for axis in axes], np.int64),
        np.array([first[axis.name] for axis in axes], np.int64),
        edges[:, 0].copy(),
        edges[:, 1].copy(),
        band,
        cost,
    )


def _edges(axis: Axis) -> Array:
    """[cell, 2]: where each cell of a free axis begins and ends. A cell in a tail reaches to the end of the range."""
    assert isinstance(axis.scale, Line)
    return axis.scale.position[np.stack(axis.open_tails(*axis.spans[0].T), axis=1)]


@inlined
def span_cost(label_costs: LabelCosts, column: int, low: int, high: int) -> float:
    """The weighted loss of the label over the cells from low to high."""
    low, high = low + label_costs.first[column], high + label_costs.first[column]
    if label_costs.height[column] == 0:
        return label_costs.weight[column] * min(label_costs.high[high] - label_costs.low[low], 1.0)
    level = 0
    while label_costs.band[low, level] != label_costs.band[high, level]:
        level += 1
    return label_costs.weight[column] * label_costs.cost[low, level]


@kernel
def boxes(codes: Array, classes: Array, count: int) -> tuple[Array, Array]:
    """The first and last cell of each class in each column. An empty class has its first after its last."""
    low = np.full((count, codes.shape[1]), np.iinfo(np.int32).max, np.int32)
    high = np.full((count, codes.shape[1]), -1, np.int32)
    for row in range(len(classes)):
        group = classes[row]
        if group >= 0:
            for column in range(codes.shape[1]):
                low[group, column] = min(low[group, column], codes[row, column])
                high[group, column] = max(high[group, column], codes[row, column])
    return low, high
