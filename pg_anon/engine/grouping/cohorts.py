"""Cohorts and groups: the private parts of a class that a series keeps together.

A cohort is a few rows of one class that satisfy the requirement on sensitive values by themselves. Their values are
shown, replaced and withheld together, so comparing releases isolates nothing smaller than a cohort.

A group is a union of whole cohorts of one class that could be a class itself. A changed row widens the labels of its
group. Were that the whole class, one change could blur thousands of rows.
"""

from dataclasses import dataclass

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.encode.table import Table
from pg_anon.engine.grouping.cohort_split import Splitter
from pg_anon.engine.grouping.recoding import Recoding
from pg_anon.engine.grouping.repeats import EarlierRows, guarded_columns, protect_repeats
from pg_anon.engine.jit import kernel
from pg_anon.engine.privacy.constraints import Constraints, shortfall
from pg_anon.engine.privacy.requirement import Requirement
from pg_anon.engine.rows import class_count, class_sizes, compact, members, number_equal_rows, renumber

GROUP_SIZE = 2  # This many times k, since a group of just k would fall short at its first deletion.


@dataclass(frozen=True)
class Cohorts:
    """Each array is int32 [row], numbered from 0 without gaps, with NO_CLASS for a row that is left out."""

    classes: Array
    groups: Array
    cohorts: Array


def form_cohorts(
    table: Table,
    requirement: Requirement,
    classes: Array,
    random: np.random.Generator,
    earlier: EarlierRows | None = None,
    *,
    recoding: Recoding,
) -> Cohorts:
    """Split classes that are about to be released for the first time into groups and cohorts.

    Args:
        table: The quasi-identifiers of the rows.
        requirement: Over the same rows. t-closeness is measured against its released table as it is.
        classes: Each row's class, which satisfies the requirement, or NO_CLASS.
        random: Must be unknown to readers.
        earlier: What the series has shown so far, if the policy has a person column.
        recoding: Says which rows may share a class.

    Returns:
        The classes are those given, unless people have several rows. Then some rows may have moved, and some that had
        a class may be held back: see `protect_repeats`.

    Raises:
        PrivacyError: A sensitive column is constant for each person, and many rows would be held back.
    """
    classes = compact(classes)
    if guarded_columns(requirement):
        # Here chance decides what is released, so the same seed must draw the same rows however the source is ordered.
        order = _order_by_content(table, requirement, classes)
        protected = protect_repeats(
            table.take(order), requirement.take(order), classes[order], random, earlier=earlier, recoding=recoding
        )
        classes, cohorts = np.empty((2, len(order)), np.int32)
        classes[order], cohorts[order] = protected
    else:
        cohorts = Splitter(requirement, random).split(classes)
    return Cohorts(classes, _form_groups(requirement, classes, cohorts, random), cohorts)


def _order_by_content(table: Table, requirement: Requirement, classes: Array) -> Array:
    assert requirement.person is not None
    codes = [requirement.person, *(column.codes for column in requirement.sensitive_columns), classes]
    return np.argsort(number_equal_rows(np.column_stack([table.codes, *codes]) + 1)[0], kind="stable")


def _form_groups(requirement: Requirement, classes: Array, cohorts: Array, random: np.random.Generator) -> Array:
    """[row]: its group. A class is one group, unless it is large enough for two."""
    size = GROUP_SIZE * requirement.k
    is_large = class_sizes(classes) >= 2 * size
    large_rows = np.flatnonzero(np.append(is_large, False)[classes]).astype(np.int32)
    if not len(large_rows):
        return classes
    shuffled = renumber(cohorts[large_rows], random.permutation(class_count(cohorts)))
    by_cohort = large_rows[members(shuffled, class_count(cohorts))[0]]
    places, starts = members(classes[by_cohort], len(is_large))
    rows = by_cohort[places]

    is_start = _cut_groups(requirement.constraints, cohorts, rows, starts, size)
    groups = classes.copy()
    groups[rows] = len(is_large) + np.cumsum(is_start, dtype=np.int32) - 1
    return compact(groups)


@kernel
def _cut_groups(constraints: Constraints, cohorts: Array, rows: Array, starts: Array, size: int) -> Array:
    """[place in rows]: does a group start here? The rows come by class, and a cohort's are together."""
    is_start = np.zeros(len(rows), np.bool_)
    for number in range(len(starts) - 1):
        first = starts[number]
        end = starts[number + 1]
        if first == end:
            continue
        is_start[first] = True
        start = first
        wanted = size
        for place in range(first + 1, end - size + 1):
            if place - start >= wanted and cohorts[rows[place]] != cohorts[rows[place - 1]]:
                if shortfall(constraints, rows[start:place]) == 0:
                    is_start[place] = True
                    start = place
                    wanted = size
                else:
                    wanted += wanted // 2
        # What is left may be short. It then takes back the groups before it, up to the whole class.
        while start > first and shortfall(constraints, rows[start:end]) > 0:
            is_start[start] = False
            while not is_start[start]:
                start -= 1
    return is_start
