"""The requirement, judged on counts of the distinct rows instead of on the rows themselves."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.jit import kernel
from pg_anon.engine.privacy.constraints import DISTINCT, MODELS, ROUNDING, Constraints, distance, is_diverse
from pg_anon.engine.privacy.requirement import Requirement
from pg_anon.engine.rows import number_equal_rows


class Tally(NamedTuple):
    """How often each code occurs with each distinct row, in the order of the codes. NULL is left out."""

    code: Array
    point: Array
    rows: Array


class Histograms(NamedTuple):
    """Class c has the codes and counts from starts[c] to starts[c + 1], in the order of the codes."""

    starts: Array
    code: Array
    rows: Array


class Tallies:
    """Each test clears `stands[class]` where it fails."""

    def __init__(self, requirement: Requirement, points: Array) -> None:
        self.blank = requirement.take(np.empty(0, np.int64))
        self.least = [] if requirement.person is None else [(_tally(requirement.person, points), requirement.k)]
        self.diverse, self.close = [], {}
        for column, sensitive in enumerate(requirement.sensitive_columns):
            model = MODELS[sensitive.rule.diversity or ""]
            if sensitive.l > 1:
                bands = _tally(sensitive.bands, points)
                self.least.append((bands, sensitive.l))
                if model != DISTINCT:
                    self.diverse.append((bands, model, sensitive.l, float(sensitive.rule.c or 0)))
            if sensitive.rule.t is not None:
                self.close[column] = _tally(sensitive.codes, points)
        self.work = 0

    def test_monotone(self, classes: Array, stands: Array) -> None:
        """Enough people and enough different bands: what no part of a class has if the class lacks it."""
        for tally, least in self.least:
            stands &= _count_codes(tally, classes, len(stands)) >= least
            self.work += 2 * len(tally.code)

    def test_rest(self, classes: Array, stands: Array, sizes: Array, may_suppress: int) -> None:
        """As in `drop_short`, t-closeness is tested again against the rows that remain, until no class fails."""
        for tally, model, l, c in self.diverse:
            _test_diversity(self._histograms(tally, classes, len(stands)), model, l, c, stands)
        values = {column: self._histograms(tally, classes, len(stands)) for column, tally in self.close.items()}
        shown = np.ones_like(stands)
        while values and sizes[~stands].sum() <= may_suppress:
            sensitive_columns = list(self.blank.sensitive_columns)
            for column, each in values.items():
                counts = each.rows * np.repeat(shown, np.diff(each.starts))
                released = np.bincount(each.code, counts, len(sensitive_columns[column].values)).astype(np.int64)
                sensitive_columns[column] = replace(sensitive_columns[column], released=released)
            constraints = replace(self.blank, sensitive_columns=sensitive_columns).constraints
            for column, each in values.items():
                ranks = (np.cumsum(sensitive_columns[column].released > 0, dtype=np.int32) - 1)[each.code]
                _test_closeness(constraints, column, each._replace(code=ranks), stands)
                self.work += 20 * (len(ranks) + len(sensitive_columns[column].values))
            if (shown == stands).all():
                break
            shown = stands.copy()

    def _histograms(self, tally: Tally, classes: Array, count: int) -> Histograms:
        self.work += 6 * len(tally.code)
        starts = np.append(0, np.cumsum(_count_codes(tally, classes, count)))
        return Histograms(starts, *_gather(tally, classes, starts))


def _tally(codes: Array, points: Array) -> Tally:
    pairs = np.stack([codes, points], axis=1)[codes >= 0]
    numbers, examples = number_equal_rows(pairs)
    return Tally(pairs[examples, 0], pairs[examples, 1], np.bincount(numbers))


@kernel
def _count_codes(tally: Tally, classes: Array, count: int) -> Array:
    distinct, last = np.zeros(count, np.int32), np.full(count, -1, np.int32)
    for entry in range(len(tally.code)):
        group = classes[tally.point[entry]]
        distinct[group] += last[group] != tally.code[entry]
        last[group] = tally.code[entry]
    return distinct


@kernel
def _gather(tally: Tally, classes: Array, starts: Array) -> tuple[Array, Array]:
    codes, counts = np.full(starts[-1], -1, np.int32), np.zeros(starts[-1], np.int64)
    places = starts.copy()
    for entry in range(len(tally.code)):
        group, code = classes[tally.point[entry]], tally.code[entry]
        place = places[group]
        place += codes[place] != code and codes[place] != -1
        codes[place], places[group] = code, place
        counts[place] += tally.rows[entry]
    return codes, counts


@kernel
def _test_diversity(bands: Histograms, model: int, l: int, c: float, stands: Array) -> None:
    for group in range(len(stands)):
        if stands[group]:
            stands[group] = is_diverse(bands.rows[bands.starts[group] : bands.starts[group + 1]], model, l, c)


@kernel
def _test_closeness(constraints: Constraints, column: int, ranks: Histograms, stands: Array) -> None:
    for group in range(len(stands)):
        if stands[group]:
            start, end = ranks.starts[group], ranks.starts[group + 1]
            moved = distance(constraints, column, ranks.code[start:end], ranks.rows[start:end])
            stands[group] = moved <= constraints.t[column] + ROUNDING
