"""How hard to search. It depends on the size of the work, and never on the machine or the clock."""

import numpy as np

from pg_anon.engine.methods.kam_rct.growth import Growth
from pg_anon.engine.methods.kam_rct.local_search import LocalSearch

SMALL_WORK = 1_000_000  # rows times terms. Past it, a per cent or two of loss is not worth twice the time.


def choose_search(effort: str, k: int, work: int, follows_table: bool) -> tuple[Growth, LocalSearch]:
    """The settings of the two stages.

    Args:
        effort: "normal" or "max".
        k: The least size of a class.
        work: The rows that need a class, times the terms of each.
        follows_table: Must each class resemble the table, as under t-closeness? All candidates then compete for the
            same rare rows, and regrowing each that loses one is slow, so the settings tolerate more.
    """
    listed = max(32, 3 * k)
    is_small = work <= SMALL_WORK
    if effort == "max":
        cooling = np.linspace(0.2, 0, 100 if is_small else 16).tolist()
        search = LocalSearch(neighbours=12, temperatures=(*cooling, 0, 0))
        if follows_table:
            return Growth(listed=2 * listed, visits=128, attempts=3, shared=1.0, tolerance=1.1), search
        shared = max(1 - 64 / k, 0.0) if is_small else 0.5
        return Growth(listed=2 * listed, visits=128, attempts=3, shared=shared, tolerance=1.0), search

    search = LocalSearch(neighbours=8, temperatures=(0, 0))
    if follows_table and is_small:
        return Growth(listed=2 * listed, visits=32, attempts=2, shared=1.0, tolerance=1.3), search
    if follows_table:
        return Growth(listed=listed, visits=16, attempts=1, shared=1.0, tolerance=3.0), search
    if is_small:
        return Growth(listed=listed, visits=64, attempts=2, shared=0.25, tolerance=1.02), search
    search = LocalSearch(neighbours=6, temperatures=(0,))
    return Growth(listed=listed, visits=32, attempts=2, shared=1.0, tolerance=1.1), search
