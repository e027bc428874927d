"""Snapping numbers and dates outward to round bounds, so that no label echoes one person's value."""

from decimal import MAX_PREC, Decimal, localcontext
from fractions import Fraction
from math import floor, isfinite, log10

import numpy as np

from pg_anon.columns import TIMES, Array, Kind
from pg_anon.engine.encode.line import TICKS

EXACT = "exact"
# A step is EXACT, a calendar unit, or a decimal number.
Step = str
# Each calendar unit, as a number of numpy's units.
CALENDAR = {
    "hour": ("h", 1),
    "day": ("D", 1),
    "month": ("M", 1),
    "quarter": ("M", 3),
    "year": ("Y", 1),
    "5 years": ("Y", 5),
    "decade": ("Y", 10),
}
BANDS_IN_USUAL_RANGE = 200
MOST_LEVELS = 24


def is_whole(values: Array) -> bool:
    """Whole numbers get labels such as 30-34, whatever type they are kept in."""
    if values.dtype.kind == "i":
        return True
    return bool(len(values) and values[0] > -(2**53) and values[-1] < 2**53 and (values % 1 == 0).all())


def default_step(values: Array, counts: Array, kind: Kind) -> Step:
    """A month, or a round number near 1/200 of the range between the 1st and 99th percentiles."""
    if kind in TIMES:
        return "month"
    if not len(values):
        return "1"
    running = np.cumsum(counts)
    usual = values[np.searchsorted(running, running[-1] * np.array([0.01, 0.99]))]
    spread = _spread(usual) or _spread(values) or abs(Decimal(str(values[0]))) or Decimal(1)
    wanted = max(float((spread / BANDS_IN_USUAL_RANGE).log10()), 0 if is_whole(values) else -300)
    digit = min((1, 2, 5, 10), key=lambda digit: abs(log10(digit) - wanted % 1))
    return format(Decimal(digit).scaleb(floor(wanted)), "f")


def _spread(values: Array) -> Decimal:
    return Decimal(str(values[-1])) - Decimal(str(values[0]))


def ladder(step: Step, values: Array, at_least: int) -> list[Step]:
    """Round steps that nest, from `step` up to about the range of the values."""
    if step in CALENDAR:
        return list(CALENDAR)[list(CALENDAR).index(step) :]
    steps = [Decimal(step)]
    spread = _spread(values) if len(values) else 0
    while len(steps) < MOST_LEVELS:
        # These factors keep the steps round, as in 1, 5, 10, 20, 100, 200.
        by_five = steps[-1] == 1 or steps[-1].normalize().as_tuple().digits == (2,)
        wider = steps[-1] * (5 if by_five else 2)
        if (wider > spread and len(steps) >= at_least) or not isfinite(wider):
            break
        steps.append(wider)
    return [format(step, "f") for step in steps]


def snap(values: Array, step: Step, kind: Kind, whole: bool, largest: float | None) -> tuple[Array, Array]:
    """The first and last value of the band around each value. Continuous bands end where the next one starts."""
    if step == EXACT or not len(values):
        return values, values
    if kind in TIMES:
        return _snap_times(values, step, kind)
    width = Fraction(step)
    if whole and width < 1:
        return values, values
    # A band of whole numbers ends one before the next begins.
    gap = int(whole and width.denominator == 1)
    if values.dtype == object:
        with localcontext(prec=MAX_PREC):
            low = values // Decimal(step) * Decimal(step) + 0
            low[low > values] -= Decimal(step)  # Decimal rounds toward zero, which is upward for these.
            return low, low + (Decimal(step) - gap)
    if values.dtype.kind == "i":
        limit = int(largest or np.iinfo(np.int64).max)
        roomy = values if max(-int(values[0]), int(values[-1]), int(width)) < 2**62 else values.astype(object)
        low = roomy // int(width) * int(width)
        return np.maximum(low, -limit - 1).astype(np.int64), np.minimum(low + int(width) - 1, limit).astype(np.int64)
    return _snap_floats(values, width, gap, largest or np.finfo(np.float64).max)


def _snap_floats(values: Array, width: Fraction, gap: int, largest: float) -> tuple[Array, Array]:
    def edge(band: Array) -> Array:
        # This rounds only once, so that 3 tenths is the float that prints as 0.3.
        return band * float(width.numerator) / float(width.denominator)

    with np.errstate(over="ignore", invalid="ignore"):
        band = np.floor(values / float(width))
        band = band - (edge(band) > values) + (edge(band + 1) <= values)
        low, high = np.minimum(edge(band), values), np.maximum(edge(band + 1) - gap, values)
    return low.clip(-largest, largest) + 0.0, high.clip(-largest, largest) + 0.0


def _snap_times(values: Array, step: Step, kind: Kind) -> tuple[Array, Array]:
    unit, count = CALENDAR["day" if (kind, step) == ("date", "hour") else step]
    periods = values.view(TICKS[kind]).astype(f"datetime64[{unit}]")
    periods = periods - periods.view(np.int64) % count
    low, after = (edge.astype(TICKS[kind]).view(np.int64) for edge in (periods, periods + count))
    return low, after - 1
