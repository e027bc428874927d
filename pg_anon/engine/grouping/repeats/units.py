"""Units: the sets of rows that are tied together as repeats and companions, and so must share a cohort."""

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.grouping.cohort_split import Splitter
from pg_anon.engine.grouping.repeats.keys import ranks
from pg_anon.engine.jit import inner, kernel
from pg_anon.engine.rows import class_count, class_sizes, compact, renumber


def form_units(classes: Array, rows: Array, others: Array) -> Array:
    """[row]: its unit, where each of `rows` is tied to one of `others`. A row without a class has none."""
    units = _join(np.arange(len(classes), dtype=np.int32), rows, others)
    return compact(np.where(classes == NO_CLASS, np.int32(NO_CLASS), units))


def split_around(units: Array, classes: Array, splitter: Splitter, random: np.random.Generator) -> Array:
    """Cohorts that keep each unit whole.

    A unit that may be a cohort becomes one, and the rest of its class is split as usual. Where that rest falls short,
    it takes back some of those units.
    """
    is_apart = (np.append(class_sizes(units), 0)[units] > 1) & ~splitter.falls_short(units)
    firsts = random.permutation(np.flatnonzero(is_apart & (ranks(units) == 0)))
    turn = np.zeros(class_count(units) + 1, np.int64)
    turn[units[firsts]] = ranks(classes[firsts])
    taken_back = 1
    while True:
        rest = np.where(is_apart, np.int32(NO_CLASS), classes)
        returning = is_apart & np.isin(classes, classes[splitter.falls_short(rest)])
        if not returning.any():
            break
        is_apart &= ~(returning & (turn[units] < taken_back))
        taken_back += 1 + taken_back // 2

    cohorts = splitter.split(rest)
    cohorts[is_apart] = class_count(cohorts) + units[is_apart]
    rows = np.flatnonzero(classes != NO_CLASS)
    cohort_of_unit = np.empty(class_count(units), np.int32)
    cohort_of_unit[units[rows]] = cohorts[rows]
    numbers = np.arange(class_count(cohorts), dtype=np.int32)
    cohorts = renumber(cohorts, _join(numbers, cohorts[rows], cohort_of_unit[units[rows]]))

    # A union of cohorts falls short only if harmless rows outweigh the others in it. The whole class never does.
    is_whole = np.isin(classes, classes[splitter.falls_short(cohorts)])
    cohorts[is_whole] = class_count(cohorts) + classes[is_whole]
    return compact(cohorts)


@kernel
def _join(parent: Array, ones: Array, others: Array) -> Array:
    """Join sets in pairs, starting from `parent[i] = i`, and return the lowest number that each is joined with."""
    for place in range(len(ones)):
        one = _root(parent, ones[place])
        other = _root(parent, others[place])
        parent[max(one, other)] = min(one, other)
    for number in range(len(parent)):
        parent[number] = parent[parent[number]]
    return parent


@inner
def _root(parent: Array, number: int) -> int:
    while parent[number] != number:
        parent[number] = parent[parent[number]]
        number = parent[number]
    return number
