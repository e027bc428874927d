"""A quasi-identifier as nested bands, from the finest that its policy allows up to `*`.

The labels of a release may be coarser than this, since a method chooses them. Only the policy limits the estimates.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from pg_anon.columns import ORDERED, Array, Column, Labels, code_type
from pg_anon.engine.encode import rounding
from pg_anon.engine.encode.axis import Axis, QuasiDecision
from pg_anon.engine.encode.categorical import lacking_values, tree_cells
from pg_anon.engine.encode.line import is_finite
from pg_anon.engine.encode.numeric import BETWEEN_EDGES, choose_step, level_steps, line_spans
from pg_anon.engine.encode.tails import find_tails
from pg_anon.hierarchy.kinds import Bands, Dates, Hierarchy, Prefixes, Tree
from pg_anon.policy.model import Policy

# The widest of these bands holds the usual range. The number is fixed, or it would tell of the source's extremes.
LINE_LEVELS = 8


@dataclass(frozen=True)
class Levels:
    """One quasi-identifier of the source.

    Attributes:
        column: Its values.
        axis: Its bands at every level.
        cells: [source row]: its band at the finest level.
        step: The width of the finest bands of a number or date, where they have one.
        whole: Are all its numbers whole?
        open_ended: Does its hierarchy have a node for unlisted values?
    """

    column: Column
    axis: Axis
    cells: Array
    step: rounding.Step | None = None
    whole: bool = True
    open_ended: bool = False


def build_levels(
    name: str,
    columns: Mapping[str, Column],
    policy: Policy,
    hierarchies: Mapping[str, Hierarchy],
    decision: QuasiDecision | None,
    labels: Labels | None,
) -> Levels:
    """The levels of the column `name`, on a scale that can also place the release's `labels`."""
    column = columns[name]
    rule = policy.columns[name]
    hierarchy = hierarchies[rule.hierarchy] if rule.hierarchy else None
    floor = rule.level or rule.min_level or 0
    if isinstance(hierarchy, Tree | Prefixes):
        # In a series, rows with a value that the hierarchy lacks wait outside the release.
        is_lacking = np.append(lacking_values(name, column, rule, hierarchy), False)
        if is_lacking.any():
            column = replace(column, codes=np.where(is_lacking[column.codes], -1, column.codes))
    tails, whole = None, True
    if column.kind in ORDERED:
        tails = find_tails(column, columns[policy.person] if policy.person else None, policy.k)
        whole = rounding.is_whole(column.values[is_finite(column.values, column.kind)])

    if column.kind in ORDERED and (hierarchy is None or isinstance(hierarchy, Bands | Dates)):
        step = decision.step if decision and decision.step else choose_step(column, rule, tails)
        steps = level_steps(name, column, rule, hierarchy, step, floor + LINE_LEVELS)[floor : floor + LINE_LEVELS]
        edges = hierarchy.edges if isinstance(hierarchy, Bands) else []
        line, spans = line_spans(name, column, rule, edges, steps, labels)
        axis, cell_of_value = Axis(name, 1, line, spans, free=False).coarsen(0)
        finest = steps[0] if steps and steps[0] != BETWEEN_EDGES else None
        return Levels(column, axis, _cells(column, cell_of_value), finest, whole)

    assert not isinstance(hierarchy, Bands | Dates)
    nodes, leaf_of_value = tree_cells(name, column, rule, hierarchy, labels, tails)
    leaves = Axis(name, 1, nodes, nodes.levels(), free=False)
    axis, cell_of_leaf = leaves.coarsen(min(floor, leaves.height))
    open_ended = isinstance(hierarchy, Tree) and hierarchy.other is not None
    return Levels(column, axis, _cells(column, cell_of_leaf[leaf_of_value]), None, whole, open_ended)


def _cells(column: Column, cell_of_value: Array) -> Array:
    """NULL comes first among the values, and its code is -1."""
    narrow = cell_of_value.astype(code_type(len(cell_of_value)))
    return np.roll(narrow, -1).take(column.codes)
