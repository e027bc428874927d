"""Erasing rows from a release at once. It needs nothing from the source, so no bad load can stand in its way."""

from dataclasses import replace

import numpy as np
from msgspec import structs

from pg_anon.columns import NO_CLASS, Array, Kind
from pg_anon.engine.grouping.recoding import recoding_for
from pg_anon.engine.means import NextMeans
from pg_anon.engine.pipeline import Job
from pg_anon.engine.privacy.requirement import build_requirement
from pg_anon.engine.rows import class_count
from pg_anon.engine.series import spans
from pg_anon.engine.series.drift import added_loss
from pg_anon.engine.series.identity import combined
from pg_anon.engine.series.record import Step, label_groups, list_changes, repair_groups
from pg_anon.engine.series.restore import table_for_labels
from pg_anon.engine.series.showing import Values, class_requirement, shown_columns
from pg_anon.engine.series.state import Series, SeriesState, Tombstones
from pg_anon.engine.series.withhold import measure_variety
from pg_anon.ledger import NO_PERSON, Action, Flag, Ledger
from pg_anon.results.release import RowCounts


def erase(
    series: Series,
    is_erased: Array,
    people: list[int],
    stored: Values,
    kinds: dict[str, Kind],
    last_loss: dict[str, float],
    job: Job,
) -> Step:
    """Take rows out as if they had been deleted under `outdated = "hide"`, and wipe them from the ledger.

    Args:
        series: As the last release left it.
        is_erased: [entry]: is it to go?
        people: The numbers of the people who are to stay out for good.
        stored: The sensitive values on show.
        kinds: The kind of each quasi-identifier.
        last_loss: The last release's loss by column. With no source at hand, only what is added can be measured.
        job: The policy of the last release.
    """
    policy, before = job.policy, series.ledger
    state = structs.replace(series.state, erased=_with_tombstones(series.state, before, is_erased, people))
    is_sealed = np.isin(before.cohorts, before.cohorts[is_erased]) & (before.cohorts != NO_CLASS)
    ledger = before.extended(0)
    ledger.flag(is_sealed, Flag.SEALED)
    ledger.flag(is_erased, Flag.ERASED | Flag.LEFT)
    ledger.shown[is_erased] = False
    ledger.keys[is_erased] = ledger.marks[is_erased] = ledger.traces[is_erased] = 0
    ledger.people[is_erased] = NO_PERSON

    recoding = recoding_for(policy)
    table = table_for_labels([series.labels], kinds, state.quasi, len(ledger), job)
    earlier = spans.earlier_spans(table, series, policy)
    spans.move_inside(table, np.flatnonzero(ledger.shown), ledger.groups, earlier)

    action = np.where(is_sealed, Action.WITHHOLD, Action.KEEP)
    columns = shown_columns(ledger, dict.fromkeys(policy.having("sensitive"), action), None, stored, policy)
    ledger, later = repair_groups(ledger, table, class_requirement(columns, policy, state), earlier, recoding)
    showing = build_requirement(columns, policy, state.sensitive).against(ledger.shown)
    ledger, outcome = label_groups(ledger, table, showing, later, before.shown, source=np.empty(0, np.int32))
    stayed = before.shown & ~is_erased
    after = np.where(ledger.shown, ledger.groups, NO_CLASS)[stayed], later
    added = added_loss(table, (before.groups[stayed], earlier), after, max(int(stayed.sum()), 1))
    loss = {name: last_loss[name] + added[name] for name in added}
    outcome = replace(outcome, loss=sum(loss.values()) / len(loss), loss_by_column=loss)

    actions = np.full((len(policy.having("sensitive", "keep")), class_count(ledger.cohorts)), Action.KEEP, np.int8)
    actions[:, ledger.cohorts[is_sealed]] = Action.WITHHOLD
    changes = list_changes(before, ledger, is_sealed, np.full(len(ledger), -1, np.int32), actions)
    state = structs.replace(state, variety=measure_variety(showing, ledger.shown))
    published = int(ledger.shown.sum())
    left_out = int(stayed.sum()) - published
    counts = RowCounts(
        rows_published=published,
        rows_suppressed=left_out,
        rows_held_back=left_out,
        rows_carried=published,
        rows_gone=int((before.shown & is_erased).sum()),
    )
    next_means = NextMeans(series.means, before, ledger, showing.person, outcome, policy)
    means = next_means.from_release(series.means, before.classes, kinds)
    series = replace(series, number=series.number + 1, ledger=ledger, labels=outcome.labels, means=means, state=state)
    return Step(outcome, series, counts, changes, first_cohort=class_count(ledger.cohorts))


def _with_tombstones(state: SeriesState, ledger: Ledger, is_erased: Array, people: list[int]) -> Tombstones:
    def added(earlier: list[int], numbers: Array) -> list[int]:
        # Sorted, so that the three lists cannot be lined up.
        return sorted({*earlier, *combined(numbers, state.seed).tolist()})

    keys = ledger.keys[is_erased & state.has_key]
    return Tombstones(
        keys=added(state.erased.keys, keys[:, None]),
        people=added(state.erased.people, np.array(people, np.int64)[:, None]),
        contents=added(state.erased.contents, ledger.traces[is_erased]),
    )
