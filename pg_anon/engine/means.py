"""Class means: of each quasi-identifier with `mean = true`, and of the survey weight.

A row contributes its source value only to the release that first shows it. From then on it contributes the mean that
its class last published, so a reader who subtracts one release's sums from another's learns nothing about a row that
left or changed.
"""

from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction

import numpy as np

from pg_anon.columns import NO_CLASS, NUMBERS, TIMES, Array, Column, Kind, Labels, Means
from pg_anon.engine.encode import rounding
from pg_anon.engine.encode.line import is_finite, number_text
from pg_anon.engine.encode.numeric import choose_step, parse_number
from pg_anon.engine.encode.tails import find_tails
from pg_anon.engine.pipeline import Outcome
from pg_anon.engine.rows import class_sizes, distinct_counts
from pg_anon.errors import UsageError
from pg_anon.ledger import Ledger
from pg_anon.policy.model import ColumnPolicy, Policy
from pg_anon.policy.output import averaged_columns


def first_means(columns: Mapping[str, Column], outcome: Outcome, policy: Policy) -> Means:
    """The means of a release that owes nothing to an earlier one.

    Args:
        columns: The source's.
        outcome: Its classes and their labels.
        policy: Names the columns to average.
    """
    means = {}
    for name in averaged_columns(policy):
        values = _source_values(name, columns, policy)
        by_class = _means_of_k(values, outcome.classes, len(outcome.sizes), outcome.requirement.person, policy.k)
        means[name] = _printed(by_class, name, columns[name].kind, columns[name], outcome, policy)
    return means


class NextMeans:
    """The means of a release that follows another. Each public method is for one origin of its newcomers.

    Args:
        earlier: The means of the last release.
        before: Its ledger, extended to today's entries.
        after: This release's ledger.
        person: [entry]: a number for each person, or None where rows count as people.
        outcome: This release's classes and their labels.
        policy: Today's.
    """

    def __init__(
        self, earlier: Means, before: Ledger, after: Ledger, person: Array | None, outcome: Outcome, policy: Policy
    ) -> None:
        self._earlier = earlier
        self._before = before
        self._after = after
        self._person = person
        self._outcome = outcome
        self._policy = policy

    def from_source(self, columns: Mapping[str, Column], rows: Array) -> Means:
        """Newcomers bring their values in the source. `rows` has each entry's row there, or -1."""
        means = {}
        for name in averaged_columns(self._policy):
            values = _spread(_source_values(name, columns, self._policy), rows)
            means[name] = self._average(name, values, columns[name].kind, columns[name])
        return means

    def from_release(self, means: Means, classes: Array, kinds: Mapping[str, Kind]) -> Means:
        """Newcomers bring the `means` of their `classes` in another release. `kinds` are the quasi-identifiers'."""
        return {
            name: self._average(name, _spread(_numbers(means[name]), classes), kinds.get(name, "float"), None)
            for name in averaged_columns(self._policy)
        }

    def _average(self, name: str, new_values: Array, kind: Kind, column: Column | None) -> Array:
        classes = self._after.classes
        shown = np.where(self._after.shown, classes, NO_CLASS)
        count = len(self._outcome.sizes)
        earlier = self._before.classes if name in self._earlier else np.full(len(classes), NO_CLASS)
        is_new = earlier == NO_CLASS

        # Newcomers count only through their own mean, so that subtracting the earlier rows leaves k people's.
        newcomers = np.where(is_new, shown, NO_CLASS)
        of_newcomers = _means_of_k(new_values, newcomers, count, self._person, self._policy.k)
        carried = _spread(_numbers(self._earlier.get(name, np.empty(0))), earlier)
        values = np.where(is_new, _spread(of_newcomers, newcomers), carried)

        # A class with no row on show keeps a mean too, in case a row comes back.
        is_on_show = class_sizes(shown, count) > 0
        by_class = np.where(is_on_show, _means(values, shown, count), _means(values, classes, count))
        return _printed(by_class, name, kind, column, self._outcome, self._policy)


def survey_weights(name: str, column: Column) -> Array:
    """[row]: how many people it stands for. A row with no weight stands for itself."""
    values = column.values.astype(np.float64) if column.kind in NUMBERS else np.full(len(column.values), np.nan)
    if not (np.isfinite(values) & (values >= 0)).all():
        raise UsageError(
            f'Column "{name}" is a survey weight, so it must hold finite numbers that are not negative.',
            "Correct or cast it in a view, or give it another role.",
        )
    return np.append(values, 1.0)[column.codes]


