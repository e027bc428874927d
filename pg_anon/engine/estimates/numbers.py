"""The candidate values of a number or date column: the middles of its finest bands.

A band that k people share is a candidate by right. The others are found by laying a grid between bounds that the
labels and the totals already show, so a band is drawn whether or not anybody is in it.
"""

from decimal import MAX_PREC, Decimal, localcontext

import numpy as np

from pg_anon.columns import EARLIEST, LATEST, TIMES, Array, Column, Labels
from pg_anon.engine.encode import rounding
from pg_anon.engine.encode.line import FIRST_POINT, NULL, OPEN_LOW, Line, number_text
from pg_anon.engine.estimates.dealing import NO_POOL, Candidates
from pg_anon.engine.estimates.levels import Levels
from pg_anon.engine.estimates.totals import Totals
from pg_anon.results.estimates import Estimates

GRID_POINTS = 8_192
BOUNDS_SAMPLED = 100
MOST_FLOAT_DECIMALS = 12


def number_candidates(levels: Levels, totals: Totals, labels: Labels) -> Candidates:
    """The candidates of a column whose labels are ranges."""
    line = levels.axis.scale
    assert isinstance(line, Line)
    start, end = line.restore(labels)
    is_cell = totals.level == 0
    common = _Values.inside(line, totals.start[is_cell], totals.end[is_cell], levels.whole)

    grid = _Values(line, _grid(levels, line, totals, np.concatenate([start, end])), np.empty(0, np.int64))
    is_rare = grid.enclosing(totals.start[is_cell], totals.end[is_cell]) == NO_POOL
    values = common.joined(_Values(line, grid.finite[is_rare], grid.special))

    first, last = values.runs(start, end)
    is_empty = first > last
    values = values.joined(_Values.inside(line, start[is_empty], end[is_empty], levels.whole))

    pool = np.full(len(values.below), NO_POOL)
    for level in np.unique(totals.level)[::-1]:
        pools = np.flatnonzero(totals.level == level)
        found = values.enclosing(totals.start[pools], totals.end[pools])
        pool = np.where(found == NO_POOL, pool, pools[found])
    return Candidates(values.column(levels.column), pool, values.widths(), *values.runs(start, end))


class _Values:
    """Distinct values in the order of a line: finite numbers, and the places of NULL, the infinities and NaN."""

    def __init__(self, line: Line, finite: Array, special: Array) -> None:
        self.line = line
        self.finite = np.unique(finite)
        self.special = np.unique(special)
        self._before = self.special[self.special < FIRST_POINT]
        self._after = self.special[self.special >= FIRST_POINT]
        # A value that is no point of the line lies between two places.
        self.below = self._among_special(np.searchsorted(line.points, self.finite, side="right") - 1 + FIRST_POINT)
        self.above = self._among_special(line.place(self.finite))

    @classmethod
    def inside(cls, line: Line, start: Array, end: Array, whole: bool) -> "_Values":
        """One value inside each span: its middle, or the bound that it has if it is open."""
        has_low, has_high = _is_finite(line, start), _is_finite(line, end)
        bounded = has_low | has_high
        low = line.points[np.where(has_low, start, end)[bounded] - FIRST_POINT]
        high = line.points[np.where(has_high, end, start)[bounded] - FIRST_POINT]
        return cls(line, middle(low, high, whole), start[~bounded])

    def joined(self, other: "_Values") -> "_Values":
        return _Values(self.line, np.append(self.finite, other.finite), np.append(self.special, other.special))

    def runs(self, start: Array, end: Array) -> tuple[Array, Array]:
        """The first and last value inside each span."""
        return np.searchsorted(self.below, start), np.searchsorted(self.above, end, side="right") - 1

    def enclosing(self, start: Array, end: Array) -> Array:
        """[value]: which of these spans, which are in order and do not overlap, holds it."""
        span = np.searchsorted(start, self.below, side="right") - 1
        return np.where(self.above <= np.append(end, -1)[span], span, NO_POOL)

    def widths(self) -> Array:
        """[value]: the stretch of the line that it stands for. A value that is not finite stands for next to none."""
        widths = np.ones(len(self.finite))
        if len(widths) > 1:
            # Dividing first keeps the widest floats from overflowing.
            gaps = np.gradient(np.nan_to_num(self.finite.astype(np.float64)) / 4)
            widths = gaps / (gaps.max() or 1)
        return np.pad(widths, (len(self._before), len(self._after))).clip(min=1e-12)

    def column(self, like: Column) -> Estimates:
        """A row for each value, in the units of the source's column."""
        line = self.line
        number = Decimal if self.finite.dtype == object else float
        words = {OPEN_LOW: number("-inf"), line.open_high: number("inf"), line.last: number("nan")}
        meaning = {OPEN_LOW: EARLIEST, line.open_high: LATEST} if like.kind in TIMES else words
        before, after = (
            np.array([meaning[place] for place in places if place != NULL], self.finite.dtype)
            for places in (self._before, self._after)
        )
        codes = np.arange(len(self.below), dtype=np.int32) - int(NULL in self.special)
        return Estimates(codes, np.concatenate([before, self.finite, after]), like.kind, like.largest)

    def _among_special(self, places: Array) -> Array:
        return np.concatenate([self._before, places, self._after])


