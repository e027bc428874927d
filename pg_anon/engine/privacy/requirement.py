"""The whole privacy requirement of a policy, over the rows of one table."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pg_anon.columns import Array, Column
from pg_anon.engine.privacy.constraints import Constraints, each_meets
from pg_anon.engine.privacy.packing import pack
from pg_anon.engine.privacy.sensitive import SensitiveColumn, sensitive_column
from pg_anon.engine.rows import class_count, class_sizes, members
from pg_anon.policy.model import Policy
from pg_anon.policy.requirement import SensitiveDecision


@dataclass(frozen=True)
class Requirement:
    """Every class has k people, and satisfies the models of every sensitive column."""

    k: int
    person: Array | None  # [row]: a number for each person, or -1; None where rows count as people
    sensitive_columns: list[SensitiveColumn]
    rows: int

    @property
    def depends_on_table(self) -> bool:
        """Can leaving out one class make another fall short?"""
        return any(model.depends_on_table for column in self.sensitive_columns for model in column.models)

    @property
    def is_monotone(self) -> bool:
        """Does a class that satisfies the requirement still do so, whichever rows join it?"""
        return all(model.is_monotone for column in self.sensitive_columns for model in column.models)

    @property
    def decisions(self) -> dict[str, SensitiveDecision]:
        """What a series must store, and hand to `build_requirement` for its next release."""
        return {column.name: column.decision for column in self.sensitive_columns}

    @cached_property
    def constraints(self) -> Constraints:
        """The same requirement, for kernels."""
        return pack(self.k, self.person, self.rows, [(column, column.models) for column in self.sensitive_columns])

    def met(self, classes: Array) -> Array:
        """[class]: does it satisfy the requirement? `classes` is int32 [row], with NO_CLASS for a row in none."""
        return each_meets(self.constraints, *members(classes, class_count(classes)))

    def take(self, rows: Array) -> "Requirement":
        """For some of the rows, given by number. They are still compared with the same released table."""
        columns = [replace(column, codes=column.codes[rows]) for column in self.sensitive_columns]
        person = None if self.person is None else self.person[rows]
        return replace(self, person=person, sensitive_columns=columns, rows=len(rows))

    def against(self, shown: Array) -> "Requirement":
        """For a release of only some rows, with which classes are then compared. `shown` is bool [row]."""
        if not self.depends_on_table:
            return self
        columns = [
            replace(column, released=class_sizes(column.codes[shown], len(column.values)))
            for column in self.sensitive_columns
        ]
        return replace(self, sensitive_columns=columns)

    def withholding(self, masks: Mapping[str, Array]) -> "Requirement":
        """With some values counted as NULL. Follow it with `against` to leave them out of the released table too.

        Args:
            masks: For any of the columns, bool [row]: is its value withheld? Other names are ignored.
        """
        columns = [
            replace(column, codes=np.where(masks[column.name], np.int32(-1), column.codes))
            if column.name in masks
            else column
            for column in self.sensitive_columns
        ]
        return replace(self, sensitive_columns=columns)

    def only(self, name: str) -> "Requirement":
        """What one sensitive column asks of any set of rows, however few people it has."""
        columns = {column.name: column for column in self.sensitive_columns}
        return Requirement(k=1, person=None, sensitive_columns=[columns[name]], rows=self.rows)


def build_requirement(
    columns: Mapping[str, Column], policy: Policy, decided: Mapping[str, SensitiveDecision]
) -> Requirement:
    """The requirement of a policy.

    Args:
        columns: The source's quasi-identifiers, sensitive columns and person column.
        policy: The policy, with its `harmless` values spelt as the columns hold them.
        decided: What a series has chosen so far. The result's `decisions` has what holds from now on.
    """
    sensitive_columns = [
        sensitive_column(name, columns[name], policy.sensitive(name), decided.get(name))
        for name in policy.having("sensitive")
    ]
    rows = len(columns[next(iter(policy.having("quasi")))].codes)
    person = columns[policy.person].codes.astype(np.int32) if policy.person else None
    return Requirement(policy.k, person, sensitive_columns, rows)
