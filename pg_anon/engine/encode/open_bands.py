"""Opening the outermost bands of a line, so that they take in its tails: 80-89 and 100-109 become 80+.

Each rule is written for the high side. The low side is the high side of the mirrored line.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pg_anon.columns import TIMES, Array
from pg_anon.engine.encode.axis import Axis
from pg_anon.engine.encode.line import NULL, Line
from pg_anon.engine.encode.tails import Tails

# A series gives up its open band for numbers once this share of the rows lies beyond the band that was opened.
OUTGROWN_SHARE = 0.1


class Side(NamedTuple):
    """A line as seen from one of its ends.

    Attributes:
        spans: [level, cell, 2], as in `Axis`.
        released: [label, 2]: the spans that the series has shown.
        rows: [cell]: how many rows it has.
        kth: The cell of the k-th most extreme person.
        has_tail: Does anyone lie in a cell beyond that?
    """

    spans: Array
    released: Array
    rows: Array
    kth: int
    has_tail: bool


def open_outer_bands(axis: Axis, tails: Tails, rows: Array, series_level: int | None) -> Axis:
    """The axis with open outer bands, and with the places beyond which a free label must be open.

    Level 0 stays closed. A cell that k people share may show as it is, and a cell in a tail has too few to show.

    Args:
        axis: On a line.
        tails: As cells.
        rows: [cell]: how many rows it has.
        series_level: The one level at which a running series shows the column, if it has one.
    """
    line = axis.scale
    assert isinstance(line, Line)

    def mirror(spans: Array) -> Array:
        return (line.last - spans)[..., ::-1, ::-1]

    def opened(side: Side) -> Array:
        if series_level is None:
            return _open_from(line, side.spans, side.spans[1, side.kth, 0], level=1) if side.has_tail else side.spans
        start = _open_start_in_series(line, side, series_level)
        return side.spans if start is None else _open_from(line, side.spans, start, series_level)

    has_low_tail = tails.lowest < tails.low
    has_high_tail = tails.highest > tails.high
    spans = opened(Side(axis.spans, axis.released, rows, tails.high, has_high_tail))
    spans = mirror(opened(Side(mirror(spans), mirror(axis.released), rows[::-1], -1 - tails.low, has_low_tail)))
    return replace(
        axis,
        spans=np.ascontiguousarray(spans),
        open_below=int(axis.spans[0, tails.low, 0]) if has_low_tail else None,
        open_above=int(axis.spans[0, tails.high, 1]) if has_high_tail else None,
    )


def _open_from(line: Line, spans: Array, place: int, level: int) -> Array:
    """Join the bands of a level from a place on into one open band, and likewise the bands over them."""
    is_number = (spans[0, :, 0] != NULL) & (spans[0, :, 0] != line.last)
    beyond = np.flatnonzero(is_number & (spans[level, :, 0] >= place))
    if not len(beyond):
        return spans
    spans = spans.copy()
    for bands in spans[level:-1]:
        start = min(place, bands[beyond[0], 0])
        bands[is_number & (bands[:, 0] >= start)] = start, line.open_high
    return spans


def _open_start_in_series(line: Line, side: Side, level: int) -> int | None:
    """Where the open band starts, in a series whose labels must not overlap. None if all its bands are closed.

    The band that was released open stays, until the data has moved on. A band that was released closed never opens.
    """
    starts, ends = side.released[~line.says_nothing(*side.released.T)].T
    is_open = (ends == line.open_high) & (starts < line.open_high)
    band_starts = side.spans[level, :, 0]
    kth_start = int(band_starts[side.kth])

    def may_open(start: int) -> bool:
        # A band of fractions ends where the next one starts, so a label that only ends there is not in the way.
        in_the_way = (ends < line.open_high) & ((starts >= start) | (ends > start))
        return not in_the_way.any()

    kept = int(starts[is_open].max(initial=NULL))
    if is_open.any() and may_open(kept):
        rows_beyond = side.rows[(band_starts > kept) & (band_starts < line.open_high)].sum()
        # Time moves on as a matter of course. Numbers that merely have a long tail keep their open band.
        has_moved_on = kth_start > kept and (line.kind in TIMES or rows_beyond > OUTGROWN_SHARE * side.rows.sum())
        if not has_moved_on:
            return kept
    return kth_start if level and side.has_tail and may_open(kth_start) else None
