"""How close the answers of a dashboard on the estimates are to the source's, overall and for each subgroup.

Only rounded figures leave this module, and no value that fewer than k people hold is named.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from pg_anon.columns import NO_CLASS, Array, Column, Labels
from pg_anon.engine.encode.axis import QuasiDecision
from pg_anon.engine.estimates import draw, estimate
from pg_anon.engine.estimates.levels import Levels, build_levels
from pg_anon.engine.estimates.totals import round_to_multiple, round_totals
from pg_anon.engine.metrics.bars import Bars, choose_bars
from pg_anon.engine.pipeline import Outcome
from pg_anon.engine.rows import class_sizes, distinct_counts
from pg_anon.hierarchy.kinds import Hierarchy
from pg_anon.policy.model import Policy
from pg_anon.results.utility import Answers, Bar, Chart, Subgroup

# In a wide table, each column is crossed only with this many on either side of it.
MOST_PARTNERS = 15

# A subgroup needs this many times k people, or its error would have to be rounded to all or nothing.
SUBGROUP_CLASSES = 2

SENSITIVE_BINS = 12

# An exact share, set beside the release, could give away the value of one row that was left out.
PRECISIONS = (0.001, 0.01, 0.05, 0.1, 0.25, 0.5, 1.0)


@dataclass(frozen=True)
class _Shown:
    """One quasi-identifier of a release: its labels, the rows of each, and each row's estimate."""

    levels: Levels
    labels: Labels
    sizes: Array
    estimates: Column


@dataclass(frozen=True)
class _Binned:
    """The bin of each row of the source and of the release, out of `count` bins."""

    source: Array
    release: Array
    count: int


def answers_of_outcome(
    columns: Mapping[str, Column], outcome: Outcome, policy: Policy, hierarchies: Mapping[str, Hierarchy]
) -> Answers:
    """Judge a release that exists only in memory, by the estimates that it would have.

    Args:
        columns: The source's columns, as the engine read them.
        outcome: What the engine made of them.
        policy: The policy that it ran.
        hierarchies: The hierarchies that the policy names.
    """
    quasi = {}
    for name, estimates in estimate(columns, outcome, policy, hierarchies).items():
        labels = outcome.labels[name]
        levels = build_levels(name, columns, policy, hierarchies, outcome.decisions.get(name), labels)
        quasi[name] = _Shown(levels, labels, outcome.sizes, estimates)
    names = list(policy.having("sensitive"))
    rows = np.lexsort([*(columns[name].codes for name in reversed(names)), outcome.classes])
    rows = rows[outcome.classes[rows] != NO_CLASS]
    # Rows that linger after leaving the source have no sensitive values here, so their places are passed over.
    classes = outcome.classes[rows]
    lingering = outcome.sizes - class_sizes(classes, len(outcome.sizes))
    places = np.arange(len(rows)) + (np.cumsum(lingering) - lingering)[classes]
    quasi = {name: replace(shown, estimates=_take(shown.estimates, places)) for name, shown in quasi.items()}
    sensitive = {name: _take(columns[name], rows) for name in names}
    return _measure(columns, quasi, sensitive, policy)


def answers_of_release(
    source: Mapping[str, Column],
    release: Mapping[str, Column],
    labels: Mapping[str, Labels],
    decisions: Mapping[str, QuasiDecision],
    policy: Policy,
    hierarchies: Mapping[str, Hierarchy],
    estimated: Mapping[str, Column] | None = None,
) -> Answers:
    """Judge a release that was read back from the database.

    Args:
        source: The source's columns, as they are now.
        release: The release's quasi-identifiers as text, and its sensitive columns.
        labels: The release's labels, from the ledger.
        decisions: The steps that its series chose. A preview has none.
        policy: The release's policy.
        hierarchies: The hierarchies that the policy names.
        estimated: The published estimates' quasi-identifiers and sensitive columns, read as the source's are.
            Without them, the release is judged by estimates that are drawn here.
    """
    people = source[policy.person].codes if policy.person else None
    rng = np.random.default_rng(policy.seed)
    quasi = {}
    for name in policy.having("quasi"):
        levels = build_levels(name, source, policy, hierarchies, decisions.get(name), labels[name])
        class_labelled = {text: number for number, text in enumerate(labels[name].text)}
        texts = [*release[name].values, None]
        classes = np.array([class_labelled.get(text, 0) for text in texts])[release[name].codes]
        sizes = class_sizes(classes, len(labels[name].text))
        if estimated:
            estimates = estimated[name]
        else:
            in_order = draw(levels, round_totals(levels.axis, levels.cells, people, policy.k), labels[name], sizes, rng)
            estimates = _take(in_order, np.argsort(np.argsort(classes)))
        quasi[name] = _Shown(levels, labels[name], sizes, estimates)
    sensitive = {name: (estimated or release)[name] for name in policy.having("sensitive")}
    return _measure(source, quasi, sensitive, policy)


def _take(column: Column, rows: Array) -> Column:
    return replace(column, codes=column.codes[rows])


