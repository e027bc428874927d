"""Every choice of one level for each column, and what a choice costs. A point is a distinct row."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.encode.axis import Axis
from pg_anon.engine.encode.table import Table
from pg_anon.engine.jit import kernel
from pg_anon.engine.methods.full_domain.tallies import Tallies
from pg_anon.engine.privacy.requirement import Requirement
from pg_anon.engine.rows import number_equal_rows

Levels = tuple[int, ...]

GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # This is the multiplier of Fibonacci hashing.
SCREEN_WORK = 2_000  # Screening one class takes about as long as visiting so many array elements.


class Verdict(NamedTuple):
    """What one choice of levels gives."""

    loss: float  # infinite where too many rows are left out, or where it is known not to beat the best
    penalty: float  # the least that suppression adds to the loss here and at all finer levels; may be infinite
    classes: int


class Partition(NamedTuple):
    """The classes at one choice of levels."""

    levels: Levels
    classes: Array  # [point]
    sizes: Array  # [class]: its rows


HOPELESS = Verdict(np.inf, np.inf, 0)


def moved(levels: Levels, column: int, level: int) -> Levels:
    """The same levels, but for one column."""
    return (*levels[:column], level, *levels[column + 1 :])


class Lattice:
    """Tests choices of levels on a table.

    Args:
        table: The quasi-identifiers.
        requirement: What a class must satisfy, or else its rows are left out.
        may_suppress: How many rows may be left out.
        screen: A further test, of the classes' spans and sizes.
    """

    def __init__(
        self,
        table: Table,
        requirement: Requirement,
        may_suppress: int,
        screen: Callable[[Array, Array], Array] | None = None,
    ) -> None:
        self.screen = screen
        self.axes = table.axes
        self.rows = len(table)
        self.k = requirement.k
        self.may_suppress = min(may_suppress, self.rows - 1)
        self.bottom: Levels = (0,) * len(self.axes)
        self.top: Levels = tuple(max(axis.highest_level, 0) for axis in self.axes)

        self.point_of_row, examples = number_equal_rows(table.codes)
        self.point_rows = np.bincount(self.point_of_row).astype(np.int32)
        self.cells = [column[examples] for column in table.codes.T]
        self.cell_rows = [
            np.bincount(cells, self.point_rows, axis.cells) for cells, axis in zip(self.cells, self.axes, strict=True)
        ]
        self.bands = [[axis.bands(level) for level in range(axis.height + 1)] for axis in self.axes]

        total = sum(axis.weight for axis in self.axes) * self.rows
        # cell_costs[column][level][cell] is what one row adds to the loss, and costs[column][level] what all rows do.
        self.cell_costs = [_costs(axis) * (axis.weight / total) for axis in self.axes]
        self.costs: list[list[float]] = [
            (costs * rows).sum(axis=1).tolist() for costs, rows in zip(self.cell_costs, self.cell_rows, strict=True)
        ]
        self.tallies = Tallies(requirement, self.point_of_row)
        self._work = 0
        heights = tuple(axis.height for axis in self.axes)
        self._whole = Partition(heights, np.zeros(len(examples), np.int32), np.array([self.rows], np.int32))
        self._focus = self._whole

    @property
    def work(self) -> int:
        """About the number of array elements visited so far: a clock that is the same on every machine."""
        return self._work + self.tallies.work

    def cost(self, levels: Levels) -> float:
        """The loss if no row were left out."""
        return sum(costs[level] for costs, level in zip(self.costs, levels, strict=True))

    def focus(self, levels: Levels) -> None:
        """Keep the classes at these levels, so that finer ones need only the columns that differ."""
        self._focus = self._partition(levels) or self._whole

    def row_classes(self, levels: Levels) -> Array:
        """[row]: its class, at levels that `judge` has accepted."""
        partition = self._partition(levels)
        assert partition
        return partition.classes[self.point_of_row]

    def judge(self, levels: Levels, to_beat: float = np.inf) -> Verdict:
        """Test a choice of levels. The costlier models are skipped where the loss cannot get under `to_beat`."""
        partition = self._partition(levels)
        if not partition:
            return HOPELESS
        _, classes, sizes = partition
        passed = sizes >= self.k
        if sizes.sum(where=~passed) <= self.may_suppress:
            self.tallies.test_monotone(classes, passed)
        if self.screen and sizes.sum(where=~passed) <= self.may_suppress:
            passed[passed] = self.screen(self._spans(partition)[passed], sizes[passed])
            self._work += SCREEN_WORK * len(sizes)
        cost = self.cost(levels)
        penalty = self._penalty(partition, passed)
        loss = cost + penalty
        if self.tallies.has_rest and penalty < np.inf:
            if loss >= to_beat and self.may_suppress:
                return Verdict(np.inf, penalty, len(sizes))
            self.tallies.test_rest(classes, passed, sizes, self.may_suppress)
            loss = cost + self._penalty(partition, passed)
            if loss == np.inf and not self.may_suppress:
                # The models are closed under union, so a class that fails here has a part that fails at finer levels.
                return HOPELESS
        return Verdict(loss, penalty, len(sizes))

    def _spans(self, partition: Partition) -> Array:
        """[class, column, 2]: its labels."""
        points = np.empty(len(partition.sizes), np.int64)
        points[partition.classes] = np.arange(len(partition.classes))
        columns = zip(self.axes, partition.levels, self.cells, strict=True)
        return np.stack([axis.spans[level, cells[points]] for axis, level, cells in columns], axis=1)

    def _penalty(self, partition: Partition, passed: Array) -> float:
        """What leaving out the short classes adds to the loss."""
        suppressed = int(partition.sizes.sum(where=~passed))
        if suppressed > self.may_suppress:
            return np.inf
        if not suppressed:
            return 0.0
        points = _short_points(partition.classes, passed, suppressed)
        rows = self.point_rows[points]
        self._work += len(partition.classes) + 4 * len(points) * len(self.axes)
        shown = sum(
            _sum_costs(costs[level], cells, points, rows)
            for costs, level, cells in zip(self.cell_costs, partition.levels, self.cells, strict=True)
        )
        return max(suppressed / self.rows - shown, 0.0)

    def _partition(self, levels: Levels) -> Partition | None:
        """None where there are so many classes that too many must be short."""
        within = all(level <= coarser for level, coarser in zip(levels, self._focus.levels, strict=True))
        start = self._focus if within else self._whole
        most = min(self.rows // self.k + self.may_suppress, len(self.point_rows))
        # A point's key is a number below `size`, with one digit for each column that is refined.
        keys, size = start.classes.astype(np.int64), len(start.sizes)
        for column, level in enumerate(levels):
            if level == start.levels[column]:
                continue
            bands = self.bands[column][level]
            width = int(bands[-1]) + 1
            if size * width >= 2**63:  # Another digit would overflow, so the keys are made dense first.
                classes, sizes = _number(keys, size, self.point_rows, most)
                if not len(sizes):
                    return None
                keys, size = classes.astype(np.int64), len(sizes)
            _extend(keys, width, bands, self.cells[column])
            size *= width
            self._work += len(keys)
        classes, sizes = _number(keys, size, self.point_rows, most)
        self._work += 4 * len(keys)
        return Partition(levels, classes, sizes) if len(sizes) else None


def _costs(axis: Axis) -> Array:
    """[level, cell]. A band that says nothing is printed as `*`."""
    return np.array([np.where(axis.scale.says_nothing(*spans.T), 1, axis.scale.cost(*spans.T)) for spans in axis.spans])


@kernel
def _extend(keys: Array, width: int, bands: Array, cells: Array) -> None:
    """Append each point's band to its key, as a digit of base `width`."""
    for point in range(len(keys)):
        keys[point] = keys[point] * width + bands[np.uint32(cells[point])]


