"""The shared last step of every method: classes that fall short of the requirement merge, or are left out."""

from dataclasses import dataclass

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.encode.costs import boxes
from pg_anon.engine.encode.table import Table
from pg_anon.engine.grouping.merging import merge_round
from pg_anon.engine.grouping.pools import keep_pools_apart, pools_of_boxes
from pg_anon.engine.grouping.task import Grouping, Task
from pg_anon.engine.privacy.constraints import shortfalls
from pg_anon.engine.privacy.requirement import Requirement
from pg_anon.engine.rows import class_count, class_sizes, compact, members, renumber

PATIENT_ROUNDS = 8  # After so many rounds, a class that is still short takes twice as many partners in each round.


@dataclass(frozen=True)
class _Standard:
    """What the classes are held to."""

    requirement: Requirement
    rebase: bool

    @property
    def moves(self) -> bool:
        """Can leaving out one class make another fall short?"""
        return self.rebase and self.requirement.depends_on_table

    def in_force(self, classes: Array) -> Requirement:
        return self.requirement.against(classes != NO_CLASS) if self.rebase else self.requirement

    def short(self, classes: Array) -> Array:
        """[class]: does it have rows, and fall short?"""
        return ~self.in_force(classes).met(classes) & (class_sizes(classes) > 0)


def drop_short(requirement: Requirement, classes: Array, *, rebase: bool = True) -> Array:
    """Leave out the classes that fall short. The parameters are as for `repair`."""
    standard = _Standard(requirement, rebase)
    while (short := standard.short(classes)).any():
        classes = _without(classes, short)
        if not standard.moves:
            break
    return classes


def repair_proposal(task: Task, grouping: Grouping, *, rebase: bool) -> Array:
    """Repair what a method proposed, and each alternative, and give the classes that lose least, numbered from 0.

    Args:
        task: What the method was given.
        grouping: What it returned.
        rebase: As for `repair`.
    """
    table = task.table
    repaired = [
        compact(repair(table, task.requirement, keep_pools_apart(table, classes), task.may_suppress, rebase=rebase))
        for classes in (grouping.classes, *grouping.alternatives)
    ]
    if len(repaired) == 1:
        return repaired[0]

    def excess_and_loss(classes: Array) -> tuple[int, float]:
        return max(int((classes == NO_CLASS).sum()) - task.may_suppress, 0), table.loss(classes)

    return min(repaired, key=excess_and_loss)


def repair(
    table: Table,
    requirement: Requirement,
    classes: Array,
    may_suppress: int = 0,
    at_least: tuple[Array, Array] | None = None,
    *,
    rebase: bool = True,
) -> Array:
    """Merge each short class with others of its pool that cure it, or leave it out where that loses less.

    Args:
        table: The rows.
        requirement: What each class must satisfy.
        classes: Each row's class, or NO_CLASS.
        may_suppress: How many rows may end with no class, counting those that have none already. Past it, only
            the short classes of a pool that falls short as a whole are left out.
        at_least: The first and last cells, each [class, column], of boxes that the classes already show.
        rebase: Should models such as t-closeness compare with the rows that have a class? If not, they compare with
            the requirement's own table.

    Returns:
        Each row's class, or NO_CLASS. A merged class keeps the number of one of its parts.
    """
    standard = _Standard(requirement, rebase)
    if not standard.short(classes).any():
        return classes
    low, high = boxes(table.codes, classes, class_count(classes))
    if at_least:
        low = np.minimum(low, at_least[0][: len(low)])
        high = np.maximum(high, at_least[1][: len(high)])
    live = np.flatnonzero(class_sizes(classes))
    pools = np.full(len(low), NO_CLASS, np.int32)
    pools[live] = pools_of_boxes(table.axes, low[live], high[live])

    classes = _drop_incurable(standard, classes, pools)
    merged = _merge_until_met(table, standard, classes, pools, (low, high), may_suppress)
    if merged is None:  # The classes that it chose to leave out were needed by others.
        merged = _merge_until_met(table, standard, classes, pools, (low, high), may_suppress=0)
        assert merged is not None, "At worst each pool becomes one class, which satisfies the requirement."
    if may_suppress:
        dropped = drop_short(requirement, classes, rebase=rebase)
        if (dropped == NO_CLASS).sum() <= may_suppress and table.loss(dropped) < table.loss(merged):
            return dropped
    return merged


def _drop_incurable(standard: _Standard, classes: Array, pools: Array) -> Array:
    """Leave out the short classes of each pool that falls short as a whole.

    A union of classes that satisfy the requirement satisfies it too, so no merging could cure all of them.
    """
    while True:
        short = standard.short(classes)
        pool_of_row = renumber(classes, pools)
        short_pools = np.flatnonzero(~standard.in_force(classes).met(pool_of_row))
        incurable = short & np.isin(pools[: len(short)], short_pools)
        classes = _without(classes, incurable)
        if not (incurable.any() and standard.moves):
            return classes


def _merge_until_met(
    table: Table, standard: _Standard, classes: Array, pools: Array, shown: tuple[Array, Array], may_suppress: int
) -> Array | None:
    """Merge in rounds until no class is short. Gives None if a short class is left with no partner in its pool."""
    low, high = shown[0].copy(), shown[1].copy()
    partners = 0.5**PATIENT_ROUNDS
    while True:
        constraints = standard.in_force(classes).constraints
        rows, starts = members(classes, len(pools))
        shortfall = shortfalls(constraints, rows, starts)
        live = np.flatnonzero(np.diff(starts))
        short = live[shortfall[live] > 0]
        if not len(short):
            return classes
        if (class_sizes(pools[live])[pools[short]] == 1).any():
            return None
        live = live[np.isin(pools[live], pools[short])]
        into = merge_round(
            table.label_costs,
            constraints,
            members=(rows, starts),
            box=(low, high),
            shortfall=shortfall,
            live=live,
            pools=pools,
            partners=max(int(partners), 1),
            may_suppress=may_suppress - (len(classes) - len(rows)),
        )
        classes = renumber(classes, into)
        partners = min(2 * partners, len(pools))


def _without(classes: Array, left_out: Array) -> Array:
    return renumber(classes, np.where(left_out, NO_CLASS, np.arange(len(left_out))))
