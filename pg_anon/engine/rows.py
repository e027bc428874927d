"""Sorting and numbering rows, in linear time where it can be done."""

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.jit import kernel


def number_equal_rows(codes: Array) -> tuple[Array, Array]:
    """Number the distinct rows of non-negative codes in sorted order: each row's number, and one row of each."""
    key, size = np.zeros(len(codes), np.int64), 1
    for column, cells in zip(codes.T, (codes.max(axis=0, initial=0) + 1).tolist(), strict=True):
        if size * cells >= 2**63:
            distinct, key = np.unique(key, return_inverse=True)
            size = len(distinct)
        key *= cells
        key += column
        size *= cells
    order = np.argsort(key)
    key = key[order]
    starts = np.diff(key, prepend=-1) != 0
    numbers = np.empty(len(codes), np.int32)
    numbers[order] = np.cumsum(starts, dtype=np.int32) - 1
    return numbers, order[starts]


def class_count(classes: Array) -> int:
    return int(classes.max(initial=NO_CLASS)) + 1


def class_sizes(classes: Array, count: int = 0) -> Array:
    return np.bincount(classes + 1, minlength=count + 1)[1:]


def distinct_counts(classes: Array, codes: Array, count: int) -> Array:
    """[class]: how many different codes its rows have, other than -1."""
    known, stride = (classes != NO_CLASS) & (codes >= 0), max(class_count(codes), 1)
    pairs = np.sort(classes[known].astype(np.int64) * stride + codes[known])
    return np.bincount(pairs[np.diff(pairs, prepend=-1) != 0] // stride, minlength=count)


def renumber(classes: Array, numbers: Array) -> Array:
    """Give each class its new number; rows with no class keep none."""
    return np.append(numbers, NO_CLASS).astype(np.int32)[classes]


def offset(classes: Array, first: int) -> Array:
    """Number the classes from `first` on, so that they can join others."""
    return np.where(classes == NO_CLASS, NO_CLASS, classes + first).astype(np.int32, copy=False)


def compact(classes: Array) -> Array:
    """Close the gaps that empty classes leave in the numbers."""
    return renumber(classes, np.cumsum(class_sizes(classes) > 0) - 1)


@kernel
def members(classes: Array, count: int) -> tuple[Array, Array]:
    """The rows by class, in their given order: class c has rows[starts[c] : starts[c + 1]]."""
    starts = np.zeros(count + 2, np.int64)
    for group in classes:
        if group >= 0:
            starts[group + 2] += 1
    for group in range(count):
        starts[group + 2] += starts[group + 1]
    rows = np.empty(starts[-1], np.int32)
    for row in range(len(classes)):
        if classes[row] >= 0:
            rows[starts[classes[row] + 1]] = row
            starts[classes[row] + 1] += 1
    return rows, starts[:-1]
