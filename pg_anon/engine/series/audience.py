"""An audience's release, made from the main release alone by merging whole classes.

Readers who pool their copies therefore learn nothing that the main release does not show. As in the main series,
labels only widen and new classes merge among themselves, so that comparing two months leaves the audience's own k.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pg_anon.columns import NO_CLASS, Array, Kind
from pg_anon.engine.grouping.recoding import recoding_for
from pg_anon.engine.means import NextMeans
from pg_anon.engine.pipeline import Job
from pg_anon.engine.privacy.requirement import build_requirement
from pg_anon.engine.rows import class_count, class_sizes, offset, renumber
from pg_anon.engine.series import spans
from pg_anon.engine.series.record import Step, label_groups, repair_groups
from pg_anon.engine.series.restore import table_for_labels
from pg_anon.engine.series.showing import Values, shown_columns
from pg_anon.engine.series.state import Series
from pg_anon.ledger import Action, Ledger
from pg_anon.results.release import RowCounts


def merge_for_audience(
    main: Series, earlier: Series | None, stored: Values, kinds: Mapping[str, Kind], source: Array | None, job: Job
) -> Step:
    """Make an audience's next release. Its ledger has the main series' entries, with classes and groups of its own.

    Args:
        main: The series, with the release that has just been written.
        earlier: The audience as its last release left it, under today's names for its columns.
        stored: The sensitive values that the main release shows.
        kinds: The kind of each quasi-identifier.
        source: The entry of each source row. An erasure has none, and lets no waiting class in.
        job: The audience's policy, with the requirement that its classes must meet.
    """
    policy, entries = job.policy, len(main.ledger)
    recoding = recoding_for(policy)
    releases = [main.labels, earlier.labels] if earlier else [main.labels]
    table = table_for_labels(releases, kinds, main.state.quasi, entries, job)
    ledger = earlier.ledger.extended(entries - len(earlier.ledger)) if earlier else Ledger.blank(entries, 0, 0)
    before = ledger
    was_released = ledger.groups != NO_CLASS

    # The earlier groups come first, and the main release's classes after them.
    by_class = spans.class_spans(table, main.labels, main.policy, policy)
    by_group = spans.earlier_spans(table, earlier, policy) if earlier else by_class[:0]
    classes = offset(np.where(main.ledger.shown, main.ledger.classes, NO_CLASS), len(by_group))
    into = _connect(ledger.groups, classes, len(by_group) + len(by_class))
    groups = renumber(np.where(main.ledger.shown, classes, ledger.groups), into)
    labels = spans.join_spans(table, np.concatenate([by_group, by_class]), into)
    labels = spans.label_new_columns(table, np.full(entries, NO_CLASS, np.int32), labels, unknown=groups[:0])
    spans.move_inside(table, np.flatnonzero(main.ledger.shown), groups, labels)

    keep = np.full(entries, Action.KEEP)
    columns = shown_columns(main.ledger, dict.fromkeys(policy.having("sensitive"), keep), None, stored, policy)
    requirement = build_requirement(columns, policy, main.state.sensitive)
    is_live = np.append(class_sizes(groups[ledger.shown], len(labels)) > 0, False)
    is_new = main.ledger.shown & ~is_live[groups]
    ledger = replace(ledger, groups=groups, shown=is_new & (source is not None))
    ledger, labels = repair_groups(ledger, table, requirement, labels, recoding)
    is_waiting = is_new & ~ledger.shown
    ledger = replace(ledger, shown=main.ledger.shown & ~is_waiting)
    ledger, labels = repair_groups(ledger, table, requirement, labels, recoding)
    ledger.groups[~was_released & ~ledger.shown] = NO_CLASS

    published = int(ledger.shown.sum())
    carried = int((ledger.shown & was_released).sum())
    counts = RowCounts(
        rows_published=published,
        rows_suppressed=int(main.ledger.shown.sum() - is_waiting.sum()) - published,
        rows_waiting=int(is_waiting.sum()),
        rows_carried=carried,
        rows_new=published - carried,
    )
    source = np.empty(0, np.int32) if source is None else source
    ledger, outcome = label_groups(ledger, table, requirement, labels, main.ledger.shown, source)
    number = earlier.number + 1 if earlier else 1
    next_means = NextMeans(earlier.means if earlier else {}, before, ledger, requirement.person, outcome, policy)
    means = next_means.from_release(main.means, main.ledger.classes, kinds)
    series = replace(main, number=number, policy=policy, ledger=ledger, labels=outcome.labels, means=means)
    return Step(outcome, series, counts)


def _connect(one: Array, other: Array, count: int) -> Array:
    """For each of `count` sets, the lowest-numbered one that shared entries tie it to. Each entry is in up to two."""
    both = (one != NO_CLASS) & (other != NO_CLASS)
    stride = max(class_count(other), 1)
    one, other = np.divmod(np.unique(one[both].astype(np.int64) * stride + other[both]), stride)
    lowest = np.arange(count)
    while (lowest[one] != lowest[other]).any():
        tied = np.minimum(lowest[one], lowest[other])
        np.minimum.at(lowest, one, tied)
        np.minimum.at(lowest, other, tied)
        lowest = lowest[lowest]
    return lowest
