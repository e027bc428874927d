"""Effort `normal`: groups of near rows, drawn so that the rows which remain can be grouped too."""

from functools import partial

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.encode.table import Table
from pg_anon.engine.grouping.pools import rows_by_pool
from pg_anon.engine.grouping.task import Task
from pg_anon.engine.methods.buckets.balance import Quota, build_quota, donors, thin
from pg_anon.engine.methods.buckets.blocks import Cutter, run_blocks
from pg_anon.engine.methods.buckets.growth import grow_block
from pg_anon.engine.rows import class_count, offset

GROUPS_PER_BLOCK = 128
BLOCK_ROWS = (512, 2048)  # A block's size stays within these bounds,
LEAST_GROUPS = 8  # unless it would then hold fewer groups than this.
REGROUPINGS = 3  # So many rounds break up finished groups to make room for the rows that are left over.
MIXER = np.uint64(0x9E3779B97F4A7C15)


def draw_groups(task: Task, weights: Array) -> Array:
    """[row]: its group, or NO_CLASS. `weights` says how much each row matters."""
    rows = _shuffle(task)
    rows = rows[thin(task.requirement.take(rows), weights[rows])]
    may_suppress = task.may_suppress - (len(weights) - len(rows))
    classes = np.full(len(weights), NO_CLASS, np.int32)
    if len(rows):
        codes = task.table.codes.take(rows, axis=0)
        quota, bands = build_quota(task.requirement.take(rows))
        classes[rows] = _group_all(task, codes, bands, weights[rows], quota, may_suppress)
    return classes


def _shuffle(task: Task) -> Array:
    """The rows in a random order that depends on their values and the seed, and not on the source's order."""
    requirement = task.requirement
    people = [] if requirement.person is None else [requirement.person]
    keys = np.full(requirement.rows, task.policy.seed, np.uint64)
    for codes in (*task.table.codes.T, *(sensitive.codes for sensitive in requirement.sensitive_columns), *people):
        keys += codes.astype(np.uint32)
        keys *= MIXER
        keys ^= keys >> np.uint64(29)
    return np.argsort(keys)


def _group_all(task: Task, codes: Array, bands: Array, weights: Array, quota: Quota, may_suppress: int) -> Array:
    """Rows that their block cannot place try again together, and then with the rows of groups that have room."""
    classes = np.full(len(codes), NO_CLASS, np.int32)
    waiting = np.ones(len(codes), bool)
    for attempt in range(REGROUPINGS + 2):
        if attempt > 1:
            waiting |= donors(quota, bands, classes, waiting)
        rows = np.flatnonzero(waiting)
        found = _group_blocks(task, codes.take(rows, axis=0), bands.take(rows, axis=0), weights[rows], quota)
        classes[rows] = offset(found, class_count(classes))
        waiting = classes == NO_CLASS
        if not waiting.any():
            return classes
    if waiting.sum() > may_suppress >= 0:  # One wide class is the last way to stay within the limit.
        classes[waiting | donors(quota, bands, classes, waiting)] = class_count(classes)
    return classes


def _group_blocks(task: Task, codes: Array, bands: Array, weights: Array, quota: Quota) -> Array:
    """Cut the rows into blocks, and grow the groups of each."""
    label_costs = task.table.label_costs
    size = max(task.requirement.k, int(quota.l.max()))
    most_rows = max(int(np.clip(GROUPS_PER_BLOCK * size, *BLOCK_ROWS)), LEAST_GROUPS * size)
    pools = rows_by_pool(Table(task.table.axes, codes))
    blocks = Cutter(label_costs, codes, bands, quota, size).blocks(most_rows, pools)
    sensitive_columns = len(quota.l) - (task.requirement.person is not None)
    personalized = task.policy.method == "personalized-buckets"
    work = partial(grow_block, label_costs, quota, size, sensitive_columns, personalized)
    return run_blocks(task, work, blocks, codes, bands, weights)
