"""How hard to search. It depends on the size of the work, and never on the machine or the clock."""

import numpy as np

from pg_anon.engine.methods.kam_rct.growth import Growth
from pg_anon.engine.methods.kam_rct.local_search import LocalSearch
from pg_anon.engine.methods.kam_rct.moves import MOST_SWAPS

SMALL_WORK = 1_000_000  # rows times terms. Past it, a per cent or two of loss is not worth twice the time.
ANNEALING_WORK = 45_000_000  # at `normal`, about 0.2 s. A smaller table gets more sweeps in that time.
OVERHEAD = 8  # Pricing a move costs about as much as so many further terms.
MOST_SWEEPS = 100
ROWS_PER_SWEEP = 10  # A few classes settle in a few sweeps, and each sweep has a fixed cost in Python.
LARGE_K = 10  # In a larger class, one row seldom sets an edge alone. Moves then gain less, and growth matters more.
HOTTEST = 0.4  # over the root of the number of terms, and of k / LARGE_K where that is above 1
ALLOWANCE = 1.15  # Dissolving a class may cost a little, since the rows that others gain are then free to move.


def choose_search(effort: str, k: int, rows: int, terms: int, follows_table: bool) -> tuple[Growth, LocalSearch]:
    """The settings of the two stages.

    Args:
        effort: "normal" or "max".
        k: The least size of a class.
        rows: The rows that need a class.
        terms: The terms of each, as in `points.py`.
        follows_table: Must each class resemble the table, as under t-closeness?
    """
    is_max = effort == "max"
    is_small = rows * terms <= SMALL_WORK
    if is_max:
        sweeps = (100 if follows_table else 300) if is_small else 30
    elif is_small:
        sweep_work = rows * (terms + OVERHEAD) * int(np.clip(k, OVERHEAD, MOST_SWAPS))
        sweeps = int(np.clip(ANNEALING_WORK // sweep_work, 2, MOST_SWEEPS))
    else:
        sweeps = 0
    temperatures = _cooling(min(sweeps, 2 + rows // ROWS_PER_SWEEP), terms, k)
    listed = max(32, 3 * k)
    neighbours = 12 if is_max else 8

    if follows_table:
        # All candidates compete for the same rare rows, so careful growth is slow and gains little. And the cheap
        # classes hold rows that the costly ones need, so the local search visits them all.
        if not sweeps:
            growth = Growth(listed, visits=16, attempts=1, shared=1.0, tolerance=3.0)
            return growth, LocalSearch(neighbours, (0, 0), rounds=1, dissolving=0.3, allowance=1, focused=False)
        growth = Growth(listed, visits=32, attempts=1, shared=1.0, tolerance=1.3 if is_max else 2.0)
        rounds = 10 if is_max else 4
        return growth, LocalSearch(neighbours, temperatures, rounds, dissolving=1, allowance=1, focused=False)
    if is_max:
        shared = max(1 - 64 / k, 0.0) if is_small else 0.5
        growth = Growth(2 * listed, visits=128, attempts=3, shared=shared, tolerance=1.0)
        return growth, LocalSearch(
            neighbours, temperatures, rounds=6, dissolving=0.5, allowance=ALLOWANCE, focused=True
        )
    if is_small:
        growth = Growth(listed, visits=64, attempts=2 if k <= LARGE_K else 3, shared=0.25, tolerance=1.02)
        return growth, LocalSearch(
            neighbours, temperatures, rounds=2, dissolving=0.3, allowance=ALLOWANCE, focused=True
        )
    growth = Growth(listed, visits=32, attempts=2, shared=1.0, tolerance=1.1)
    return growth, LocalSearch(6, temperatures, rounds=1, dissolving=0.05, allowance=1.05, focused=True)


def _cooling(sweeps: int, terms: int, k: int) -> tuple[float, ...]:
    """Falling temperatures for so many sweeps, and then one more sweep that takes only gains."""
    hottest = HOTTEST / np.sqrt(max(terms, 1) * max(k / LARGE_K, 1))
    return (*np.linspace(hottest, hottest / 4, sweeps).tolist(), 0.0)
