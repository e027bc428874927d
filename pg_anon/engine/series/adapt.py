"""Bringing a stored series up to today's policy, in which columns may have been renamed, dropped or added."""

from dataclasses import replace
from typing import TypeVar

import numpy as np
from msgspec import structs

from pg_anon.engine.rows import class_count
from pg_anon.engine.series.state import Series
from pg_anon.policy.model import Policy

Item = TypeVar("Item")


def adapt(series: Series, policy: Policy) -> Series:
    """The series under today's names, without what it knew of the columns that the policy has dropped."""
    old_names = policy.former_names(series.policy.columns)
    new_name = {old: new for new, old in old_names.items()}
    state = series.state

    def carried(by_column: dict[str, Item]) -> dict[str, Item]:
        return {new_name[name]: item for name, item in by_column.items() if name in new_name}

    # Readers have seen these values, so the same cohorts could not show them again without showing each change alone.
    dropped = [name for name in series.policy.having("sensitive", "keep") if name not in new_name]
    first_cohorts = {new_name.get(name, name): first for name, first in state.dropped.items()}
    state = structs.replace(
        state,
        quasi=carried(state.quasi),
        sensitive=carried(state.sensitive),
        variety=carried(state.variety),
        lanes=[[new_name.get(name, name) for name in lane] for lane in state.lanes],
        added=[new_name[name] for name in state.added if name in new_name],
        dropped=first_cohorts | dict.fromkeys(dropped, class_count(series.ledger.cohorts)),
    )

    # The ledger has the marks in the order of the columns' names.
    before = sorted(series.policy.having("sensitive"))
    now = sorted(policy.having("sensitive"))
    marks = np.zeros((len(series.ledger), len(now)), np.int64)
    for place, name in enumerate(now):
        if name in old_names:
            marks[:, place] = series.ledger.marks[:, before.index(old_names[name])]
    return replace(
        series,
        policy=structs.replace(series.policy, columns=carried(series.policy.columns)),
        ledger=replace(series.ledger, marks=marks),
        labels=carried(series.labels),
        means=carried(series.means),
        state=state,
    )
