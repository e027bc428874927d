"""How the source differs from the last release of its series, and which differences are refused."""

from dataclasses import dataclass

import numpy as np

from pg_anon.columns import NO_CLASS, Array, Ledger, Series
from pg_anon.engine.encode.line import Line
from pg_anon.engine.encode.table import Table
from pg_anon.engine.rows import class_count
from pg_anon.engine.series.identity import Identity
from pg_anon.errors import SeriesError
from pg_anon.policy.model import Policy

RENUMBERED = 0.9  # this share of rows outside their labels means that the keys now stand for other people
ENOUGH_TO_JUDGE = 500


@dataclass(frozen=True)
class Match:
    """The source's rows, set beside the ledger's entries."""

    entry: Array  # [row]: its place in the ledger, or -1
    was_shown: Array  # [row]: is it in the last release?
    gone: int  # rows of the last release
    changed: bool


def match(earlier: Series, identity: Identity, policy: Policy) -> Match:
    ledger, changed = earlier.ledger, identity.fingerprint != earlier.fingerprint
    if not len(ledger.keys):
        raise SeriesError("The ledger of this series is empty.", "Restore it from a backup.")
    if changed and not identity.has_key:
        raise SeriesError(
            "The source has changed since the last release and has no key, so its rows cannot keep their labels.",
            'Give it a primary key, or the policy a key such as key = ["id"], and start again.',
        )
    place = np.searchsorted(ledger.keys, identity.keys).clip(max=len(ledger.keys) - 1)
    entry = np.empty(len(place), np.int32)
    entry[identity.order] = np.where(ledger.keys[place] == identity.keys, place, -1)
    was_shown, released = np.append(ledger.shown, False)[entry], int(ledger.shown.sum())
    if (gone := released - int(was_shown.sum())) > policy.max_gone * released:
        raise SeriesError(
            f"The source has lost {gone:,} of the {released:,} rows released last, which looks like a failed load.",
            f"Reload it. If the loss is meant, raise max_gone in the policy (now {policy.max_gone:g}).",
        )
    return Match(entry, was_shown, gone, changed)


def rows_of_entries(ledger: Ledger, entry: Array, some: Array) -> Array:
    """[entry]: its row, if that is one of `some`, or -1."""
    rows = np.full(len(ledger.keys), -1, np.int32)
    rows[entry[some]] = np.flatnonzero(some)
    return rows


def cohort_spans(table: Table, earlier: Series) -> Array:
    """[cohort, column, 2]: what each cohort showed last."""
    by_class = [axis.enclose(*axis.scale.restore(earlier.labels[axis.name])) for axis in table.axes]
    ledger, released = earlier.ledger, earlier.ledger.cohorts != NO_CLASS
    class_of_cohort = np.zeros(class_count(ledger.cohorts), np.int32)
    class_of_cohort[ledger.cohorts[released]] = ledger.classes[released]
    return np.array(by_class).transpose(2, 0, 1)[class_of_cohort]


def outside_labels(table: Table, cohorts: Array, spans: Array, may_widen: bool) -> Array:
    """[row]: has it changed out of its cohort's labels?"""
    outside, carried = _outside(table, cohorts, spans, slack=0), (cohorts != NO_CLASS).sum()
    if carried >= ENOUGH_TO_JUDGE and outside.sum() > RENUMBERED * carried:
        far_outside = _outside(table, cohorts, spans, slack=1) if may_widen else outside  # everyone ages
        if far_outside.sum() > RENUMBERED * carried:
            raise SeriesError(
                "Nearly every row lies outside its last labels: "
                "the keys were given out anew, or the steps have changed.",
                "Use a key that stays with its row, and the earlier steps and levels.",
            )
    return outside


def _outside(table: Table, cohorts: Array, spans: Array, slack: int) -> Array:
    """On a line, by more than `slack` cells."""
    outside = np.zeros(len(table), bool)
    for column, axis in enumerate(table.axes):
        first = np.searchsorted(axis.spans[0, :, 0], spans[:, column, 0]).astype(np.int32)
        after = np.searchsorted(axis.spans[0, :, 1], spans[:, column, 1], side="right").astype(np.int32)
        cells, reach = table.cells[:, column], slack if isinstance(axis.scale, Line) else 0
        outside |= (cells < (first - reach)[cohorts]) | (cells >= (after + reach)[cohorts])
    return outside & (cohorts != NO_CLASS)
