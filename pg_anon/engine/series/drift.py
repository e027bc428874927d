"""Refusing a release that would do much lasting damage at once, and saying which setting would do less."""

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.encode.table import Table
from pg_anon.engine.series.spans import count_outside
from pg_anon.errors import LoadError, SeriesError
from pg_anon.ledger import NO_PERSON, Ledger
from pg_anon.policy.model import Policy
from pg_anon.results.release import RowCounts

ENOUGH_TO_JUDGE = 500
MOSTLY = 0.5
NOTICEABLE = 0.1  # From this share of the rows on, the other setting of `outdated` is worth a thought.
LARGE_COHORT = 5
ONE_COLUMN = 3  # One column may drift this many times `max_drift`. Among many, the mean would hide its ruin.


def refuse_renumbered(table: Table, groups: Array, spans: Array) -> None:
    """Ageing moves rows out of their labels in one column. Rows under each other's keys are outside in several."""
    carried = np.count_nonzero(groups != NO_CLASS)
    if carried >= ENOUGH_TO_JUDGE and np.count_nonzero(count_outside(table, groups, spans) > 1) > MOSTLY * carried:
        raise SeriesError(
            "Most rows lie outside their last labels in several columns, as when keys are given out anew, "
            "and too much else has changed to know them by their content.",
            "Use a key that stays with its row.",
        )


def refuse_lost_people(before: Ledger, today: Ledger, policy: Policy) -> None:
    """A row with no person does not count toward k, so its class would merge for good, and no erasure would find it.

    Args:
        before: The ledger of the last release.
        today: The same entries and the new ones, with the people that the source has now.
        policy: Today's.
    """
    had_person = before.shown & (before.people != NO_PERSON)
    lost = np.count_nonzero(had_person & (today.people[: len(before)] == NO_PERSON))
    if policy.person and lost > policy.max_drift * np.count_nonzero(before.shown):
        raise LoadError(
            f'{lost:,} released rows have lost their value in the person column "{policy.person}". '
            f"That is more than max_drift = {policy.max_drift:g} allows.",
            "If the load was bad, correct it. If the change is real, raise max_drift.",
        )


def added_loss(table: Table, before: tuple[Array, Array], after: tuple[Array, Array], rows: int) -> dict[str, float]:
    """By column, how much some entries add to the loss. Each pair has their groups, and the groups' spans."""
    added = {}
    for column, axis in enumerate(table.axes):
        earlier, later = (
            np.append(axis.scale.cost(*spans[:, column].T), 1)[groups] for groups, spans in (before, after)
        )
        added[axis.name] = float((later - earlier).sum() / rows)
    return added


def refuse_too_much_drift(loss: dict[str, float], withheld: float, changed_most: str | None, policy: Policy) -> None:
    """Refuse past `max_drift`.

    Args:
        loss: What the release adds to each column's loss.
        withheld: What it adds to the share of rows with withheld values.
        changed_most: The column whose changes withhold the most, or None if deletions do.
        policy: Today's.
    """
    added = sum(loss.values()) / len(loss)
    worst = max(loss, key=loss.__getitem__)
    if added > policy.max_drift:
        damage = f'add {added:.3f} to the loss for good, most of it in column "{worst}"'
    elif loss[worst] > ONE_COLUMN * policy.max_drift:
        damage = f'add {loss[worst]:.3f} to the loss of column "{worst}" for good'
    elif withheld > policy.max_drift:
        cause = (
            f'column "{changed_most}" has changed' if changed_most else "others have left, or moved out of their labels"
        )
        damage = f"withhold the values of another {withheld:.0%} of the rows, mostly because {cause}"
    else:
        return
    keep = 'set outdated = "keep", which leaves earlier rows as they were, or ' if policy.outdated == "hide" else ""
    raise LoadError(
        f"This release would {damage}. That is more than max_drift = {policy.max_drift:g} allows.",
        f"If the load was bad, correct it. If the change is real, {keep}raise max_drift. "
        "`pg-anon erase` works meanwhile.",
    )


def advise(counts: RowCounts, cohorts: int, policy: Policy) -> list[str]:
    """Sentences on the settings that would suit this table better."""
    advice = []
    rows = max(counts.rows_published, 1)
    hidden = counts.rows_withheld + counts.rows_held_back
    if policy.outdated == "hide" and hidden > NOTICEABLE * rows:
        advice.append(
            f"{hidden:,} rows are withheld or held back because others left or changed. "
            'With outdated = "keep", such rows would from now on stay as they were first released.'
        )
    if policy.outdated == "keep" and counts.rows_outdated > NOTICEABLE * rows:
        advice.append(
            f"{counts.rows_outdated:,} rows have left the source or show what it no longer says. "
            'With outdated = "hide", all that shows would be true today, and more values would be NULL.'
        )
    if policy.method == "full-domain" and counts.rows_waiting > NOTICEABLE * rows:
        advice.append(
            f"{counts.rows_waiting:,} new rows wait, since full-domain keeps the levels of its first release. "
            "A higher min_level would let more of them in with the next load."
        )
    has_harmless = any(rule.harmless for rule in policy.having("sensitive").values())
    if counts.rows_withheld and rows > LARGE_COHORT * cohorts and not has_harmless:
        advice.append(
            f"One deletion withholds the values of about {rows // max(cohorts, 1) - 1} other rows. "
            'If a common value harms nobody, as a plain "no" does, list it under "harmless".'
        )
    return advice
