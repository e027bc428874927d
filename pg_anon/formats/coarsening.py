"""The coarsened values of a DataFrame's sensitive and kept columns. They are those that `publish` would release."""

from bisect import bisect_right
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import MAX_PREC, Decimal, localcontext
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from msgspec.structs import replace

from pg_anon.columns import NUMBERS, TIMES, Column, Kind
from pg_anon.formats.frames import read_frame
from pg_anon.hierarchy.kinds import Hierarchy
from pg_anon.hierarchy.spelling import code_of, prefix_label
from pg_anon.policy.coarsening import (
    LARGEST_INTEGER,
    BandLabel,
    Coarsening,
    GroupLabel,
    PeriodLabel,
    PrefixLabel,
    Rounding,
    Truncation,
    coarsened_columns,
    coarsening_of,
    moment_key,
    note_unlisted,
    number_key,
    plain_text,
)
from pg_anon.policy.model import Policy

EPOCH = datetime(1970, 1, 1)
DTYPES = {"integer": "Int64", "float": "Float64", "decimal": "object", "date": "object", "timestamp": "datetime64[us]"}


def coarsen_frame(frame: pd.DataFrame, policy: Policy, hierarchies: Mapping[str, Hierarchy]) -> pd.DataFrame:
    """A copy of `frame` in which each column that `policy` coarsens holds its released values.

    Args:
        frame: The source, which is not changed. Its column names must be strings.
        policy: Says what to coarsen, and how.
        hierarchies: Those that the policy names.
    """
    rules = coarsened_columns(policy)
    if not rules:
        return frame
    # Kept columns are not otherwise read, so here they pass for sensitive ones.
    as_sensitive = replace(policy, columns={name: replace(rule, role="sensitive") for name, rule in rules.items()})
    frame = frame.copy(deep=False)
    for name, column in read_frame(frame, as_sensitive).items():
        if not len(column.values):  # With no value, the column's kind is not known, and there is nothing to coarsen.
            frame[name] = None
            continue
        coarsening = coarsening_of(name, rules[name], column.kind, hierarchies)
        own_zone = getattr(frame[name].iloc[int(np.argmax(column.codes))], "tzinfo", None)
        zone = ZoneInfo(policy.time_zone) if own_zone else None
        with localcontext(prec=MAX_PREC):
            values = [_released(value, column.kind, coarsening) for value in _values(column, zone)]
        lacking = np.array([value is None for value in values] + [False])
        note_unlisted(policy, name, int(lacking[column.codes].sum()), len(frame))
        dtype = DTYPES[column.kind] if isinstance(coarsening, Rounding | Truncation) else "string"
        if own_zone and isinstance(coarsening, Truncation):
            released = pd.array(values, dtype="datetime64[us, UTC]").tz_convert(own_zone)
        else:
            released = pd.array(values, dtype=dtype)  # type: ignore[call-overload]
        frame[name] = released.take(column.codes.astype(np.intp), allow_fill=True)
    return frame


def _values(column: Column, zone: tzinfo | None) -> list[Any]:
    """The distinct values as Decimals, datetimes or texts. With a `zone`, timestamps are instants on its clocks."""
    values = column.values.tolist()
    if column.kind in NUMBERS:
        return [Decimal(str(value)) for value in values]
    if column.kind == "date":
        return [EPOCH + timedelta(days=value) for value in values]
    if column.kind == "timestamp":
        moments = [EPOCH + timedelta(microseconds=value) for value in values]
        return [moment.replace(tzinfo=UTC).astimezone(zone) for moment in moments] if zone else moments
    return values


def _released(value: Any, kind: Kind, coarsening: Coarsening) -> Any:
    """The released value, or None if the hierarchy lacks this one."""
    match coarsening:
        case Rounding():
            number = _rounded(value, kind, coarsening)
            return {"integer": int, "float": float, "decimal": Decimal}[kind](number_key(number))
        case Truncation():
            moment = _truncated(value, coarsening)
            return moment.date() if kind == "date" else moment
        case BandLabel():
            return _band(value, kind, coarsening)
        case PeriodLabel():
            return _period(value, coarsening.unit)
        case PrefixLabel():
            return _prefix(_text(value, kind), kind, coarsening)
        case GroupLabel():
            text = _text(value, kind)
            return coarsening.groups.get(text, coarsening.groups.get(plain_text(text), coarsening.other))