def _measure(
    source: Mapping[str, Column], quasi: Mapping[str, _Shown], sensitive: Mapping[str, Column], policy: Policy
) -> Answers:
    k = policy.k
    people = source[policy.person].codes if policy.person else None
    bars = {name: choose_bars(shown.levels, people, k) for name, shown in quasi.items()}
    binned = {
        name: _Binned(each.of_source(), each.of_estimates(quasi[name].estimates), len(each) + 1)
        for name, each in bars.items()
    }
    binned |= {name: _bin_sensitive(source[name], column) for name, column in sensitive.items()}
    distance, errors = _cross(binned)

    charts, subgroups = [], []
    for name, shown in quasi.items():
        chart = _chart(name, bars[name], binned[name], k)
        if chart.bars:
            charts.append(chart)
            subgroups += _subgroups(chart, bars[name], shown, binned[name], errors[name], people, k)
    precision = _precision_for(len(next(iter(binned.values())).source), k)
    return Answers(
        k_marginal=round(1000 * (1 - _round_share(distance, precision))),
        precision=precision,
        charts=tuple(charts),
        subgroups=tuple(subgroups),
        worst=max(subgroups, key=lambda group: (group.error, group.rows), default=None),
        most_hidden=_most_hidden(subgroups),
    )


def _cross(binned: Mapping[str, _Binned]) -> tuple[float, dict[str, Array]]:
    """The mean distance between the tables of two columns, and by column the mean distance within each of its bins."""
    names = list(binned)
    pairs = [(names[i], names[j]) for i, j in combinations(range(len(names)), 2) if j - i <= MOST_PARTNERS]
    distances, errors = [], defaultdict(list)
    # A single column is crossed with itself, which gives the distance between its own counts.
    for name, partner in pairs or [(names[0], names[0])]:
        one, other = binned[name], binned[partner]
        true = _table(one.source, other.source, one.count, other.count)
        estimated = _table(one.release, other.release, one.count, other.count)
        distances.append(_distances(true.reshape(1, -1), estimated.reshape(1, -1))[0])
        errors[name].append(_distances(true, estimated))
        errors[partner].append(_distances(true.T, estimated.T))
    return float(np.mean(distances)), {name: np.mean(each, axis=0) for name, each in errors.items()}


def _table(rows: Array, columns: Array, height: int, width: int) -> Array:
    return np.bincount(rows.astype(np.int16) * width + columns, minlength=height * width).reshape(height, width)


def _distances(true: Array, estimated: Array) -> Array:
    """The total variation distance between each row of counts and its estimate. It is 1 where that has no rows."""
    true, estimated = (counts / counts.sum(axis=1, keepdims=True).clip(min=1) for counts in (true, estimated))
    return (1 - np.minimum(true, estimated).sum(axis=1)).clip(min=0)


def _chart(name: str, bars: Bars, binned: _Binned, k: int) -> Chart:
    source, release = (
        round_to_multiple(np.bincount(rows, minlength=binned.count)[:-1], k).tolist()
        for rows in (binned.source, binned.release)
    )
    return Chart(name, tuple(map(Bar, bars.names(), source, release)))


def _subgroups(
    chart: Chart, bars: Bars, shown: _Shown, binned: _Binned, errors: Array, people: Array | None, k: int
) -> list[Subgroup]:
    """Shares are taken of the rounded counts, since the exact count could be worked out from any other share."""
    labelled = np.bincount(bars.of_labels(shown.labels), shown.sizes, minlength=binned.count)
    covered = np.bincount(binned.source) if people is None else distinct_counts(binned.source, people, binned.count)
    subgroups = []
    for index, bar in enumerate(chart.bars):
        headcount = int(round_to_multiple(covered[index], k))
        if headcount < SUBGROUP_CLASSES * k:
            continue
        precision = _precision_for(headcount, k)
        subgroups.append(
            Subgroup(
                column=chart.column,
                label=bar.label,
                rows=bar.source,
                labelled=round(min(int(round_to_multiple(labelled[index], k)) / bar.source, 1.0), 2),
                count_error=round(abs(bar.release / bar.source - 1), 2),
                error=_round_share(errors[index], precision),
                precision=precision,
            )
        )
    return subgroups


def _most_hidden(subgroups: list[Subgroup]) -> Subgroup | None:
    """Each is set against its column, or the bands of a number, which most labels straddle, would always win."""
    rows: Counter[str] = Counter()
    labelled: dict[str, float] = defaultdict(float)
    for group in subgroups:
        rows[group.column] += group.rows
        labelled[group.column] += group.rows * group.labelled

    def rank(group: Subgroup) -> tuple[float, float, int]:
        return round(group.labelled - labelled[group.column] / rows[group.column], 2), group.labelled, -group.rows

    return min(subgroups, key=rank, default=None)


def _bin_sensitive(source: Column, release: Column) -> _Binned:
    """NULL has a bin of its own. So does each value, or else each run of values with about as many rows."""
    values = np.union1d(source.values, release.values)
    true, released = (np.append(np.searchsorted(values, each.values) + 1, 0)[each.codes] for each in (source, release))
    counts = np.bincount(true, minlength=len(values) + 1)[1:]
    if np.count_nonzero(counts) <= SENSITIVE_BINS:
        of_value = (np.cumsum(counts > 0) - 1).clip(min=0)
    else:
        middles = (np.cumsum(counts) - counts / 2) / counts.sum()
        of_value = (middles * SENSITIVE_BINS).clip(max=SENSITIVE_BINS - 1)
    bins = np.append(0, of_value + 1).astype(np.int8)
    return _Binned(bins[true], bins[released], int(bins[-1]) + 1)


def _precision_for(rows: int, k: int) -> float:
    """The finest round share of so many rows that still covers k of them."""
    return next((step for step in PRECISIONS if step * rows >= k), 1.0)


def _round_share(share: float, precision: float) -> float:
    """The nearest multiple of `precision`, without the stray digits of a float."""
    return round(round(share / precision) * precision, 3)
