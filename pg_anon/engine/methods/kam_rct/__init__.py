"""k-anonymity by clustering restrained by a threshold."""

import numpy as np

from pg_anon.engine.methods import Grouping, Task
from pg_anon.engine.rows import number_equal_rows
from pg_anon.engine.settle import _near_order


def group(task: Task) -> Grouping:
    """Runs of k rows, in an order that keeps near rows together."""
    table, needs = task.table, task.requirement.needs
    if not len(table):
        return Grouping(np.empty(0, np.int32))
    others = [extra.reshape(len(table), -1) + 1 for extra in (needs.band, needs.value, needs.person) if extra.size]
    rows = np.argsort(number_equal_rows(np.column_stack([table.codes, *others]))[0])
    classes = np.empty(len(table), np.int32)
    classes[_near_order(table.space, table.codes, table.codes, rows)] = np.arange(len(table)) // needs.k
    task.advance(1.0)
    return Grouping(classes)
