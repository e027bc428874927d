"""How hard to search. It depends on the size of the work, and never on the machine or the clock."""

import numpy as np

from pg_anon.engine.methods.kam_rct.grow import Growth
from pg_anon.engine.methods.kam_rct.trade import Trading

SMALL_WORK = 1_000_000  # rows times terms; past it, a per cent or two of loss is not worth twice the time


def choose_search(effort: str, k: int, work: int, has_t: bool) -> tuple[Growth, Trading]:
    """Under t-closeness all candidates compete for the same rare rows, so regrowing each that loses one is slow."""
    listed, small = max(32, 3 * k), work <= SMALL_WORK
    if effort == "max":
        cooling = np.linspace(0.2, 0, 100 if small else 16).tolist()
        shared = 1.0 if has_t else max(1 - 64 / k, 0.0) if small else 0.5
        return Growth(2 * listed, 128, 3, shared, 1.1 if has_t else 1.0), Trading(12, (*cooling, 0, 0))
    if has_t:
        return Growth(2 * listed, 32, 2, 1.0, 1.3) if small else Growth(listed, 16, 1, 1.0, 3.0), Trading(8, (0, 0))
    if small:
        return Growth(listed, 64, 2, 0.25, 1.02), Trading(8, (0, 0))
    return Growth(listed, 32, 2, 1.0, 1.1), Trading(6, (0,))
