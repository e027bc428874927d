"""Source columns and a policy become a table of cell numbers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal

import msgspec
import numpy as np

from pg_anon.columns import NUMBERS, ORDERED, Array, Column, Labels, code_type
from pg_anon.engine.encode import rounding
from pg_anon.engine.encode.axis import STAR_LEVEL, Axis, QuasiDecision
from pg_anon.engine.encode.categorical import lacking_values, tree_cells
from pg_anon.engine.encode.fixed import choose_levels
from pg_anon.engine.encode.numeric import choose_step, level_steps, line_spans
from pg_anon.engine.encode.open_bands import open_outer_bands
from pg_anon.engine.encode.table import Table
from pg_anon.engine.encode.tails import Tails, find_tails, rows_by_value
from pg_anon.errors import UsageError
from pg_anon.hierarchy.kinds import ROOT, Bands, Dates, Hierarchy, Prefixes, Tree
from pg_anon.policy.model import ColumnPolicy, Policy

# A series takes a new default step once the data calls for one that is this many times wider.
OUTGROWN = 10
ROWS_IN_CACHE = 16_384


@dataclass(frozen=True, kw_only=True)
class _Quasi:
    """Everything that one quasi-identifier's axis is made from."""

    name: str
    column: Column
    rule: ColumnPolicy
    hierarchy: Hierarchy | None
    tails: Tails | None
    decision: QuasiDecision
    earlier: Labels | None

    @property
    def floor(self) -> int:
        return self.rule.level or self.rule.min_level or 0

    @property
    def ceiling(self) -> int | None:
        return self.rule.max_level if self.rule.level is None else self.rule.level

    @property
    def shows_one_value(self) -> bool:
        """Is there a single value, and no rule on how to show it? It singles out nobody, so it needs no rounding."""
        has_rule = self.hierarchy or self.rule.step is not None or self.floor or self.ceiling is not None
        return len(self.column.values) == 1 and not has_rule

    def series_level(self, axis: Axis) -> int | None:
        """The one level at which the series shows the column, counted from the axis's floor."""
        if self.decision.level is None:
            return None
        if self.decision.level == STAR_LEVEL:
            return axis.height
        return min(max(self.decision.level - axis.floor, 0), axis.height)


def encode(
    columns: Mapping[str, Column],
    policy: Policy,
    hierarchies: Mapping[str, Hierarchy],
    decided: Mapping[str, QuasiDecision],
    earlier: Mapping[str, Labels] | None = None,
    narrow: bool = False,
) -> Table:
    """The quasi-identifiers as a table. Each of its axes carries the decision that holds from now on.

    Args:
        columns: The quasi-identifiers, and the person column if the policy has one.
        policy: Says how each column may be shown.
        hierarchies: By the names that the policy uses.
        decided: What a series has chosen so far.
        earlier: The labels that a series has released. They stay labels of the new table.
        narrow: Keep the cells in the smallest type that holds them, to save memory.
    """
    people = columns[policy.person] if policy.person else None
    quasis = [
        _Quasi(
            name=name,
            column=columns[name],
            rule=rule,
            hierarchy=_hierarchy(name, rule, hierarchies),
            tails=find_tails(columns[name], people, policy.k) if columns[name].kind in ORDERED else None,
            decision=decided.get(name, QuasiDecision()),
            earlier=(earlier or {}).get(name),
        )
        for name, rule in policy.having("quasi").items()
    ]
    axes = []
    cell_of_code = []
    for quasi in quasis:
        axis, cells = _line_axis(quasi, policy) if _is_on_line(quasi) else _tree_axis(quasi)
        axis, bands = axis.coarsen(quasi.series_level(axis) or 0)
        axes.append(axis)
        cell_of_code.append(np.roll(bands[cells], -1))  # NULL is the first of `cells`, and has the code -1.

    dtype = code_type(max(axis.cells for axis in axes)) if narrow else np.int32
    table = Table(axes, np.empty((len(quasis[0].column.codes), len(axes)), dtype))
    for start in range(0, len(table), ROWS_IN_CACHE):
        rows = slice(start, start + ROWS_IN_CACHE)
        for index, quasi in enumerate(quasis):
            table.cells[rows, index] = cell_of_code[index].take(quasi.column.codes[rows])
    return _fix_levels(table, quasis, policy) if _has_fixed_labels(policy) else table


def unknown_rows(
    columns: Mapping[str, Column], policy: Policy, hierarchies: Mapping[str, Hierarchy]
) -> dict[str, Array]:
    """For each quasi-identifier with values that its hierarchy lacks, [row]: does it have such a value?"""
    found = {}
    for name, rule in policy.having("quasi").items():
        hierarchy = _hierarchy(name, rule, hierarchies)
        if isinstance(hierarchy, Tree | Prefixes):
            rows = np.append(lacking_values(name, columns[name], rule, hierarchy), False)[columns[name].codes]
            if rows.any():
                found[name] = rows
    return found


