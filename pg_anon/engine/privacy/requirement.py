"""The whole privacy requirement of a policy, over the rows of one table."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pg_anon.columns import NUMBERS, Array, Column
from pg_anon.engine.privacy.bins import kmeans_edges
from pg_anon.engine.privacy.constraints import MODELS, NO_T, Constraints, each_meets
from pg_anon.engine.rows import class_count, class_sizes, members, renumber
from pg_anon.errors import UsageError
from pg_anon.policy.model import ColumnPolicy, Policy
from pg_anon.policy.privacy import PrivacyModel, models_of
from pg_anon.policy.requirement import SensitiveDecision

MANY_VALUES = 20
DEFAULT_BANDS = 10


@dataclass(frozen=True)
class SensitiveColumn:
    """One sensitive column."""

    name: str
    rule: ColumnPolicy  # with l, t, diversity and c filled in
    codes: Array  # [row]: its place in values, or -1
    values: Array  # sorted
    edges: list[float] | None  # each starts a band; None where every value is a band of its own
    ordered: bool
    released: Array  # [value]: its rows in the table that t-closeness compares with

    @property
    def l(self) -> int:
        return self.rule.l or 1

    @property
    def models(self) -> list[PrivacyModel]:
        return models_of(self.rule)

    @property
    def band_count(self) -> int:
        return len(self.values) if self.edges is None else len(self.edges) + 1

    @cached_property
    def bands(self) -> Array:
        """[row]: what counts toward l, or -1."""
        if self.edges is None:
            return self.codes
        return renumber(self.codes, np.searchsorted(self.edges, self.values, side="right"))


@dataclass(frozen=True)
class Requirement:
    k: int
    person: Array | None  # [row]: a number for each person, or -1
    sensitive_columns: list[SensitiveColumn]
    rows: int

    @property
    def has_t(self) -> bool:
        return any(sensitive.rule.t is not None for sensitive in self.sensitive_columns)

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
        return {column.name: SensitiveDecision(edges=column.edges) for column in self.sensitive_columns}

    def take(self, rows: Array) -> "Requirement":
        """For some of the rows (by number), still measured against the same released table."""
        sensitive_columns = [replace(sensitive, codes=sensitive.codes[rows]) for sensitive in self.sensitive_columns]
        return Requirement(self.k, None if self.person is None else self.person[rows], sensitive_columns, len(rows))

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

    def against(self, shown: Array) -> "Requirement":
        """For a release of only the rows in a mask: t-closeness compares with those."""
        if not self.depends_on_table:
            return self
        sensitive_columns = [
            replace(s, released=class_sizes(s.codes[shown], len(s.values))) for s in self.sensitive_columns
        ]
        return replace(self, sensitive_columns=sensitive_columns)

    def met(self, classes: Array) -> Array:
        """[class]: does it stand?"""
        return each_meets(self.constraints, *members(classes, class_count(classes)))

    @cached_property
    def constraints(self) -> Constraints:
        sensitive_columns = self.sensitive_columns
        band = np.empty((self.rows, len(sensitive_columns)), np.int32)
        value = np.empty((self.rows if self.has_t else 0, len(sensitive_columns)), np.int32)
        below = []
        for column, sensitive in enumerate(sensitive_columns):
            band[:, column] = sensitive.bands
            present = sensitive.released > 0
            if self.has_t:
                value[:, column] = renumber(sensitive.codes, np.cumsum(present) - 1)
            below.append(np.append(0, np.cumsum(sensitive.released[present]) / max(sensitive.released.sum(), 1)))
        return Constraints(
            self.k,
            np.empty(0, np.int32) if self.person is None else self.person,
            band,
            np.array([MODELS[sensitive.rule.diversity or ""] for sensitive in sensitive_columns], np.int64),
            np.array([sensitive.l for sensitive in sensitive_columns], np.int64),
            np.array([sensitive.rule.c for sensitive in sensitive_columns], np.float64),
            np.array(
                [NO_T if sensitive.rule.t is None else sensitive.rule.t for sensitive in sensitive_columns], np.float64
            ),
            np.array([sensitive.ordered for sensitive in sensitive_columns], np.bool_),
            value,
            np.cumsum([0, *map(len, below)]),
            np.concatenate([np.empty(0), *below]),
            np.concatenate([np.empty(0), *map(np.cumsum, below)]),
        )


def build_requirement(
    columns: Mapping[str, Column], policy: Policy, decided: Mapping[str, SensitiveDecision]
) -> Requirement:
    """`decided` has what a series has chosen so far. The result's `decisions` has what holds from now on."""
    sensitive_columns = [
        _sensitive_column(name, columns[name], policy, decided.get(name)) for name in policy.having("sensitive")
    ]
    rows = len(columns[next(iter(policy.having("quasi")))].codes)
    return Requirement(
        policy.k, columns[policy.person].codes.astype(np.int32) if policy.person else None, sensitive_columns, rows
    )


def _sensitive_column(name: str, column: Column, policy: Policy, decision: SensitiveDecision | None) -> SensitiveColumn:
    rule, numeric = policy.sensitive(name), column.kind in NUMBERS
    if not numeric and (rule.bands not in (None, "exact") or rule.distance == "ordered"):
        raise UsageError(f'Column "{name}" is not a number, so it has no bands or ordered distance.', "Drop the key.")
    if numeric:  # as in the SQL checks
        column = Column.sorting(column.codes, column.values.astype(np.float64), "float")
    codes = column.codes.astype(np.int32)
    counts = class_sizes(codes, len(column.values))

    edges = _band_edges(column, counts, rule, decision) if numeric else None
    return SensitiveColumn(name, rule, codes, column.values, edges, numeric and rule.distance != "equal", counts)


def _band_edges(
    column: Column, counts: Array, rule: ColumnPolicy, decision: SensitiveDecision | None
) -> list[float] | None:
    """Unless the policy says otherwise, the first release decides for good whether there are bands, and which."""
    if isinstance(rule.bands, list):
        return rule.bands
    if rule.bands == "exact":
        return None
    if isinstance(rule.bands, int):
        if decision and decision.edges is not None and len(decision.edges) + 1 == rule.bands:
            return decision.edges
        return kmeans_edges(column.values, counts, rule.bands)
    if decision:
        return decision.edges
    if len(counts) > MANY_VALUES:
        return kmeans_edges(column.values, counts, max(DEFAULT_BANDS, 2 * (rule.l or 1)))
    return None
