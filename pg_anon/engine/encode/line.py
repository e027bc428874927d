"""Labels for numbers and dates: a label is a span between two points on a line."""

import re
from decimal import Decimal

import numpy as np

from pg_anon.columns import EARLIEST, LATEST, TIMES, Array, Kind, Labels, fit_floats
from pg_anon.hierarchy.kinds import ROOT

NULL, OPEN_LOW, FIRST_POINT = 0, 1, 2
TICKS = {"date": "datetime64[D]", "timestamp": "datetime64[us]"}
NOT_FINITE = ("-Infinity", "Infinity", "NaN")


class Line:
    """The places are, in order: NULL, the open low end, the finite points, the open high end, NaN.

    So the label that covers two labels is always (the lower start, the higher end).

    Attributes:
        points: Every finite bound that a label may have, in order.
        open_high: The place of the open high end.
        last: The place of NaN.
        position: [place]: where it lies, as a share of the column's range. NULL and NaN lie more than 1 away.
    """

    def __init__(self, kind: Kind, bounds: list[Array], finite_values: Array) -> None:
        self.kind = kind
        # Neighbouring values mostly share their bounds, so dropping the repeats first leaves far fewer to sort.
        runs = [np.append(side[:1], side[1:][side[1:] != side[:-1]]) for side in bounds]
        self.points = np.unique(np.concatenate(runs))
        self.open_high = FIRST_POINT + len(self.points)
        self.last = self.open_high + 1
        # Extended precision keeps bigints apart, and the widest floats from overflowing.
        wide = object if self.points.dtype == object else np.longdouble
        least, most = finite_values[[0, -1]].astype(wide) if len(finite_values) else (0, 0)
        inner = (self.points.astype(wide).clip(least, most) - least) / ((most - least) or 1)
        self.position = np.concatenate([[-2, 0], inner, [float(most > least), 3]]).astype(np.float64)

    def place(self, points: Array) -> Array:
        return np.searchsorted(self.points, points) + FIRST_POINT

    def cost(self, start: Array, end: Array) -> Array:
        """The share of the column's range that each span covers. An open end counts as far as the values go."""
        return np.minimum(self.position[end] - self.position[start], 1)

    def says_nothing(self, start: Array, end: Array) -> Array:
        """Does each span cover every number, or mix numbers with NULL or NaN? Only `*` is true of such a class."""
        mixed = (start != end) & ((start == NULL) | (end == self.last))
        return mixed | ((start == OPEN_LOW) & (end == self.open_high))

    def is_label(self, start: Array, end: Array) -> Array:
        """Can each span be printed as it is? One that says nothing is printed as `*`, which spans the whole line."""
        return ~self.says_nothing(start, end)

    def describe(self, start: Array, end: Array) -> Labels:
        used = np.unique(np.concatenate([start, end]))
        used = used[(used >= FIRST_POINT) & (used < self.open_high)]
        exact = np.empty(self.last + 1, object)
        exact[used] = [number_text(point) for point in self.points[used - FIRST_POINT].tolist()]
        exact[[OPEN_LOW, self.open_high, self.last]] = NOT_FINITE
        low, high = exact[start], exact[end]
        text = self._periods(start, end) if self.kind in TIMES else np.array(list(map(_range, low, high)), object)
        for place, word in ((NULL, None), (OPEN_LOW, "-infinity"), (self.open_high, "infinity"), (self.last, "NaN")):
            text[(start == place) & (end == place)] = word
        nothing = self.says_nothing(start, end)
        text[nothing], low[nothing], high[nothing] = ROOT, "-Infinity", "Infinity"
        return Labels(text, low, high)

    def restore(self, labels: Labels) -> tuple[Array, Array]:
        """The spans of an earlier release's labels, whose bounds must be among the points."""
        assert labels.low is not None and labels.high is not None
        start, end = self._places(labels.low), self._places(labels.high)
        nothing = labels.text == ROOT
        start[nothing], end[nothing] = NULL, self.last
        return start, end

    def _places(self, texts: Array) -> Array:
        places = np.full(len(texts), NULL)
        for word, place in zip(NOT_FINITE, (OPEN_LOW, self.open_high, self.last), strict=True):
            places[texts == word] = place
        finite = (places == NULL) & texts.astype(bool)
        places[finite] = self.place(parse_numbers(texts[finite], self.points.dtype))
        return places

    def _periods(self, start: Array, end: Array) -> Array:
        """Each span in the longest calendar unit that both of its ends fit."""
        points = np.concatenate([[0, 0], self.points, [0, 0]])
        ticks = TICKS[self.kind]
        first = points[start].view(ticks)
        after = np.where(end < self.open_high, points[end] + 1, 0).view(ticks)
        since, until = np.empty(len(start), object), np.empty(len(start), object)
        for unit in ("us", "s", "m", "D", "M", "Y")[3 if self.kind == "date" else 0 :]:
            a, b = first.astype(f"datetime64[{unit}]"), after.astype(f"datetime64[{unit}]")
            fits = (a.astype(ticks) == first) & (b.astype(ticks) == after)
            since[fits], until[fits] = a[fits].astype(str), (b[fits] - 1).astype(str)
        since[start < FIRST_POINT], until[end >= self.open_high] = "", ""
        return np.array(list(map(_period, since, until)), object)


