"""Rows with equal quasi-identifiers. A set of them that satisfies the requirement needs no search."""

from typing import NamedTuple

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.encode.table import Table
from pg_anon.engine.privacy.constraints import each_meets
from pg_anon.engine.privacy.requirement import Requirement
from pg_anon.engine.rows import class_count, members, number_equal_rows, renumber

SAMPLE_SIZE = 2  # times k: about how many rows of a large set the search sees
LARGEST_MOVABLE = 16  # times k: the search does not see a larger set that cannot be split


class EqualRows(NamedTuple):
    order: Array  # the rows, in an order that owes nothing to the source's
    starts: Array  # [set + 1]: where each set of equal rows starts in that order


def sort_equal_rows(table: Table, requirement: Requirement) -> EqualRows:
    """Sort by quasi-identifiers, and then by sensitive values and person, so that no result depends on row order."""
    numbers, examples = number_equal_rows(table.codes)
    order, starts = members(numbers, len(examples))
    others = [sensitive.codes for sensitive in requirement.sensitive_columns] + [requirement.person]
    tie_breakers = [codes + 1 for codes in others if codes is not None]
    if len(examples) < len(table) and tie_breakers:
        numbers, examples = number_equal_rows(np.stack([numbers, *tie_breakers]).T)
        order = members(numbers, len(examples))[0]
    return EqualRows(order, starts)


def lossless_classes(equal: EqualRows, requirement: Requirement) -> tuple[Array, Array]:
    """Make a class of each set of equal rows that satisfies the requirement.

    A large set is split in two classes where both satisfy it: a small sample, from which other classes can borrow
    rows, and the rest, which the search never has to look at.

    Returns:
        Each row's class or NO_CLASS; and the rows, in order, that the search may place or move.
    """
    k = requirement.k
    sizes = np.diff(equal.starts)
    satisfies = each_meets(requirement.constraints, *equal)
    rows = equal.order[np.repeat(satisfies, sizes)]
    sizes = sizes[satisfies]

    # Set number s first becomes class 2s, its sample, and class 2s + 1, the rest.
    row_set = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    place_in_set = np.arange(len(rows)) - (np.cumsum(sizes) - sizes)[row_set]
    stride = np.maximum(sizes // (SAMPLE_SIZE * k), 1)
    in_rest = place_in_set % stride[row_set] != 0
    classes = np.full(requirement.rows, NO_CLASS, np.int32)
    classes[rows] = 2 * row_set + in_rest

    # The two are joined again unless both satisfy the requirement.
    part_satisfies = np.zeros(2 * len(sizes), bool)
    part_satisfies[: class_count(classes)] = requirement.met(classes)
    is_split = part_satisfies[::2] & part_satisfies[1::2]
    numbers = np.arange(2 * len(sizes))
    numbers[1::2][~is_split] -= 1

    movable = np.ones(requirement.rows, bool)
    movable[rows] = np.where(is_split[row_set], ~in_rest, sizes[row_set] <= LARGEST_MOVABLE * k)
    return renumber(classes, numbers), equal.order[movable[equal.order]]
