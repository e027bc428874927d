"""One quasi-identifier, whatever its type: cells in order, and the labels that can cover them."""

from dataclasses import dataclass, field, replace

import numpy as np
from msgspec import Struct

from pg_anon.columns import Array
from pg_anon.engine.encode.line import Line
from pg_anon.engine.encode.tree import Nodes

STAR_LEVEL = -1  # how a decision names `*`, whose number moves when a hierarchy grows


class QuasiDecision(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What was chosen from a quasi-identifier's data. A series stores it, so that later releases choose alike."""

    step: str | None = None
    level: int | None = None  # the one level that the whole column shows, where it has one


@dataclass(frozen=True)
class Axis:
    """A cell is the narrowest label that a row may get. A label is a span (start, end) on the scale."""

    name: str
    weight: float
    scale: Line | Nodes
    spans: Array  # [level, cell, 2]: the band over each cell. Level 0 is the cell, and the last level is `*`.
    free: bool  # may any run of cells be a label, or only the bands?
    floor: int = 0  # the number that the policy has for level 0
    ceiling: int | None = None  # the highest level that full-domain may choose, as the policy numbers it
    decision: QuasiDecision = field(default_factory=QuasiDecision)

    @property
    def cells(self) -> int:
        return self.spans.shape[1]

    @property
    def height(self) -> int:
        return len(self.spans) - 1

    @property
    def highest_level(self) -> int:
        return self.height if self.ceiling is None else min(self.height, self.ceiling - self.floor)

    def bands(self, level: int) -> Array:
        """Each cell's band at a level, numbered from 0 in the order of the cells."""
        spans = self.spans[level]
        return np.cumsum(np.append(0, (spans[1:] != spans[:-1]).any(axis=1)), dtype=np.int32)

    def costs(self, level: int) -> Array:
        """The loss of each cell when shown at a level."""
        return self.scale.cost(*self.spans[level].T)

    def coarsen(self, level: int) -> tuple["Axis", Array]:
        """The axis whose cells are this one's bands at a level, and the new number of each cell."""
        bands = self.bands(level)
        firsts = np.flatnonzero(np.diff(bands, prepend=-1))
        return replace(self, spans=self.spans[level:, firsts], floor=self.floor + level), bands

    def enclose(self, start: Array, end: Array) -> tuple[Array, Array]:
        """The narrowest label over each span."""
        label = np.empty((len(start), 2), np.int32)
        label[:] = 0, self.scale.last
        if self.free:
            useful = ~self.scale.says_nothing(start, end)
            label[useful] = np.stack([start, end], axis=1)[useful]
        else:
            for spans in self.spans[-2::-1]:
                band = spans[np.searchsorted(spans[:, 0], start, side="right") - 1]
                covers = (band[:, 0] <= start) & (band[:, 1] >= end) & ~self.scale.says_nothing(*band.T)
                label[covers] = band[covers]
        return label[:, 0], label[:, 1]

    def cells_within(self, start: Array, end: Array) -> tuple[Array, Array]:
        """The first and last cell inside each span, or a neighbour where it holds none."""
        first = np.searchsorted(self.spans[0, :, 0], start).clip(max=self.cells - 1)
        return first, np.maximum(first, np.searchsorted(self.spans[0, :, 1], end, side="right") - 1)
