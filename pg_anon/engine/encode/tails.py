"""A column's tails: the values beyond its k-th lowest and its k-th highest person.

Fewer than k people have such a value, so no bound may tell how far it lies.
"""

from typing import NamedTuple

import numpy as np

from pg_anon.columns import Array, Column
from pg_anon.engine.encode.line import is_finite


class Tails(NamedTuple):
    """Four of a column's finite values, each given as its place in `Column.values`.

    With fewer than 2k - 1 people, `low` may lie above `high`.

    Attributes:
        lowest: The lowest that a row has.
        low: The k-th lowest person's.
        high: The k-th highest person's.
        highest: The highest that a row has.
    """

    lowest: int
    low: int
    high: int
    highest: int


def find_tails(column: Column, people: Column | None, k: int) -> Tails | None:
    """None if no row has a finite value.

    Args:
        column: Numbers or dates.
        people: The person column, if there is one. A person counts once on each side, with their outermost value.
        k: The fewest people who may share a bound.
    """
    finite = is_finite(column.values, column.kind)
    if people is None:
        by_lowest = by_highest = rows_by_value(column) * finite
    else:
        rows = np.append(finite, False)[column.codes]
        codes = column.codes[rows].astype(np.int32)
        person = people.codes[rows]  # Rows with no person have -1, and may all be one person's.
        lowest = np.full(len(people.values) + 1, len(finite), np.int32)
        highest = np.full(len(people.values) + 1, -1, np.int32)
        np.minimum.at(lowest, person, codes)
        np.maximum.at(highest, person, codes)
        by_lowest = np.bincount(lowest[highest >= 0], minlength=len(finite))
        by_highest = np.bincount(highest[highest >= 0], minlength=len(finite))
    count = int(by_lowest.sum())
    if not count:
        return None
    ranks = [1, min(k, count)]
    first, low = np.searchsorted(np.cumsum(by_lowest), ranks).tolist()
    last, high = (len(finite) - 1 - np.searchsorted(np.cumsum(by_highest[::-1]), ranks)).tolist()
    return Tails(lowest=first, low=low, high=high, highest=last)


def rows_by_value(column: Column) -> Array:
    return np.bincount(column.codes + 1, minlength=len(column.values) + 1)[1:]


def trimmed_values(column: Column, tails: Tails | None) -> Array:
    """The finite values, with those in a tail moved to its start. A step chosen from these tells nothing of a tail."""
    places = np.flatnonzero(is_finite(column.values, column.kind))
    if tails:
        places = places.clip(min(tails.low, tails.high), max(tails.low, tails.high))
    return column.values[places]
