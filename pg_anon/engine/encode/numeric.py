"""A number or date column with no listed hierarchy becomes cells and nested bands on a line."""

from decimal import Decimal, InvalidOperation
from math import ceil
from typing import Any

import numpy as np

from pg_anon.columns import TIMES, Array, Column, Kind, Labels
from pg_anon.engine.encode import rounding
from pg_anon.engine.encode.line import (
    NULL,
    OPEN_LOW,
    TICKS,
    Line,
    extremes,
    is_finite,
    parse_numbers,
    with_earlier_bounds,
)
from pg_anon.engine.encode.tails import Tails, rows_by_value, trimmed_values
from pg_anon.errors import UsageError
from pg_anon.hierarchy.kinds import DATE_UNITS, Bands, Dates
from pg_anon.policy.model import ColumnPolicy

BETWEEN_EDGES = "edges"


def choose_step(column: Column, rule: ColumnPolicy, tails: Tails | None = None) -> rounding.Step:
    """The policy's step, or else the default for the values between the tails."""
    if rule.step not in (None, rounding.EXACT):
        return str(rule.step)
    counts = rows_by_value(column)[is_finite(column.values, column.kind)]
    return rounding.default_step(trimmed_values(column, tails), counts, column.kind)


def level_steps(
    name: str,
    column: Column,
    rule: ColumnPolicy,
    hierarchy: Bands | Dates | None,
    step: rounding.Step,
    levels: int,
    tails: Tails | None = None,
) -> list[rounding.Step]:
    """The step at each level: the hierarchy's, or else a round ladder with at least `levels` of them if it can."""
    if isinstance(hierarchy, Dates):
        chosen = [rounding.EXACT, *hierarchy.units]
    elif hierarchy:
        chosen = [rounding.EXACT, *map(str, hierarchy.widths), *([BETWEEN_EDGES] if hierarchy.edges else [])]
    else:
        chosen = [step]
    if hierarchy and isinstance(hierarchy, Dates) != (column.kind in TIMES):
        raise UsageError(
            f'Hierarchy "{rule.hierarchy}" does not fit the {column.kind} column "{name}".', "Use another."
        )
    for each in set(chosen) - {rounding.EXACT, BETWEEN_EDGES}:
        _check_step(name, column.kind, each)
    if hierarchy:
        return chosen
    ladder = rounding.ladder(step, trimmed_values(column, tails), levels)
    return [rounding.EXACT, *ladder] if rule.step == rounding.EXACT else ladder


def _check_step(name: str, kind: Kind, step: rounding.Step) -> None:
    if kind in TIMES:
        fits, wanted = step in rounding.CALENDAR, f"one of: {', '.join(DATE_UNITS)}"
    else:
        number = parse_number(step, "float")
        fits = number is not None and number > 0 and (kind != "integer" or number == number.to_integral_value())
        wanted = "a whole number" if kind == "integer" else "a number"
    if not fits:
        raise UsageError(f'The {kind} column "{name}" cannot have a step or width of {step}.', f"Use {wanted}.")


def parse_number(text: object, kind: Kind) -> Decimal | None:
    """A finite number or date that someone typed, in the column's units."""
    try:
        if kind in TIMES:
            moment = np.datetime64(str(text).strip().replace(" ", "T").removesuffix("+00:00"))
            return None if np.isnat(moment) else Decimal(int(moment.astype(TICKS[kind]).view(np.int64)))
        number = Decimal(str(text))
    except (InvalidOperation, ValueError):
        return None
    return number if number.is_finite() else None


def parse_cuts(name: str, cuts: list[Any], kind: Kind, dtype: np.dtype) -> Array:
    """The values at which a policy or a hierarchy starts new bands, in the column's own type."""
    numbers = []
    for cut in cuts:
        number = parse_number(cut, kind)
        if number is None or (dtype.kind == "i" and abs(number) >= 2**63):
            raise UsageError(
                f'{cut} cannot be an edge, top or bottom of the {kind} column "{name}".',
                "Use a date such as 1936-01-01." if kind in TIMES else "Use a number.",
            )
        numbers.append(str(ceil(number) if dtype.kind == "i" else number))
    return parse_numbers(np.array(numbers, object), dtype)


def line_spans(
    name: str, column: Column, rule: ColumnPolicy, edges: list[Any], levels: list[rounding.Step], earlier: Labels | None
) -> tuple[Line, Array]:
    """The line, and at each level the span over NULL and over each value.

    Args:
        name: The column's name, for messages.
        column: Numbers or dates.
        rule: Its policy, for `top` and `bottom`.
        edges: Further values at which bands must start.
        levels: The step of each level. `*` is added after them.
        earlier: The labels that a series has released, whose bounds become points of the line too.
    """
    values, earlier_bounds = with_earlier_bounds(column.values, column.kind, earlier)
    minus_infinity, infinity, nan = extremes(values, column.kind)
    has_band = ~(minus_infinity | infinity | nan)
    finite = values[has_band]
    bottom, top, inner_edges = (
        parse_cuts(name, [cut for cut in cuts if cut is not None], column.kind, values.dtype)
        for cuts in ([rule.bottom], [rule.top], edges)
    )
    if len(bottom) and len(top) and bottom[0] >= top[0]:
        raise UsageError(f'Column "{name}" has a bottom that is not below its top.', "Swap them.")
    cuts = np.unique(np.concatenate([bottom, top, inner_edges]))
    cuts = cuts[(cuts >= (bottom if len(bottom) else cuts)) & (cuts <= (top if len(top) else cuts))]
    whole = rounding.is_whole(finite) and (not len(cuts) or rounding.is_whole(cuts))

    bounds = [
        rounding.snap(finite, rounding.EXACT if step == BETWEEN_EDGES else step, column.kind, whole, column.largest)
        for step in levels
    ]
    line = Line(
        column.kind, [earlier_bounds, cuts, cuts - int(whole), *(side for pair in bounds for side in pair)], finite
    )

    # No band crosses a cut. The values below the bottom are one band, and so are those from the top on.
    stretch = np.searchsorted(cuts, finite, side="right")
    floor = np.append(OPEN_LOW, line.place(cuts))[stretch]
    ceiling = np.append(line.place(cuts - int(whole)), line.open_high)[stretch]
    is_coded = ((stretch == 0) & bool(len(bottom))) | ((stretch == len(cuts)) & bool(len(top)))

    spans = np.empty((len(levels) + 1, len(values) + 1, 2), np.int32)
    spans[:, 0], spans[-1] = NULL, (NULL, line.last)
    for level, step, (low, high) in zip(spans[:-1, 1:], levels, bounds, strict=True):
        fills = is_coded | (step == BETWEEN_EDGES)
        level[has_band, 0] = np.where(fills, floor, np.maximum(line.place(low), floor))
        level[has_band, 1] = np.where(fills, ceiling, np.minimum(line.place(high), ceiling))
        level[minus_infinity], level[infinity], level[nan] = OPEN_LOW, line.open_high, line.last
        if len(bottom) or step == BETWEEN_EDGES:
            level[minus_infinity, 1] = line.place(cuts[:1] - int(whole))
        if len(top) or step == BETWEEN_EDGES:
            level[infinity, 0] = line.place(cuts[-1:])
    return line, spans