@kernel
def _number(keys: Array, size: int, rows: Array, most: int) -> tuple[Array, Array]:
    """Number the distinct keys below `size` and add up their rows. Gives no sizes if there are more than `most`."""
    bits = 1
    while 1 << bits < min(size, 4 * most):
        bits += 1
    # `slots` is a hash table with linear probing, or is indexed by the key itself where all keys fit.
    slots = np.full(1 << bits, -1, np.int32)
    mask = (1 << bits) - 1
    classes = np.empty(len(keys), np.int32)
    sizes = np.zeros(most, np.int32)
    known = np.empty(most, np.int64)  # [class]: its key
    count = 0
    for point in range(len(keys)):
        key = slot = keys[point]
        if size > len(slots):
            slot = np.int64((np.uint64(key) * GOLDEN) >> np.uint64(64 - bits))
            while slots[slot] >= 0 and known[slots[slot]] != key:
                slot = (slot + 1) & mask
        group = slots[np.uint64(slot)]
        if group < 0:
            if count == most:
                return classes, sizes[:0]
            group = slots[slot] = np.int32(count)
            known[count] = key
            count += 1
        classes[point] = group
        sizes[np.uint32(group)] += rows[point]
    return classes, sizes[:count]


@kernel
def _short_points(classes: Array, passed: Array, most: int) -> Array:
    """The points of the classes that failed, of which there are at most `most`."""
    points = np.empty(most, np.int32)
    count = 0
    for point in range(len(classes)):
        if not passed[np.uint32(classes[point])]:
            points[count] = point
            count += 1
    return points[:count]


@kernel
def _sum_costs(costs: Array, cells: Array, points: Array, rows: Array) -> float:
    total = 0.0
    for index in range(len(points)):
        total += costs[cells[points[index]]] * rows[index]
    return total
