"""Counting the people of a population who match labels. `spans` is [class, column, 2] over all of a table's axes."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pg_anon.columns import Array, Column, Labels
from pg_anon.engine.encode.axis import Axis
from pg_anon.engine.encode.line import Line
from pg_anon.engine.encode.table import Table
from pg_anon.engine.population.kd_tree import build_tree, highest_sums, weigh
from pg_anon.engine.population.values import line_positions, node_positions, with_band_bounds
from pg_anon.engine.rows import number_equal_rows
from pg_anon.errors import UsageError
from pg_anon.hierarchy.kinds import Hierarchy
from pg_anon.policy.model import Policy
from pg_anon.policy.population import PopulationTable, SharedColumn

# Sums of floats may miss a limit by this share. The check in SQL allows more, as it adds them in another order.
TOLERANCE = 1e-11


@dataclass(frozen=True)
class Ranks:
    """The population's values in one column. They do not overlap, so any label meets a run of them.

    Attributes:
        column: The column's number among the table's axes.
        shared: How the population table holds it.
        positions: [rank, 2]: as in `values`, in rising order.
    """

    column: int
    shared: SharedColumn
    positions: Array

    def covered(self, spans: Array) -> Array:
        """[span, 2]: the first and last rank of the values that lie wholly inside each span of this column."""
        start, end = 2 * spans.T
        first = np.searchsorted(self.positions[:, 0], start)
        after = np.asarray(np.searchsorted(self.positions[:, 1], end, side="right"))
        if self.shared.ends_early:
            after = np.where(start < end, np.minimum(after, np.searchsorted(self.positions[:, 0], end)), after)
        return np.stack([first, after - 1], axis=1)

    def touched(self, spans: Array) -> Array:
        """Likewise for the values of which any part lies inside."""
        start, end = 2 * spans.T
        first = np.searchsorted(self.positions[:, 1], start)
        return np.stack([first, np.searchsorted(self.positions[:, 0], end, side="right") - 1], axis=1)


class Census:
    """A population table on the scales of an encoded table, with what the policy asks of it.

    Args:
        table: Gives the scales. A table that is coarsened from it has the same.
        population: The population table.
        policy: Has `k` or `max_presence` under `[population]`.
        hierarchies: Those that the policy names.

    Attributes:
        k: The fewest people whom a class must match.
        max_presence: The highest chance that anyone may have of being in the release, or None for no limit.
        ranks: One for each column that the population has. A box has a first and a last rank in each.
    """

    def __init__(
        self, table: Table, population: PopulationTable, policy: Policy, hierarchies: Mapping[str, Hierarchy]
    ) -> None:
        asked = policy.population_models
        assert asked
        self.k = asked.k or 0
        self.max_presence = asked.max_presence
        self.people = float(population.people.sum())
        self.ranks: list[Ranks] = []
        axes = {axis.name: (column, axis) for column, axis in enumerate(table.axes)}
        points = np.empty((len(population.people), len(population.shared)), np.int32)
        for place, shared in enumerate(population.shared):
            column, axis = axes[shared.name]
            hierarchy = hierarchies.get(policy.columns[shared.name].hierarchy or "")
            positions = _positions(axis, shared, population, hierarchy)
            points[:, place], examples = number_equal_rows(positions)
            self.ranks.append(Ranks(column, shared, positions[examples]))
        cells, examples = number_equal_rows(points)
        self._tree = build_tree(points[examples], np.bincount(cells, population.people))

    def boxes(self, spans: Array) -> Array:
        """[class, shared column, 2]: the values that its labels cover."""
        return np.stack([ranks.covered(spans[:, ranks.column]) for ranks in self.ranks], axis=1).astype(np.int32)

    def count(self, boxes: Array) -> Array:
        """[box]: the people inside it."""
        return weigh(self._tree, boxes)

    def count_with(self, boxes: Array, place: int, runs: Array) -> Array:
        """[box]: the people inside it, once the shared column at `place` has these runs of ranks."""
        boxes = boxes.copy()
        boxes[:, place] = runs
        return self.count(boxes)

    def least_people(self, sizes: Array) -> Array:
        """[class]: how many people it must match, even if no other class matches any of them."""
        least = np.maximum(sizes / self.max_presence, self.k) if self.max_presence else np.full(len(sizes), self.k)
        return least * (1 - TOLERANCE)

    def is_too_present(self, spans: Array, shares: Array) -> Array:
        """[class]: does it match someone whose chance is above the limit? `shares` has its rows for each person."""
        if not self.max_presence:
            return np.zeros(len(spans), bool)
        boxes = np.stack([ranks.touched(spans[:, ranks.column]) for ranks in self.ranks], axis=1).astype(np.int32)
        return highest_sums(self._tree, boxes, shares) > self.max_presence * (1 + TOLERANCE)

    def admits(self, spans: Array, sizes: Array) -> Array:
        """[class]: may it be released as it is, beside the others that may?"""
        people = self.count(self.boxes(spans))
        admitted = people >= self.least_people(sizes)
        admitted[admitted] = ~self.is_too_present(spans[admitted], sizes[admitted] / people[admitted])
        return admitted


def refuse_unfit(population: PopulationTable | None, columns: Mapping[str, Column], policy: Policy) -> None:
    """Refuse, before the long work, a population that is missing or that no labels could meet."""
    asked = policy.population_models
    if not asked:
        return
    if population is None:  # Only a simulation has none, since its people are made up.
        raise UsageError("A forecast cannot apply k or max_presence under [population].", "Plan without --months.")
    rows = len(next(iter(columns.values())).codes)
    in_source = len(columns[policy.person].values) if policy.person else rows
    people = population.people.sum()
    if people < max(in_source, 1):
        raise UsageError(
            f"The population table counts {people:,.0f} people, fewer than the source's {in_source:,}.",
            "It must count everyone that the source is drawn from. If a row stands for many, name its column as count.",
        )
    if people < (asked.k or 0):
        raise UsageError(f"The population table counts {people:,.0f} people, fewer than k = {asked.k:,}.", "Lower k.")
    if asked.max_presence and rows > asked.max_presence * people * (1 + TOLERANCE):
        raise UsageError(
            f"The source has {rows:,} rows for {people:,.0f} people, so no labels meet "
            f"max_presence = {asked.max_presence:g}.",
            "Raise it, or release a random sample of the rows.",
        )


def known_bounds(
    earlier: Mapping[str, Labels], population: PopulationTable | None, columns: Mapping[str, Column]
) -> dict[str, Labels]:
    """The `earlier` labels to encode a table with, so that its labels can also end where the population's bands do."""
    if population is None:
        return dict(earlier)
    return dict(earlier) | {
        shared.name: with_band_bounds(earlier.get(shared.name), shared, population, columns[shared.name])
        for shared in population.shared
        if shared.has_bands
    }


def _positions(axis: Axis, shared: SharedColumn, population: PopulationTable, hierarchy: Hierarchy | None) -> Array:
    if isinstance(axis.scale, Line):
        return line_positions(axis.scale, shared, population)
    return node_positions(axis.scale, shared, population, hierarchy)
