"""The smallest sets of quasi-identifiers that make rows unique, which the literature calls minimal sample uniques."""

from collections.abc import Mapping
from itertools import combinations
from math import comb

import numpy as np

from pg_anon.columns import Array
from pg_anon.results.risk import UniqueSet, UniqueSets

MOST_COLUMNS = 4
SETS_SHOWN = 3
MOST_WORK = 40_000_000  # Sets of a size are searched if the sets so far, times the distinct rows, stay within this.
LEAST_WORK = 1_000  # A set takes about as long as this many rows, however small the table is.
NOBODY = np.iinfo(np.int64).max


def smallest_unique_sets(tags: Mapping[str, Array], rows: Array, lowest: Array, highest: Array) -> list[UniqueSets]:
    """Search the sets of one column, then of two, and so on.

    Args:
        tags: For each column, [class]: a random 64-bit number for its value. A class is one distinct row.
        rows: [class]: how many rows it has.
        lowest: [class]: the lowest number of a person in it, or NOBODY.
        highest: [class]: the highest, or -1.
    """
    candidates = np.flatnonzero(lowest >= highest)  # No other row is unique on fewer columns.
    candidate_rows = rows[candidates]
    is_explained = np.zeros(len(candidates), bool)
    smaller: dict[tuple[str, ...], Array] = {(): is_explained.copy()}
    found = []
    work = 0
    for size in range(1, min(MOST_COLUMNS, len(tags)) + 1):
        work += comb(len(tags), size) * max(len(rows), LEAST_WORK)
        if is_explained.all() or (size > 1 and work > MOST_WORK):
            break
        is_unique = {
            names: _is_unique([tags[name] for name in names], lowest, highest)[candidates]
            for names in combinations(tags, size)
        }
        sets = []
        for names, unique in is_unique.items():
            needs_all = unique & ~np.logical_or.reduce([smaller[fewer] for fewer in combinations(names, size - 1)])
            if needs_all.any():
                sets.append(UniqueSet(names, int(candidate_rows[needs_all].sum())))
            is_explained |= unique
        sets.sort(key=lambda each: -each.rows)
        found.append(UniqueSets(size, int(candidate_rows[is_explained].sum()), sets[:SETS_SHOWN]))
        smaller = is_unique
    return found


def _is_unique(tags: list[Array], lowest: Array, highest: Array) -> Array:
    """bool [class]: do the classes with the same values in these columns hold one person at most?"""
    combined = np.bitwise_xor.reduce(tags)
    order = np.argsort(combined)
    starts = np.flatnonzero(np.diff(combined[order], prepend=-1))
    has_one = np.minimum.reduceat(lowest[order], starts) >= np.maximum.reduceat(highest[order], starts)
    unique = np.empty(len(order), bool)
    unique[order] = np.repeat(has_one, np.diff(starts, append=len(order)))
    return unique
