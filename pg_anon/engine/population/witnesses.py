"""Labels that so few people could have set that they would prove one of them to be in the release.

A tight label is the narrowest over its class's rows. So some row lies at each bound of a range, and for each child of
a node some row lies outside that child. The people of the population who could be that row are the label's witnesses.
"""

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.encode.axis import Axis
from pg_anon.engine.encode.line import NULL, OPEN_LOW, Line
from pg_anon.engine.encode.table import Table
from pg_anon.engine.population.census import TOLERANCE, Census
from pg_anon.engine.population.steps import band_at, contains


def lacks_witnesses(table: Table, census: Census, spans: Array, people: Array) -> Array:
    """[class]: has one of its labels fewer than 1 / max_presence witnesses?

    Args:
        table: Has the axes.
        census: The population, with a `max_presence`.
        spans: [class, column, 2]: the labels.
        people: [class]: how many people match them.
    """
    assert census.max_presence
    least = (1 - TOLERANCE) / census.max_presence
    boxes = census.boxes(spans)
    lacking = np.zeros(len(spans), bool)
    for place, ranks in enumerate(census.ranks):
        axis, labels = table.axes[ranks.column], spans[:, ranks.column]
        if axis.free:
            lacking |= _lacks_at_bounds(axis, census, place, labels, boxes, least)
        else:
            outside = people - _in_fullest_child(axis, census, place, labels, boxes, least)
            # With no witness at all, the rows did not set the label.
            lacking |= (outside > TOLERANCE * people) & (outside < least)
    return lacking


def _lacks_at_bounds(axis: Axis, census: Census, place: int, labels: Array, boxes: Array, least: float) -> Array:
    line, ranks = axis.scale, census.ranks[place]
    assert isinstance(line, Line)

    def witnesses(classes: Array, spans: Array) -> Array:
        runs = ranks.touched(spans) if ranks.shared.has_bands else ranks.covered(spans)
        inside = boxes[classes, place]
        runs = np.stack([np.maximum(runs[:, 0], inside[:, 0]), np.minimum(runs[:, 1], inside[:, 1])], axis=1)
        return census.count_with(boxes[classes], place, runs)

    lacking = np.zeros(len(labels), bool)
    for side, bounds in enumerate(labels.T):
        closed = np.flatnonzero((bounds > OPEN_LOW) & (bounds < line.open_high))
        cells = axis.spans[0, np.searchsorted(axis.spans[0, :, side], bounds[closed]).clip(max=axis.cells - 1)]
        at_bound = np.stack([bounds[closed]] * 2, axis=1)
        is_on_cell = (cells[:, side] == bounds[closed]) & (not ranks.shared.has_bands)
        lacking[closed] |= witnesses(closed, np.where(is_on_cell[:, None], cells, at_bound)) < least

    # An open bound says that a row lies in the tail, and `*` may say that one is NULL.
    outskirts = [(NULL, NULL)]
    if axis.open_below is not None:
        outskirts.append((OPEN_LOW, axis.open_below - 1))
    if axis.open_above is not None:
        outskirts.append((axis.open_above + 1, line.open_high))
    for outskirt in np.array(outskirts):
        reaching = np.flatnonzero(contains(labels, outskirt[None]))
        found = witnesses(reaching, np.tile(outskirt, (len(reaching), 1)))
        lacking[reaching] |= (found > 0) & (found < least)
    return lacking


def _in_fullest_child(axis: Axis, census: Census, place: int, labels: Array, boxes: Array, least: float) -> Array:
    """[class]: the people under one child of its label, which is the fullest if the others have fewer than `least`.

    Such a child holds the person who comes `least` places from the first, whose rank is found by halving.
    """
    ranks = census.ranks[place]
    first = boxes[:, place, 0]
    low, high = first.copy(), boxes[:, place, 1].copy()
    while len(unsettled := np.flatnonzero(low < high)):
        middle = (low[unsettled] + high[unsettled]) // 2
        is_reached = census.count_with(boxes[unsettled], place, np.stack([first[unsettled], middle], axis=1)) >= least
        high[unsettled[is_reached]] = middle[is_reached]
        low[unsettled[~is_reached]] = middle[~is_reached] + 1

    places = ranks.positions[low.clip(max=len(ranks.positions) - 1), 0] // 2
    child = labels.copy()
    for level in range(axis.height):
        bands = band_at(axis, level, places)
        is_under = contains(labels, bands) & (bands != labels).any(axis=1)
        child[is_under] = bands[is_under]
    return census.count_with(boxes, place, ranks.covered(child))
