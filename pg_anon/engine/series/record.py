"""Repairing and labelling the groups of a later release, and recording it in the ledger."""

from dataclasses import dataclass, replace

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.encode.table import Table
from pg_anon.engine.grouping.recoding import Recoding
from pg_anon.engine.pipeline import Outcome, label
from pg_anon.engine.privacy.requirement import Requirement
from pg_anon.engine.rows import class_count, class_sizes, compact, renumber
from pg_anon.engine.series.drift import advise
from pg_anon.engine.series.spans import join_spans
from pg_anon.engine.series.state import Series
from pg_anon.ledger import Action, Changes, Ledger
from pg_anon.results.release import RowCounts


@dataclass(frozen=True)
class Step:
    """One release of a series."""

    outcome: Outcome
    series: Series
    counts: RowCounts
    changes: Changes | None = None  # None for a first release, whose entries are the source's rows in their order
    first_cohort: int = 0  # This release dealt the cohorts from this number on.
    warnings: tuple[str, ...] = ()

    @property
    def advice(self) -> list[str]:
        """On the settings that would suit this table better."""
        ledger = self.series.ledger
        cohorts = int(np.count_nonzero(class_sizes(ledger.cohorts[ledger.shown])))
        return advise(self.counts, cohorts, self.series.policy)


def repair_groups(
    ledger: Ledger, table: Table, requirement: Requirement, spans: Array, recoding: Recoding
) -> tuple[Ledger, Array]:
    """Merge the groups that fall short, and leave out those that no merge can cure. `table` has a row for each entry.

    The merges depend only on the labels and values that readers see, so they tell nothing more.
    """
    groups = np.where(ledger.shown, ledger.groups, NO_CLASS)
    merged = recoding.repair(table, requirement, groups, spans)
    shown = merged != NO_CLASS
    into = np.arange(len(spans))
    into[groups[shown]] = merged[shown]
    return replace(ledger, groups=renumber(ledger.groups, into), shown=shown), join_spans(table, spans, into)


def label_groups(
    ledger: Ledger, table: Table, requirement: Requirement, spans: Array, counted: Array, source: Array
) -> tuple[Ledger, Outcome]:
    """Print the labels. A group with no row on show keeps its labels too, in case a row comes back.

    The loss is over the entries in the mask `counted`. `source` has the entry of each source row, or -1.
    """
    is_used = class_sizes(ledger.groups, len(spans)) > 0
    groups = compact(ledger.groups)
    entries = np.flatnonzero(counted)
    shown = np.where(ledger.shown, groups, NO_CLASS)[entries]
    outcome, printed = label(table.take(entries), requirement.take(source), shown, spans[is_used])
    ledger = replace(ledger, classes=renumber(groups, printed))
    return ledger, replace(outcome, classes=renumber(source, np.where(ledger.shown, ledger.classes, NO_CLASS)))


def list_changes(before: Ledger, after: Ledger, touched: Array, rows: Array, actions: Array) -> Changes:
    """The entries to write again. They come as whole cohorts, so that the order of rows cannot single one out.

    Args:
        before: The ledger of the last release, extended to the same entries.
        after: The ledger of this one.
        touched: [entry]: must it be written, whether or not it has come, gone or changed its group?
        rows: [entry]: its row in the source, or -1.
        actions: [value column, cohort]: what to do with the values of those that are on show.
    """
    touched = touched | (before.shown != after.shown) | (after.shown & (before.groups != after.groups))
    is_rewritten = class_sizes(after.cohorts[touched], class_count(after.cohorts)) > 0
    entries = np.flatnonzero(np.append(is_rewritten, False)[after.cohorts]).astype(np.int32)
    by_entry = actions[:, after.cohorts[entries]].T.astype(np.int16)
    by_entry[~after.shown[entries]] = Action.WITHHOLD
    return Changes(entries, rows[entries], by_entry)
