"""Rows as points, so that one formula prices a box whatever the column types.

A free column is one term: a position on a line. A banded column is one term per level: the number of the band.
A box costs `base + sum(min(high - low, cap))`, with the base and the caps of any row in it. Band numbers differ by
at least 1 and no cap is above 1, so a term of a banded column costs all of its cap or nothing.

Where there are pools, one more term has the number of the pool and a cap of FAR, which no search accepts.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.encode.table import Table
from pg_anon.engine.grouping.pools import find_pools, has_pools
from pg_anon.engine.methods.kam_rct.vectors import FAR
from pg_anon.engine.rows import class_count

POOL_SPACING = np.float32(2.0**100)  # It is above FAR, and its multiples are exact in float32.


class Points(NamedTuple):
    x: Array  # float32 [row, term]
    cap: Array  # float32 [row, term]: the most that the term can add to the loss
    base: Array  # float32 [row]: the loss that its own bands already have

    def without_constant_terms(self) -> "Points":
        varies = (self.x != self.x[0]).any(axis=0)
        return Points(self.x.compress(varies, axis=1), self.cap.compress(varies, axis=1), self.base)


class Term(NamedTuple):
    column: int
    x: Array  # [cell], never falling
    cap: Array  # [cell]
    even_cap: float  # its even share of the column's weight


@dataclass(frozen=True)
class Geometry:
    """Makes points for a few rows at a time, since those of a whole table would be large."""

    codes: Array  # [row, column]: its cell. The pool, if there are any, is the last column.
    terms: list[Term]
    bases: dict[int, Array]  # for each column whose narrowest labels lose anything, that loss by cell

    @classmethod
    def of(cls, table: Table) -> "Geometry":
        costs = table.label_costs
        terms, bases = [], {}
        for column, axis in enumerate(table.axes):
            weight = costs.weight[column]
            cells = slice(costs.first[column], costs.first[column] + axis.cells)
            if axis.free:
                middle = weight * (costs.low[cells] + costs.high[cells]) / 2
                terms.append(Term(column, middle.astype(np.float32), np.full(axis.cells, weight, np.float32), weight))
                continue
            band = costs.band[cells].astype(np.float32)
            cost = (weight * costs.cost[cells]).astype(np.float32)
            rise = np.diff(cost).clip(0)
            terms += [
                Term(column, band[:, level], rise[:, level], weight / axis.height) for level in range(axis.height)
            ]
            if cost[:, 0].any():
                bases[column] = cost[:, 0]
        if not has_pools(table):
            return cls(table.codes, terms, bases)
        pools = find_pools(table)
        x = np.arange(class_count(pools), dtype=np.float32) * POOL_SPACING
        terms.append(Term(len(table.axes), x, np.full_like(x, FAR), FAR))
        return cls(np.column_stack([table.codes, pools]), terms, bases)

    def by_height(self) -> "Geometry":
        """With the paper's distance between categories: the height of their common subtree over that of the tree."""
        return replace(self, terms=[term._replace(cap=np.full_like(term.cap, term.even_cap)) for term in self.terms])

    def place(self, rows: Array, term: int) -> Array:
        """[row]: its position on one term."""
        return self.terms[term].x[self.codes[rows, self.terms[term].column]]

    def points(self, rows: Array) -> Points:
        cells = self.codes.take(rows, axis=0).T.astype(np.intp, order="C")
        x, cap = np.empty((2, len(rows), len(self.terms)), np.float32)
        for place, term in enumerate(self.terms):
            x[:, place] = term.x[cells[term.column]]
            cap[:, place] = term.cap[cells[term.column]]
        base = np.zeros(len(rows), np.float32)
        for column, costs in self.bases.items():
            base += costs[cells[column]]
        return Points(x, cap, base)
