"""Releasing again: labels only widen, new rows arrive in groups that stand alone, and rows leave under cover.

So intersecting or subtracting releases leaves whole origins: the rows that were first released together.
"""

from collections.abc import Mapping
from concurrent.futures import Executor
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from msgspec import convert, to_builtins

from pg_anon.columns import FREE, NO_CLASS, Array, Column, Ledger, Series
from pg_anon.engine import methods
from pg_anon.engine.encode.axis import QuasiDecision
from pg_anon.engine.encode.quasi import encode
from pg_anon.engine.encode.table import Table
from pg_anon.engine.grouping.parts import group_in_parts
from pg_anon.engine.grouping.repair import drop_short, repair
from pg_anon.engine.grouping.task import Task
from pg_anon.engine.pipeline import Outcome, label
from pg_anon.engine.privacy.requirement import Requirement, SensitiveDecision, build_requirement
from pg_anon.engine.rows import class_count, class_sizes, compact, number_equal_rows, offset, renumber
from pg_anon.engine.series import match as changes
from pg_anon.engine.series.cohorts import split_into_cohorts
from pg_anon.engine.series.cover import cover_departures, record_l
from pg_anon.engine.series.identity import Identity, mark_sensitive
from pg_anon.errors import SeriesError
from pg_anon.hierarchy.kinds import Hierarchy
from pg_anon.policy.model import Policy
from pg_anon.progress import Progress


@dataclass(frozen=True)
class Step:
    """One release of a series."""

    outcome: Outcome
    series: Series | None  # a preview belongs to none
    is_new: Array  # [row]: was it never released before?
    origins: Array | None = None  # [row]: the earlier origins that need a check of their own, and else NO_CLASS
    waiting: int = 0
    gone: int = 0
    held_back: int = 0


def start(outcome: Outcome, identity: Identity, policy: Policy) -> Step:
    classes = cohorts = outcome.classes
    if identity.has_key and policy.method != "full-domain":
        cohorts = split_into_cohorts(outcome.requirement.against(classes != NO_CLASS), classes, identity.order)
    ordered, cohorts = classes[identity.order], cohorts[identity.order]
    ledger = Ledger(
        keys=identity.keys,
        classes=ordered,
        cohorts=cohorts,
        shown=ordered != NO_CLASS,
        origins=cohorts,
        states=np.full(len(ordered), FREE, np.int16),
        marks=mark_sensitive(outcome.requirement)[identity.order],
    )
    settings = _stored(outcome)
    record_l(settings, outcome.requirement, 0)
    return Step(outcome, Series(ledger, outcome.labels, settings, identity.fingerprint), classes != NO_CLASS)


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
    ledger, settings, full_domain = earlier.ledger, deepcopy(earlier.settings), policy.method == "full-domain"
    with progress.stage("encode"):
        found = changes.match(earlier, identity, policy)
        requirement = build_requirement(
            columns, policy, {name: SensitiveDecision(edges=settings.get("edges", {}).get(name)) for name in columns}
        )
        marks = mark_sensitive(requirement)
        table = encode(
            columns, policy, hierarchies, quasi_decisions(settings), earlier.labels, narrow=part_rows is not None
        )
        cohorts, shown_before = renumber(found.entry, ledger.cohorts), changes.cohort_spans(table, earlier)
        outside = changes.outside_labels(table, cohorts, shown_before, may_widen=not full_domain)
    with progress.stage("group"):
        is_new, first, first_origin = cohorts == NO_CLASS, len(shown_before), class_count(ledger.origins)
        record_l(settings, requirement, first_origin)
        if found.changed:
            # A row that returns outside its labels may be someone else under the same key.
            cohorts[outside if full_domain else outside & ~found.was_shown] = NO_CLASS
            rows = changes.rows_of_entries(ledger, found.entry, cohorts != NO_CLASS)
            seed = int(earlier.fingerprint + identity.fingerprint, 16)  # unknown to readers, and alike for plan
            ledger = cover_departures(ledger, rows, marks, requirement, settings, np.random.default_rng(seed))
            cohorts[np.append(ledger.states, FREE)[found.entry] != FREE] = NO_CLASS
            task = Task(table, replace(requirement, k=policy.class_size), policy, 0, executor, progress.advance)
            cohorts = _admit(task, cohorts, first, is_new, identity, part_rows)
        else:  # rows that were left out stay out
            cohorts[~found.was_shown] = NO_CLASS
        origins = renumber(found.entry, ledger.origins)
        origins[is_new] = offset(compact(cohorts[is_new]), first_origin)
        if full_domain:
            cohorts, became = _hold_back(table, requirement, cohorts, shown_before), np.arange(first)
        else:
            cohorts, became = _merge_short(table, requirement, cohorts, shown_before, is_new)
        if not (placed := cohorts != NO_CLASS).any():
            raise SeriesError(
                "No class of the series meets the requirement any more.",
                "Check the source. If it is right, withdraw the last release, which still shows the rows that left.",
            )
    with progress.stage("label"):
        # Cohorts with no row in this release keep their labels too, in case a row comes back.
        used = np.zeros(max(class_count(cohorts), first), bool)
        used[became], used[cohorts[placed]] = True, True
        cohorts, became = (renumber(numbers, np.cumsum(used) - 1) for numbers in (cohorts, became))
        spans = table.spans(cohorts, _joined(shown_before, became, int(used.sum())))
        outcome, printed = label(table, requirement, cohorts, spans, {})
        settings |= _stored(outcome)
        ledger = _next_ledger(ledger, identity, found.entry, cohorts, origins, marks, became, printed)
    return Step(
        outcome,
        Series(ledger, outcome.labels, settings, identity.fingerprint),
        is_new & placed,
        _sharing_a_class(np.where(placed & ~is_new, origins, NO_CLASS), outcome.classes) if found.changed else None,
        waiting=int(((found.entry < 0) & ~placed).sum()),
        gone=found.gone,
        held_back=int((~is_new & ~placed).sum()),
    )


