"""Independent blocks of rows that are near in the quasi-identifiers, each as diverse as its groups must be."""

from collections.abc import Callable

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.encode.costs import LabelCosts, span_cost
from pg_anon.engine.grouping.executor import run_in_order
from pg_anon.engine.grouping.task import Task
from pg_anon.engine.jit import kernel
from pg_anon.engine.methods.buckets.balance import Quota
from pg_anon.engine.rows import class_count, offset

JOBS = 64  # blocks travel in batches, because each job carries a copy of the space
SAMPLE = 512
LEAST_SHARE = 1 / 32  # of a part's rows, on each side of its cut
PASSES = 6
CROSSING = 20  # a cut is worth half if one row in so many must cross it: each of those widens a whole group
SUPPLY = 0.25  # a block has at least this share of the values that groups of the least size would need


def run_blocks(task: Task, work: Callable[..., Array], blocks: list[Array], *by_row: Array) -> Array:
    """[row]: its class, numbered across the blocks. `work` takes a block's part of each array."""
    classes, count = np.full(len(by_row[0]), NO_CLASS, np.int32), 0
    step = -(-len(blocks) // JOBS)
    jobs = [blocks[start : start + step] for start in range(0, len(blocks), step)]
    calls = ((work, list(map(len, job)), *(each.take(np.concatenate(job), axis=0) for each in by_row)) for job in jobs)
    for done, found in enumerate(run_in_order(task.executor, _run_job, calls)):
        classes[np.concatenate(jobs[done])] = offset(found, count)
        count += class_count(found)
        if 2 * len(classes) > len(task.table):  # and not a later round with the rows left over
            task.advance(done / len(jobs))
    return classes


def _run_job(work: Callable[..., Array], sizes: list[int], *by_row: Array) -> Array:
    parts, count = [], 0
    for block in zip(*(np.split(each, np.cumsum(sizes[:-1], dtype=int)) for each in by_row), strict=True):
        found = work(*block)
        parts.append(offset(found, count))
        count += class_count(found)
    return np.concatenate(parts)


class Cutter:
    """`size` is that of a group."""

    def __init__(self, label_costs: LabelCosts, codes: Array, bands: Array, quota: Quota, size: int) -> None:
        self.label_costs, self.codes = label_costs, codes
        self.counted = [(bands[:, column], l) for column, l in enumerate(quota.l) if l > 1 and not quota.ratio[column]]
        bands, self.ratio = _limit_nulls(bands[:, quota.ratio > 0], quota.ratio[quota.ratio > 0], size)
        widths = bands.max(axis=0, initial=-1) + 1
        self.slots = np.ascontiguousarray(np.where(bands < 0, -1, bands + np.cumsum(widths) - widths), np.int32)
        self.counts = np.zeros((2, widths.sum()), np.int64)

    def blocks(self, most_rows: int) -> list[Array]:
        """The rows of each block, in their given order."""
        blocks, parts = [], [np.arange(len(self.codes))]
        while parts:
            rows = parts.pop()
            if len(rows) <= most_rows:
                blocks.append(rows)
                continue
            offsets = self._choose(rows, max(LEAST_SHARE, most_rows / 4 / len(rows)))
            high, slots = offsets > 0, self.slots.take(rows, axis=0)
            if self._surplus(slots, high):
                _rebalance(slots, self.ratio, high, self.counts, np.argsort(np.abs(2 * offsets - 1), kind="stable"))
            parts += [rows.compress(high), rows.compress(~high)]
        return blocks

    def _choose(self, rows: Array, share: float) -> Array:
        """[row]: how far above the cut it lies. The best cut that leaves each side enough people and bands."""
        some = rows[:: max(len(rows) // SAMPLE, 1)]
        sample, slots = self.codes.take(some, axis=0), self.slots.take(some, axis=0)
        last_low, saved = _best_cuts(self.label_costs, np.sort(sample, axis=0), int(share * len(some)) + 1)
        counted = [(codes, l) for codes, l in self.counted if _has_distinct(codes, rows, l)]
        best, most = np.arange(len(rows)) % 2, -1.0
        for column in np.argsort(-saved, kind="stable"):
            if saved[column] <= most:
                break
            high = sample[:, column] > last_low[column]
            worth = saved[column] / (1 + CROSSING * self._surplus(slots, high) / min(high.sum(), (~high).sum()))
            if worth > most:
                offsets = self.codes[:, column][rows] - last_low[column]
                sides = offsets > 0, offsets <= 0
                if all(_has_distinct(codes, rows[side], l) for codes, l in counted for side in sides):
                    best, most = offsets, worth
        return best

    def _surplus(self, slots: Array, high: Array) -> float:
        """The rows by which bands pass their limits, on both sides of a cut."""
        crowded, filled = _crowded(slots, self.ratio, high, self.counts, 1.0)
        return float((crowded[:, 2:] - (filled / self.ratio).T[crowded[:, 1]]).clip(0).sum()) if len(crowded) else 0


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
                    crowded[found, 0], crowded[found, 1], crowded[found, 2], crowded[found, 3] = (
                        slot,
                        column,
                        below,
                        above,
                    )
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
            step = 0 if place < 0 else -1 if high[row] else 1  # what the high side gains; first see where we stand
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
                high[row], above, excess, moved = step > 0, above + step, after, True
            if excess == 0:
                break
        if not moved:
            break
