"""Rows as points, so that one formula prices a box whatever the column types.

A free column is one term: a position on a line. A banded column is one term per level: the number of the band.
A box costs `base + sum(min(high - low, cap))`, with the base and the caps of any row in it. Band numbers differ by
at least 1 and no cap is above 1, so a term of a banded column costs all of its cap or nothing.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.encode.table import Table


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
    step: float  # its even share of the column's weight


@dataclass(frozen=True)
class Geometry:
    """Makes points for a few rows at a time, since those of a whole table would be large."""

    codes: Array
    terms: list[Term]
    bases: dict[int, Array]  # column: [cell]

    @classmethod
    def of(cls, table: Table) -> "Geometry":
        label_costs, terms, bases = table.label_costs, [], {}
        for column, axis in enumerate(table.axes):
            weight, cells = (
                label_costs.weight[column],
                slice(label_costs.first[column], label_costs.first[column] + axis.cells),
            )
            if axis.free:
                middle = weight * (label_costs.low[cells] + label_costs.high[cells]) / 2
                terms.append(Term(column, middle.astype(np.float32), np.full(axis.cells, weight, np.float32), weight))
                continue
            band, cost = (
                label_costs.band[cells].astype(np.float32),
                (weight * label_costs.cost[cells]).astype(np.float32),
            )
            rise = np.diff(cost).clip(0)
            terms += [Term(column, band[:, up], rise[:, up], weight / axis.height) for up in range(axis.height)]
            if cost[:, 0].any():
                bases[column] = cost[:, 0]
        return cls(table.codes, terms, bases)

    def by_height(self) -> "Geometry":
        """With the paper's distance between categories: the height of their common subtree over that of the tree."""
        return replace(self, terms=[term._replace(cap=np.full_like(term.cap, term.step)) for term in self.terms])

    def place(self, rows: Array, term: int) -> Array:
        return self.terms[term].x[self.codes[rows, self.terms[term].column]]

    def points(self, rows: Array) -> Points:
        cells = self.codes.take(rows, axis=0).T.astype(np.intp, order="C")
        x, cap = np.empty((2, len(rows), len(self.terms)), np.float32)
        for place, term in enumerate(self.terms):
            x[:, place], cap[:, place] = term.x[cells[term.column]], term.cap[cells[term.column]]
        base = sum((costs[cells[column]] for column, costs in self.bases.items()), np.zeros(len(rows), np.float32))
        return Points(x, cap, base)
