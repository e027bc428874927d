"""Source columns and a policy become a table of cell numbers."""

from collections.abc import Mapping
from decimal import Decimal

import numpy as np
from msgspec.structs import replace

from pg_anon.columns import NUMBERS, ORDERED, Array, Column, Labels, code_type
from pg_anon.engine.encode import rounding
from pg_anon.engine.encode.axis import STAR_LEVEL, Axis, QuasiDecision
from pg_anon.engine.encode.categorical import tree_cells
from pg_anon.engine.encode.numeric import choose_step, level_steps, line_spans
from pg_anon.engine.encode.table import Table
from pg_anon.errors import UsageError
from pg_anon.hierarchy.kinds import Bands, Dates, Hierarchy
from pg_anon.policy.model import ColumnPolicy, Policy

OUTGROWN = 10
ROWS_IN_CACHE = 16_384


def encode(
    columns: Mapping[str, Column],
    policy: Policy,
    hierarchies: Mapping[str, Hierarchy],
    decided: Mapping[str, QuasiDecision],
    earlier: Mapping[str, Labels] | None = None,
    narrow: bool = False,
) -> Table:
    """`decided` has what a series has chosen so far. Each axis of the result carries what holds from now on."""
    rules = policy.having("quasi")
    axes, cell_of_code = [], {}
    for name, rule in rules.items():
        if rule.hierarchy and rule.hierarchy not in hierarchies:
            raise UsageError(f'Column "{name}" needs the hierarchy "{rule.hierarchy}".', "Pass it in `hierarchies`.")
        hierarchy = hierarchies[rule.hierarchy] if rule.hierarchy else None
        decision = decided.get(name, QuasiDecision())
        axis, cells = _axis(
            name, columns[name], rule, hierarchy, policy.method == "full-domain", decision, (earlier or {}).get(name)
        )
        axes.append(axis)
        cell_of_code[name] = np.roll(cells, -1)  # NULL comes first in cells, and is code -1
    dtype = code_type(max(axis.cells for axis in axes)) if narrow else np.int32
    table = np.empty((len(columns[axes[0].name].codes), len(axes)), dtype)
    for start in range(0, len(table), ROWS_IN_CACHE):
        rows = slice(start, start + ROWS_IN_CACHE)
        for index, name in enumerate(rules):
            table[rows, index] = cell_of_code[name].take(columns[name].codes[rows])
    return Table(axes, table)


def _lasting_step(column: Column, rule: ColumnPolicy, earlier: rounding.Step | None, may_grow: bool) -> rounding.Step:
    """A series keeps its default step, unless the values have so outgrown it that bounds would echo them."""
    step = choose_step(column, rule)
    if earlier is None or rule.step not in (None, rounding.EXACT):
        return step
    outgrown = may_grow and column.kind in NUMBERS and Decimal(step) >= OUTGROWN * Decimal(earlier)
    return step if outgrown else earlier


def _axis(
    name: str,
    column: Column,
    rule: ColumnPolicy,
    hierarchy: Hierarchy | None,
    by_levels: bool,
    decision: QuasiDecision,
    earlier: Labels | None,
) -> tuple[Axis, Array]:
    ceiling = rule.max_level if rule.level is None else rule.level
    series_level = decision.level or 0
    floor = max(
        rule.level or rule.min_level or 0, rounding.MOST_LEVELS * 2 if series_level == STAR_LEVEL else series_level
    )
    weight = rule.weight or 1

    if column.kind in ORDERED and (hierarchy is None or isinstance(hierarchy, Bands | Dates)):
        free = not (hierarchy or by_levels)
        step = _lasting_step(column, rule, decision.step, may_grow=free)
        if len(column.values) > 1 or not free:  # one value says nothing of the range to come
            decision = replace(decision, step=step)
        levels = level_steps(name, column, rule, hierarchy, step, max(floor, ceiling or 0) + 1)
        if free and rule.step is None and not floor and ceiling is None and len(column.values) == 1:
            levels = [rounding.EXACT]  # a value that everyone shares is no one's secret
        floor = min(floor, len(levels))
        edges = hierarchy.edges if isinstance(hierarchy, Bands) else []
        line, spans = line_spans(
            name, column, rule, edges, levels[floor : max(floor, ceiling or 0) + 1 if free else None], earlier
        )
        return Axis(name, weight, line, spans, free, floor, ceiling, decision).coarsen(0)

    if isinstance(hierarchy, Bands | Dates) or (
        column.kind not in ORDERED and (rule.step, rule.top, rule.bottom) != (None, None, None)
    ):
        raise UsageError(
            f'Column "{name}" holds neither numbers nor dates, so it takes no step, top, bottom or bands.',
            "Use a listed hierarchy or prefixes, or cast the column in a view.",
        )
    nodes, cells = tree_cells(name, column, rule, hierarchy, earlier)
    axis = Axis(name, weight, nodes, nodes.levels(), False, 0, ceiling, decision)
    axis, bands = axis.coarsen(min(floor, axis.height))
    return axis, bands[cells]
