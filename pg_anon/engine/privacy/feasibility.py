"""Refusing, before the long work, a requirement that no grouping can meet."""

from bisect import bisect_left

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.privacy.constraints import MODELS, is_diverse
from pg_anon.engine.privacy.requirement import Requirement, SensitiveColumn
from pg_anon.engine.rows import class_sizes
from pg_anon.errors import PrivacyError
from pg_anon.policy.model import Policy


def refuse_if_impossible(requirement: Requirement, may_suppress: int, policy: Policy) -> None:
    person = requirement.person
    count, what = (requirement.rows, "rows") if person is None else (np.count_nonzero(class_sizes(person)), "people")
    if count < requirement.k:
        setting = "k + spare" if policy.spare else "k"
        raise PrivacyError(
            f"The source has {count:,} {what}, fewer than {setting} = {requirement.k}."
            + (f' People are counted by column "{policy.person}".' if policy.person else ""),
            f"Add {what}, or lower {setting} to {count}." if count > 1 else f"Load more {what} first.",
        )
    for sensitive in requirement.sensitive_columns:
        counts = class_sizes(sensitive.bands)
        _refuse_if_uniform(sensitive, counts[counts > 0], may_suppress)


def _refuse_if_uniform(sensitive: SensitiveColumn, counts: Array, may_suppress: int) -> None:
    """A union of diverse classes is diverse, so the table must be, once its commonest values are thinned."""
    rule, top = sensitive.rule, int(counts.max(initial=1))

    def dropped(cap: int) -> int:
        return int(np.maximum(counts - cap, 0).sum())

    def fails(cap: int, l: int) -> bool:
        return not is_diverse(np.minimum(counts, cap), MODELS[rule.diversity or ""], l, rule.c or 0.0)

    lowest_cap = 1 + bisect_left(range(1, top + 1), True, key=lambda cap: dropped(cap) <= may_suppress)
    if not fails(lowest_cap, sensitive.l):
        return
    best = bisect_left(range(1, sensitive.l + 1), True, key=lambda l: fails(lowest_cap, l))
    fix = f"The nearest setting that could work is l = {best}"
    unit = "values" if sensitive.edges is None else "bands of values"
    if not len(counts):
        reason = "all its values are NULL or missing"
    elif len(counts) < sensitive.l:
        reason = f"it has only {len(counts)} different {unit if len(counts) != 1 else unit.replace('s', '', 1)}"
    else:
        reason = f"the commonest of its {unit} fills {top / counts.sum():.0%} of the rows"
        if cap := bisect_left(range(1, top + 1), True, key=lambda cap: fails(cap, sensitive.l)):
            fix += f", or max_suppression = {np.ceil(dropped(cap) / len(sensitive.codes) * 100) / 100:g}"
    raise PrivacyError(
        f'No grouping can give column "{sensitive.name}" {rule.diversity} l-diversity '
        f"with l = {sensitive.l}: {reason}.",
        fix + ".",
    )
