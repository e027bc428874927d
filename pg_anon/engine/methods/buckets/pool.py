"""The multi-dimensional buckets of one block: rows share a bucket if they share a band in every column."""

from typing import NamedTuple

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.jit import kernel
from pg_anon.engine.rows import members, number_equal_rows

NULL = 0
FEW_BANDS = 32  # In a column with more, only the bands that occur in the block get a slot.


class Pool(NamedTuple):
    """A slot numbers one band of one column. Slot 0 is NULL in every column, and its capacity stays 0."""

    personalized: bool  # Which of the two methods scores the buckets?
    slots: Array  # [bucket, column]
    weight: Array  # [bucket]
    size: Array  # [bucket]: its remaining rows
    capacity: Array  # [slot]: the remaining rows in that band
    bucket: Array  # [row]
    rows: Array  # by bucket, and within it in their given order
    head: Array  # [bucket]: where its remaining rows start in `rows`


def number_slots(bands: Array) -> tuple[Array, Array]:
    """[row, column]: the slot of each band; and [column + 1]: where each column's slots start."""
    slots = np.empty(bands.shape, np.int32)
    first = [NULL + 1]
    for column, codes in enumerate(bands.T):
        numbers = codes if codes.max() < FEW_BANDS else np.unique(codes, return_inverse=True)[1]
        slots[:, column] = np.where(codes < 0, NULL, numbers + first[-1])
        first.append(first[-1] + int(numbers.max()) + 1)
    return slots, np.array(first)


def fill_pool(slots: Array, weights: Array, personalized: bool) -> Pool:
    """Sort rows into buckets. `slots` is from `number_slots`, and `weights` is by row."""
    bucket, examples = number_equal_rows(slots)
    rows, starts = members(bucket, len(examples))
    capacity = np.bincount(slots.ravel())
    capacity[NULL] = 0
    return Pool(personalized, slots[examples], weights[examples], np.diff(starts), capacity, bucket, rows, starts[:-1])


@kernel
def score_buckets(pool: Pool, live: Array, scores: Array) -> Array:
    """Drop the empty buckets from `live` and score the rest. The highest score is picked first."""
    slots, weight, size, capacity = pool.slots, pool.weight, pool.size, pool.capacity
    count = 0
    for index in range(len(live)):
        bucket = np.uint32(live[index])
        if size[bucket]:
            shared = 0
            for column in range(slots.shape[1]):
                shared += capacity[np.uint32(slots[bucket, column])]
            live[count] = bucket
            if pool.personalized:
                scores[count] = weight[bucket] / max(shared, 1)
            else:
                scores[count] = weight[bucket] * (size[bucket] + shared)
            count += 1
    return live[:count]


@kernel
def change_pool(pool: Pool, bucket: int, rows: int) -> None:
    """Count so many rows into a bucket, or out of it if the number is negative."""
    pool.size[bucket] += rows
    for column in range(pool.slots.shape[1]):
        pool.capacity[pool.slots[bucket, column]] += rows
    pool.capacity[NULL] = 0
