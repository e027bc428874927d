"""The requirement over the values that a later release shows, which are not always the source's."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pg_anon.columns import Array, Column
from pg_anon.engine.privacy.requirement import Requirement, build_requirement
from pg_anon.engine.series.state import SeriesState
from pg_anon.ledger import NO_PERSON, Action, Ledger
from pg_anon.policy.model import Policy
from pg_anon.policy.overrides import for_classes


@dataclass(frozen=True)
class Values:
    """Sensitive columns, and where each entry of the ledger is in them."""

    columns: Mapping[str, Column]
    rows: Array  # [entry]: its row, or -1

    def of_entries(self, name: str) -> Column:
        column = self.columns[name]
        return Column(np.append(column.codes, -1)[self.rows].astype(np.int32), column.values, column.kind)


def shown_columns(
    ledger: Ledger, actions: Mapping[str, Array], source: Values | None, stored: Values | None, policy: Policy
) -> dict[str, Column]:
    """The columns that a requirement needs, with a row for each entry, and NULL where a value is withheld.

    Args:
        ledger: Supplies the people.
        actions: For each sensitive column, each entry's `Action`.
        source: Today's values, for `SHOW`.
        stored: The last release's, for `KEEP`.
        policy: Today's.
    """
    blank = Column(np.full(len(ledger), -1, np.int8), np.empty(0, object), "text")
    columns = dict.fromkeys(policy.having("quasi"), blank)
    if policy.person:
        people, codes = np.unique(np.append(ledger.people, NO_PERSON), return_inverse=True)
        columns[policy.person] = Column(codes[:-1] - 1, people[1:], "integer")  # NO_PERSON sorts first.
    for name, action in actions.items():
        codes = np.full(len(ledger), -1, np.int32)
        parts: list[Column] = []
        for values, wanted in ((source, Action.SHOW), (stored, Action.KEEP)):
            if values and name in values.columns:
                part = values.of_entries(name)
                is_taken = (action == wanted) & (part.codes >= 0)
                codes[is_taken] = part.codes[is_taken] + sum(len(each.values) for each in parts)
                parts.append(part)
        columns[name] = Column.sorting(codes, np.concatenate([part.values for part in parts]), parts[0].kind)
    return columns


def class_requirement(columns: Mapping[str, Column], policy: Policy, state: SeriesState) -> Requirement:
    """What every class of a running series must satisfy."""
    return build_requirement(columns, for_classes(policy, state.added, state.adopted_cohorts > 0), state.sensitive)
