"""Where kam-rct cuts a large table into blocks. The cuts depend on nothing but the data."""

from functools import partial

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.grouping.blocks import cut_blocks
from pg_anon.engine.methods.kam_rct.cuts import choose_cut
from pg_anon.engine.methods.kam_rct.job import Job
from pg_anon.engine.privacy.constraints import Constraints, each_meets

BLOCK_ROWS = 32_768
FEWEST_CLASSES = 64  # A block has room for so many classes, however large k is.
SAMPLE_ROWS = 4096  # So many rows choose a cut.
PROBE_ROWS = 128  # So many rows are enough to show whether a half is t-close to the table.
KEPT_DIVERSITY = 0.75  # A cut is good enough if each half has this share of the whole table's diversity.


def block_rows(k: int) -> int:
    """The most rows in one block."""
    return max(BLOCK_ROWS, FEWEST_CLASSES * k)


def near_blocks(job: Job, rows: Array, most_rows: int) -> list[Array]:
    """Blocks of rows that are near each other. Small neighbours, which uneven cuts leave, are joined again."""
    wanted = KEPT_DIVERSITY * _diversity(job.constraints, _sample(rows))
    blocks: list[Array] = []
    for block in cut_blocks(rows, most_rows, partial(_lower_half, job, wanted)):
        if blocks and len(blocks[-1]) + len(block) <= most_rows:
            blocks[-1] = np.concatenate([blocks[-1], block])
        else:
            blocks.append(block)
    return blocks


def mixed_blocks(rows: Array, most_rows: int) -> list[Array]:
    """Blocks that are each a sample of all the rows, for the rows that can form no class with their neighbours."""
    count = -(-len(rows) // most_rows)
    return [rows[start::count] for start in range(count)]


def _lower_half(job: Job, wanted: float, rows: Array) -> Array:
    """Cut along the widest term that leaves both halves as diverse as wanted, or else along the one that is closest."""
    sample = _sample(rows)
    points = job.geometry.points(sample)
    best, best_diversity = None, -1.0
    while best_diversity < wanted:
        term, edge = choose_cut(points, np.arange(len(sample), dtype=np.int32), len(sample) // 2)
        if term < 0:
            break
        points.cap[:, term] = 0  # The term now has no spread, so the next turn tries another.
        lower = points.x[:, term] < edge
        diversity = min(_diversity(job.constraints, sample[lower]), _diversity(job.constraints, sample[~lower]))
        if diversity > best_diversity:
            best, best_diversity = (term, edge), diversity
    if best is None:
        return np.arange(len(rows)) % 2 == 0
    term, edge = best
    return job.geometry.place(rows, term) < edge


def _sample(rows: Array) -> Array:
    return rows[:: len(rows) // SAMPLE_ROWS + 1]


def _diversity(constraints: Constraints, rows: Array) -> float:
    """The share of probes that meet the requirement on sensitive values. A probe has rows from all over `rows`."""
    probe_rows = PROBE_ROWS if constraints.depends_on_table else min(constraints.k, PROBE_ROWS)
    count = max(len(rows) // probe_rows, 1)
    probes = rows[: len(rows) // count * count].reshape(-1, count).T
    starts = np.arange(count + 1) * probes.shape[1]
    without_k = constraints._replace(k=1, person=constraints.person[:0])
    return float(each_meets(without_k, probes.flatten(), starts).mean())