def extremes(values: Array, kind: Kind) -> tuple[Array, Array, Array]:
    """Which values are -infinity, infinity and NaN."""
    if kind in TIMES:
        return values == EARLIEST, values == LATEST, np.zeros(len(values), bool)
    return values == -np.inf, values == np.inf, values != values


def is_finite(values: Array, kind: Kind) -> Array:
    return ~np.any(extremes(values, kind), axis=0)


def parse_numbers(texts: Array, dtype: np.dtype) -> Array:
    return np.array([Decimal(text) for text in texts], object) if dtype.kind == "O" else texts.astype(dtype)


def with_earlier_bounds(values: Array, kind: Kind, earlier: Labels | None) -> tuple[Array, Array]:
    """The values and the finite bounds of an earlier release, in one type that holds both exactly."""
    if earlier is None or earlier.low is None or earlier.high is None:
        return values, values[:0]
    texts = np.array(list({*earlier.low, *earlier.high} - {None, *NOT_FINITE}), object)
    if kind == "decimal" and values.dtype != object and not fit_floats(texts):
        values = np.array([Decimal(repr(value)) for value in values.tolist()], object)
    return values, parse_numbers(texts, values.dtype)


def number_text(number: float | Decimal) -> str:
    text = str(number)
    if isinstance(number, Decimal) or ("e" in text and 1e-12 < abs(number) < 1e21):
        text = format(Decimal(text), "f")
    return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text


def _range(low: str | None, high: str | None) -> str | None:
    if low == high or low is None:
        return low
    if low == "-Infinity":
        return f"<={high}"
    if high == "Infinity":
        return f"{low}+"
    return f"{low} to {high}" if "-" in low else f"{low}-{high}"


def _period(since: str, until: str) -> str:
    if len(since) == len(until) == 7 and since[:5] == until[:5]:
        quarter = {"0103": 1, "0406": 2, "0709": 3, "1012": 4}.get(since[5:] + until[5:])
        since, until = (f"{since[:5]}Q{quarter}",) * 2 if quarter else (since, until)
    since, until = _civil(since), _civil(until)
    if not since or not until:
        return f"{since} or later" if since else f"{until} or earlier"
    return since if since == until else f"{since} to {until}"


def _civil(moment: str) -> str:
    """The moment as PostgreSQL writes it. ISO 8601 counts a year 0, which PostgreSQL calls 1 BC."""
    early = re.match(r"(-\d+|0000)(.*)", moment := moment.replace("T", " "))
    return f"{1 - int(early[1]):04}{early[2]} BC" if early else moment
