"""The two methods that the KAM-RCT paper compares itself with, built from the engine's parts. Both meet only k."""

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.encode.costs import LabelCosts, span_cost
from pg_anon.engine.encode.table import Table
from pg_anon.engine.jit import kernel
from pg_anon.engine.rows import compact, number_equal_rows


def gaa_cp(table: Table, k: int, seed: int) -> Array:
    """Jiang et al.: seed a class at random, and add the row that raises its loss least until it holds k."""
    order = np.random.default_rng(seed).permutation(len(table))
    return _gaa_cp(table.label_costs, table.codes, np.array([axis.cells for axis in table.axes]), order, k)


def kaca(table: Table, k: int, seed: int) -> Array:
    """Li, Wong, Fu and Pei: merge a random short class with the one that distorts least. Numbers need hierarchies."""
    if any(axis.free for axis in table.axes):
        raise ValueError("KACA needs a hierarchy on every column.")
    classes, examples = number_equal_rows(table.codes)
    order = np.random.default_rng(seed).permutation(len(examples))
    cells = np.array([axis.cells for axis in table.axes])
    return compact(_kaca(table.label_costs, table.codes[examples], cells, classes, order, k))


@kernel
def _gaa_cp(label_costs: LabelCosts, codes: Array, cells: Array, order: Array, k: int) -> Array:
    count, columns, groups = len(order), codes.shape[1], len(order) // k
    classes, free, rows = np.full(count, NO_CLASS, np.int32), codes[order], order.copy()
    low, high = np.empty((groups, columns), np.int32), np.empty((groups, columns), np.int32)
    costs = np.empty((columns, cells.max()))  # [column, cell]: of the class's label if it took that cell

    for group in range(groups):
        best = count - 1
        low[group], high[group] = free[best], free[best]
        for size in range(1, k + 1):
            low[group], high[group] = np.minimum(low[group], free[best]), np.maximum(high[group], free[best])
            classes[rows[best]], count = group, count - 1
            rows[best], free[best] = rows[count], free[count]
            if size == k:
                break
            for column in range(columns):
                for cell in range(cells[column]):
                    first, last = min(low[group, column], cell), max(high[group, column], cell)
                    costs[column, cell] = span_cost(label_costs, column, first, last)
            least = np.inf
            for place in range(count):
                cost = 0.0
                for column in range(columns):
                    cost += costs[column, np.uint32(free[place, column])]
                if cost < least:
                    best, least = place, cost

    sizes = np.full(groups, k)
    for place in range(count):
        best, least = 0, np.inf
        for group in range(groups):
            added = 0.0
            for column in range(columns):
                first, last, cell = low[group, column], high[group, column], free[place, column]
                added += (sizes[group] + 1) * span_cost(label_costs, column, min(first, cell), max(last, cell))
                added -= sizes[group] * span_cost(label_costs, column, first, last)
            if added < least:
                best, least = group, added
        classes[rows[place]], sizes[best] = best, sizes[best] + 1
        low[best], high[best] = np.minimum(low[best], free[place]), np.maximum(high[best], free[place])
    return classes


@kernel
def _kaca(label_costs: LabelCosts, codes: Array, cells: Array, classes: Array, order: Array, k: int) -> Array:
    """A class's label is the band over `codes[class]` at `levels[class]`. Its rows are a linked list."""
    columns, per_level = codes.shape[1], 1 / label_costs.height
    levels, sizes = np.zeros_like(codes), np.bincount(classes)
    last, before = np.full(len(codes), -1), np.empty(len(classes), np.int64)
    for row in range(len(classes)):
        before[row], last[classes[row]] = last[classes[row]], row
    meet = np.empty((columns, cells.max()), np.int32)  # [column, cell]: the lowest label over it and the class

    while ((sizes > 0) & (sizes < k)).any():
        for group in order:
            if not 0 < sizes[group] < k:
                continue
            for column in range(columns):
                bands = label_costs.band[label_costs.first[column] :]
                for cell in range(cells[column]):
                    level = levels[group, column]
                    while bands[cell, level] != bands[codes[group, column], level]:
                        level += 1
                    meet[column, cell] = level
            best, taken, least = 0, 0, np.inf
            for other in range(len(codes)):
                if other != group and sizes[other]:
                    rows = k - sizes[group] if sizes[group] + sizes[other] >= 2 * k else sizes[other]
                    distortion = 0.0
                    for column in range(columns):
                        level = max(meet[column, np.uint32(codes[other, column])], levels[other, column])
                        climbed = sizes[group] * (level - levels[group, column]) + rows * (
                            level - levels[other, column]
                        )
                        distortion += climbed * per_level[column]
                    if distortion < least:
                        best, taken, least = other, rows, distortion
            for column in range(columns):
                levels[group, column] = max(meet[column, codes[best, column]], levels[best, column])
            for _ in range(taken):
                row = last[best]
                last[best] = before[row]
                classes[row], before[row], last[group] = group, last[group], row
            sizes[group], sizes[best] = sizes[group] + taken, sizes[best] - taken
    return classes
