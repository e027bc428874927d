"""Blocks: parts of a large table that are grouped on their own. They depend on nothing but the data."""

import numpy as np

from pg_anon.arrays import Array
from pg_anon.engine.methods.kam_rct.cuts import choose_cut
from pg_anon.engine.methods.kam_rct.job import Job
from pg_anon.engine.needs import Needs, each_meets

BLOCK_ROWS = 32_768
FEWEST_CLASSES = 64
SAMPLE = 4096  # the rows that choose a cut
HANDFUL = 128  # so many rows, drawn from all over a part, show whether its sensitive values are mixed


def block_rows(k: int) -> int:
    return max(BLOCK_ROWS, FEWEST_CLASSES * k)


def near_blocks(job: Job, rows: Array, limit: int) -> list[Array]:
    """At most `limit` near rows in each."""
    blocks: list[Array] = []
    pending = [rows]
    while pending:
        part = pending.pop()
        if len(part) > limit:
            below = _cut(job, part)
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


def _cut(job: Job, rows: Array) -> Array:
    """Along the widest term that leaves the sensitive values on both sides mixed, or else along the widest."""
    sample = rows[:: len(rows) // SAMPLE + 1]
    points, wanted = job.geometry.points(sample), _mixed(job.needs, sample) / 2
    chosen = None
    while (cut := choose_cut(points, np.arange(len(sample), dtype=np.int32), len(sample) // 2))[0] >= 0:
        below = points.x[:, cut[0]] < cut[1]
        if min(_mixed(job.needs, sample[below]), _mixed(job.needs, sample[~below])) >= wanted:
            chosen = cut
            break
        chosen, points.cap[:, cut[0]] = chosen or cut, 0
    return np.arange(len(rows)) % 2 == 0 if chosen is None else job.geometry.place(rows, chosen[0]) < chosen[1]


def _mixed(needs: Needs, rows: Array) -> float:
    """The share of handfuls that meet the requirement, k aside."""
    count = max(len(rows) // HANDFUL, 1)
    handfuls = rows[: len(rows) // count * count].reshape(-1, count).T
    starts = np.arange(count + 1) * handfuls.shape[1]
    return float(each_meets(needs._replace(k=1, person=needs.person[:0]), handfuls.flatten(), starts).mean())