def _hierarchy(name: str, rule: ColumnPolicy, hierarchies: Mapping[str, Hierarchy]) -> Hierarchy | None:
    if rule.hierarchy and rule.hierarchy not in hierarchies:
        raise UsageError(f'Column "{name}" needs the hierarchy "{rule.hierarchy}".', "Pass it in `hierarchies`.")
    return hierarchies[rule.hierarchy] if rule.hierarchy else None


def _has_fixed_labels(policy: Policy) -> bool:
    """Full-domain recoding chooses its own level for each column, so the setting changes nothing there."""
    return policy.labels == "fixed" and not policy.is_full_domain


def _is_on_line(quasi: _Quasi) -> bool:
    return quasi.column.kind in ORDERED and not isinstance(quasi.hierarchy, Tree | Prefixes)


def _line_axis(quasi: _Quasi, policy: Policy) -> tuple[Axis, Array]:
    """The axis of numbers or dates at the policy's lowest level, and the cell of NULL and of each value."""
    name, column, rule, hierarchy = quasi.name, quasi.column, quasi.rule, quasi.hierarchy
    assert not isinstance(hierarchy, Tree | Prefixes)
    is_fixed = _has_fixed_labels(policy)
    free = not (hierarchy or policy.is_full_domain or is_fixed)
    step = _lasting_step(quasi, may_grow=free)
    # One number says nothing of the range to come, so its step is not kept unless the levels depend on it.
    is_provisional = len(column.values) <= 1 and (free or (is_fixed and column.kind in NUMBERS))
    decision = quasi.decision if is_provisional else msgspec.structs.replace(quasi.decision, step=step)

    highest_needed = max(quasi.floor, quasi.ceiling or 0, decision.level or 0)
    steps = level_steps(name, column, rule, hierarchy, step, highest_needed + 1, quasi.tails)
    if is_provisional and quasi.shows_one_value and (free or decision.level is None):
        steps = [rounding.EXACT]
    floor = min(quasi.floor, len(steps))
    steps = steps[floor : highest_needed + 1 if free else None]
    edges = hierarchy.edges if isinstance(hierarchy, Bands) else []
    line, spans = line_spans(name, column, rule, edges, steps, quasi.earlier)
    axis = Axis(name, rule.weight or 1, line, spans, free, floor, quasi.ceiling, decision)
    axis, cells = axis.keeping(quasi.earlier).coarsen(0)
    if quasi.tails and axis.height:
        tails = Tails(*cells[1:][list(quasi.tails)].tolist())
        rows = np.bincount(cells[1:], rows_by_value(column), axis.cells)
        axis = open_outer_bands(axis, tails, rows, quasi.series_level(axis))
    return axis, cells


def _lasting_step(quasi: _Quasi, may_grow: bool) -> rounding.Step:
    """A series keeps its default step, unless the values have so outgrown it that bounds would echo them."""
    step = choose_step(quasi.column, quasi.rule, quasi.tails)
    earlier = quasi.decision.step
    if earlier is None or quasi.rule.step not in (None, rounding.EXACT):
        return step
    outgrown = may_grow and quasi.column.kind in NUMBERS and Decimal(step) >= OUTGROWN * Decimal(earlier)
    return step if outgrown else earlier


def _tree_axis(quasi: _Quasi) -> tuple[Axis, Array]:
    """The axis of a tree at the policy's lowest level, and the cell of NULL and of each value."""
    name, column, rule, hierarchy = quasi.name, quasi.column, quasi.rule, quasi.hierarchy
    has_rounding = (rule.step, rule.top, rule.bottom) != (None, None, None)
    if isinstance(hierarchy, Bands | Dates) or (column.kind not in ORDERED and has_rounding):
        raise UsageError(
            f'Column "{name}" holds neither numbers nor dates, so it takes no step, top, bottom or bands.',
            "Use a listed hierarchy or prefixes, or cast the column in a view.",
        )
    nodes, cells = tree_cells(name, column, rule, hierarchy, quasi.earlier, quasi.tails)
    axis = Axis(name, rule.weight or 1, nodes, nodes.levels(), False, 0, quasi.ceiling, quasi.decision)
    axis, bands = axis.keeping(quasi.earlier).coarsen(min(quasi.floor, axis.height))
    return axis, bands[cells]


def _fix_levels(table: Table, quasis: list[_Quasi], policy: Policy) -> Table:
    """The table in which each column has one set of bands, and `*`."""
    undecided = [quasi.name for quasi in quasis if _may_choose_level(quasi)]
    fixed = table.coarsen(choose_levels(table, undecided, policy.class_size)).band_or_star()
    # A column with a single value gives nothing to choose by, so the choice is left to a later release.
    axes = [
        replace(axis, decision=before.decision) if len(quasi.column.values) <= 1 else axis
        for quasi, before, axis in zip(quasis, table.axes, fixed.axes, strict=True)
    ]
    return Table(axes, fixed.cells)


def _may_choose_level(quasi: _Quasi) -> bool:
    rule = quasi.rule
    has_shown_bands = quasi.earlier is not None and len({*quasi.earlier.text} - {None, ROOT}) > 1
    return (rule.step, rule.level, rule.min_level, quasi.decision.level) == (None,) * 4 and not has_shown_bands
