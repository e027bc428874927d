"""Small tables: groupings that try every choice, where the search has too few classes to move rows between."""

from itertools import product
from math import prod

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.grouping.pools import find_pools
from pg_anon.engine.grouping.task import Task
from pg_anon.engine.methods.kam_rct.equal_rows import sort_equal_rows
from pg_anon.engine.rows import class_sizes, compact, number_equal_rows

EXACT_ROWS = 10  # The exact search takes three times as long for each further row.
LEVELS_ROWS = 128
MOST_CHOICES = 1024  # of a level for each column


def exhaustive_groupings(task: Task) -> list[Array]:
    """The grouping of a table that is small enough to try every choice, or none. Short classes are to be left out."""
    if len(task.table) > LEVELS_ROWS:
        return []
    order = sort_equal_rows(task.table, task.requirement).order  # Ties must not depend on the source's order.
    search = _best_partition if len(order) <= EXACT_ROWS else _best_levels
    found = search(task.take(order))
    return [] if found is None else [compact(found[np.argsort(order)])]


def _best_partition(task: Task) -> Array | None:
    """The best of all groupings, by dynamic programming over sets of rows. A set is a number with a bit for each."""
    count = len(task.table)
    sets = np.arange(1, 1 << count)
    which, rows = np.nonzero(sets[:, None] >> np.arange(count) & 1)
    losses, satisfies = _judge(task, rows, which.astype(np.int32))
    pools = find_pools(task.table)[rows]
    starts = np.flatnonzero(np.diff(which, prepend=-1))
    satisfies &= np.minimum.reduceat(pools, starts) == np.maximum.reduceat(pools, starts)
    options, losses = sets[satisfies], losses[satisfies]

    # Some class has the first row of a set, so only the options with that row need to be tried.
    least = np.append(0, np.full(len(sets), np.inf))
    first_class = np.zeros(len(least), np.int64)
    for whole in sets[np.bitwise_count(sets) >= task.requirement.k].tolist():
        fitting = np.flatnonzero((options & ~whole == 0) & (options & whole & -whole != 0))
        if len(fitting):
            totals = losses[fitting] + least[whole ^ options[fitting]]
            least[whole] = totals.min()
            first_class[whole] = options[fitting[totals.argmin()]]

    # A row that is left out loses 1. Leaving out more than is allowed is the last resort.
    left_out = count - np.bitwise_count(np.arange(len(least))).astype(np.int64)
    excess = np.maximum(left_out - task.may_suppress, 0)
    whole = int((least + left_out + excess * (count + 1)).argmin())
    classes = np.arange(count, dtype=np.int32)
    while whole:
        members = np.flatnonzero(first_class[whole] >> np.arange(count) & 1)
        classes[members] = members[0]
        whole ^= int(first_class[whole])
    return classes


def _best_levels(task: Task) -> Array | None:
    """The best grouping by one level for each column, as full-domain makes them, but with each class's own labels."""
    count = len(task.table)
    levels = [_distinct_levels(task, column) for column in range(len(task.table.axes))]
    if prod(map(len, levels)) > MOST_CHOICES:
        return None
    pools = find_pools(task.table)
    keys = [np.stack([np.full(count, choice), pools, *bands], axis=1) for choice, bands in enumerate(product(*levels))]
    classes = number_equal_rows(np.concatenate(keys))[0]
    losses, satisfies = _judge(task, np.tile(np.arange(count), len(keys)), classes)
    row_losses = np.where(satisfies, losses / class_sizes(classes), 1)[classes].reshape(-1, count)
    left_out = (~satisfies)[classes].reshape(-1, count).sum(axis=1)
    totals = np.where(left_out <= task.may_suppress, row_losses.sum(axis=1), np.inf)
    return classes.reshape(-1, count)[totals.argmin()] if totals.min() < np.inf else None


def _distinct_levels(task: Task, column: int) -> Array:
    """[level, row]: its band. A free column has no bands, so its range is halved again and again."""
    axis = task.table.axes[column]
    cells = task.table.cells[:, column]
    levels = [axis.bands(level)[cells] for level in range(axis.height + 1)]
    if axis.free:
        costs = task.table.label_costs
        positions = costs.low[costs.first[column] + cells]
        levels += [np.ceil(positions * parts).clip(min=(positions >= 0) * 1) for parts in (2, 4, 8)]
    return np.unique([np.unique(bands, return_inverse=True)[1] for bands in levels], axis=0)


def _judge(task: Task, rows: Array, classes: Array) -> tuple[Array, Array]:
    """For classes of rows that may repeat, [class]: the loss of all its rows; and does it satisfy the requirement?"""
    table = task.table.take(rows)
    spans = table.spans(classes)
    costs = [axis.scale.cost(*spans[:, column].T) for column, axis in enumerate(table.axes)]
    cost = np.average(costs, axis=0, weights=[axis.weight for axis in table.axes])
    return cost * class_sizes(classes), task.requirement.take(rows).met(classes)
