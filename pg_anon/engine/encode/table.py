"""The encoded quasi-identifiers, and the loss of a grouping of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import msgspec
import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.encode.axis import STAR_LEVEL, Axis, QuasiDecision
from pg_anon.engine.encode.costs import LabelCosts, boxes, build_label_costs
from pg_anon.engine.rows import class_count, class_sizes


@dataclass(frozen=True)
class Table:
    """The quasi-identifiers of some rows.

    Attributes:
        axes: One for each column.
        cells: [row, column]: the row's cell, in a type that may be narrower than the int32 that kernels take.
    """

    axes: list[Axis]
    cells: Array

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def codes(self) -> Array:
        """The cells as int32."""
        return self.cells.astype(np.int32, copy=False)

    @cached_property
    def label_costs(self) -> LabelCosts:
        return build_label_costs(self.axes)

    @property
    def decisions(self) -> dict[str, QuasiDecision]:
        return {axis.name: axis.decision for axis in self.axes}

    def take(self, rows: Array) -> "Table":
        return Table(self.axes, self.cells[rows])

    def coarsen(self, levels: Sequence[int]) -> "Table":
        """The same rows, with each column's cells raised to a level, which becomes its decision."""
        axes, codes = [], np.empty_like(self.cells)
        for column, (axis, level) in enumerate(zip(self.axes, levels, strict=True)):
            coarse, bands = axis.coarsen(level)
            decision = msgspec.structs.replace(axis.decision, level=coarse.floor if coarse.height else STAR_LEVEL)
            axes.append(replace(coarse, decision=decision))
            codes[:, column] = bands[self.cells[:, column]]
        return Table(axes, codes)

    def band_or_star(self) -> "Table":
        """The same rows and cells, where every label is one cell or `*`. Spans mean the same in both tables."""
        return Table([axis.band_or_star() for axis in self.axes], self.cells)

    def spans(self, classes: Array, at_least: Array | None = None) -> Array:
        """[class, column, 2]: the narrowest label over each class's rows, and over its span in `at_least`."""
        count = class_count(classes) if at_least is None else len(at_least)
        low, high = boxes(self.cells, classes, count)
        spans = np.empty((count, len(self.axes), 2), np.int32)
        for column, axis in enumerate(self.axes):
            # An empty class gets a span that starts after its end, so that joining it to another changes nothing.
            start = np.append(axis.spans[0, :, 0], axis.scale.last)[low[:, column].clip(max=axis.cells)]
            end = np.append(axis.spans[0, :, 1], 0)[high[:, column]]
            shown = None if at_least is None else at_least[:, column]
            if shown is not None:
                start = np.minimum(start, shown[:, 0])
                end = np.maximum(end, shown[:, 1])
            spans[:, column, 0], spans[:, column, 1] = axis.enclose(*axis.open_tails(start, end, shown))
        return spans

    def column_losses(self, classes: Array, spans: Array) -> Array:
        """The normalized certainty penalty of each column. A row that is in no class loses everything."""
        sizes = class_sizes(classes, len(spans))
        shown = [(axis.scale.cost(*spans[:, column].T) * sizes).sum() for column, axis in enumerate(self.axes)]
        return (np.array(shown) + len(self) - sizes.sum()) / len(self)

    def mean(self, by_column: Array) -> float:
        """The mean of a figure for each column, by the columns' weights."""
        return float(np.average(by_column, weights=[axis.weight for axis in self.axes]))

    def loss(self, classes: Array) -> float:
        return self.mean(self.column_losses(classes, self.spans(classes)))
