"""The requirement, tested on counts for the distinct rows (points) and not on the rows themselves."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.jit import kernel
from pg_anon.engine.privacy.constraints import Histograms, reject_histograms
from pg_anon.engine.privacy.packing import ranking
from pg_anon.engine.privacy.requirement import Requirement
from pg_anon.engine.privacy.sensitive import SensitiveColumn
from pg_anon.engine.rows import number_equal_rows


class Tally(NamedTuple):
    """How often each code occurs with each point, in the order of the codes. NULL is left out."""

    code: Array
    point: Array
    rows: Array


class Minimum(NamedTuple):
    """A class needs so many different codes, unless it has one of the `excused` points."""

    tally: Tally
    codes: int
    excused: Array


class Tallies:
    """Each test clears `passed[class]` where the class fails. `classes` is by point."""

    def __init__(self, requirement: Requirement, points: Array) -> None:
        self._blank = requirement.take(np.empty(0, np.int64))
        self._minimums: list[Minimum] = []
        self._bands: dict[int, Tally] = {}
        self._values: dict[int, Tally] = {}
        self.work = 0

        if requirement.person is not None:
            self._minimums.append(Minimum(_tally(requirement.person, points), requirement.k, points[:0]))
        for place, column in enumerate(requirement.sensitive_columns):
            if models := [model for model in column.models if model.counts_bands]:
                bands = _tally(column.bands, points)
                # A part of a class may have only harmless values, whatever the whole class has.
                self._minimums.append(Minimum(bands, column.l, np.unique(points[column.harmless])))
                if not all(model.is_monotone for model in models):
                    self._bands[place] = bands
            if not all(model.counts_bands for model in column.models):
                self._values[place] = _tally(_harmless_last(column), points)

    @property
    def has_rest(self) -> bool:
        """Is there anything for `test_rest` to test?"""
        return bool(self._bands or self._values)

    def test_monotone(self, classes: Array, passed: Array) -> None:
        """Enough people and enough different bands: what no part of a class has if the class lacks it."""
        for minimum in self._minimums:
            enough = _count_codes(minimum.tally, classes, len(passed)) >= minimum.codes
            enough[classes[minimum.excused]] = True
            passed &= enough
            self.work += 2 * len(minimum.tally.code)

    def test_rest(self, classes: Array, passed: Array, sizes: Array, may_suppress: int) -> None:
        """Every other model. As in `drop_short`, classes are compared with those that remain until none fails."""
        bands = {place: self._histograms(tally, classes, len(passed)) for place, tally in self._bands.items()}
        values = {place: self._histograms(tally, classes, len(passed)) for place, tally in self._values.items()}
        shown = np.ones_like(passed)
        while sizes[~passed].sum() <= may_suppress:
            self._test_against(shown, bands, values, passed)
            if not self._blank.depends_on_table or (shown == passed).all():
                break
            shown = passed.copy()

    def _test_against(
        self, shown: Array, bands: dict[int, Histograms], values: dict[int, Histograms], passed: Array
    ) -> None:
        """One round of tests, for a release of the classes in `shown`."""
        requirement = self._blank
        if requirement.depends_on_table and not shown.all():
            columns = [
                _as_released(column, shown, bands.get(place), values.get(place))
                for place, column in enumerate(requirement.sensitive_columns)
            ]
            requirement = replace(requirement, sensitive_columns=columns)
        for place, found in bands.items():
            reject_histograms(requirement.constraints, place, False, found, passed)
            self.work += 4 * len(found.codes)
        for place, found in values.items():
            column = requirement.sensitive_columns[place]
            rank_of_value, below = ranking(column)
            ranks = np.append(rank_of_value, np.int32(len(below) - 1))
            reject_histograms(requirement.constraints, place, True, found._replace(codes=ranks[found.codes]), passed)
            self.work += 20 * (len(found.codes) + len(column.values))

    def _histograms(self, tally: Tally, classes: Array, count: int) -> Histograms:
        self.work += 6 * len(tally.code)
        starts = np.append(0, np.cumsum(_count_codes(tally, classes, count)))
        return Histograms(starts, *_gather(tally, classes, starts))


def _harmless_last(column: SensitiveColumn) -> Array:
    """[row]: the code of its value, where all harmless values share the code after the last. Ranks rise with these."""
    return np.where(column.harmless, np.int32(len(column.values)), column.codes)


def _as_released(
    column: SensitiveColumn, shown: Array, bands: Histograms | None, values: Histograms | None
) -> SensitiveColumn:
    """The column with the counts of the shown classes as its released table.

    The models tell apart neither the harmless values nor, unless values were tallied, the values of one band.
    So the rows of each such set are all put down to one of its values.
    """
    if values is not None:
        found = values
        value_of_code = np.append(np.arange(len(column.values)), np.flatnonzero(column.harmless_values)[:1])
    elif bands is not None:
        found = bands
        value_of_code = np.zeros(column.band_count, np.int64)
        value_of_code[column.band_of_value] = np.arange(len(column.values))
    else:
        return column
    counts = found.counts * np.repeat(shown, np.diff(found.starts))
    released = np.bincount(value_of_code[found.codes], counts, len(column.values))
    return replace(column, released=released.astype(np.int64))


def _tally(codes: Array, points: Array) -> Tally:
    pairs = np.stack([codes, points], axis=1)[codes >= 0]
    numbers, examples = number_equal_rows(pairs)
    return Tally(pairs[examples, 0], pairs[examples, 1], np.bincount(numbers))


@kernel
def _count_codes(tally: Tally, classes: Array, count: int) -> Array:
    """[class]: its different codes. The entries come in the order of the codes, so each change is a new one."""
    distinct = np.zeros(count, np.int32)
    last = np.full(count, -1, np.int32)
    for entry in range(len(tally.code)):
        group = classes[tally.point[entry]]
        distinct[group] += last[group] != tally.code[entry]
        last[group] = tally.code[entry]
    return distinct


@kernel
def _gather(tally: Tally, classes: Array, starts: Array) -> tuple[Array, Array]:
    """The codes and counts of `Histograms`, given its starts."""
    codes = np.full(starts[-1], -1, np.int32)
    counts = np.zeros(starts[-1], np.int64)
    places = starts.copy()
    for entry in range(len(tally.code)):
        group, code = classes[tally.point[entry]], tally.code[entry]
        place = places[group]
        if codes[place] != code and codes[place] != -1:
            place += 1
        codes[place] = code
        places[group] = place
        counts[place] += tally.rows[entry]
    return codes, counts
