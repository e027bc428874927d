"""Which values each cohort shows. Nothing about one person ever changes alone; docs/series.md has the argument."""

from dataclasses import dataclass

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.grouping.repeats import NO_MARK, sensitive_marks
from pg_anon.engine.privacy.requirement import Requirement
from pg_anon.engine.rows import class_count, class_sizes, renumber
from pg_anon.engine.series.state import SeriesState
from pg_anon.errors import SeriesError
from pg_anon.ledger import NO_PERSON, Action, Differences, Flag, Ledger
from pg_anon.policy.model import Policy
from pg_anon.policy.privacy import models_of

# A reader can tell when new values are turned down. This many candidates for them must then remain.
CANDIDATES = 2


@dataclass(frozen=True)
class Display:
    """What the next release does with each earlier cohort. The matrices are [value column, cohort]."""

    names: list[str]  # of the sensitive and kept columns
    actions: Array  # int8: an `Action`
    is_replaced: Array  # Do new values take the place of the old?
    was_withheld: Array
    is_outdated: Array  # Does the source differ from what the cohort last showed?
    fallback: Array  # int8: the `Action` for values that may not be shown as they are today
    lingers: Array  # [cohort]: does it stay whole in the release, even where rows have left?

    def actions_of(self, name: str, cohorts: Array) -> Array:
        """The action for each of these cohorts. A row that has none yet would show its value."""
        return np.append(self.actions[self.names.index(name)], np.int8(Action.SHOW))[cohorts]

    @property
    def is_withheld(self) -> Array:
        return (self.actions == Action.WITHHOLD) | ((self.actions == Action.KEEP) & self.was_withheld)

    @property
    def differs(self) -> Array:
        """[cohort]: will a reader see other values than last time?"""
        return (self.is_replaced | (self.is_withheld != self.was_withheld)).any(axis=0)


def decide(ledger: Ledger, present: Array, differences: Differences, state: SeriesState, policy: Policy) -> Display:
    """Apply the rule, assuming that all new values will meet the requirement. `turn_down` then tests them.

    Args:
        ledger: Its flags are updated.
        present: [entry]: is it in the source, and within reach of its labels?
        differences: How the source's values differ from those on show.
        state: The series' state, in which a new sensitive column has no variety yet.
        policy: Today's.
    """
    count = class_count(ledger.cohorts)

    def tally(entries: Array) -> Array:
        return class_sizes(ledger.cohorts[entries], count)

    sizes = class_sizes(ledger.cohorts, count)
    here = tally(present)
    is_sealed = tally(ledger.has(Flag.SEALED)) > 0
    is_intact = (here == sizes) & ~is_sealed
    lingers = (here > 0) & ~is_sealed & (policy.outdated == "keep")
    if differences.is_retyped:
        withheld = tally(differences.entries[differences.withheld.any(axis=1)]) > 0
        ledger.flag(np.append(withheld, False)[ledger.cohorts], Flag.FINAL)
    # A new value could repeat one of the same person's other rows, which only the deal can make safe.
    may_take_new_values = (tally(ledger.has(Flag.FINAL)) == 0) & (tally(_has_other_rows(ledger)) == 0)

    names = list(policy.having("sensitive", "keep"))
    actions, fallback = np.empty((2, len(names), count), np.int8)
    is_replaced, was_withheld, is_outdated = np.empty((3, len(names), count), bool)
    for column, name in enumerate(names):
        changed = tally(differences.entries[differences.changed[:, column]])
        was_withheld[column] = tally(differences.entries[differences.withheld[:, column]]) > 0
        may_show = is_intact & (np.arange(count) >= state.dropped.get(name, 0))
        is_replaced[column] = may_show & (changed == sizes)
        if policy.columns[name].role == "sensitive" and models_of(policy.sensitive(name)):
            # Each row's old value is one that its new value cannot be. A new column has no old values.
            ruled_out = sizes if name in state.sensitive else 0
            is_replaced[column] &= may_take_new_values & (state.variety.get(name, 0) - ruled_out >= CANDIDATES)
            # A person's next row could repeat the old value, and the ledger remembers only the last one.
            is_replaced[column] &= not (policy.person and name in state.sensitive)
        is_outdated[column] = changed > 0
        shows = is_replaced[column] | (may_show & (changed == 0))
        keeps = lingers | (is_intact & (policy.columns[name].outdated == "keep"))
        fallback[column] = np.where(keeps & ~was_withheld[column], Action.KEEP, Action.WITHHOLD)
        actions[column] = np.where(shows, Action.SHOW, fallback[column])
    return Display(names, actions, is_replaced, was_withheld, is_outdated, fallback, lingers)


