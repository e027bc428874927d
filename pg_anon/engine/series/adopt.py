"""Giving cohorts to a series that 0.1.0 or 0.2.0 began.

In such a ledger `cohorts` holds each row's origin: the rows that were first released with it, which a reader can
isolate. Each origin is now dealt into cohorts, by the values that it last showed.
"""

from collections.abc import Mapping
from dataclasses import replace
from zlib import crc32

import numpy as np
from msgspec import structs

from pg_anon.columns import NO_CLASS, Array, Column
from pg_anon.engine.grouping.cohort_split import Splitter
from pg_anon.engine.grouping.repeats import sensitive_marks
from pg_anon.engine.privacy.requirement import Requirement, build_requirement
from pg_anon.engine.rows import class_count, compact, offset
from pg_anon.engine.series.identity import mix
from pg_anon.engine.series.match import Match
from pg_anon.engine.series.state import VERSION, Series, new_seed
from pg_anon.engine.series.withhold import measure_variety
from pg_anon.ledger import Differences, Flag
from pg_anon.policy.model import Policy
from pg_anon.policy.overrides import for_classes


def adopt(
    series: Series,
    match: Match,
    columns: Mapping[str, Column],
    former_marks: Array,
    unlike_release: Array | None,
    policy: Policy,
) -> tuple[Series, Match, Differences]:
    """Deal the cohorts. One that has lost or changed a row since the last release is sealed.

    Args:
        series: As that version left it.
        match: The source's rows beside its entries.
        columns: The source's.
        former_marks: [entry]: `former_marks_of` what it last showed, or 0 where that is not known.
        unlike_release: The source rows whose values are not among their class's in the last release, or None if that
            release has been withdrawn.
        policy: Today's.
    """
    ledger, rows = match.ledger, match.rows
    seed = new_seed()
    state = structs.replace(match.state, version=VERSION, seed=seed)
    added = policy.having("sensitive").keys() - state.sensitive.keys()
    requirement = build_requirement(columns, for_classes(policy, added, is_adopted=True), state.sensitive)
    marks_now = former_marks_of(requirement)
    marks = np.pad(former_marks, (0, len(ledger) - len(former_marks)))

    is_same = (rows >= 0) & ((marks == 0) | (marks == marks_now[rows]))
    if unlike_release is not None:
        is_same[match.entries[unlike_release]] = False
    elif match.fingerprint != series.fingerprint:
        is_same &= marks != 0
    examples = np.where(is_same, rows, _row_with_mark(marks_now, marks))
    last_shown = requirement.take(examples.clip(min=0)).withholding(dict.fromkeys(columns, examples < 0))
    if policy.person:
        # The people of rows that have left are not known, so those rows count for nobody.
        assert requirement.person is not None
        last_shown = replace(last_shown, person=np.append(requirement.person, np.int32(-1))[rows])

    # A row that had left and come back has no origin. It stands with its like in the same group.
    origins = np.where(ledger.cohorts == NO_CLASS, offset(ledger.groups, class_count(ledger.cohorts)), ledger.cohorts)
    origins = compact(np.where(ledger.shown, origins, NO_CLASS))
    cohorts = Splitter(last_shown.against(ledger.shown), np.random.default_rng(seed)).split(origins)
    # Where an old value is unknown, no smaller part of its origin is sure to meet the requirement.
    is_whole = np.isin(origins, origins[ledger.shown & (examples < 0)])
    cohorts = np.where(is_whole, offset(origins, class_count(cohorts)), cohorts)
    # The rows that were held back or gone return without values, since the rest of their origin has been isolated.
    cohorts = compact(np.where(ledger.shown, cohorts, offset(ledger.groups, class_count(cohorts))))

    ledger = replace(ledger, cohorts=cohorts, flags=ledger.flags.copy(), marks=ledger.marks.copy())
    is_released = cohorts != NO_CLASS
    ledger.flag(np.isin(cohorts, cohorts[is_released & ~(ledger.shown & is_same)]), Flag.SEALED)
    known = [name in state.sensitive for name in sorted(policy.having("sensitive"))]
    ledger.marks[:, known] = sensitive_marks(last_shown)
    state = structs.replace(
        state, adopted_cohorts=class_count(cohorts), variety=measure_variety(last_shown, ledger.shown)
    )

    # Only the columns that are new to the series differ from what the cohorts that are not sealed last showed.
    entries = np.flatnonzero(is_released & (rows >= 0))
    is_new = [name not in series.policy.columns for name in policy.having("sensitive", "keep")]
    changed = np.tile(np.array(is_new, bool), (len(entries), 1))
    differences = Differences(entries, changed, changed | ~ledger.shown[entries, None], is_unwritten=True)
    return replace(series, state=state), replace(match, ledger=ledger, state=state), differences


def respell_keys(series: Series, keys: Array, former_keys: list[Array]) -> Series:
    """Give the entries today's keys, where that version hashed the same keys in another encoding or setting."""
    stored = series.ledger.keys
    former = max([keys, *former_keys], key=lambda spelling: np.isin(spelling, stored).sum())
    if former is keys:
        return series
    order = np.argsort(former)
    rows = order[np.searchsorted(former, stored, sorter=order).clip(max=len(former) - 1)]
    return replace(series, ledger=replace(series.ledger, keys=np.where(former[rows] == stored, keys[rows], stored)))


def former_marks_of(requirement: Requirement) -> Array:
    """[row]: the hash of its sensitive values or bands that 0.2.0 stored. It is never 0."""
    hashes = np.zeros(requirement.rows, np.uint64)
    for sensitive in sorted(requirement.sensitive_columns, key=lambda sensitive: sensitive.name):
        if sensitive.edges is None:
            by_value = [crc32(str(each).encode()) for each in sensitive.values.tolist()]
            mix(hashes, np.array([*by_value, 0])[sensitive.codes])
        else:
            mix(hashes, sensitive.bands)
    return (hashes >> np.uint64(33)).astype(np.int32) | 1


def _row_with_mark(marks: Array, wanted: Array) -> Array:
    """For each wanted mark, a row that has it today, or -1."""
    distinct, first = np.unique(marks, return_index=True)
    place = np.searchsorted(distinct, wanted).clip(max=len(distinct) - 1)
    return np.where(distinct[place] == wanted, first[place], -1)
