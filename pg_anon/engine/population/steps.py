"""The wider labels that one column may take in place of a label. `spans` is [class, 2] here."""

from collections.abc import Iterator

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.encode.axis import Axis
from pg_anon.engine.encode.line import NULL, OPEN_LOW, Line
from pg_anon.engine.grouping.pools import is_capped
from pg_anon.engine.population.census import Ranks


def wider_labels(axis: Axis, ranks: Ranks, spans: Array) -> Iterator[Array]:
    """Choices of a label for each class. Each contains the present label, and may be that label."""
    widest = widest_labels(axis, spans)
    if axis.free:
        yield from (_allowed(axis, wider, spans, widest) for wider in _moved_bounds(axis, ranks, spans))
    else:
        for level in range(axis.height):
            yield _allowed(axis, band_at(axis, level, spans[:, 0]), spans, widest)
    yield widest


def widest_labels(axis: Axis, spans: Array) -> Array:
    """`*`, or the band beyond which `level` or `max_level` lets no label go."""
    if not is_capped(axis):
        return np.tile(np.array([0, axis.scale.last], np.int32), (len(spans), 1))
    bands = band_at(axis, max(axis.highest_level, 0), spans[:, 0])
    return np.where(contains(bands, spans)[:, None], bands, spans)


def whole_bands(axis: Axis, ranks: Ranks, spans: Array) -> Array:
    """On a free axis, each label widened over the population's bands that it cuts."""
    starts, ends = _bounds(axis, ranks)
    wider = np.stack([_at_or_below(starts, spans[:, 0], 0), _at_or_above(ends, spans[:, 1], 0)], axis=1)
    return _allowed(axis, wider, spans, widest_labels(axis, spans))


def band_at(axis: Axis, level: int, places: Array) -> Array:
    """[place, 2]: the last band of a level that starts at or before it."""
    bands = axis.spans[level]
    return bands[(np.searchsorted(bands[:, 0], places, side="right") - 1).clip(min=0)]


def contains(outer: Array, inner: Array) -> Array:
    return (outer[:, 0] <= inner[:, 0]) & (inner[:, 1] <= outer[:, 1])


def _moved_bounds(axis: Axis, ranks: Ranks, spans: Array) -> Iterator[Array]:
    """Either bound moved out by 1, 2, 4 and so on of the places where a bound may lie, and both bounds by one."""
    starts, ends = _bounds(axis, ranks)
    start, end = spans.T
    for power in range(max(len(starts), len(ends)).bit_length() + 1):
        lower = _at_or_below(starts, start - 1, 2**power - 1)
        higher = _at_or_above(ends, end + 1, 2**power - 1)
        yield np.stack([lower, end], axis=1)
        yield np.stack([start, higher], axis=1)
        if not power:
            yield np.stack([lower, higher], axis=1)


def _bounds(axis: Axis, ranks: Ranks) -> tuple[Array, Array]:
    """Where a label may start and end: with the population's bands if it has any, and else with the axis's cells."""
    line = axis.scale
    assert isinstance(line, Line)
    starts, ends = axis.spans[0].T
    if ranks.shared.has_bands:
        starts, ends = ranks.positions[:, 0] // 2, (ranks.positions[:, 1] + 1) // 2
        # A bound stays on the column's step, so one that falls inside a cell moves out to the cell's edge.
        around_start, around_end = band_at(axis, 0, starts), band_at(axis, 0, ends)
        starts = np.where(starts < around_start[:, 1], around_start[:, 0], starts)
        ends = np.where(ends > around_end[:, 0], np.maximum(ends, around_end[:, 1]), ends)
    is_number = (starts != NULL) & (ends != line.last)
    return np.union1d(starts[is_number], [OPEN_LOW]), np.union1d(ends[is_number], [line.open_high])


def _at_or_below(bounds: Array, places: Array, skip: int) -> Array:
    return bounds[(np.searchsorted(bounds, places, side="right") - 1 - skip).clip(min=0)]


def _at_or_above(bounds: Array, places: Array, skip: int) -> Array:
    return bounds[(np.searchsorted(bounds, places) + skip).clip(max=len(bounds) - 1)]


def _allowed(axis: Axis, wider: Array, spans: Array, widest: Array) -> Array:
    """The label over both spans, with its bounds opened where they reach into a tail, and kept within `widest`."""
    start, end = np.minimum(wider[:, 0], spans[:, 0]), np.maximum(wider[:, 1], spans[:, 1])
    start, end = axis.enclose(*axis.open_tails(start, end, spans))
    return np.stack([np.maximum(start, widest[:, 0]), np.minimum(end, widest[:, 1])], axis=1)
