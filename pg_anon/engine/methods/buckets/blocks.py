"""Where the bucket methods cut a table: into blocks of near rows, each as diverse as its classes must be."""

from collections.abc import Callable
from functools import partial

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.encode.costs import LabelCosts, span_cost
from pg_anon.engine.grouping.blocks import cut_blocks, join_blocks
from pg_anon.engine.grouping.executor import run_in_order
from pg_anon.engine.grouping.task import Task
from pg_anon.engine.jit import kernel
from pg_anon.engine.methods.buckets.balance import Quota

BATCHES = 64  # Blocks go to the workers in so many batches, because each batch carries a copy of the label costs.
SAMPLE_ROWS = 512  # So many rows choose a cut.
LEAST_SHARE = 1 / 32  # of a part's rows, on each side of its cut
PASSES = 6  # over the rows, to balance a cut
CROSSING = 20  # A cut is worth half if one row in so many must cross it, since each of those widens a whole class.
SUPPLY = 0.25  # A block has at least this share of the values that classes of the least size would need.


def run_blocks(task: Task, work: Callable[..., Array], blocks: list[Array], *by_row: Array) -> Array:
    """[row]: its class, numbered across the blocks. `work` takes a block's part of each array in `by_row`."""
    classes = np.full(len(by_row[0]), NO_CLASS, np.int32)
    per_batch = -(-len(blocks) // BATCHES)
    batches = [blocks[start : start + per_batch] for start in range(0, len(blocks), per_batch)]
    rows = [np.concatenate(batch) for batch in batches]
    calls = (
        (work, [len(block) for block in batch], *(array.take(batch_rows, axis=0) for array in by_row))
        for batch, batch_rows in zip(batches, rows, strict=True)
    )
    is_main_round = 2 * len(classes) > len(task.table)  # Later rounds, on the rows left over, report no progress.
    advance = task.advance if is_main_round else lambda done: None
    join_blocks(classes, rows, run_in_order(task.executor, _run_batch, calls), advance=advance)
    return classes


def _run_batch(work: Callable[..., Array], sizes: list[int], *by_row: Array) -> Array:
    classes = np.empty(sum(sizes), np.int32)
    blocks = np.split(np.arange(len(classes)), np.cumsum(sizes[:-1], dtype=int))
    join_blocks(classes, blocks, (work(*(array[rows] for array in by_row)) for rows in blocks))
    return classes


class Cutter:
    """Cuts where that saves most loss, and moves rows across each cut until no band crowds either side."""

    def __init__(self, label_costs: LabelCosts, codes: Array, bands: Array, quota: Quota, size: int) -> None:
        """`codes` and `bands` have each row's cells and sensitive bands, and `size` is that of a class."""
        self.label_costs = label_costs
        self.codes = codes
        # Some columns ask only for so many different values; the others limit each band to 1 / ratio of the rows.
        self.counted = [(bands[:, column], l) for column, l in enumerate(quota.l) if l > 1 and not quota.ratio[column]]
        bands, self.ratio = _limit_nulls(bands[:, quota.ratio > 0], quota.ratio[quota.ratio > 0], size)
        # A slot numbers the bands of all those columns in one sequence.
        widths = bands.max(axis=0, initial=-1) + 1
        self.slots = np.ascontiguousarray(np.where(bands < 0, -1, bands + np.cumsum(widths) - widths), np.int32)
        self.counts = np.zeros((2, widths.sum()), np.int64)

    def blocks(self, most_rows: int, pools: list[Array] | None = None) -> list[Array]:
        """The rows of each block, in their given order. No block has rows of two `pools`, which list their rows."""
        lower_half = partial(self._lower_half, most_rows)
        pools = pools or [np.arange(len(self.codes))]
        return [block for pool in pools for block in cut_blocks(pool, most_rows, lower_half)]

    def _lower_half(self, most_rows: int, rows: Array) -> Array:
        offsets = self._choose(rows, max(LEAST_SHARE, most_rows / 4 / len(rows)))
        high = offsets > 0
        slots = self.slots.take(rows, axis=0)
        if self._surplus(slots, high):
            outward = np.argsort(np.abs(2 * offsets - 1), kind="stable")
            _rebalance(slots, self.ratio, high, self.counts, outward)
        return ~high

    def _choose(self, rows: Array, share: float) -> Array:
        """[row]: how far it lies above the best cut that leaves each side enough people, bands and share of rows."""
        some = rows[:: max(len(rows) // SAMPLE_ROWS, 1)]
        sample, slots = self.codes.take(some, axis=0), self.slots.take(some, axis=0)
        last_low, saved = _best_cuts(self.label_costs, np.sort(sample, axis=0), int(share * len(some)) + 1)
        counted = [(codes, l) for codes, l in self.counted if _has_distinct(codes, rows, l)]
        best, best_worth = np.arange(len(rows)) % 2, -1.0
        for column in np.argsort(-saved, kind="stable"):
            if saved[column] <= best_worth:
                break
            high = sample[:, column] > last_low[column]
            worth = saved[column] / (1 + CROSSING * self._surplus(slots, high) / min(high.sum(), (~high).sum()))
            if worth > best_worth:
                offsets = self.codes[:, column][rows] - last_low[column]
                sides = offsets > 0, offsets <= 0
                if all(_has_distinct(codes, rows[side], l) for codes, l in counted for side in sides):
                    best, best_worth = offsets, worth
        return best

    def _surplus(self, slots: Array, high: Array) -> float:
        """The rows by which bands pass their limits, on both sides of a cut."""
        crowded, filled = _crowded(slots, self.ratio, high, self.counts, 1.0)
        if not len(crowded):
            return 0
        limits = (filled / self.ratio).T[crowded[:, 1]]
        return float((crowded[:, 2:] - limits).clip(0).sum())


def _has_distinct(codes: Array, rows: Array, l: int) -> bool:
    return any(np.count_nonzero(np.unique(codes[some]) >= 0) >= l for some in (rows[: 8 * l], rows))


def _limit_nulls(bands: Array, ratio: Array, size: int) -> tuple[Array, Array]:
    """A block of NULLs forms no group. So a column with NULLs gets a twin, in which they are the one large band."""
    filled = (bands >= 0).mean(axis=0)
    sparse = (filled > 0) & (filled < 1)
    twins = np.where(bands[:, sparse] < 0, 0, 1 + np.arange(len(bands), dtype=np.int32)[:, None] % 4)
    wanted = np.minimum(filled, ratio / size)[sparse] * SUPPLY
    return np.hstack([bands, twins]), np.append(ratio, 1 / (1 - wanted))


@kernel
def _best_cuts(label_costs: LabelCosts, ordered: Array, least: int) -> tuple[Array, Array]:
    """[column]: the cell after which a cut saves most loss, and that loss or -1. Each column is sorted by itself."""
    last_low, most, rows = np.zeros(ordered.shape[1], np.int32), np.full(ordered.shape[1], -1.0), len(ordered)
    for column in range(ordered.shape[1]):
        first, last = ordered[0, column], ordered[-1, column]
        whole = rows * span_cost(label_costs, column, first, last)
        for place in range(least, rows - least + 1):
            if ordered[place - 1, column] != ordered[place, column]:
                saved = whole - place * span_cost(label_costs, column, first, ordered[place - 1, column])
                saved -= (rows - place) * span_cost(label_costs, column, ordered[place, column], last)
                if saved > most[column]:
                    last_low[column], most[column] = ordered[place - 1, column], saved
    return last_low, most


@kernel
def _crowded(slots: Array, ratio: Array, high: Array, counts: Array, share: float) -> tuple[Array, Array]:
    """The bands past a share of their limit on either side, each as (slot, column, rows low, rows high).

    Also [side, column]: the rows with a value. `counts` is scratch space, and is left as zeros.
    """
    filled = np.zeros((2, slots.shape[1]), np.int64)
    for row in range(len(slots)):
        side = int(high[row])
        for column in range(slots.shape[1]):
            if slots[row, column] >= 0:
                counts[side, slots[row, column]] += 1
                filled[side, column] += 1
    room = 0
    for column in range(len(ratio)):
        room += 2 * int(ratio[column] / share + 1)
    crowded, found = np.empty((room, 4), np.int64), 0
    for row in range(len(slots)):
        for column in range(slots.shape[1]):
            slot = slots[row, column]
            if slot >= 0 and counts[0, slot] + counts[1, slot]:
                below, above = counts[0, slot], counts[1, slot]
                if (
                    ratio[column] * below > share * filled[0, column]
                    or ratio[column] * above > share * filled[1, column]
                ):
                    crowded[found, 0], crowded[found, 1] = slot, column
                    crowded[found, 2], crowded[found, 3] = below, above
                    found += 1
                counts[0, slot] = counts[1, slot] = 0
    return crowded[:found], filled


@kernel
def _rebalance(slots: Array, ratio: Array, high: Array, counts: Array, outward: Array) -> None:
    """Move rows across the cut, nearest to it first, while that brings the bands nearer to their limits."""
    above = 0
    for row in outward:
        above += high[row]
    least = int(len(high) * LEAST_SHARE / 2) + 1
    for _ in range(PASSES):
        crowded, filled = _crowded(slots, ratio, high, counts, 0.5)
        excess, moved = np.inf, False
        for place in range(-1, len(outward)):
            row = outward[place]
            # `step` is what the high side gains. The first turn moves no row, and so measures the excess as it is.
            step = 0 if place < 0 else -1 if high[row] else 1
            after = 0.0
            for band in range(len(crowded)):
                column = crowded[band, 1]
                alike, any_value = step * (slots[row, column] == crowded[band, 0]), step * (slots[row, column] >= 0)
                after += max(ratio[column] * (crowded[band, 2] - alike) - filled[0, column] + any_value, 0) ** 2
                after += max(ratio[column] * (crowded[band, 3] + alike) - filled[1, column] - any_value, 0) ** 2
            if place < 0:
                excess = after
            elif after < excess and least <= above + step <= len(high) - least:
                for band in range(len(crowded)):
                    if slots[row, crowded[band, 1]] == crowded[band, 0]:
                        crowded[band, 2] -= step
                        crowded[band, 3] += step
                for column in range(slots.shape[1]):
                    if slots[row, column] >= 0:
                        filled[0, column] -= step
                        filled[1, column] += step
                high[row] = step > 0
                above += step
                excess = after
                moved = True
            if excess == 0:
                break
        if not moved:
            break
