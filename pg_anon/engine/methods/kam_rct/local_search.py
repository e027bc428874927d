"""Moving rows between the near classes of one block, where that lowers the loss and keeps the requirement."""

from typing import NamedTuple

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.jit import float32, inlined, int64, non_allocating_kernel
from pg_anon.engine.methods.kam_rct.attach import attach, sensitive_bits
from pg_anon.engine.methods.kam_rct.class_state import (
    NO_ROW,
    ClassState,
    classmate,
    link_classes,
    measure,
    move_row,
    new_class_state,
    would_satisfy,
)
from pg_anon.engine.methods.kam_rct.moves import Moves, list_moves, list_moves_with, new_moves
from pg_anon.engine.methods.kam_rct.points import Points
from pg_anon.engine.methods.kam_rct.vectors import FAR, add_widths, fill, lesser, place_of_least
from pg_anon.engine.privacy.constraints import Constraints

TRIES = 8  # A row checks so many of its best moves against the requirement.
MOST_MOVES = 32  # for one class in one sweep, since each costs time in proportion to the class's size
LEAST_GAIN = 1e-5  # A move must save this share of the class's loss, which is more than rounding does.
NOISE_OFFSETS = 1 << 14  # The noise is drawn once, and each row reads it from one of so many offsets.
LEHMER_FACTOR, LEHMER_MODULUS = 48271, 2**31 - 1  # the generator that picks those offsets


class LocalSearch(NamedTuple):
    neighbours: int  # the near classes that a class exchanges rows with
    temperatures: tuple[float, ...]  # one for each sweep. A move may add about so many times one row's loss.


def improve_block(points: Points, constraints: Constraints, classes: Array, search: LocalSearch, seed: int) -> Array:
    """Each row's class after the local search.

    Args:
        points: The block's rows.
        constraints: What every class must go on satisfying.
        classes: Classes that satisfy it, with no gaps in their numbers. A row with none first joins one, if it can.
        search: How hard to search.
        seed: For the random numbers.
    """
    state = new_class_state(points, classes)
    count = len(state.head)
    if not count:
        return state.classes
    moves = new_moves(min(search.neighbours, count - 1), points.x.shape[1])
    random = np.random.default_rng(seed)
    # In sorted order, each of these rows would be nearest to the class that took the last, which would take them all.
    unplaced = random.permutation(np.flatnonzero(classes == NO_CLASS))
    # The least of some prices plus Gumbel noise is a draw from their Boltzmann distribution, as annealing needs.
    noise = -random.gumbel(size=NOISE_OFFSETS + len(moves.row) + 1).astype(np.float32)
    temperatures = np.array(search.temperatures if count > 1 else (), np.float32)
    refused = np.zeros(count, np.int64)
    _improve(points, constraints, state, moves, unplaced, sensitive_bits(constraints), refused, temperatures, noise)
    return state.classes


@non_allocating_kernel
def _improve(
    points: Points,
    constraints: Constraints,
    state: ClassState,
    moves: Moves,
    unplaced: Array,
    bits: Array,
    refused: Array,
    temperatures: Array,
    noise: Array,
) -> None:
    link_classes(state, points)
    for row in unplaced:
        attach(points, constraints, state, row, bits[row], refused, FAR)
    for group in range(len(state.head)):
        if state.size[group] > constraints.k:  # Only such a class can have taken a row.
            measure(state, points, group)

    random = 1
    for temperature in temperatures:
        for group in range(len(state.head)):
            row = state.head[group]
            if state.size[group] < 2 or state.cost[group] <= points.base[row]:
                continue
            count = list_moves(moves, state, points, group, constraints.k)
            made = 0
            while row != NO_ROW and made < MOST_MOVES and state.size[group] >= 2:
                following = state.after[row]
                cost = state.cost[group]
                if temperature > 0 or state.cost_without[row] < cost or state.size[group] > constraints.k:
                    random = random * LEHMER_FACTOR % LEHMER_MODULUS
                    draws = noise[random % NOISE_OFFSETS :]
                    made += _try_moves(points, constraints, state, moves, row, count, temperature * cost, draws)
                row = following


@inlined
def _try_moves(
    points: Points,
    constraints: Constraints,
    state: ClassState,
    moves: Moves,
    row: int,
    count: int,
    noise_scale: float,
    noise: Array,
) -> bool:
    """Make the row's best move that keeps the requirement, and say whether there was one.

    The row goes to a neighbour. In its place comes a row of that neighbour, a row that another neighbour can do
    without, or none.
    """
    group = int64(state.classes[row])
    size = state.size[group]
    loss = size * state.cost[group]

    # First `give` is the neighbour's cost with this row, and `take` is this class's cost with the neighbour's row.
    give, take, change = moves.give[:count], moves.take[:count], moves.change[:count]
    other = classmate(state, row)
    fill(give, points.base[row])
    fill(take, points.base[other])
    for term in range(points.x.shape[1]):
        at, x = points.x[row, term], moves.x[term]
        add_widths(give, moves.low[term], moves.high[term], at, at, points.cap[row, term])
        add_widths(take, x, x, state.low_without[row, term], state.high_without[row, term], points.cap[other, term])

    # Then they become changes in loss, and `take` includes what the neighbour saves if no row comes in return.
    # Each loop writes one array, which lets the compiler use vector instructions.
    for move in range(count):
        give[move] = give[move] * moves.size[move] - moves.loss[move] + noise_scale * noise[move]
    for move in range(count):
        change[move] = give[move] + (take[move] * size - loss)
    for move in range(count):
        take[move] = take[move] * size - loss + moves.removal[move] + noise_scale * noise[move]

    # If a neighbour gives nothing in return, this class shrinks or takes the best row that a third class can give.
    refill = place_of_least(take)
    shrink = float32((size - 1) * state.cost_without[row] - loss) if size > constraints.k else FAR
    for neighbour in range(len(moves.group)):
        own_change = shrink if neighbour == moves.neighbour[refill] else lesser(shrink, take[refill])
        change[moves.start[neighbour]] = give[moves.start[neighbour]] + own_change

    for _ in range(TRIES):
        move = place_of_least(change)
        if change[move] >= noise_scale * noise[count] - loss * LEAST_GAIN:
            break
        change[move] = FAR
        target = source = moves.neighbour[move]
        returned = coming = moves.row[move]
        if returned == NO_ROW and target != moves.neighbour[refill] and take[refill] < shrink:
            source = moves.neighbour[refill]
            coming = moves.row[refill]
        if (
            would_satisfy(state, constraints, group, row, coming)
            and would_satisfy(state, constraints, moves.group[target], returned, row)
            and (source == target or would_satisfy(state, constraints, moves.group[source], coming, int64(NO_ROW)))
        ):
            move_row(state, row, moves.group[target])
            if coming != NO_ROW:
                move_row(state, coming, group)
            measure(state, points, group)
            for neighbour in range(len(moves.group)):
                if neighbour == target or neighbour == source:  # noqa: SIM109 (a tuple takes longer to compile)
                    measure(state, points, moves.group[neighbour])
                    list_moves_with(moves, state, points, neighbour, constraints.k)
            return True
    return False
