"""Pools: the sets of rows that `level` and `max_level` keep apart. No class has rows of two pools."""

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.encode.axis import Axis
from pg_anon.engine.encode.table import Table
from pg_anon.engine.rows import number_equal_rows


def is_capped(axis: Axis) -> bool:
    """Does the policy stop this column's labels short of `*`?"""
    return axis.highest_level < axis.height


def find_pools(table: Table) -> Array:
    """[row]: a number that is equal for the rows with equal bands at the highest level of each capped column."""
    bands = [
        axis.bands(max(axis.highest_level, 0))[table.cells[:, column]]
        for column, axis in enumerate(table.axes)
        if is_capped(axis)
    ]
    if not bands:
        return np.zeros(len(table), np.int32)
    return number_equal_rows(np.stack(bands, axis=1))[0]
