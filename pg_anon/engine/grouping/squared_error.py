"""Lowering the squared error of class means, by swapping and moving rows between near classes.

The methods make labels narrow, and a label depends only on a class's outermost rows. A mean depends on all of them.
No step here breaks the requirement, mixes pools, or widens the label of a column that has no mean.
"""

from typing import NamedTuple

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.encode.axis import Axis
from pg_anon.engine.encode.costs import boxes
from pg_anon.engine.encode.line import FIRST_POINT, Line
from pg_anon.engine.grouping.pools import find_pools
from pg_anon.engine.grouping.task import Task
from pg_anon.engine.jit import allocating_inner, inner, kernel
from pg_anon.engine.privacy.constraints import Constraints, shortfall
from pg_anon.engine.rows import class_count, class_sizes, members

PASSES = {"paper": 0, "normal": 10, "max": 40}
BLOCK = 256  # Neighbours are sought among at most this many classes.
NEIGHBOURS = 12
CANDIDATES = 4  # Of each class in a pair, only this many rows that lean most toward the other may go over.
LEAST_GAIN = 1e-12
NO_ROW = -1


class _Rows(NamedTuple):
    points: Array  # [row, column with a mean]: standardized
    cells: Array  # [row, column]: the cells of the other columns, and the row's pool


class _Classes(NamedTuple):
    centres: Array  # [class, column with a mean]
    low: Array  # [class, column]: the lowest of `_Rows.cells` that it may take
    high: Array


def lower_squared_error(task: Task, classes: Array) -> Array:
    """Each row's class after the search. It changes nothing unless kam-rct releases a mean under tight labels.

    Args:
        task: The rows. t-closeness is measured against the requirement's `released` table as it is.
        classes: Each row's class, which satisfies the requirement, or NO_CLASS.
    """
    policy, table = task.policy, task.table
    has_mean = np.array([policy.columns[axis.name].mean and axis.free for axis in table.axes])
    if policy.method != "kam-rct" or not has_mean.any() or (classes == NO_CLASS).all():
        return classes

    points = np.column_stack([_standardized(table.axes[at], table.cells[:, at]) for at in np.flatnonzero(has_mean)])
    rows = _Rows(points, np.column_stack([table.cells[:, ~has_mean], find_pools(table)]).astype(np.int32))
    count = class_count(classes)
    low, high = boxes(rows.cells, classes, count)
    # A class that has a row with no finite value takes no part.
    is_fixed = class_sizes(classes[np.isnan(points).any(axis=1)], count) > 0
    movable = np.flatnonzero(~is_fixed & (class_sizes(classes, count) > 0))

    classes = classes.astype(np.int32)
    random = np.random.default_rng(policy.seed)
    for _ in range(PASSES[policy.effort]):
        state = _Classes(_centres(points, classes, count), low, high)
        in_order, starts = members(classes, count)
        for block in _blocks(state.centres, movable, random):
            _improve_block(task.requirement.constraints, rows, state, block, in_order, starts, classes)
    return classes


def _standardized(axis: Axis, cells: Array) -> Array:
    """[row]: the middle of its cell in standard deviations, by the column's weight; NaN if it has no finite value."""
    line = axis.scale
    assert isinstance(line, Line)
    start, end = axis.spans[0].T
    is_finite = (end >= FIRST_POINT) & (start < line.open_high)
    middles = np.where(is_finite, (line.position[start] + line.position[end]) / 2, np.nan)[cells]
    known = middles[~np.isnan(middles)]
    deviation = known.std() if len(known) else 0
    return middles * np.sqrt(axis.weight) / (deviation or 1)


def _centres(points: Array, classes: Array, count: int) -> Array:
    sums = np.column_stack([np.bincount(classes + 1, column, count + 1)[1:] for column in points.T])
    return sums / class_sizes(classes, count).clip(min=1)[:, None]


def _blocks(centres: Array, classes: Array, random: np.random.Generator) -> list[Array]:
    """Sets of near classes. Each cut is across the line through two random classes, so that every pass has others."""
    if len(classes) <= BLOCK:
        return [classes]
    one, other = centres[random.choice(classes, 2, replace=False)]
    half = len(classes) // 2
    ordered = classes[np.argpartition(centres[classes] @ (one - other), half)]
    return _blocks(centres, ordered[:half], random) + _blocks(centres, ordered[half:], random)


