"""The arrays that pass between the database layer and the engine, which never import each other."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
# By averaged column, [class]: its mean as text, in the units of `Column`, or None.
Means = dict[str, Array]
Kind = Literal["integer", "float", "decimal", "date", "timestamp", "text", "citext", "other"]

NUMBERS = ("integer", "float", "decimal")
TIMES = ("date", "timestamp")
ORDERED = NUMBERS + TIMES

# Dates count days and timestamps microseconds, from 1970. These two stand for -infinity and infinity.
EARLIEST, LATEST = np.iinfo(np.int64).min, np.iinfo(np.int64).max
NO_CLASS = -1
FLOAT_DIGITS = 15  # a decimal of this many digits survives a trip through float64


@dataclass(frozen=True)
class Column:
    """A source column as sorted distinct values, and each row's place among them (-1 for NULL)."""

    codes: Array  # of the narrowest type that fits
    values: Array
    kind: Kind
    largest: float | None = None  # of the source's type: a bound must fit it too

    @classmethod
    def sorting(cls, codes: Array, values: Array, kind: Kind, largest: float | None = None) -> "Column":
        """From values in any order, so that nothing downstream depends on the order of the source."""
        distinct, place = np.unique(values, return_inverse=True)
        if distinct.dtype.kind == "f":
            distinct = distinct + 0.0  # -0 and 0 are one value, with one label
        return cls(np.append(place, -1).astype(code_type(len(distinct)))[codes], distinct, kind, largest)


def code_type(count: int) -> np.dtype:
    """With room for -1, and for adding 1."""
    return np.min_scalar_type(-count - 2)


def fit_floats(decimals: Array) -> bool:
    return max(map(len, decimals), default=0) <= FLOAT_DIGITS


def decimal_column(codes: Array, texts: Array) -> Column:
    """Exactly: as floats where the digits are few enough, else as `Decimal` objects."""
    if fit_floats(texts):
        return Column.sorting(codes, texts.astype(np.float64), "decimal")
    # Decimal's NaN refuses to be sorted, so it is numbered apart and goes last, as in PostgreSQL.
    is_nan = texts == "NaN"
    numbers, place = np.unique(np.array([Decimal(text) for text in texts[~is_nan]], object), return_inverse=True)
    places = np.full(len(texts) + 1, len(numbers), np.int32)
    places[:-1][~is_nan], places[-1] = place, -1
    return Column(places[codes], np.append(numbers, [Decimal("NaN")] * bool(is_nan.any())), "decimal")


@dataclass(frozen=True)
class Labels:
    """What one quasi-identifier shows for each class."""

    text: Array  # str, or None for a class of NULLs
    low: Array | None = None  # exact numbers as text, in the units of `Column`; an infinity on an open side
    high: Array | None = None
    leaves: dict[str, list[str]] = field(default_factory=dict)  # on a tree: the values that each label stands for
