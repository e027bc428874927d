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


def choose_search(effort: str, k: int, rows: int, terms: int, follows_table: bool) -> tuple[Growth, LocalSearch]:
    """The settings of the two stages.

    Args:
        effort: "normal" or "max".
        k: The least size of a class.
        rows: The rows that need a class.
        terms: The terms of each, as in `points.py`.
        follows_table: Must each class resemble the table, as under t-closeness? All candidates then compete for the
            same rare rows, and regrowing each that loses one is slow, so the settings tolerate more.
    """
    listed = max(32, 3 * k)
    is_small = rows * terms <= SMALL_WORK
    useful_sweeps = 2 + rows // ROWS_PER_SWEEP
    if effort == "max":
        sweeps = min(300 if is_small else 30, useful_sweeps)
        search = LocalSearch(12, _cooling(sweeps, terms, k), rounds=6 if is_small else 3, dissolving=0.5)
        if follows_table:
            return Growth(2 * listed, visits=128, attempts=3, shared=1.0, tolerance=1.1), search
        shared = max(1 - 64 / k, 0.0) if is_small else 0.5
        return Growth(2 * listed, visits=128, attempts=3, shared=shared, tolerance=1.0), search

    if is_small:
        sweep_work = rows * (terms + OVERHEAD) * int(np.clip(k, OVERHEAD, MOST_SWAPS))
        sweeps = int(np.clip(ANNEALING_WORK // sweep_work, 2, min(MOST_SWEEPS, useful_sweeps)))
        search = LocalSearch(8, _cooling(sweeps, terms, k), rounds=2, dissolving=0.3)
        if follows_table:
            return Growth(2 * listed, visits=32, attempts=2, shared=1.0, tolerance=1.3), search
        attempts = 2 if k <= LARGE_K else 3
        return Growth(listed, visits=64, attempts=attempts, shared=0.25, tolerance=1.02), search
    if follows_table:
        search = LocalSearch(8, temperatures=(0, 0), rounds=1, dissolving=0.05)
        return Growth(listed, visits=16, attempts=1, shared=1.0, tolerance=3.0), search
    search = LocalSearch(6, temperatures=(0,), rounds=1, dissolving=0.05)
    return Growth(listed, visits=32, attempts=2, shared=1.0, tolerance=1.1), search


def _cooling(sweeps: int, terms: int, k: int) -> tuple[float, ...]:
    """Falling temperatures, and then a sweep that takes only gains."""
    hottest = HOTTEST / np.sqrt(max(terms, 1) * max(k / LARGE_K, 1))
    return (*np.linspace(hottest, hottest / 4, sweeps).tolist(), 0.0)
