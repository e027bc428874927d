"""Improving the classes of one block: dissolving costly ones, and annealing moves of rows between near ones."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.grouping.executor import stop_if_cancelled
from pg_anon.engine.methods.kam_rct.attach import attach_rows, dissolve_classes, sensitive_bits
from pg_anon.engine.methods.kam_rct.class_state import ClassState, new_class_state
from pg_anon.engine.methods.kam_rct.moves import new_moves
from pg_anon.engine.methods.kam_rct.points import Points
from pg_anon.engine.methods.kam_rct.sweep import LEHMER_MODULUS, draw_noise, sweep
from pg_anon.engine.privacy.constraints import Constraints
from pg_anon.engine.rows import class_count, compact

LARGEST_DISSOLVED = 4  # times k. A larger class is that size because the sensitive values demand it.
VISITED = 0.4  # A focused sweep visits a class of the mean cost with this chance, and others in proportion.
SWEEPS_PER_SEARCH = 4  # Finding a class's neighbours costs about as much as a visit, so they are kept so long.


class LocalSearch(NamedTuple):
    neighbours: int  # the near classes that a class exchanges rows with
    temperatures: tuple[float, ...]  # one for each sweep. A move may add about so many times one row's loss.
    rounds: int  # Each round dissolves classes, and then makes its share of the sweeps.
    dissolving: float  # A round tries to dissolve this share of the classes, the costliest first.
    allowance: float  # as for `dissolve_classes`. It rises from 1 to this, which the last round has.
    focused: bool  # Does an annealing sweep visit only some classes, and favour the costly ones?


def improve_block(points: Points, constraints: Constraints, classes: Array, search: LocalSearch, seed: int) -> Array:
    """Each row's class in the best grouping that the local search comes upon.

    Args:
        points: The block's rows.
        constraints: What every class must go on satisfying.
        classes: Classes that satisfy it, with no gaps in their numbers. A row with none first joins one, if it can.
        search: How hard to search.
        seed: For the random numbers.
    """
    if not class_count(classes):
        return classes
    random = np.random.default_rng(seed)
    bits = sensitive_bits(constraints)
    state = new_class_state(points, classes)
    # In sorted order, each of these rows would be nearest to the class that took the last, which would take them all.
    attach_rows(points, constraints, state, bits, random.permutation(np.flatnonzero(classes == NO_CLASS)))

    best_loss, best = state.loss, state.classes.copy()
    if not search.rounds:
        return best
    allowances = np.linspace(search.allowance, 1, search.rounds)[::-1]  # A single round is a last one.
    for allowance, temperatures in zip(allowances, np.array_split(search.temperatures, search.rounds), strict=True):
        costliest = np.argsort(-state.cost, kind="stable")[: int(np.ceil(search.dissolving * len(state.cost)))]
        tried = costliest[state.size[costliest] <= LARGEST_DISSOLVED * constraints.k]
        dissolve_classes(points, constraints, state, bits, tried, allowance)
        state = new_class_state(points, compact(state.classes))
        for loss in _anneal(points, constraints, state, bits, search, temperatures, random):
            if loss < best_loss:
                best_loss, best = loss, state.classes.copy()
    return best


def _anneal(
    points: Points,
    constraints: Constraints,
    state: ClassState,
    bits: Array,
    search: LocalSearch,
    temperatures: Array,
    random: np.random.Generator,
) -> Iterator[float]:
    """Make a sweep at each temperature, and yield the loss before the first and after each."""
    yield state.loss
    count = len(state.head)
    if count == 1:
        return
    neighbours = np.empty((count, min(search.neighbours, count - 1)), np.int64)
    moves = new_moves(neighbours.shape[1], points.x.shape[1])
    noise = draw_noise(moves, random)
    for number, temperature in enumerate(temperatures):
        stop_if_cancelled()
        if number % SWEEPS_PER_SEARCH == 0:
            neighbours[:, 0] = NO_CLASS
        visits = np.arange(count)
        if search.focused and temperature > 0:
            # Most of the loss is in a few classes, and most of what can be saved is too.
            excess = state.cost - points.base[state.head]
            visits = np.flatnonzero(random.random(count) * excess.mean() < VISITED * excess)
        scales = np.float32(temperature) * state.cost
        draw = int(random.integers(1, LEHMER_MODULUS))
        sweep(points, constraints, state, bits, moves, neighbours, visits, scales, noise, draw)
        yield state.loss
