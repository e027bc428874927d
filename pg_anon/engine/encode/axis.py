"""One quasi-identifier, whatever its type: its cells in order, and the labels that can cover them."""

from dataclasses import dataclass, field, replace

import numpy as np
from msgspec import Struct

from pg_anon.columns import Array, Labels
from pg_anon.engine.encode.line import NULL, OPEN_LOW, Line
from pg_anon.engine.encode.tree import Nodes

# A decision names `*` by this number, since its real level moves when a hierarchy grows.
STAR_LEVEL = -1


class QuasiDecision(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What was chosen from a quasi-identifier's data. A series stores it, so that later releases choose alike.

    Attributes:
        step: The width to which the bounds of numbers and dates are rounded.
        level: The one level that the whole column shows, where it has one.
    """

    step: str | None = None
    level: int | None = None


@dataclass(frozen=True)
class Axis:
    """A quasi-identifier as the methods see it.

    A cell is the narrowest label that a row may get, and a band is a run of cells that a higher level joins.
    Every label is a span: a first and a last place on the scale.

    Attributes:
        name: The source column's name.
        weight: How much the column counts in the loss.
        scale: Turns spans into text and into loss.
        spans: [level, cell, 2]: the band over each cell. Level 0 is the cell, and the last level is `*`.
        free: May any run of cells be a label? Otherwise only the bands may.
        floor: The number that the policy has for this axis's level 0.
        ceiling: The highest level that a label may have, as the policy numbers it.
        decision: What a series must remember about the column.
        released: [label, 2]: the spans that a series has shown. They stay labels, whatever the bands are now.
        open_below: A new label on a free axis that starts before this place reaches into a tail, and must be open.
        open_above: Likewise for one that ends after this place.
    """

    name: str
    weight: float
    scale: Line | Nodes
    spans: Array
    free: bool
    floor: int = 0
    ceiling: int | None = None
    decision: QuasiDecision = field(default_factory=QuasiDecision)
    released: Array = field(default_factory=lambda: np.empty((0, 2), np.int64))
    open_below: int | None = None
    open_above: int | None = None

    @property
    def cells(self) -> int:
        return self.spans.shape[1]

    @property
    def height(self) -> int:
        """The level of `*`."""
        return len(self.spans) - 1

    @property
    def highest_level(self) -> int:
        """The highest level that the policy allows. Rows in different bands of it must not share a class."""
        return self.height if self.ceiling is None else min(self.height, self.ceiling - self.floor)

    def bands(self, level: int) -> Array:
        """Each cell's band at a level, numbered from 0 in the order of the cells."""
        spans = self.spans[level]
        starts_a_band = (spans[1:] != spans[:-1]).any(axis=1)
        return np.cumsum(np.append(0, starts_a_band), dtype=np.int32)

    def costs(self, level: int) -> Array:
        """The loss of each cell when shown at a level."""
        return self.scale.cost(*self.spans[level].T)

    def coarsen(self, level: int) -> tuple["Axis", Array]:
        """The axis whose cells are this one's bands at a level, and the new number of each cell."""
        bands = self.bands(level)
        firsts = np.flatnonzero(np.diff(bands, prepend=-1))
        return replace(self, spans=self.spans[level:, firsts], floor=self.floor + level), bands

    def band_or_star(self) -> "Axis":
        """The same cells and scale, with only two labels for a row: its cell, or `*` if the policy allows that."""
        levels = [0, self.height] if self.height else [0]
        ceiling = None if self.highest_level == self.height else self.floor
        return replace(self, spans=self.spans[levels], free=False, ceiling=ceiling)

    def keeping(self, earlier: Labels | None) -> "Axis":
        """The axis on which an earlier release's labels are still labels, as far as the scale can print them."""
        if earlier is None or (isinstance(self.scale, Line) and earlier.low is None):
            return self
        start, end = self.scale.restore(earlier)
        keys = np.unique(self._keys(start, end)[self.scale.is_label(start, end)])
        return replace(self, released=np.stack(np.divmod(keys, self.scale.last + 1), axis=1))

    def open_tails(self, start: Array, end: Array, shown: Array | None = None) -> tuple[Array, Array]:
        """On a free axis, open each bound that lies in a tail. The bands of other axes are open already.

        Args:
            start: The first place of each span.
            end: Its last place.
            shown: [span, 2]: what each has shown before. A bound that has not moved past that stays as it is.
        """
        if not (self.free and isinstance(self.scale, Line)):
            return start, end
        # With infinities to fill it, a class can lie wholly in a tail. Its inner bound then moves out of the tail.
        if shown is None and self.open_above is not None:
            is_in_tail = (self.open_above < start) & (start < end) & (end == self.scale.open_high)
            start = np.where(is_in_tail, self.open_above, start)
        if shown is None and self.open_below is not None:
            is_in_tail = (start == OPEN_LOW) & (start < end) & (end < self.open_below)
            end = np.where(is_in_tail, self.open_below, end)
        if self.open_below is not None:
            limit = self.open_below if shown is None else np.minimum(self.open_below, shown[:, 0])
            start = np.where((start < limit) & (start != NULL), OPEN_LOW, start)
        if self.open_above is not None:
            limit = self.open_above if shown is None else np.maximum(self.open_above, shown[:, 1])
            end = np.where((end > limit) & (end != self.scale.last), self.scale.open_high, end)
        return start, end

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
            was_released = np.isin(self._keys(start, end), self._keys(*self.released.T))
            label[was_released] = np.stack([start, end], axis=1)[was_released]
        return label[:, 0], label[:, 1]

    def cells_within(self, start: Array, end: Array) -> tuple[Array, Array]:
        """The first and last cell inside each span, or a neighbour where it holds none."""
        first = np.searchsorted(self.spans[0, :, 0], start).clip(max=self.cells - 1)
        last = np.searchsorted(self.spans[0, :, 1], end, side="right") - 1
        return first, np.maximum(first, last)

    def _keys(self, start: Array, end: Array) -> Array:
        """One number for each span."""
        return start.astype(np.int64) * (self.scale.last + 1) + end