def guard_two_values(display: Display, ledger: Ledger, rows: Array, source: Requirement) -> None:
    """Make sure that withholding a value never names it. This changes `display` in place, or refuses the release.

    A cohort whose values were all harmless can be told from the others. If its column has one other value, and goes
    NULL with no deletion, a reader knows that it now holds that value. Nothing that is true today could hide that.
    For the same reason, such a cohort that has been withheld stays so, whether or not its rows come back unchanged.

    Args:
        display: As from `decide`.
        ledger: Has the marks of what each entry last showed.
        rows: Each entry's row in the source, or -1.
        source: The requirement over the source's rows.
    """

    def has_any(entries: Array) -> Array:
        return class_sizes(ledger.cohorts[entries], len(display.lingers)) > 0

    for place, sensitive in enumerate(sorted(source.sensitive_columns, key=lambda column: column.name)):
        if not sensitive.harmless.any() or np.count_nonzero(class_sizes(sensitive.codes)) != CANDIDATES:
            continue
        column = display.names.index(sensitive.name)
        harmless_mark = sensitive_marks(source.take(np.flatnonzero(sensitive.harmless)[:1]))[0, place]
        marks = ledger.marks[:, place]
        was_harmless = has_any(marks == harmless_mark) & ~has_any(~np.isin(marks, [harmless_mark, NO_MARK]))
        stays_withheld = was_harmless & display.was_withheld[column]
        display.actions[column, stays_withheld] = Action.WITHHOLD
        display.is_replaced[column, stays_withheld] = False

        is_harmful = np.append((sensitive.codes >= 0) & ~sensitive.harmless, False)[rows]
        turns_null = display.is_withheld[column] & ~display.was_withheld[column] & ~has_any(rows < 0)
        if (turns_null & was_harmless & has_any(is_harmful)).any():
            raise SeriesError(
                f'In column "{sensitive.name}", a row has gone from the harmless value to the only other one. '
                "Withholding it would tell a reader just that.",
                'Give that column outdated = "keep". The row then goes on showing what it was first released with.',
            )


def turn_down(display: Display, ledger: Ledger, showing: Requirement, cohorts: Array, added: list[str]) -> bool:
    """Take back the new values that fail the requirement, in place. Were there any?

    Args:
        display: As from `decide`.
        ledger: Its flags are updated.
        showing: The requirement over some rows, with the values that `display` gives them.
        cohorts: The earlier cohort of each of those rows, or NO_CLASS.
        added: The columns that joined the series late. No class vouches for those, so every cohort is tested.
    """
    found = False
    for sensitive in showing.sensitive_columns:
        column = display.names.index(sensitive.name)
        is_tested = ~display.is_withheld[column] if sensitive.name in added else display.is_replaced[column]
        tested = np.where(np.append(is_tested, False)[cohorts], cohorts, NO_CLASS)
        if (tested == NO_CLASS).all():
            continue
        failing = np.flatnonzero(~showing.only(sensitive.name).met(tested) & (class_sizes(tested) > 0))
        replaced = failing[display.is_replaced[column, failing]]
        display.actions[column, failing] = Action.WITHHOLD
        display.actions[column, replaced] = display.fallback[column, replaced]
        display.is_replaced[column, failing] = False
        # A reader now knows that these values are alike. Showing one of them later would name them all.
        ledger.flag(np.isin(ledger.cohorts, replaced), Flag.FINAL)
        found |= bool(len(failing))
    return found


def measure_variety(requirement: Requirement, shown: Array) -> dict[str, int]:
    """For each sensitive column, how many of the values in these rows would fail the requirement by themselves."""
    variety = {}
    for sensitive in requirement.sensitive_columns:
        example = np.full(len(sensitive.values) + 1, -1, np.int32)
        example[sensitive.codes[shown]] = np.flatnonzero(shown)
        rows = example[:-1][example[:-1] >= 0]
        alone = requirement.only(sensitive.name).take(rows)
        variety[sensitive.name] = int(np.count_nonzero(~alone.met(np.arange(len(rows), dtype=np.int32))))
    return variety


def _has_other_rows(ledger: Ledger) -> Array:
    """[entry]: has the ledger another row of the same person, released or not?"""
    counted = ledger.people != NO_PERSON
    people = np.full(len(ledger), NO_CLASS, np.int32)
    people[counted] = np.unique(ledger.people[counted], return_inverse=True)[1]
    return renumber(people, class_sizes(people)) > 1
