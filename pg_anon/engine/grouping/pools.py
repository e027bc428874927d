"""Pools: the sets of rows that `level` and `max_level` keep apart. No class has rows of two pools."""

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.encode.axis import Axis
from pg_anon.engine.encode.table import Table
from pg_anon.engine.rows import class_count, compact, members, number_equal_rows


def is_capped(axis: Axis) -> bool:
    """Does the policy stop this column's labels short of `*`?"""
    return axis.highest_level < axis.height


def has_pools(table: Table) -> bool:
    """Is any column capped? If not, all the rows are one pool."""
    return any(is_capped(axis) for axis in table.axes)


def find_pools(table: Table) -> Array:
    """[row]: a number that is equal for the rows with equal bands at the highest level of each capped column."""
    if not has_pools(table):
        return np.zeros(len(table), np.int32)
    return number_equal_rows(_highest_bands(table.axes, table.cells))[0]


def rows_by_pool(table: Table) -> list[Array]:
    """The rows of each pool, in their given order."""
    pools = find_pools(table)
    rows, starts = members(pools, class_count(pools))
    return np.split(rows, starts[1:-1])


def pools_of_boxes(axes: list[Axis], low: Array, high: Array) -> Array:
    """[box]: like `find_pools`, for boxes given by their first and last cells, none of them empty.

    A series can have labels from before its policy had a cap, and labels never narrow. The boxes that reach past one
    band of a column count as a further band of it.
    """
    if not any(is_capped(axis) for axis in axes):
        return np.zeros(len(low), np.int32)
    first, last = _highest_bands(axes, low), _highest_bands(axes, high)
    return number_equal_rows(np.where(first == last, first + 1, 0))[0]


def keep_pools_apart(table: Table, classes: Array) -> Array:
    """Number the classes from 0, and break each that mixes pools into classes of one row, for the shared repair."""
    classes = compact(classes)
    if not has_pools(table):
        return classes
    pools = find_pools(table)
    count = class_count(classes)
    some_pool = np.zeros(count + 1, np.int32)  # The extra entries take the writes for NO_CLASS.
    some_pool[classes] = pools
    is_mixed = np.zeros(count + 1, bool)
    is_mixed[classes[pools != some_pool[classes]]] = True
    rows = np.flatnonzero(is_mixed[classes] & (classes != NO_CLASS))
    classes[rows] = count + np.arange(len(rows))
    return compact(classes)


def _highest_bands(axes: list[Axis], cells: Array) -> Array:
    """[row, capped column]: the band over its cell at the column's highest level."""
    return np.stack(
        [
            axis.bands(max(axis.highest_level, 0))[cells[:, column]]
            for column, axis in enumerate(axes)
            if is_capped(axis)
        ],
        axis=1,
    )
