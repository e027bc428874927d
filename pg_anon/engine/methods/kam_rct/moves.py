"""The moves that are open to the rows of one class, laid out so that a row can price all of them at once."""

from typing import NamedTuple

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.jit import float32, inlined, inner
from pg_anon.engine.methods.kam_rct.class_state import NO_ROW, ClassState
from pg_anon.engine.methods.kam_rct.points import Points
from pg_anon.engine.methods.kam_rct.vectors import FAR, INFINITY, VECTOR, add_widths, fill, place_of_least

MOST_SWAPS = 48  # with one neighbour
SWAPS_OF_EQUALS = 2  # with a neighbour whose rows are all equal, and so would all cost the same
WIDTH_DISCOUNT = float32(0.8)  # A wide class is near all that it covers, since it can take those rows at no cost.


class Moves(NamedTuple):
    """Each neighbouring class has a run of moves. The first is to take a row, and the others are to swap one."""

    group: Array  # [neighbour]: its class
    start: Array  # [neighbour + 1]: its first move
    neighbour: Array  # [move]
    row: Array  # [move]: the row that the neighbour would give up, or NO_ROW
    x: Array  # [term, move]: that row
    low: Array  # [term, move]: the neighbour's box without it
    high: Array
    size: Array  # [move]: the neighbour's size afterwards
    loss: Array  # [move]: the neighbour's loss now. It is -FAR in padding, which makes the move cost FAR.
    removal: Array  # [move]: the change in that loss if the row leaves and none comes, or FAR if k forbids that
    give: Array  # scratch [move], as are the next two
    take: Array
    change: Array


def new_moves(neighbours: int, terms: int) -> Moves:
    """Allocate room for the moves with so many neighbours. `list_moves` fills it in."""
    room = neighbours * (MOST_SWAPS + 1) + VECTOR
    x, low, high = np.zeros((3, terms, room), np.float32)
    size, loss, removal, give, take, change = np.zeros((6, room), np.float32)
    return Moves(
        group=np.zeros(neighbours, np.int64),
        start=np.zeros(neighbours + 1, np.int64),
        neighbour=np.zeros(room, np.int64),
        row=np.zeros(room, np.int64),
        x=x,
        low=low,
        high=high,
        size=size,
        loss=loss,
        removal=removal,
        give=give,
        take=take,
        change=change,
    )


@inlined
def find_neighbours(state: ClassState, points: Points, group: int, neighbours: Array) -> None:
    """Fill `neighbours` with the classes that are nearest to one."""
    distance = state.price
    for other in range(len(distance)):
        distance[other] = -WIDTH_DISCOUNT * state.cost[other]
    member = state.head[group]
    for term in range(points.x.shape[1]):
        low, high = state.low[term], state.high[term]
        add_widths(distance, low, high, low[group], high[group], points.cap[member, term])
    distance[group] = INFINITY
    for neighbour in range(len(neighbours)):
        neighbours[neighbour] = place_of_least(distance)
        distance[neighbours[neighbour]] = INFINITY


@inlined
def list_moves(moves: Moves, state: ClassState, points: Points, neighbours: Array, k: int) -> int:
    """List the moves with some classes. The count that it gives includes padding."""
    end = 0
    for neighbour, group in enumerate(neighbours):
        has_equal_rows = state.cost[group] <= points.base[state.head[group]]
        end += 1 + min(int(state.size[group]), SWAPS_OF_EQUALS if has_equal_rows else min(k + 2, MOST_SWAPS))
        moves.group[neighbour] = group
        moves.start[neighbour + 1] = end
        list_moves_with(moves, state, points, neighbour, k)
    count = end + -end % VECTOR
    fill(moves.loss[end:count], -FAR)
    fill(moves.removal[end:count], FAR)
    return count


@inner
def list_moves_with(moves: Moves, state: ClassState, points: Points, neighbour: int, k: int) -> None:
    """Fill in one neighbour's run of moves, from its class as it is now."""
    group = moves.group[neighbour]
    start, end = moves.start[neighbour], moves.start[neighbour + 1]
    size, cost = state.size[group], state.cost[group]

    moves.neighbour[start] = neighbour
    moves.row[start] = NO_ROW
    moves.size[start] = size + 1
    moves.loss[start] = size * cost
    moves.removal[start] = FAR
    for term in range(points.x.shape[1]):
        moves.low[term, start], moves.high[term, start] = state.low[term, group], state.high[term, group]

    row = state.head[group]
    unlisted = size - (end - start - 1)
    for move in range(start + 1, end):
        # Where there is no room for all the rows, those inside the box are passed over: their leaving saves least.
        while unlisted > 0 and state.cost_without[row] >= cost:
            row = state.after[row]
            unlisted -= 1
        if row == NO_ROW:
            moves.loss[move] = -FAR
            moves.removal[move] = FAR
            continue
        moves.neighbour[move] = neighbour
        moves.row[move] = row
        moves.size[move] = size
        moves.loss[move] = size * cost
        moves.removal[move] = (size - 1) * state.cost_without[row] - size * cost if size > k else FAR
        for term in range(points.x.shape[1]):
            moves.x[term, move] = points.x[row, term]
            moves.low[term, move] = state.low_without[row, term]
            moves.high[term, move] = state.high_without[row, term]
        row = state.after[row]
