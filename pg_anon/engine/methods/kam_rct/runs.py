"""One column: the best cut of the sorted rows into runs, by dynamic programming.

For k-anonymity on a line, some best grouping consists of runs of fewer than 2k rows. Where sensitive values, people
or a hierarchy come in, the best runs are only a good guess, so the caller compares them with what the search found.
"""

from itertools import islice

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.encode.costs import LabelCosts, span_cost
from pg_anon.engine.encode.table import Table
from pg_anon.engine.grouping.pools import find_pools
from pg_anon.engine.grouping.task import Task
from pg_anon.engine.jit import non_allocating_kernel
from pg_anon.engine.methods.kam_rct.equal_rows import sort_equal_rows
from pg_anon.engine.privacy.constraints import Constraints, shortfall

LONGEST_RUN = 3  # times k, which leaves room for a run that needs more rows to be diverse
CUTS_PER_CLASS = 64  # For a larger k only some places are tried as cuts, so that the time stays linear.
CUTS_PER_CALL = 50_000  # Python cannot interrupt a kernel, so it gets control back after so many.


def only_column(table: Table) -> int | None:
    """The column in which the rows of a pool differ, if there is exactly one."""
    varying = (
        column
        for column, axis in enumerate(table.axes)
        if axis.highest_level > 0 and (table.cells[:, column] != table.cells[0, column]).any()
    )
    first_two = list(islice(varying, 2))
    return first_two[0] if len(first_two) == 1 else None


def best_runs(task: Task, column: int) -> Array:
    """[row]: its run along a column. A pool that cannot be cut into runs that satisfy the requirement is one class."""
    table, k = task.table, task.requirement.k
    pools = find_pools(table)
    order = sort_equal_rows(table, task.requirement).order
    order = order[np.argsort(pools[order], kind="stable")]
    cells = table.codes[order, column]
    pool_starts = np.flatnonzero(np.diff(pools[order], prepend=-1))
    cuts = np.union1d(_widest_gaps(table, column, cells, k // CUTS_PER_CLASS + 1), [*pool_starts, len(order)])

    # A run ends at each cut but the first. `earliest` is the cut at which the pool of that run starts.
    earliest = np.searchsorted(cuts, pool_starts[np.searchsorted(pool_starts, cuts) - 1])
    previous = earliest.copy()
    least = np.full(len(cuts), np.inf)
    constraints = task.requirement.constraints
    for first in range(1, len(cuts), CUTS_PER_CALL):
        ends = np.arange(first, min(first + CUTS_PER_CALL, len(cuts)))
        _extend(table.label_costs, constraints, column, order, cells, cuts, earliest, ends, least, previous)

    starts_a_run = np.zeros(len(order), bool)
    cut = len(cuts) - 1
    while cut:
        cut = previous[cut]
        starts_a_run[cuts[cut]] = True
    classes = np.empty(len(order), np.int32)
    classes[order] = np.cumsum(starts_a_run) - 1
    return classes


def _widest_gaps(table: Table, column: int, cells: Array, stride: int) -> Array:
    """In each stretch of `stride` sorted rows, the place with the widest gap to the row before."""
    axis = table.axes[column]
    gaps = np.diff(cells, prepend=cells[0]).astype(np.float64)
    if axis.free:
        positions = table.label_costs.low[table.label_costs.first[column] + cells]
        gaps = np.diff(positions, prepend=positions[0])
    stretches = np.pad(gaps, (0, -len(gaps) % stride)).reshape(-1, stride)
    return np.arange(len(stretches)) * stride + stretches.argmax(axis=1)


@non_allocating_kernel
def _extend(
    label_costs: LabelCosts,
    constraints: Constraints,
    column: int,
    order: Array,
    cells: Array,
    cuts: Array,
    earliest: Array,
    ends: Array,
    least: Array,
    previous: Array,
) -> None:
    """For each of some cuts, find the least loss of its pool's rows before it, and where their last run starts."""
    for end in ends:
        for start in range(end - 1, earliest[end] - 1, -1):
            size = cuts[end] - cuts[start]
            if size > LONGEST_RUN * constraints.k:
                break
            if size < constraints.k:
                continue
            before = 0.0 if start == earliest[end] else least[start]
            loss = before + size * span_cost(label_costs, column, cells[cuts[start]], cells[cuts[end] - 1])
            if loss < least[end] and not shortfall(constraints, order[cuts[start] : cuts[end]]):
                least[end] = loss
                previous[end] = start
