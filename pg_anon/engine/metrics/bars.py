"""The bars in which a quasi-identifier is charted: round bands or values that each cover k people or more."""

from dataclasses import dataclass

import numpy as np

from pg_anon.columns import ORDERED, Array, Column, Labels
from pg_anon.engine.encode.line import FIRST_POINT, NULL, OPEN_LOW, Line, extremes
from pg_anon.engine.encode.tree import NULL_NODE
from pg_anon.engine.estimates.levels import Levels
from pg_anon.engine.rows import distinct_counts

MOST_BARS = 40
ENOUGH_ROWS = 0.97  # Bars that hold this share of the rows make a fair chart.
UNKNOWN = "(unknown)"


@dataclass(frozen=True)
class Bars:
    """Bar b is the span from `start[b]` to `end[b]`. Whatever lies in no bar is numbered after them."""

    levels: Levels
    start: Array
    end: Array

    def __len__(self) -> int:
        return len(self.start)

    def names(self) -> list[str]:
        return [
            UNKNOWN if text is None else text for text in self.levels.axis.scale.describe(self.start, self.end).text
        ]

    def of_source(self) -> Array:
        """[source row]: its bar."""
        return self._of_spans(*self.levels.axis.spans[0].T)[self.levels.cells]

    def of_labels(self, labels: Labels) -> Array:
        """[label]: the bar that holds all of it."""
        return self._of_spans(*self.levels.axis.scale.restore(labels))

    def of_estimates(self, estimates: Column) -> Array:
        """[estimated row]: its bar."""
        scale, source = self.levels.axis.scale, self.levels.column
        if isinstance(scale, Line):
            start, end = _places_on_line(scale, estimates)
        elif source.kind in ORDERED:
            cell_of_value = np.zeros(len(source.values) + 1, np.int64)
            cell_of_value[source.codes] = self.levels.cells
            nearest = np.searchsorted(source.values, estimates.values).clip(max=len(source.values) - 1)
            start, end = self.levels.axis.spans[0, np.append(cell_of_value[nearest], 0)].T
        else:
            node_named = {text: node for node, text in enumerate(scale.text)}
            node_named |= {scale.names[leaf]: leaf for leaf in scale.leaves}
            start = np.array([*(node_named.get(text, 0) for text in estimates.values), NULL_NODE])
            end = scale.end[start]
        # The code of NULL is -1, so its span comes last.
        return self._of_spans(start, end)[estimates.codes]

    def _of_spans(self, start: Array, end: Array) -> Array:
        bar = np.searchsorted(self.start, start, side="right") - 1
        return np.where(end <= np.append(self.end, -1)[bar], bar, len(self)).astype(np.int8)


def choose_bars(levels: Levels, people: Array | None, k: int) -> Bars:
    """The largest bands of the finest level at which they hold nearly all rows, or else of the level that does best."""
    axis = levels.axis
    rows_of_cell = np.bincount(levels.cells, minlength=axis.cells)
    best_spans, most_rows = axis.spans[0, :0], 0
    for level in range(axis.height):
        bands = axis.bands(level)
        rows = np.bincount(bands, rows_of_cell)
        covered = rows if people is None else distinct_counts(bands[levels.cells], people, len(rows))
        largest = np.argsort(-rows, kind="stable")[:MOST_BARS]
        chosen = np.sort(largest[covered[largest] >= k])
        if rows[chosen].sum() > most_rows:
            best_spans, most_rows = axis.spans[level, np.searchsorted(bands, chosen)], rows[chosen].sum()
        if most_rows >= ENOUGH_ROWS * len(levels.cells):
            break
    return Bars(levels, *best_spans.T)


def _places_on_line(line: Line, column: Column) -> tuple[Array, Array]:
    """The places just below and just above each value, and then NULL's."""
    minus_infinity, infinity, nan = extremes(column.values, column.kind)
    is_finite = ~(minus_infinity | infinity | nan)
    below = np.select([minus_infinity, infinity], [OPEN_LOW, line.open_high], line.last)
    above = below.copy()
    below[is_finite] = np.searchsorted(line.points, column.values[is_finite], side="right") - 1 + FIRST_POINT
    above[is_finite] = line.place(column.values[is_finite])
    return np.append(below, NULL), np.append(above, NULL)