def _admit(task: Task, cohorts: Array, first: int, is_new: Array, identity: Identity, part_rows: int | None) -> Array:
    """Newcomers form cohorts, numbered from `first`, that stand by themselves. The rest of them wait."""
    table, requirement, rows = task.table, task.requirement, np.flatnonzero(is_new)
    if len(rows) < requirement.k:
        return cohorts
    alone = replace(task, table=table.take(rows), requirement=requirement.take(rows))
    if task.policy.method == "full-domain":  # the table is already at the series' levels
        cohorts[rows] = offset(number_equal_rows(alone.table.codes)[0], first)
        return drop_short(requirement, cohorts, first)
    cohorts[rows] = offset(compact(group_in_parts(methods.group, alone, part_rows).classes), first)
    cohorts = repair(table, requirement, cohorts, first=first)
    if (placed := is_new & (cohorts != NO_CLASS)).any():
        classes, order = compact(np.where(placed, cohorts, NO_CLASS)), identity.order[placed[identity.order]]
        cohorts[placed] = split_into_cohorts(requirement.against(cohorts != NO_CLASS), classes, order)[placed] + first
    return cohorts


def _sharing_a_class(origins: Array, classes: Array) -> Array:
    """Without the origins that are a whole class, which is checked anyway."""
    shares = renumber(origins, class_sizes(origins)) < renumber(classes, class_sizes(classes))
    return np.where(shares, origins, NO_CLASS)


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
    table: Table, requirement: Requirement, cohorts: Array, before: Array, is_new: Array
) -> tuple[Array, Array]:
    """Each row's cohort once none falls short, and the cohort that each earlier one has become."""
    first = len(before)
    low, high = np.full((2, max(class_count(cohorts), first), len(table.axes)), -1, np.int32)
    low[:] = np.iinfo(np.int32).max
    for column, axis in enumerate(table.axes):
        low[:first, column], high[:first, column] = axis.cells_within(*before[:, column].T)
    merged = repair(table, requirement, cohorts, at_least=(low, high))
    became, carried = np.arange(first), ~is_new & (merged != NO_CLASS)
    became[cohorts[carried]] = merged[carried]
    return merged, became


def _next_ledger(
    old: Ledger,
    identity: Identity,
    entry: Array,
    cohorts: Array,
    origins: Array,
    marks: Array,
    became: Array,
    printed: Array,
) -> Ledger:
    """A released row is never forgotten: were it to come back as a newcomer, its two labels could be intersected."""
    placed = cohorts != NO_CLASS
    known, arrived = placed & (entry >= 0), (placed & (entry < 0))[identity.order]
    places = np.searchsorted(old.keys, identity.keys[arrived])

    def updated(by_entry: Array, by_row: Array) -> Array:
        by_entry = by_entry.copy()
        by_entry[entry[known]] = by_row[known]
        return np.insert(by_entry, places, by_row[identity.order[arrived]])

    next_cohorts = updated(renumber(old.cohorts, became), cohorts)
    return Ledger(
        keys=np.insert(old.keys, places, identity.keys[arrived]),
        classes=renumber(next_cohorts, printed),
        cohorts=next_cohorts,
        shown=updated(np.zeros_like(old.shown), placed),
        origins=updated(old.origins, origins),
        states=np.insert(old.states, places, FREE),
        marks=updated(old.marks, marks),
    )


def quasi_decisions(settings: dict[str, Any]) -> dict[str, QuasiDecision]:
    steps, levels = settings.get("steps", {}), settings.get("levels", {})
    return {name: QuasiDecision(step=steps.get(name), level=levels.get(name)) for name in steps | levels} | convert(
        settings.get("quasi", {}), dict[str, QuasiDecision]
    )


def _stored(outcome: Outcome) -> dict[str, Any]:
    edges = {name: each.edges for name, each in outcome.requirement.decisions.items()}
    return {"quasi": to_builtins(outcome.decisions), "edges": edges}
