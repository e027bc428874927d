"""The size of class to search for, where the sensitive columns need far more rows than k."""

from dataclasses import replace

import numpy as np

from pg_anon.engine.privacy.requirement import Requirement
from pg_anon.engine.privacy.steering import least_rows
from pg_anon.engine.rows import class_sizes
from pg_anon.policy.model import ColumnPolicy

HUGE = 256  # From this size on, testing a class for every row that it takes or gives costs too much.
SIZES = np.geomspace(1, 2.5, 24)  # The sizes to try, as multiples of the least.
DRAWS = 8


def working_requirement(requirement: Requirement) -> Requirement:
    """The requirement that a search does best to aim for. Its classes must still go through the shared repair.

    A search that plans for classes of k rows is slow, and poor, where they must be many times as large. So k is raised
    to that size. Huge classes differ little by chance, so a size at which random rows pass can replace the models.
    """
    least = min(least_rows(requirement.constraints), requirement.rows)
    if least <= requirement.k:
        return requirement
    if least >= HUGE and (size := _size_that_passes(requirement, least)):
        # The columns stay, with no model, because their values put equal rows in an order that is not the source's.
        unlimited = [replace(each, rule=ColumnPolicy(role="sensitive")) for each in requirement.sensitive_columns]
        return replace(requirement, k=_as_people(requirement, size), sensitive_columns=unlimited)
    return replace(requirement, k=_as_people(requirement, least))


def _size_that_passes(requirement: Requirement, least: int) -> int | None:
    """The smallest size at which every draw of random rows satisfies the sensitive columns, if it is near the least."""
    random = np.random.default_rng(0)
    # Sorting first makes the draws independent of the source's order.
    columns = [replace(each, codes=random.permutation(np.sort(each.codes))) for each in requirement.sensitive_columns]
    shuffled = replace(requirement, k=1, person=None, sensitive_columns=columns)
    for size in (least * SIZES).astype(int).tolist():
        draws = min(DRAWS, requirement.rows // size)
        classes = np.arange(draws, dtype=np.int32).repeat(size)
        if draws and shuffled.met(classes).all():
            return size
    return None


def _as_people(requirement: Requirement, rows: int) -> int:
    """About how many people so many rows belong to, and at least k."""
    people = requirement.rows if requirement.person is None else int(np.count_nonzero(class_sizes(requirement.person)))
    return max(rows * people // requirement.rows, requirement.k)
