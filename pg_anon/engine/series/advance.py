"""A later release: follow the old rows, withhold what changed, admit the new rows, repair the classes, record it all.

Every array here has an item for each entry of the ledger.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from pg_anon.columns import NO_CLASS, Array, Column
from pg_anon.engine.encode.quasi import encode
from pg_anon.engine.encode.table import Table
from pg_anon.engine.grouping.cohorts import Cohorts
from pg_anon.engine.grouping.recoding import recoding_for
from pg_anon.engine.grouping.repeats import EarlierRows, sensitive_marks
from pg_anon.engine.means import NextMeans
from pg_anon.engine.pipeline import Job, hold_to
from pg_anon.engine.population.census import known_bounds, refuse_unfit
from pg_anon.engine.population.suppression import out_of_reach
from pg_anon.engine.population.widening import widen
from pg_anon.engine.privacy.requirement import Requirement, build_requirement
from pg_anon.engine.rows import class_count, class_sizes
from pg_anon.engine.series import drift, spans, withhold
from pg_anon.engine.series.admit import admit, admit_without_values, append_groups
from pg_anon.engine.series.match import Match
from pg_anon.engine.series.record import Step, label_groups, list_changes, repair_groups
from pg_anon.engine.series.showing import Values, class_requirement, shown_columns
from pg_anon.engine.series.state import Series
from pg_anon.engine.series.unknown import set_aside_unknown
from pg_anon.errors import SeriesError
from pg_anon.ledger import Action, Differences, Flag
from pg_anon.policy.overrides import is_stricter
from pg_anon.results.release import RowCounts


@dataclass(frozen=True)
class Update:
    """How the source stands to the last release. It is the same for every k and method."""

    columns: Mapping[str, Column]  # the source's
    match: Match
    differences: Differences
    stored: Values | None  # the sensitive values on show, where `outdated = "keep"` needs them
    released_elsewhere: Array | None = None  # [row]: has another series released it, or its person?


def advance(series: Series, update: Update, job: Job) -> Step:
    """Make the next release of a series."""
    drift.refuse_lost_people(series.ledger, update.match.ledger, job.policy)
    with job.progress.stage("encode"):
        release = _Release(series, update, job)
        release.follow_rows()
    with job.progress.stage("group"):
        release.withhold_values()
        release.admit_newcomers()
        release.repair_classes()
    with job.progress.stage("label"):
        return release.record()


class _Release:
    """The release in the making. Each public method is one step, and builds on those before it."""

    def __init__(self, series: Series, update: Update, job: Job) -> None:
        self.series = series
        self.update = update
        self.job = job
        self.policy = policy = job.policy
        self.recoding = recoding_for(policy)
        self.before = before = update.match.ledger
        self.ledger = replace(
            before,
            groups=before.groups.copy(),
            cohorts=before.cohorts.copy(),
            flags=before.flags.copy(),
            marks=before.marks.copy(),
        )
        self.rows = rows = update.match.rows
        self.was_released = before.cohorts != NO_CLASS
        self.first_cohort = class_count(before.cohorts)

        columns, is_unknown, self.warnings = set_aside_unknown(update.columns, policy, job.hierarchies)
        self.is_usable = np.append(~is_unknown, False)[rows]
        if update.released_elsewhere is not None:
            self.is_usable &= self.was_released | ~update.released_elsewhere[rows]
        state = update.match.state
        refuse_unfit(job.population, columns, policy)
        labels = known_bounds(series.labels, job.population, columns)
        table = encode(columns, policy, job.hierarchies, state.quasi, labels, narrow=job.part_rows is not None)
        self.table: Table = self.recoding.series_table(table).take(rows.clip(min=0))
        self.census = job.census(table)
        self.is_usable &= self.was_released | ~out_of_reach(self.table, self.census)
        self.source = source = build_requirement(columns, policy, state.sensitive)
        self.source_marks = sensitive_marks(source)[rows]
        self.new_columns = [name for name in policy.having("sensitive") if name not in state.sensitive]
        variety = withhold.measure_variety(source, np.ones(source.rows, bool)) if self.new_columns else {}
        self.state = structs.replace(state, quasi=table.decisions, variety=variety | state.variety)
        self.decisions = source.decisions

    def follow_rows(self) -> None:
        """Widen each group's labels over its rows that have moved. A row that they cannot reach counts as deleted."""
        before, table = self.before, self.table
        groups = np.where(self.is_usable, before.groups, NO_CLASS)
        is_kept = self.policy.outdated == "keep"
        unknown = before.groups[before.shown & ~self.is_usable] if is_kept else before.groups[:0]
        earlier = spans.earlier_spans(table, self.series, self.policy)
        self.earlier_spans = earlier = spans.label_new_columns(table, groups, earlier, unknown)
        if not self.update.match.by_content:
            drift.refuse_renumbered(table, groups, earlier)

        self.has_moved = spans.count_outside(table, groups, earlier) > 0
        # A row that returns outside its labels may be someone else under the same key.
        is_lost = self.has_moved & ~before.shown
        if not is_kept:
            is_lost |= self.recoding.cannot_follow(table, np.where(self.has_moved, groups, NO_CLASS), earlier)
        # Rows with no values to show are not worth widening other labels for, so they revive no group.
        is_live = np.append(class_sizes(before.groups[before.shown], len(earlier)) > 0, False)
        is_lost |= before.has(Flag.SEALED) & ~is_live[before.groups]
        self.is_present = (groups != NO_CLASS) & ~is_lost
        self.is_followed = self.is_present & ~(self.has_moved & is_kept)
        self.spans = table.spans(np.where(self.is_followed, groups, NO_CLASS), earlier)

    def withhold_values(self) -> None:
        """Decide what each earlier cohort shows, and so which rows that have left linger on."""
        self.display = withhold.decide(self.ledger, self.is_present, self.update.differences, self.state, self.policy)
        self.state = structs.replace(self.state, sensitive=self.decisions, added=[*self.state.added, *self.new_columns])
        withhold.guard_two_values(self.display, self.ledger, self.rows, self.source)
        lingers = self.before.shown & np.append(self.display.lingers, False)[self.before.cohorts]
        self.ledger = replace(self.ledger, shown=self.is_present | lingers)

    def admit_newcomers(self) -> None:
        """Place the new rows, and test the new values. Both change the distribution that some models compare with."""
        ledger = self.ledger
        # While nothing changes, the rows that were left out stay out.
        is_candidate = self.is_usable & ~self.was_released & (self.update.match.fingerprint != self.series.fingerprint)
        is_known_alike = ledger.has(Flag.TOO_ALIKE) & (ledger.marks == self.source_marks).all(axis=1)
        new = np.flatnonzero(is_candidate & ~is_known_alike)
        shown = ledger.shown.copy()
        shown[new] = True
        carried = np.where(ledger.shown, ledger.cohorts, NO_CLASS)
        dealt = None
        while True:
            self.columns = self._shown_columns()
            showing = build_requirement(self.columns, self.policy, self.decisions).against(shown)
            if withhold.turn_down(self.display, ledger, showing, carried, self.state.added):
                continue
            dealt = hold_to(showing.take(new), dealt) if dealt else self._deal(new, showing)
            is_placed = dealt.classes != NO_CLASS
            if not showing.depends_on_table or (is_placed == shown[new]).all():
                break
            shown[new] = is_placed
        self._add(new, dealt)

        alike = np.flatnonzero(is_candidate & is_known_alike)
        self.first_sealed = class_count(ledger.cohorts)
        if len(alike):
            self._add(alike, admit_without_values(self.table.take(alike), showing.take(alike), self.job))
            ledger.flag(ledger.cohorts >= self.first_sealed, Flag.SEALED)
            self.columns = self._shown_columns()

    def repair_classes(self) -> None:
        """Merge the groups that have too few people or values left, and widen those that the population calls for."""
        ledger = self.ledger
        elsewhere = np.flatnonzero(ledger.shown & self.was_released & ~self.is_followed)
        spans.move_inside(self.table, elsewhere, ledger.groups, self.spans)
        self.table = Table(self.table.axes, self.table.cells)  # A table caches its cells in another type.
        self.requirement = class_requirement(self.columns, self.policy, self.state)
        self.unrepaired = ledger, self.spans
        self.ledger, self.spans = repair_groups(ledger, self.table, self.requirement, self.spans, self.recoding)
        if not self.ledger.shown.any():
            raise SeriesError(
                "No class of the series meets the requirement any more.",
                "Check the source. If it is right, withdraw the last release, which still shows the rows that left.",
            )
        groups = np.where(self.ledger.shown, self.ledger.groups, NO_CLASS)
        self.spans = widen(self.table, self.census, groups, self.spans, is_tight=not self.policy.is_full_domain)

    def record(self) -> Step:
        """Print the labels, and list what must be written."""
        ledger, display, match = self.ledger, self.display, self.update.match
        is_new = ledger.shown & ~self.was_released
        actions = np.full((len(display.names), class_count(ledger.cohorts)), Action.SHOW, np.int8)
        actions[:, : self.first_cohort] = display.actions
        actions[:, self.first_sealed :] = Action.WITHHOLD
        self._refuse_too_much_drift()

        showing = build_requirement(self.columns, self.policy, self.decisions).against(ledger.shown)
        for place, name in enumerate(sorted(self.policy.having("sensitive"))):
            is_from_source = self._actions(name) == Action.SHOW
            ledger.marks[is_from_source, place] = self.source_marks[is_from_source, place]
        ledger.unflag(is_new, Flag.WAITING | Flag.TOO_ALIKE)
        # A row that was placed but left out by the repair has shown nothing, and may be placed again.
        unshown = ~self.was_released & ~ledger.shown
        ledger.groups[unshown] = ledger.cohorts[unshown] = NO_CLASS
        ledger, outcome = label_groups(
            ledger, self.table, showing, self.spans, ledger.shown | (self.rows >= 0), match.entries
        )

        is_rewritten = match.has_new_person & ledger.shown
        touched = self._by_entry(display.differs) | is_rewritten | self.update.differences.is_unwritten
        changes = list_changes(self.before, ledger, touched, self.rows, actions)
        state = structs.replace(self.state, variety=withhold.measure_variety(showing, ledger.shown))
        next_means = NextMeans(self.series.means, self.before, ledger, showing.person, outcome, self.policy)
        means = next_means.from_source(self.update.columns, self.rows)
        series = Series(self.series.number + 1, self.policy, ledger, outcome.labels, state, match.fingerprint, means)
        return Step(outcome, series, self._count(), changes, self.first_cohort, tuple(self.warnings))

    def _deal(self, new: Array, showing: Requirement) -> Cohorts:
        earlier = None
        if person := self.policy.person:
            earlier = EarlierRows(
                self.before.people, self.before.cohorts, self.before.marks, self.columns[person].values
            )
        admission = admit(self.table.take(new), showing.take(new), earlier, self.series.random(), self.job)
        self.ledger.unflag(new, Flag.TOO_ALIKE)
        self.ledger.flag(new[admission.is_too_alike], Flag.TOO_ALIKE)
        return admission.dealt

    def _add(self, entries: Array, dealt: Cohorts) -> None:
        self.spans = append_groups(self.ledger, self.table, entries, dealt, self.spans)

    def _actions(self, name: str) -> Array:
        actions = self.display.actions_of(name, self.before.cohorts)
        actions[self.ledger.has(Flag.SEALED) | ((self.rows < 0) & (actions == Action.SHOW))] = Action.WITHHOLD
        return actions

    def _shown_columns(self) -> dict[str, Column]:
        actions = {name: self._actions(name) for name in self.policy.having("sensitive")}
        source = Values(self.update.columns, self.rows)
        return shown_columns(self.ledger, actions, source, self.update.stored, self.policy)

    def _by_entry(self, by_cohort: Array) -> Array:
        """Spread a flag of each earlier cohort over its entries."""
        return np.append(by_cohort, False)[self.before.cohorts]

    def _refuse_too_much_drift(self) -> None:
        """Only what happens to the rows that were on show and stay counts, and no change to the policy does."""
        before, display = self.before, self.display
        ledger, later = self.unrepaired if is_stricter(self.policy, self.series.policy) else (self.ledger, self.spans)
        stayed = np.flatnonzero(before.shown & (ledger.shown | (self.rows >= 0)))
        rows = max(int((ledger.shown | (self.rows >= 0)).sum()), 1)
        groups = np.where(ledger.shown, ledger.groups, NO_CLASS)[stayed]
        loss = drift.added_loss(self.table, (before.groups[stayed], self.earlier_spans), (groups, later), rows)

        is_newly_withheld = display.is_withheld & ~display.was_withheld
        is_hidden = self._by_entry(is_newly_withheld.any(axis=0) & ~self._withheld_before()) & ledger.shown
        by_change = (is_newly_withheld & display.is_outdated)[:, before.cohorts[is_hidden]].sum(axis=1)
        is_by_change = 2 * by_change.max(initial=0) > np.count_nonzero(is_hidden)
        cause = display.names[by_change.argmax()] if is_by_change else None
        drift.refuse_too_much_drift(loss, np.count_nonzero(is_hidden) / rows, cause, self.policy)

    def _withheld_before(self) -> Array:
        """[cohort]: did the last release withhold any column that it had?"""
        had = [name in self.series.policy.columns for name in self.display.names]
        return np.asarray(self.display.was_withheld[had].any(axis=0))

    def _count(self) -> RowCounts:
        ledger, display = self.ledger, self.display
        shown, in_source = ledger.shown, self.rows >= 0
        waiting = np.count_nonzero(in_source & ~shown & ledger.has(Flag.WAITING))
        is_withheld = self._by_entry(np.asarray(display.is_withheld.any(axis=0))) | (
            ledger.has(Flag.SEALED) & bool(display.names)
        )
        differences = self.update.differences
        is_kept = (display.actions == Action.KEEP)[:, self.before.cohorts[differences.entries]].T
        is_outdated = self.was_released & ~self.is_followed
        is_outdated[differences.entries] |= (differences.changed & is_kept).any(axis=1)
        counts = {
            "rows_published": shown,
            "rows_carried": shown & self.was_released,
            "rows_new": shown & ~self.was_released,
            "rows_held_back": in_source & ~shown & self.was_released,
            "rows_withheld": shown & is_withheld,
            "rows_outdated": shown & is_outdated,
            "rows_lingering": shown & ~in_source,
        }
        return RowCounts(
            **{name: int(np.count_nonzero(mask)) for name, mask in counts.items()},
            rows_suppressed=len(self.update.match.entries) - int(np.count_nonzero(shown & in_source) + waiting),
            rows_waiting=int(waiting),
            rows_gone=self.update.match.gone,
        )
