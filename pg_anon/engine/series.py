"""Releasing again: labels only widen, and new rows arrive in groups that meet the whole requirement.

So intersecting or subtracting two releases leaves whole cohorts, less the rows that have left or changed.
"""

from collections.abc import Mapping
from concurrent.futures import Executor
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from pg_anon.arrays import NO_CLASS, Array, Column, Ledger, Series
from pg_anon.engine.cohorts import split_into_cohorts
from pg_anon.engine.encoding import encode
from pg_anon.engine.identity import Identity
from pg_anon.engine.line import Line
from pg_anon.engine.methods import Task
from pg_anon.engine.parts import group_in_parts
from pg_anon.engine.pipeline import Outcome, label
from pg_anon.engine.requirement import Requirement, build_requirement
from pg_anon.engine.rows import class_count, compact, number_equal_rows, renumber
from pg_anon.engine.settle import drop_short, settle
from pg_anon.engine.table import Table
from pg_anon.errors import SeriesError
from pg_anon.hierarchy import Hierarchy
from pg_anon.policy import Policy
from pg_anon.progress import Progress

RENUMBERED = 0.9  # this share of rows outside their labels means that the keys now stand for other people
ENOUGH_TO_JUDGE = 500


@dataclass(frozen=True)
class Step:
    """One release of a series."""

    outcome: Outcome
    series: Series | None  # a preview belongs to none
    is_new: Array  # [row]: was it never released before?
    waiting: int = 0
    gone: int = 0


def start(outcome: Outcome, identity: Identity, policy: Policy) -> Step:
    classes = cohorts = outcome.classes
    if identity.has_key and policy.method != "full-domain":
        cohorts = split_into_cohorts(outcome.requirement.against(classes != NO_CLASS), classes, identity.order)
    ordered = classes[identity.order]
    ledger = Ledger(identity.keys, ordered, cohorts[identity.order], ordered != NO_CLASS)
    return Step(outcome, Series(ledger, outcome.labels, outcome.settings, identity.fingerprint), classes != NO_CLASS)


def advance(
    earlier: Series,
    columns: Mapping[str, Column],
    identity: Identity,
    policy: Policy,
    hierarchies: Mapping[str, Hierarchy],
    executor: Executor,
    progress: Progress,
    part_rows: int | None = None,
) -> Step:
    ledger, settings = earlier.ledger, deepcopy(earlier.settings)
    changed = identity.fingerprint != earlier.fingerprint
    with progress.stage("encode"):
        entry = _find_entries(ledger, identity)
        gone = int(ledger.shown.sum() - ledger.shown[entry[entry >= 0]].sum())
        _refuse_unsafe_change(ledger, identity, policy, changed, gone)
        requirement = build_requirement(columns, policy, settings)
        table = encode(columns, policy, hierarchies, settings, earlier.labels, narrow=part_rows is not None)
        cohorts, shown_before = renumber(entry, ledger.cohorts), _cohort_spans(table, earlier)
        outside = _outside(table, cohorts, shown_before, slack=0 if policy.method == "full-domain" else 1)
        _refuse_renumbered(outside, cohorts)
    with progress.stage("group"):
        is_new, first = cohorts == NO_CLASS, len(shown_before)
        if policy.method == "full-domain":
            cohorts[outside if changed else ~ledger.shown[entry] | (entry < 0)] = NO_CLASS
        if changed and is_new.any():  # with nothing changed, rows that were left out stay out
            rows = np.flatnonzero(is_new)
            task = Task(table.take(rows), requirement.take(rows), policy, 0, executor, progress.advance)
            cohorts[rows] = _offset(_group_newcomers(task, part_rows), first)
        if policy.method == "full-domain":
            cohorts, became = _hold_back(table, requirement, cohorts, shown_before), np.arange(first)
        else:
            cohorts, became = _merge_short(table, requirement, cohorts, shown_before, is_new, identity)
        if (cohorts == NO_CLASS).all():
            raise SeriesError("No class of the series meets the requirement any more.", "Check the source.")
    with progress.stage("label"):
        # Cohorts with no row in this release keep their labels too, in case a row comes back.
        used = np.zeros(max(class_count(cohorts), first), bool)
        used[became], used[cohorts[cohorts != NO_CLASS]] = True, True
        cohorts, became = (renumber(numbers, np.cumsum(used) - 1) for numbers in (cohorts, became))
        spans = table.spans(cohorts, _joined(shown_before, became, int(used.sum())))
        outcome, printed = label(table, requirement, cohorts, spans, settings, {})
        ledger = _next_ledger(ledger, identity, entry, cohorts, became, printed)
    waiting = int(((entry < 0) & (cohorts == NO_CLASS)).sum())
    series = Series(ledger, outcome.labels, settings, identity.fingerprint)
    return Step(outcome, series, is_new & (cohorts != NO_CLASS), waiting, gone)


def _find_entries(ledger: Ledger, identity: Identity) -> Array:
    """[row]: its place in the ledger, or -1."""
    if not len(ledger.keys):
        raise SeriesError("The ledger of this series is empty.", "Restore it from a backup.")
    place = np.searchsorted(ledger.keys, identity.keys).clip(max=len(ledger.keys) - 1)
    entry = np.empty(len(place), np.int32)
    entry[identity.order] = np.where(ledger.keys[place] == identity.keys, place, -1)
    return entry


def _refuse_unsafe_change(ledger: Ledger, identity: Identity, policy: Policy, changed: bool, gone: int) -> None:
    if changed and not identity.has_key:
        raise SeriesError(
            "The source has changed since the last release and has no key, so its rows cannot keep their labels.",
            'Give it a primary key, or the policy a key such as key = ["id"], and start again.',
        )
    if gone > policy.max_gone * ledger.shown.sum():
        raise SeriesError(
            f"The source has lost {gone:,} of the {ledger.shown.sum():,} rows released last, "
            "which looks like a failed load.",
            f"Reload it. If the loss is meant, raise max_gone in the policy (now {policy.max_gone:g}).",
        )


