"""Bands for a numeric sensitive column. 50,000 and 50,010 are two values, but they tell a reader the same thing."""

import numpy as np

from pg_anon.columns import Array

MOST_RUNS = 400  # The search is exact over this many runs of neighbouring values.
OUTLIERS = 0.005  # This share at each end is pulled in, or a few extreme values would take every band.


def kmeans_edges(values: Array, counts: Array, bands: int) -> list[float]:
    """The edges between one-dimensional k-means clusters, found by dynamic programming.

    Args:
        values: Sorted and distinct.
        counts: [value]: its rows.
        bands: The most clusters to make.
    """
    usable = np.isfinite(values) & (counts > 0)
    values, counts = values[usable], counts[usable]
    if len(values) < 2:
        return []
    cuts = np.unique(np.linspace(0, len(values), min(len(values), MOST_RUNS) + 1).round().astype(int))
    errors = _squared_errors(_scaled(values, counts, bands), counts, cuts)
    starts = cuts[_best_cuts(errors, min(bands, len(cuts) - 1))]
    return sorted({_round_edge(float(values[start - 1]), float(values[start])) for start in starts})


def _scaled(values: Array, counts: Array, bands: int) -> Array:
    """The values from 0 to 1, with the outliers pulled in if that leaves a value for each band."""
    running = np.cumsum(counts)
    lowest, highest = values[np.searchsorted(running, running[-1] * np.array([OUTLIERS, 1 - OUTLIERS]))]
    if ((values >= lowest) & (values <= highest)).sum() >= bands:
        values = values.clip(lowest, highest)
    halves = values / 2  # The difference of two halves cannot overflow.
    return (halves - halves[0]) / (halves[-1] - halves[0] or 1)


def _squared_errors(values: Array, counts: Array, cuts: Array) -> Array:
    """[i, j]: the squared error of one band from cut i to cut j. It is infinite unless i < j."""
    rows, sums, squares = (np.append(0, np.cumsum(counts * values**power))[cuts] for power in range(3))
    with np.errstate(divide="ignore", invalid="ignore"):
        errors = squares - squares[:, None] - (sums - sums[:, None]) ** 2 / (rows - rows[:, None])
    errors[np.tril_indices(len(cuts))] = np.inf
    return errors


def _best_cuts(errors: Array, bands: int) -> list[int]:
    """The cuts at which the second and later bands start, for the least error in all."""
    least = errors[0]  # [j]: the least error of the bands so far, if they end at cut j
    last_starts = []
    for _ in range(bands - 1):
        totals = least[:, None] + errors
        last_starts.append(totals.argmin(axis=0))
        least = totals.min(axis=0)

    chosen = []
    end = len(errors) - 1
    for last_start in reversed(last_starts):
        end = last_start[end]
        chosen.append(end)
    return chosen


def _round_edge(below: float, above: float) -> float:
    """The number of fewest digits in the middle half of the gap between two bands."""
    middle = below / 2 + above / 2
    reach = above / 4 - below / 4
    rounded = (0.0, *(float(f"{middle:.{digits}e}") for digits in range(17)))
    return next((edge for edge in rounded if abs(edge - middle) <= reach and edge > below), above)
