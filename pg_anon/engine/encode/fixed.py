"""Choosing the one level at which each column shows under `labels = "fixed"`.

Finer bands tell more, but make more rows rare, and a rare row shows `*`. Grouping the table for each choice of levels
would take too long, so the stars are estimated as if the columns were independent.
"""

from collections.abc import Collection

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.encode.table import Table

SAMPLE_CELLS = 20_000
MOST_BLUR = 0.9


def choose_levels(table: Table, undecided: Collection[str], k: int) -> list[int]:
    """A level for each column.

    All start at their widest bands, and take turns to go one level finer while that pays. Starting from the finest
    would let the first columns use up all the detail that k allows.

    Args:
        table: With every level that the policy allows.
        undecided: The columns to choose for. The others stay at level 0.
        k: The fewest rows in a class.
    """
    if not undecided or not len(table):
        return [0] * len(table.axes)
    estimate = _Estimate(table, k)
    untried = [
        estimate.useful_levels(column, axis.highest_level) if axis.name in undecided else [0]
        for column, axis in enumerate(table.axes)
    ]
    levels = [finer.pop() for finer in untried]
    cost = estimate.cost(levels)
    moved = True
    while moved:
        moved = False
        for column, finer in enumerate(untried):
            if finer and (new_cost := estimate.cost([*levels[:column], finer[-1], *levels[column + 1 :]])) <= cost:
                levels[column] = finer.pop()
                cost = new_cost
                moved = True
    return levels


class _Estimate:
    """What a choice of levels would cost, from the share of the rows in each band alone."""

    def __init__(self, table: Table, k: int) -> None:
        self._weights = np.array([axis.weight for axis in table.axes])
        self._may_blank = np.array([axis.highest_level == axis.height for axis in table.axes])
        # A row whose shown bands take more bits than this to name is expected in fewer than k rows.
        self._most_bits = np.log2(len(table) / k)
        self._bits: list[list[Array]] = []
        self._blur: list[list[float]] = []
        # The sample takes each column's quantiles in an order of its own, so it does not depend on the rows' order.
        size = SAMPLE_CELLS // len(table.axes)
        random = np.random.default_rng(0)
        for column, axis in enumerate(table.axes):
            shares = np.bincount(table.cells[:, column], minlength=axis.cells) / len(table)
            sample = np.searchsorted(np.cumsum(shares), (random.permutation(size) + 0.5) / size)
            by_level = [np.bincount(bands, shares)[bands] for bands in map(axis.bands, range(axis.height + 1))]
            self._bits.append([-np.log2(band_shares[sample]) for band_shares in by_level])
            # A level's blur is the share of the pairs of rows with different cells that it cannot tell apart.
            # Unlike the width of its bands, that does not depend on how far the outliers lie.
            alike = np.array([shares @ band_shares for band_shares in by_level])
            self._blur.append(((alike - alike[0]) / max(1 - alike[0], 1e-9)).tolist())

    def useful_levels(self, column: int, highest: int) -> list[int]:
        """Level 0, and the levels up to `highest` that join more rows than the one below, but not nearly all."""
        blur = self._blur[column]
        return [0, *(level for level in range(1, highest + 1) if blur[level - 1] < blur[level] < MOST_BLUR)]

    def cost(self, levels: list[int]) -> float:
        """The weighted mean of each column's blur, where `*` counts as complete blur."""
        blur = np.array([by_level[level] for by_level, level in zip(self._blur, levels, strict=True)])
        stars = self._stars(levels)
        # The square prefers a few stars in every column to one column that is wiped out.
        return float(np.average((1 - stars) * blur + stars + stars**2, weights=self._weights))

    def _stars(self, levels: list[int]) -> Array:
        """[column]: the share of `*`, if each row keeps the bands that are worth most for their bits, while it can."""
        bits = np.stack([by_level[level] for by_level, level in zip(self._bits, levels, strict=True)], axis=1)
        order = np.argsort(np.where(self._may_blank, bits / self._weights, -1), axis=1, kind="stable")
        too_rare = np.cumsum(np.take_along_axis(bits, order, axis=1), axis=1) > self._most_bits
        return np.bincount(order[too_rare], minlength=len(levels)) / len(bits)