def _cohort_spans(table: Table, earlier: Series) -> Array:
    """[cohort, column, 2]: what each cohort showed last."""
    by_class = [axis.enclose(*axis.scale.restore(earlier.labels[axis.name])) for axis in table.axes]
    ledger, released = earlier.ledger, earlier.ledger.cohorts != NO_CLASS
    class_of_cohort = np.zeros(class_count(ledger.cohorts), np.int32)
    class_of_cohort[ledger.cohorts[released]] = ledger.classes[released]
    return np.array(by_class).transpose(2, 0, 1)[class_of_cohort]


def _outside(table: Table, cohorts: Array, spans: Array, slack: int) -> Array:
    """[row]: has it changed out of its cohort's labels? On a line, by more than `slack` cells, as everyone ages."""
    outside = np.zeros(len(table), bool)
    for column, axis in enumerate(table.axes):
        first = np.searchsorted(axis.spans[0, :, 0], spans[:, column, 0]).astype(np.int32)
        after = np.searchsorted(axis.spans[0, :, 1], spans[:, column, 1], side="right").astype(np.int32)
        cells, reach = table.cells[:, column], slack if isinstance(axis.scale, Line) else 0
        outside |= (cells < (first - reach)[cohorts]) | (cells >= (after + reach)[cohorts])
    return outside & (cohorts != NO_CLASS)


def _refuse_renumbered(outside: Array, cohorts: Array) -> None:
    carried = (cohorts != NO_CLASS).sum()
    if carried >= ENOUGH_TO_JUDGE and outside.sum() > RENUMBERED * carried:
        raise SeriesError(
            "Nearly every row lies outside its last labels: the keys were given out anew, or the steps have changed.",
            "Use a key that stays with its row, and the earlier steps and levels.",
        )


def _offset(classes: Array, first: int) -> Array:
    return np.where(classes == NO_CLASS, NO_CLASS, classes + first).astype(np.int32)


def _group_newcomers(task: Task, part_rows: int | None) -> Array:
    if len(task.table) < task.policy.k:
        return np.full(len(task.table), NO_CLASS, np.int32)
    if task.policy.method == "full-domain":  # the table is already at the series' levels
        return number_equal_rows(task.table.codes)[0]
    return compact(group_in_parts(task, part_rows).classes)


def _joined(spans: Array, into: Array, count: int) -> Array:
    """[group, column, 2]: the span over all that went into each group. An empty span where nothing did."""
    joined = np.zeros((count, *spans.shape[1:]), np.int32)
    joined[..., 0] = np.iinfo(np.int32).max
    np.minimum.at(joined[..., 0], into, spans[..., 0])
    np.maximum.at(joined[..., 1], into, spans[..., 1])
    return joined


def _hold_back(table: Table, requirement: Requirement, cohorts: Array, before: Array) -> Array:
    """Full-domain labels cannot widen, so what falls short is left out. Cohorts with equal labels stand together."""
    first = len(before)
    spans = table.spans(cohorts, _joined(before, np.arange(first), max(class_count(cohorts), first)))
    same_labels = number_equal_rows(spans.reshape(len(spans), -1))[0]
    while True:
        cohorts = drop_short(requirement, cohorts, first)
        held = (drop_short(requirement, renumber(cohorts, same_labels)) == NO_CLASS) & (cohorts != NO_CLASS)
        if not held.any():
            return cohorts
        cohorts[held] = NO_CLASS


def _merge_short(
    table: Table, requirement: Requirement, cohorts: Array, before: Array, is_new: Array, identity: Identity
) -> tuple[Array, Array]:
    """Each row's cohort once none falls short, and the cohort that each earlier one has become."""
    first = len(before)
    cohorts = settle(table, requirement, cohorts, first=first)  # newcomers must stand by themselves, or wait
    if (placed := is_new & (cohorts != NO_CLASS)).any():
        alone = compact(np.where(placed, cohorts, NO_CLASS).astype(np.int32))
        parts = split_into_cohorts(
            requirement.against(cohorts != NO_CLASS), alone, identity.order[placed[identity.order]]
        )
        cohorts[placed] = parts[placed] + first
    low, high = np.full((2, max(class_count(cohorts), first), len(table.axes)), -1, np.int32)
    low[:] = np.iinfo(np.int32).max
    for column, axis in enumerate(table.axes):
        low[:first, column], high[:first, column] = axis.cells_within(*before[:, column].T)
    merged = settle(table, requirement, cohorts, at_least=(low, high))
    became, carried = np.arange(first), ~is_new & (merged != NO_CLASS)
    became[cohorts[carried]] = merged[carried]
    return merged, became


def _next_ledger(
    old: Ledger, identity: Identity, entry: Array, cohorts: Array, became: Array, printed: Array
) -> Ledger:
    """A released row is never forgotten: were it to come back as a newcomer, its two labels could be intersected."""
    next_cohorts, shown = renumber(old.cohorts, became), np.zeros(len(old.keys), bool)
    placed = cohorts != NO_CLASS
    known = placed & (entry >= 0)
    next_cohorts[entry[known]], shown[entry[known]] = cohorts[known], True
    arrived = (placed & (entry < 0))[identity.order]
    places = np.searchsorted(old.keys, identity.keys[arrived])
    next_cohorts = np.insert(next_cohorts, places, cohorts[identity.order[arrived]])
    keys, shown = np.insert(old.keys, places, identity.keys[arrived]), np.insert(shown, places, True)
    return Ledger(keys, renumber(next_cohorts, printed), next_cohorts, shown)
