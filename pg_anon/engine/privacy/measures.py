"""The arithmetic of the privacy models, on the counts of one class. The SQL checks share none of it, on purpose.

A gap is 0 where the class satisfies the model. Otherwise it is about the number of other rows that the class lacks.
`bands` and `counts` are as `tally` gives them, and `ceiling` and `floor` are indexed by band.
"""

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.jit import allocating_inner, inner
from pg_anon.engine.privacy.counting import sort_codes

HARMLESS = np.inf  # This is the ceiling of a harmless band, and of no other.
ROUNDING = 1e-11  # SQL allows more than this, so what passes here passes there.
LOWEST_CEILING = 1e-6  # It keeps a gap finite for a band that the released table lacks.


@inner
def ceiling_gap(bands: Array, counts: Array, ceiling: Array, total: int) -> float:
    """No band may fill more of the class than its ceiling."""
    gap = 0.0
    for index in range(len(bands)):
        share = ceiling[bands[index]]
        excess = counts[index] - share * total
        if excess > ROUNDING * counts[index]:
            gap = max(gap, excess / max(share, LOWEST_CEILING))
    return gap


@inner
def floor_gap(bands: Array, counts: Array, floor: Array, floored_bands: int, harmful_rows: int) -> float:
    """Each band must fill its floor of the class's harmful rows. `floored_bands` of them have a floor above 0."""
    gap = float(floored_bands)
    for index in range(len(bands)):
        if floor[bands[index]] > 0:
            gap -= 1
    for index in range(len(bands)):
        gap += max(floor[bands[index]] * harmful_rows - counts[index], 0.0)
    return gap


@inner
def entropy_gap(bands: Array, counts: Array, ceiling: Array, l: int, total: int) -> float:
    """The entropy must reach ln(l), once the harmless counts are cut down to the cap that makes it highest.

    That cap is e to the power of the mean of ln(count) over the rows that are not cut. Each round leaves out the
    harmless bands above the last cap, which can only lower it, until it stays the same.
    """
    cap = np.inf
    while True:
        uncut_rows = cut_bands = 0
        weighted = 0.0
        has_harmless = False
        for index in range(len(bands)):
            is_harmless = ceiling[bands[index]] == HARMLESS
            has_harmless |= is_harmless
            if is_harmless and counts[index] > cap:
                cut_bands += 1
            else:
                uncut_rows += counts[index]
                weighted += counts[index] * np.log(counts[index])
        new_cap = np.exp(weighted / uncut_rows)
        if not has_harmless or new_cap >= cap:
            break
        cap = new_cap
    lack = np.log(l) - np.log(uncut_rows / new_cap + cut_bands)
    return total * lack if lack > ROUNDING else 0.0


@allocating_inner
def recursive_gap(counts: Array, top: int, l: int, c: float) -> float:
    """`top`, the count of the commonest harmful band, must stay under c times the tail.

    The tail is what remains without that band and without the l - 2 commonest of the others.
    """
    tail = 0
    if len(counts) >= l:
        rising = np.empty(len(counts), np.int32)
        for index in range(len(counts)):
            rising[index] = counts[index]
        sort_codes(rising)
        for index in range(len(counts) - l + 1):
            tail += rising[index]
        tail += max(rising[len(counts) - l + 1] - top, 0)
    return 0.0 if top < c * tail else top / c - tail + 0.5


@inner
def equal_distance(ranks: Array, counts: Array, below: Array, total: int) -> float:
    """The earth mover's distance where all values are equally far apart: the sum of the shares beyond the table's.

    `ranks` has the harmful values only, and `total` counts the harmless rows too.
    """
    moved = 0.0
    for index in range(len(ranks)):
        table_share = below[ranks[index] + 1] - below[ranks[index]]
        moved += max(counts[index] / total - table_share, 0.0)
    return moved


@inner
def ordered_distance(ranks: Array, counts: Array, below: Array, area: Array, total: int) -> float:
    """The earth mover's distance over ranks: the mean difference between the class's and the table's cumulative shares.

    Where some values are harmless, it is the distance among the harmful rows times their share of the class,
    or the amount by which that share exceeds the table's if that is more.
    """
    rank_count = len(below) - 1
    table_share = below[rank_count]
    harmful_rows = 0
    for count in counts:
        harmful_rows += count
    class_share = harmful_rows / total
    if harmful_rows == 0 or table_share == 0:
        return class_share

    # Between two of the class's values its cumulative share is flat, and the table's crosses it at most once.
    moved = 0.0
    start = seen = 0
    for index in range(len(ranks) + 1):
        end = ranks[index] if index < len(ranks) else rank_count
        held = seen / harmful_rows * table_share
        crossing, beyond = start, end
        while crossing < beyond:
            middle = (crossing + beyond) // 2
            if below[middle + 1] <= held:
                crossing = middle + 1
            else:
                beyond = middle
        moved += held * (2 * crossing - start - end) + area[start] + area[end] - 2 * area[crossing]
        start = end
        if index < len(ranks):
            seen += counts[index]
    return max(class_share * moved / table_share / max(rank_count - 1, 1), class_share - table_share)