def _source_values(name: str, columns: Mapping[str, Column], policy: Policy) -> Array:
    """[row]: what it adds to its class's mean, or NaN if it has no finite value."""
    column = columns[name]
    rule = policy.columns[name]
    if rule.role == "survey_weight":
        return survey_weights(name, column)
    tails = find_tails(column, columns[policy.person] if policy.person else None, policy.k)
    if tails is None or tails.low > tails.high:  # So few people have a value that each of them is in a tail.
        return np.full(len(column.codes), np.nan)

    # No label tells how far out an extreme person lies, so no mean may either.
    values = column.values.astype(np.float64)
    capped = values.clip(values[tails.low], values[tails.high]).clip(*_caps(rule, column.kind))
    return _spread(np.where(is_finite(column.values, column.kind), capped, np.nan), column.codes)


def _caps(rule: ColumnPolicy, kind: Kind) -> tuple[float, float]:
    bottom = None if rule.bottom is None else parse_number(rule.bottom, kind)
    top = None if rule.top is None else parse_number(rule.top, kind)
    return -np.inf if bottom is None else float(bottom), np.inf if top is None else float(top)


def _means_of_k(values: Array, classes: Array, count: int, person: Array | None, k: int) -> Array:
    """[class]: its mean, or NaN where fewer than k of its people have a value."""
    counted = np.where(np.isfinite(values), classes, NO_CLASS)
    people = class_sizes(counted, count) if person is None else distinct_counts(counted, person, count)
    return np.where(people >= k, _means(values, classes, count), np.nan)


def _means(values: Array, classes: Array, count: int) -> Array:
    """[class]: the mean of its finite values, or NaN if it has none."""
    is_counted = np.isfinite(values) & (classes != NO_CLASS)
    values = values[is_counted]
    classes = classes[is_counted]
    least = np.full(count, np.nan)
    most = np.full(count, np.nan)
    np.fmin.at(least, classes, values)
    np.fmax.at(most, classes, values)
    # Clipping undoes the error of the sum where all values are equal, so a class that only loses rows keeps its mean.
    return (np.bincount(classes, values, count) / np.bincount(classes, minlength=count).clip(min=1)).clip(least, most)


def _printed(means: Array, name: str, kind: Kind, column: Column | None, outcome: Outcome, policy: Policy) -> Array:
    """[class]: its mean as text, or None. That of a quasi-identifier is rounded to its step, inside its label."""
    rule = policy.columns[name]
    if rule.role == "survey_weight":
        return _texts(means)
    step = rule.step or outcome.decisions[name].step or (choose_step(column, rule) if column else rounding.EXACT)
    rounded = means.copy()
    is_known = ~np.isnan(means)
    rounded[is_known] = _nearest(means[is_known], str(step), kind)
    return _inside(rounded, outcome.labels[name])


def _nearest(means: Array, step: rounding.Step, kind: Kind) -> Array:
    """The nearest multiple of a step, or the nearest start of a calendar unit."""
    if kind in TIMES:
        low, high = rounding.snap(np.floor(means).astype(np.int64), step, kind, whole=True, largest=None)
        return np.where(means - low <= high + 1 - means, low, high + 1)
    if step == rounding.EXACT:
        return means
    width = Fraction(Decimal(step))
    with np.errstate(over="ignore"):
        rounded = np.round(means / float(width)) * float(width.numerator) / float(width.denominator)
    return np.where(np.isfinite(rounded), rounded, means)


def _inside(means: Array, labels: Labels) -> Array:
    """The means as text. One that reaches a bound takes the bound's own text, which no float may be able to hold."""
    assert labels.low is not None and labels.high is not None
    texts = np.where(means <= _numbers(labels.low), labels.low, _texts(means))
    return np.where(means >= _numbers(labels.high), labels.high, texts)


def _texts(numbers: Array) -> Array:
    distinct, places = np.unique(numbers + 0.0, return_inverse=True)  # Adding 0 turns -0 into 0.
    return np.array([None if number != number else number_text(number) for number in distinct.tolist()], object)[places]


def _numbers(texts: Array) -> Array:
    """None becomes NaN."""
    return texts.astype(np.float64)


def _spread(values: Array, places: Array) -> Array:
    """The value at each place, and NaN for the place -1."""
    return np.append(values, np.nan)[places]
