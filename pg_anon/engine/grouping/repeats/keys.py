"""Grouping and joining arrays by integer keys, as SQL would tables."""

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.rows import class_count


def pair(major: Array, minor: Array) -> Array:
    """One sortable key for two codes. It is negative if either is."""
    return (major.astype(np.int64) << 32) | minor


def unpair(keys: Array) -> tuple[Array, Array]:
    return (keys >> 32).astype(np.int32), keys.astype(np.int32)


def number_keys(keys: Array) -> Array:
    """Each key's place among the distinct keys."""
    return np.unique(keys, return_inverse=True)[1]


def frequencies(keys: Array) -> Array:
    """How often each key occurs."""
    _, numbers, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[numbers]


def most_frequent(sets: Array, codes: Array) -> Array:
    """[set]: how often its commonest code occurs. In both arguments, -1 counts for nothing."""
    keys = pair(sets, codes)
    distinct, counts = np.unique(keys[keys >= 0], return_counts=True)
    most = np.zeros(class_count(sets), np.int64)
    np.maximum.at(most, unpair(distinct)[0], counts)
    return most


def ranks(keys: Array) -> Array:
    """How many equal keys come before each."""
    order = np.argsort(keys, kind="stable")
    found = np.empty(len(keys), np.int64)
    found[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return found


def find_runs(sorted_keys: Array, keys: Array) -> tuple[Array, Array]:
    """Where each key starts among the sorted keys, and how often it occurs there."""
    start = np.searchsorted(sorted_keys, keys)
    return start, np.searchsorted(sorted_keys, keys, side="right") - start


def expand_runs(start: Array, count: Array) -> tuple[Array, Array]:
    """Every place in some runs: the run's number, and the place."""
    run = np.repeat(np.arange(len(start)), count)
    return run, np.arange(len(run)) + (start - np.cumsum(count) + count)[run]