def _within(value: Any, coarse: Any, bottom: Any, top: Any) -> Any:
    if top is not None and value >= top:
        return top
    if bottom is not None and min(value, coarse) <= bottom:
        return bottom
    return coarse if top is None else min(coarse, top)


def _rounded(number: Decimal, kind: Kind, rounding: Rounding) -> Decimal:
    if number.is_nan():
        return number
    coarse = number
    if (step := rounding.step) and number.is_finite():
        coarse = (2 * number + step.copy_sign(number)) // (2 * step) * step
        if kind == "integer":
            largest = LARGEST_INTEGER // step * step
            coarse = min(max(coarse, -largest), largest)
    return _within(number, coarse, rounding.bottom, rounding.top)


def _truncated(moment: datetime, truncation: Truncation) -> datetime:
    zone = moment.tzinfo
    start = _start_of(moment, truncation.unit)
    if zone is None:
        return _within(moment, start, truncation.bottom, truncation.top)

    def instant(clock: datetime) -> datetime:
        """As in PostgreSQL, a time that the clocks show twice, or never, is the later of its two readings."""
        return max(clock.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1))

    start = start.astimezone(UTC) if truncation.unit in (None, "hour") else instant(start)
    bottom, top = (cut and instant(cut) for cut in (truncation.bottom, truncation.top))
    return _within(moment.astimezone(UTC), start, bottom, top)


def _start_of(moment: datetime, unit: str | None) -> datetime:
    if unit is None:
        return moment
    hour = moment.replace(minute=0, second=0, microsecond=0)
    if unit == "hour":
        return hour
    if unit == "day":
        return hour.replace(hour=0)
    months = {"month": 1, "quarter": 3}.get(unit, 12)
    year = max(moment.year // 10 * 10, 1) if unit == "decade" else moment.year
    return hour.replace(year=year, month=(moment.month - 1) // months * months + 1, day=1, hour=0)


def _text(value: Any, kind: Kind) -> str:
    if kind in NUMBERS:
        return number_key(value)
    return moment_key(value, kind) if kind in TIMES else value


def _band(number: Decimal, kind: Kind, band: BandLabel) -> str:
    if not number.is_finite():
        return str(number)
    place = bisect_right(band.edges, number)
    starts = band.edges[:place]
    ends = band.edges[place:]
    if band.width:
        multiple = number - (number % band.width + band.width) % band.width
        starts.append(multiple)
        ends.append(multiple + band.width)
    low = number_key(max(starts)) if starts else None
    if not ends:
        return f"{low}+"
    if kind != "integer":
        return f"{low} to <{number_key(min(ends))}" if low else f"<{number_key(min(ends))}"
    high = number_key(min(ends) - 1)
    if low is None:
        return f"<={high}"
    if low == high:
        return low
    return f"{low} to {high}" if low.startswith("-") else f"{low}-{high}"


def _period(moment: datetime, unit: str) -> str:
    year = f"{moment.year:04}"
    labels = {
        "hour": f"{year}-{moment:%m-%d %H}:00",
        "day": f"{year}-{moment:%m-%d}",
        "month": f"{year}-{moment:%m}",
        "quarter": f"{year}-Q{(moment.month + 2) // 3}",
        "year": year,
        "decade": f"{year[:3]}0 to {year[:3]}9",
    }
    return labels[unit]


def _prefix(text: str, kind: Kind, prefix: PrefixLabel) -> str | None:
    if kind in NUMBERS and not (text.isdigit() and len(text) <= (prefix.rule.digits or 0)):
        return None
    return prefix_label(code_of(text, prefix.rule), prefix.length, prefix.rule)