def _is_finite(line: Line, places: Array) -> Array:
    return (places >= FIRST_POINT) & (places < line.open_high)


def _grid(levels: Levels, line: Line, totals: Totals, label_bounds: Array) -> Array:
    """The middles of the finest bands at even distances between the bounds that are known."""
    # A wide pool may reach far past any real value, such as to an age of 150, so the finest pools set the range.
    is_fine = totals.level <= totals.level.min(initial=levels.axis.height) + 1
    known = np.concatenate([label_bounds, totals.start[is_fine], totals.end[is_fine]])
    known = known[_is_finite(line, known)]
    if not len(known) or levels.step is None:
        return line.points[:0]
    places = np.concatenate([known, totals.start, totals.end]).clip(known.min(), known.max())
    bounds = line.points[np.unique(places) - FIRST_POINT]

    # With a power of two, every fraction is exact.
    parts = 2 ** max((GRID_POINTS // len(bounds)).bit_length() - 1, 1)
    decimals = 0 if levels.whole else _decimals(bounds) + (levels.step != rounding.EXACT)
    fractions = np.arange(1, parts) / parts
    inner = _between(bounds[:-1, np.newaxis], bounds[1:, np.newaxis], fractions, decimals)
    points = np.unique(np.append(bounds, inner))
    if levels.step != rounding.EXACT:
        column = levels.column
        points = middle(*rounding.snap(points, levels.step, column.kind, levels.whole, column.largest), levels.whole)
    return points[(points >= bounds[0]) & (points <= bounds[-1])]


def middle(low: Array, high: Array, whole: bool) -> Array:
    """Halfway between each pair of bounds, with no more digits than that takes."""
    decimals = 0 if whole else _decimals(np.append(low, high)) + 1
    return np.where(low == high, low, _between(low, high, np.array([0.5]), decimals))


def _decimals(numbers: Array) -> int:
    """How many decimals such numbers print with."""
    sample = numbers[:: max(len(numbers) // BOUNDS_SAMPLED, 1) | 1].tolist()
    return max((len(format(Decimal(number_text(number)), "f").partition(".")[2]) for number in sample), default=0)


def _between(low: Array, high: Array, fractions: Array, decimals: int) -> Array:
    """The numbers at `fractions` of the way from `low` to `high`, rounded, in the type of the bounds."""
    if low.dtype.kind == "i":
        # Unsigned arithmetic wraps around, and so is exact for any two bigints.
        width = high.astype(np.uint64) - low.astype(np.uint64)
        way = np.minimum(np.floor(width * fractions + 0.5).astype(np.uint64), width)
        return (low.astype(np.uint64) + way).astype(np.int64)
    if low.dtype == object:
        with localcontext(prec=MAX_PREC):
            numbers = low + (high - low) * np.array([Decimal(fraction) for fraction in fractions])
            return np.frompyfunc(round, 2, 1)(numbers, decimals).clip(low, high)
    numbers = low * (1 - fractions) + high * fractions
    if decimals <= MOST_FLOAT_DECIMALS:
        with np.errstate(over="ignore"):
            rounded = numbers.round(decimals)
        numbers = np.where(np.isfinite(rounded), rounded, numbers)
    return numbers.clip(low, high) + 0.0
