"""Refusing, before the long work, a requirement that no grouping can meet.

Every model is closed under union, so the rows of a release must satisfy it together. The best that suppression can
do toward that is to thin the commonest harmful values.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from math import ceil

import numpy as np
from msgspec import structs

from pg_anon.columns import Array
from pg_anon.engine.privacy.constraints import Histograms, reject_histograms
from pg_anon.engine.privacy.packing import pack
from pg_anon.engine.privacy.requirement import Requirement
from pg_anon.engine.privacy.sensitive import SensitiveColumn
from pg_anon.engine.rows import class_sizes
from pg_anon.errors import PrivacyError
from pg_anon.policy.model import Policy
from pg_anon.policy.privacy import LDiversity, MaxShare, PrivacyModel


class Thinning:
    """Asks whether some rows satisfy a column's models once no limited band has more rows than a cap.

    Args:
        column: The sensitive column.
        models: Those of its models to apply. They must not depend on the table.
        counts: [band]: the rows.
    """

    def __init__(self, column: SensitiveColumn, models: Sequence[PrivacyModel], counts: Array) -> None:
        self._constraints = pack(1, None, 0, [(replace(column, codes=column.codes[:0]), models)])
        self._counts = counts
        self.limited = ~column.band_facts.harmless
        if all(isinstance(model, MaxShare) or model.is_monotone for model in models):
            self.limited &= ~column.band_facts.exempt
        self.top = int(counts[self.limited].max(initial=1))

    def capped(self, cap: int) -> Array:
        return np.where(self.limited, np.minimum(self._counts, cap), self._counts)

    def dropped(self, cap: int) -> int:
        return int((self._counts - self.capped(cap)).sum())

    def fails(self, cap: int) -> bool:
        bands = np.flatnonzero(self._counts).astype(np.int32)
        passed = np.ones(1, bool)
        tallied = Histograms(np.array([0, len(bands)]), bands, self.capped(cap)[bands])
        reject_histograms(self._constraints, 0, False, tallied, passed)
        return not passed[0]

    def lowest_cap(self, may_suppress: int) -> int:
        """The lowest cap that suppression can pay for."""
        return 1 + bisect_left(range(1, self.top + 1), True, key=lambda cap: self.dropped(cap) <= may_suppress)

    def highest_cap(self) -> int:
        """The highest cap under which the rows satisfy the models, or 0 if there is none."""
        return bisect_left(range(1, self.top + 1), True, key=self.fails)


def refuse_if_impossible(requirement: Requirement, may_suppress: int, policy: Policy) -> None:
    """Raise a PrivacyError that names the nearest setting which could work.

    Args:
        requirement: That of a first release.
        may_suppress: How many rows may be left out.
        policy: For the wording.
    """
    _refuse_if_too_few(requirement, policy)
    for column in requirement.sensitive_columns:
        counts = class_sizes(column.bands, column.band_count)
        for model in column.models:
            # The whole table is as close to itself as can be.
            if not model.depends_on_table and _is_impossible(column, model, counts, may_suppress):
                explain = _too_uniform if isinstance(model, LDiversity) else _too_common
                raise explain(column, model, counts, may_suppress)


def _refuse_if_too_few(requirement: Requirement, policy: Policy) -> None:
    person = requirement.person
    count, what = (requirement.rows, "rows") if person is None else (np.count_nonzero(class_sizes(person)), "people")
    if count < requirement.k:
        setting = "k + spare" if policy.spare else "k"
        raise PrivacyError(
            f"The source has {count:,} {what}, fewer than {setting} = {requirement.k}."
            + (f' People are counted by column "{policy.person}".' if policy.person else ""),
            f"Add {what}, or lower {setting} to {count}." if count > 1 else f"Load more {what} first.",
        )


def _is_impossible(column: SensitiveColumn, model: PrivacyModel, counts: Array, may_suppress: int) -> bool:
    thinning = Thinning(column, [model], counts)
    return thinning.fails(thinning.lowest_cap(may_suppress))


def _too_uniform(column: SensitiveColumn, model: PrivacyModel, counts: Array, may_suppress: int) -> PrivacyError:
    def is_impossible_at(l: int) -> bool:
        return _is_impossible(column, replace(model, rule=structs.replace(model.rule, l=l)), counts, may_suppress)

    best = 1 + bisect_left(range(2, column.l + 1), True, key=is_impossible_at)
    reason, other_ways = _diagnosis(column, model, counts, needed=column.l)
    return PrivacyError(
        f'No grouping can give column "{column.name}" {model.name} with l = {column.l}: {reason}.',
        f"The nearest setting that could work is l = {best}{other_ways}.",
    )


def _too_common(column: SensitiveColumn, model: PrivacyModel, counts: Array, may_suppress: int) -> PrivacyError:
    share = Thinning(column, [model], counts).top / max(counts.sum(), 1)
    nearest = ceil(share * 100 - 1e-9) / 100
    reason, other_ways = _diagnosis(column, model, counts, needed=1)
    return PrivacyError(
        f'No grouping can keep column "{column.name}" within max_share = {column.rule.max_share:g}: {reason}.',
        f"The nearest setting that could work is max_share = {nearest:g}{other_ways}. A share of 1 sets no limit.",
    )


def _diagnosis(column: SensitiveColumn, model: PrivacyModel, counts: Array, needed: int) -> tuple[str, str]:
    """Why the table fails a model that needs so many different bands, and the ways out besides a weaker model."""
    unit = "value" if column.edges is None else "band"
    different = np.count_nonzero(counts)
    if not different:
        return "all its values are NULL or missing", ""
    if different < needed:
        return f"it has only {different} different {unit}{'' if different == 1 else 's'}", ""

    thinning = Thinning(column, [model], counts)
    other_ways = ""
    if cap := thinning.highest_cap():
        other_ways += f", or max_suppression = {ceil(thinning.dropped(cap) / len(column.codes) * 100) / 100:g}"
    other_ways += f'; or list that {unit} under "harmless", if learning it harms nobody' if column.edges is None else ""
    return f"one {unit} fills {thinning.top / counts.sum():.0%} of the rows", other_ways
