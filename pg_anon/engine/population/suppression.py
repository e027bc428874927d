"""The rows that are left out because no label that they may have would meet what `[population]` asks."""

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.encode.table import Table
from pg_anon.engine.grouping.pools import find_pools, has_pools
from pg_anon.engine.grouping.repair import drop_short
from pg_anon.engine.population.census import Census
from pg_anon.engine.population.steps import widest_labels
from pg_anon.engine.privacy.requirement import Requirement
from pg_anon.engine.rows import class_sizes, compact


def out_of_reach(table: Table, census: Census | None) -> Array:
    """[row]: do `level` and `max_level` hold it to labels that match too few people?"""
    if census is None or not has_pools(table):
        return np.zeros(len(table), bool)
    pools = find_pools(table)
    spans = table.spans(pools)
    for column, axis in enumerate(table.axes):
        spans[:, column] = widest_labels(axis, spans[:, column])
    return (census.count(census.boxes(spans)) < census.least_people(class_sizes(pools)))[pools]


def leave_out(table: Table, census: Census | None, requirement: Requirement, classes: Array, is_tight: bool) -> Array:
    """The classes of a first release, without those that are not to be widened.

    Args:
        table: The rows, on the axes that will label them.
        census: The population. With none, all classes stay.
        requirement: What the classes that stay must still meet, where that depends on the whole release.
        classes: [row]: its class, or NO_CLASS.
        is_tight: Has each class labels of its own? Full-domain recoding chose its levels to leave these classes out.
    """
    if census is None:
        return classes
    if is_tight:
        is_left_out = out_of_reach(table, census)
    else:
        is_left_out = np.append(~census.admits(table.spans(classes), class_sizes(classes)), False)[classes]
    if not is_left_out.any():
        return classes
    return compact(drop_short(requirement, np.where(is_left_out, NO_CLASS, classes).astype(np.int32)))