@kernel
def _improve_block(
    constraints: Constraints, rows: _Rows, state: _Classes, block: Array, in_order: Array, starts: Array, classes: Array
) -> None:
    """Let each class of a block trade with its nearest. Class c starts with in_order[starts[c] : starts[c + 1]]."""
    held = [in_order[starts[each] : starts[each + 1]].copy() for each in block]
    distances = np.empty(len(block))
    for one in range(len(block)):
        for other in range(len(block)):
            can_trade = other != one and _overlap(state, block[one], block[other])
            distances[other] = (
                _distance(state.centres[block[one]], state.centres[block[other]]) if can_trade else np.inf
            )
        for other in _lowest(distances, NEIGHBOURS):
            held[one], held[other] = _trade(constraints, rows, state, block[one], block[other], held[one], held[other])
    for one in range(len(block)):
        for row in held[one]:
            classes[row] = block[one]


@allocating_inner
def _trade(
    constraints: Constraints, rows: _Rows, state: _Classes, one: int, other: int, ours: Array, theirs: Array
) -> tuple[Array, Array]:
    """The rows of two classes after the best swap or move that keeps the requirement, if any lowers the error."""
    best, least = (ours, theirs), -LEAST_GAIN
    incoming = _candidates(rows, state, theirs, other, one)
    for given in _candidates(rows, state, ours, one, other):
        for taken in incoming:
            size = len(ours) + (taken != NO_ROW) - (given != NO_ROW)
            if min(size, len(ours) + len(theirs) - size) < constraints.k:
                continue
            change = _change(rows.points, state.centres[one], len(ours), given, taken)
            change += _change(rows.points, state.centres[other], len(theirs), taken, given)
            if change < least:
                traded = _exchanged(ours, given, taken), _exchanged(theirs, taken, given)
                if shortfall(constraints, traded[0]) == 0 and shortfall(constraints, traded[1]) == 0:
                    best, least = traded, change
    if least < -LEAST_GAIN:
        _set_centre(state.centres[one], rows.points, best[0])
        _set_centre(state.centres[other], rows.points, best[1])
    return best


@allocating_inner
def _candidates(rows: _Rows, state: _Classes, held: Array, home: int, away: int) -> Array:
    """The rows of one class that fit best into another, and then NO_ROW, which turns a swap into a move."""
    costs = np.empty(len(held))
    for place, row in enumerate(held):
        costs[place] = _distance(rows.points[row], state.centres[away]) - _distance(
            rows.points[row], state.centres[home]
        )
        for column in range(rows.cells.shape[1]):
            if not state.low[away, column] <= rows.cells[row, column] <= state.high[away, column]:
                costs[place] = np.inf
    places = _lowest(costs, CANDIDATES)
    found = np.full(len(places) + 1, NO_ROW, np.int32)
    for index, place in enumerate(places):
        found[index] = held[place]
    return found


@inner
def _change(points: Array, centre: Array, size: int, leaving: int, joining: int) -> float:
    """How much a class's squared error grows as one row leaves and another joins. Either may be NO_ROW."""
    size += (joining != NO_ROW) - (leaving != NO_ROW)
    change = 0.0
    for column in range(len(centre)):
        left = 0.0 if leaving == NO_ROW else points[leaving, column] - centre[column]
        joined = 0.0 if joining == NO_ROW else points[joining, column] - centre[column]
        change += joined * joined - left * left - (joined - left) * (joined - left) / size
    return change


@allocating_inner
def _exchanged(held: Array, leaving: int, joining: int) -> Array:
    after = np.empty(len(held) + 1, np.int32)
    size = 0
    for row in held:
        if row != leaving:
            after[size] = row
            size += 1
    after[size] = joining
    return after[: size + (joining != NO_ROW)]


@allocating_inner
def _lowest(costs: Array, count: int) -> Array:
    """The places of up to `count` lowest finite costs, lowest first. It overwrites those costs."""
    places = np.empty(count, np.int64)
    for found in range(count):
        best = 0
        for place in range(len(costs)):
            if costs[place] < costs[best]:
                best = place
        if costs[best] == np.inf:
            return places[:found]
        places[found] = best
        costs[best] = np.inf
    return places


@inner
def _overlap(state: _Classes, one: int, other: int) -> bool:
    """Could any row lie within the bounds of both classes?"""
    for column in range(state.low.shape[1]):
        if state.low[one, column] > state.high[other, column] or state.low[other, column] > state.high[one, column]:
            return False
    return True


@inner
def _set_centre(centre: Array, points: Array, held: Array) -> None:
    for column in range(len(centre)):
        total = 0.0
        for row in held:
            total += points[row, column]
        centre[column] = total / len(held)


@inner
def _distance(one: Array, other: Array) -> float:
    """The squared Euclidean distance."""
    total = 0.0
    for column in range(len(one)):
        total += (one[column] - other[column]) * (one[column] - other[column])
    return total
