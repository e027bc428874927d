"""Cohorts: the parts of a class that stay together for good, each meeting the whole requirement by itself.

A changed row widens the labels of its cohort. Were that the whole class, one move would blur thousands of rows.
"""

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.privacy.requirement import Requirement
from pg_anon.engine.rows import class_count, class_sizes, compact, members

SIZES = (2, 8, 32)  # times k, tried in turn; a cohort of just k would fall short at the first deletion


def split_into_cohorts(requirement: Requirement, classes: Array, order: Array) -> Array:
    """Deal each large class's rows out like cards, sorted by sensitive value and then in `order`."""
    count, sizes = class_count(classes), class_sizes(classes)
    if requirement.sensitive_columns:
        first = requirement.sensitive_columns[0]
        order = order[members(first.codes[order] + 1, len(first.values) + 1)[0]]
    places, starts = members(classes[order], count)
    rows = order[places]
    place_in_class = np.arange(len(rows)) - np.repeat(starts[:-1], sizes)

    cohorts, is_whole = classes.copy(), np.ones(count, bool)
    for size in SIZES:
        parts = np.where(is_whole, sizes // (size * requirement.k), 0)
        parts[parts < 2] = 0
        if not parts.any():
            break
        dealt = np.repeat(parts > 0, sizes)
        owner = classes[rows[dealt]]
        trial = np.full(len(classes), NO_CLASS, np.int32)
        trial[rows[dealt]] = (np.cumsum(parts) - parts)[owner] + place_in_class[dealt] % parts[owner]
        has_short_part = np.zeros(count, bool)
        has_short_part[np.repeat(np.arange(count), parts)[~requirement.met(trial)]] = True
        split = rows[dealt][~has_short_part[owner]]
        cohorts[split] = trial[split] + class_count(cohorts)
        is_whole &= (parts == 0) | has_short_part
    return compact(cohorts)
