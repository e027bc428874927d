"""The one test behind the guards: do rows that are alike in some columns agree in another more often than by chance?"""

from collections.abc import Sequence

import numpy as np

from pg_anon.columns import Array
from pg_anon.policy.sample import MISSING

FEWEST_BY_CHANCE = 20  # If chance gives fewer disagreements than this, their absence shows nothing.


def neighbours(columns: Sequence[Array], *, equal_only: bool) -> tuple[Array, Array]:
    """Pairs of rows that are next to each other when sorted by these columns' codes, and have none of them missing.

    Args:
        columns: The codes of each column.
        equal_only: Whether the two rows must be equal in the columns. Otherwise it is enough that none lies between.
    """
    codes = np.array(columns)
    filled = np.flatnonzero((codes != MISSING).all(axis=0))
    rows = filled[np.lexsort(codes[:, filled])]
    left, right = rows[:-1], rows[1:]
    if not equal_only:
        return left, right
    are_equal = (codes[:, left] == codes[:, right]).all(axis=0)
    return left[are_equal], right[are_equal]


def disagreement(codes: Array, left: Array, right: Array) -> Array:
    """For each column, how often the pairs differ in it, as a share of how often the same rows do when paired anew.

    It is 0 for a column that follows from what the pairs share, near 1 for an unrelated one, and NaN where there are
    too few pairs to tell. This is 1 minus Cohen's kappa.

    Args:
        codes: A row for each sampled row, and a column for each column to test.
        left: The first row of each pair.
        right: The second row of each pair.
    """
    one, other = codes[left], codes[right]
    shuffled = other[np.random.default_rng(0).permutation(len(right))]
    pairs, differing = _count(one, other)
    chance_pairs, chance_differing = _count(one, shuffled)
    by_chance = pairs * chance_differing / np.maximum(chance_pairs, 1)
    return np.where(by_chance >= FEWEST_BY_CHANCE, differing / np.maximum(by_chance, 1), np.nan)


def _count(one: Array, other: Array) -> tuple[Array, Array]:
    """For each column, the pairs that have both values, and those among them in which the two differ."""
    known = (one != MISSING) & (other != MISSING)
    return np.count_nonzero(known, axis=0), np.count_nonzero(known & (one != other), axis=0)
