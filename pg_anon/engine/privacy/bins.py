"""Bands for a numeric sensitive column: 50,000 and 50,010 are two values and one secret."""

import numpy as np

from pg_anon.columns import Array

MOST_GROUPS = 400  # the search is exact over this many runs of neighbouring values
OUTLIERS = 0.005  # this share at each end is pulled in, or a few extreme values would take every band


def kmeans_edges(values: Array, counts: Array, bands: int) -> list[float]:
    """The edges between one-dimensional k-means clusters of sorted, distinct values, by dynamic programming."""
    finite = np.isfinite(values) & (counts > 0)
    values, counts = values[finite], counts[finite]
    if len(values) < 2:
        return []
    running = np.cumsum(counts)
    least, most = values[np.searchsorted(running, running[-1] * np.array([OUTLIERS, 1 - OUTLIERS]))]
    pulled = values.clip(least, most) if ((values >= least) & (values <= most)).sum() >= bands else values
    scaled = (pulled / 2 - pulled[0] / 2) / (pulled[-1] / 2 - pulled[0] / 2 or 1)  # by halves, which cannot overflow

    cuts = np.unique(np.linspace(0, len(values), min(len(values), MOST_GROUPS) + 1).round().astype(int))
    rows, sums, squares = (np.append(0, np.cumsum(counts * scaled**power))[cuts] for power in range(3))
    with np.errstate(divide="ignore", invalid="ignore"):  # [i, j]: the squared error of one band from cut i to cut j
        error = squares - squares[:, None] - (sums - sums[:, None]) ** 2 / (rows - rows[:, None])
    error[np.tril_indices(len(cuts))] = np.inf

    best, previous = error[0], []
    for _ in range(min(bands, len(cuts) - 1) - 1):
        totals = best[:, None] + error
        previous.append(totals.argmin(axis=0))
        best = totals.min(axis=0)
    starts, end = [], len(cuts) - 1
    for choice in reversed(previous):
        end = choice[end]
        starts.append(cuts[end])
    return sorted({_round_edge(float(values[start - 1]), float(values[start])) for start in starts})


def _round_edge(below: float, above: float) -> float:
    """The number of fewest digits in the middle half of the gap between two bands."""
    middle, reach = below / 2 + above / 2, above / 4 - below / 4
    rounded = (0.0, *(float(f"{middle:.{digits}e}") for digits in range(17)))
    return next((edge for edge in rounded if abs(edge - middle) <= reach and edge > below), above)
