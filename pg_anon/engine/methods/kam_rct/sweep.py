"""One sweep of the local search: each row of some classes makes its best move."""

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.jit import float32, inlined, inner, int64, non_allocating_kernel
from pg_anon.engine.methods.kam_rct.class_state import (
    NO_ROW,
    ClassState,
    classmate,
    measure,
    move_row,
    would_satisfy,
)
from pg_anon.engine.methods.kam_rct.moves import Moves, find_neighbours, list_moves, list_moves_with
from pg_anon.engine.methods.kam_rct.points import Points
from pg_anon.engine.methods.kam_rct.vectors import FAR, add_widths, fill, lesser, place_of_least
from pg_anon.engine.privacy.constraints import Constraints

TRIES = 12  # A row checks so many of its best moves against the requirement.
MOST_MOVES = 32  # for one class in one sweep, since each costs time in proportion to the class's size
LEAST_GAIN = 1e-5  # A move must save this share of the class's loss, which is more than rounding does.
NOISE_OFFSETS = 1 << 14  # The noise is drawn once, and each row reads it from one of so many offsets.
LEHMER_FACTOR, LEHMER_MODULUS = 48271, 2**31 - 1  # the generator that picks those offsets


def draw_noise(moves: Moves, random: np.random.Generator) -> Array:
    """The least of some prices plus this noise is a draw from their Boltzmann distribution, as annealing needs."""
    return -random.gumbel(size=NOISE_OFFSETS + len(moves.row) + 1).astype(np.float32)


@non_allocating_kernel
def sweep(
    points: Points,
    constraints: Constraints,
    state: ClassState,
    bits: Array,
    moves: Moves,
    neighbours: Array,
    visits: Array,
    noise_scales: Array,
    noise: Array,
    random: int,
) -> None:
    """Visit some classes, and let each of their rows make its best move.

    Args:
        points: The block's rows.
        constraints: What every class must go on satisfying.
        state: The block's classes.
        bits: As from `attach.sensitive_bits`.
        moves: Scratch space.
        neighbours: [class, neighbour]: kept between visits, and found anew where the first is NO_CLASS.
        visits: The classes to visit.
        noise_scales: [class]: about how much loss a move of one of its rows may add.
        noise: As from `draw_noise`.
        random: A number from 1 to LEHMER_MODULUS - 1, which picks each row's part of the noise.
    """
    for group in visits:
        row = state.head[group]
        if state.size[group] < 2 or state.cost[group] <= points.base[row]:
            continue
        if neighbours[group, 0] == NO_CLASS:
            find_neighbours(state, points, group, neighbours[group])
        count = list_moves(moves, state, points, neighbours[group], constraints.k)
        noise_scale = noise_scales[group]
        made = 0
        while row != NO_ROW and made < MOST_MOVES and state.size[group] >= 2:
            following = state.after[row]
            can_gain = state.cost_without[row] < state.cost[group] or state.size[group] > constraints.k
            if can_gain or noise_scale > 0:
                random = random * LEHMER_FACTOR % LEHMER_MODULUS
                draws = noise[random % NOISE_OFFSETS :]
                made += _try_moves(points, constraints, state, bits, moves, row, count, noise_scale, draws)
            row = following


@inlined
def _try_moves(
    points: Points,
    constraints: Constraints,
    state: ClassState,
    bits: Array,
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
        if not would_satisfy(state, constraints, group, row, coming):
            _rule_out(change, moves.row, bits, returned)
        elif not would_satisfy(state, constraints, moves.group[target], returned, row):
            start, end = moves.start[target], moves.start[target + 1]
            _rule_out(change[start:end], moves.row[start:end], bits, returned)
        elif source == target or would_satisfy(state, constraints, moves.group[source], coming, int64(NO_ROW)):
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


@inner
def _rule_out(change: Array, rows: Array, bits: Array, refused: int) -> None:
    """After a swap for one row broke the requirement, rule out those for rows with the same sensitive values."""
    if refused != NO_ROW:
        for move in range(len(change)):
            if rows[move] != NO_ROW and bits[rows[move]] & bits[refused]:
                change[move] = FAR
