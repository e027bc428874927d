"""Blocks: parts of a large table that are grouped on their own. They depend on nothing but the data."""

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.methods.kam_rct.cuts import choose_cut
from pg_anon.engine.methods.kam_rct.job import Job
from pg_anon.engine.privacy.constraints import Constraints, each_meets

BLOCK_ROWS = 32_768
FEWEST_CLASSES = 64
SAMPLE = 4096  # the rows that choose a cut
HANDFUL = 128  # enough rows to show whether a part is close to the table
STILL_MIXED = 0.75  # of what the whole is


def block_rows(k: int) -> int:
    return max(BLOCK_ROWS, FEWEST_CLASSES * k)


def near_blocks(job: Job, rows: Array, limit: int) -> list[Array]:
    """At most `limit` near rows in each."""
    blocks: list[Array] = []
    pending, wanted = [rows], STILL_MIXED * _mixed(job.constraints, _sample(rows))
    while pending:
        part = pending.pop()
        if len(part) > limit:
            below = _cut(job, part, wanted)
            pending += [part.compress(~below), part.compress(below)]
        elif blocks and len(blocks[-1]) + len(part) <= limit:
            blocks[-1] = np.concatenate([blocks[-1], part])
        else:
            blocks.append(part)
    return blocks


def mixed_blocks(rows: Array, limit: int) -> list[Array]:
    """Each a sample of all the rows, for those that their neighbours cannot help."""
    count = -(-len(rows) // limit)
    return [rows[start::count] for start in range(count)]


def _cut(job: Job, rows: Array, wanted: float) -> Array:
    """Along the widest term that leaves the sensitive values on both sides as mixed as wanted, or else most nearly."""
    sample = _sample(rows)
    points, chosen, best = job.geometry.points(sample), None, -1.0
    while best < wanted:
        term, edge = choose_cut(points, np.arange(len(sample), dtype=np.int32), len(sample) // 2)
        if term < 0:
            break
        below, points.cap[:, term] = points.x[:, term] < edge, 0
        if (mixed := min(_mixed(job.constraints, sample[below]), _mixed(job.constraints, sample[~below]))) > best:
            chosen, best = (term, edge), mixed
    return np.arange(len(rows)) % 2 == 0 if chosen is None else job.geometry.place(rows, chosen[0]) < chosen[1]


def _sample(rows: Array) -> Array:
    return rows[:: len(rows) // SAMPLE + 1]


def _mixed(constraints: Constraints, rows: Array) -> float:
    """The share of handfuls, each drawn from all over the rows, that meet the requirement, k aside."""
    count = max(len(rows) // (HANDFUL if len(constraints.value) else min(constraints.k, HANDFUL)), 1)
    handfuls = rows[: len(rows) // count * count].reshape(-1, count).T
    starts = np.arange(count + 1) * handfuls.shape[1]
    return float(
        each_meets(constraints._replace(k=1, person=constraints.person[:0]), handfuls.flatten(), starts).mean()
    )
