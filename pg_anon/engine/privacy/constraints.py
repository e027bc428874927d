"""The requirement as arrays that kernels can read, and the test of a set of rows against it."""

from typing import NamedTuple

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.jit import allocating_inner, inner, kernel
from pg_anon.engine.privacy.counting import tally
from pg_anon.engine.privacy.measures import (
    HARMLESS,
    ROUNDING,
    ceiling_gap,
    entropy_gap,
    equal_distance,
    floor_gap,
    ordered_distance,
    recursive_gap,
)

DISTINCT, ENTROPY, RECURSIVE, FREQUENCY = range(4)
DIVERSITIES = {"distinct": DISTINCT, "entropy": ENTROPY, "recursive": RECURSIVE, "frequency": FREQUENCY}
NO_T = 2.0  # No distance is this large.


class Constraints(NamedTuple):
    """What every class must have. In person, band and value, -1 is NULL or missing and counts for nothing.

    "Column" means a sensitive column. Arrays by band and by rank hold the columns one after another.
    """

    k: int
    is_monotone: bool  # Does a class that satisfies the constraints still do so, whichever rows join it?
    depends_on_table: bool  # Is a class compared with the released table?
    person: Array  # int32 [row]; empty where rows count as people

    # These serve the models that count bands.
    band: Array  # int32 [row, column]
    model: Array  # [column]: the kind of l-diversity
    l: Array  # [column]
    c: Array  # [column]
    floored_bands: Array  # [column]: how many of its bands have a floor
    first_band: Array  # [column + 1]: where its bands start; it has none if no model counts them
    ceiling: Array  # [band]: the largest share of a class that it may fill, or HARMLESS
    floor: Array  # [band]: the smallest share of a class's harmful rows that it must fill

    # These serve t-closeness. The harmful values are ranked from 0, and all harmless ones share the next rank.
    value: Array  # int32 [row, column]: its rank; no rows where no column has a t
    t: Array  # [column]: NO_T where there is none
    ordered: Array  # [column]
    first_rank: Array  # [column + 1]: where its ranks start
    below: Array  # [rank]: the share of released rows with a lower rank
    area: Array  # [rank]: the sum, over the lower ranks, of the share of released rows up to and including each

    def take(self, rows: Array) -> "Constraints":
        """For some of the rows, given by number."""
        return self._replace(
            person=self.person[rows] if len(self.person) else self.person,
            band=self.band[rows],
            value=self.value[rows] if len(self.value) else self.value,
        )

    def bands_of(self, column: int) -> slice:
        """Where a column's bands lie in `ceiling` and `floor`."""
        return slice(self.first_band[column], self.first_band[column + 1])


@allocating_inner
def band_gap(constraints: Constraints, column: int, bands: Array, counts: Array) -> float:
    """0 if a tally of bands satisfies every model that counts them, and else about how many rows it lacks."""
    start = constraints.first_band[column]
    ceiling = constraints.ceiling[start:]
    l = constraints.l[column]
    total = harmful_rows = top = 0
    for index in range(len(bands)):
        total += counts[index]
        if ceiling[bands[index]] != HARMLESS:
            harmful_rows += counts[index]
            top = max(top, counts[index])
    if total == 0:
        return float(l)
    if harmful_rows == 0:
        return 0.0

    gap = max(float(l - len(bands)), ceiling_gap(bands, counts, ceiling, total))
    if constraints.model[column] == ENTROPY:
        gap = max(gap, entropy_gap(bands, counts, ceiling, l, total))
    elif constraints.model[column] == RECURSIVE:
        gap = max(gap, recursive_gap(counts, top, l, constraints.c[column]))
    floored_bands = constraints.floored_bands[column]
    if floored_bands > 0:
        gap = max(gap, floor_gap(bands, counts, constraints.floor[start:], floored_bands, harmful_rows))
    return gap


@inner
def excess_distance(constraints: Constraints, column: int, ranks: Array, counts: Array) -> float:
    """By how much a tally of ranks is further than t from the released table; 0 if it is close enough."""
    start, end = constraints.first_rank[column], constraints.first_rank[column + 1]
    below = constraints.below[start:end]
    total = 0
    for count in counts:
        total += count
    harmful = len(ranks)
    if harmful and ranks[harmful - 1] == len(below) - 1:
        harmful -= 1

    if total == 0:
        distance = 1.0
    elif constraints.ordered[column]:
        distance = ordered_distance(ranks[:harmful], counts[:harmful], below, constraints.area[start:end], total)
    else:
        distance = equal_distance(ranks[:harmful], counts[:harmful], below, total)
    excess = distance - constraints.t[column]
    return excess if excess > ROUNDING else 0.0


@allocating_inner
def shortfall(constraints: Constraints, rows: Array) -> float:
    """0 if these rows (int32) satisfy the constraints as a class, and else about how many more they need."""
    person = constraints.person[::1]  # The slice has the type of a column, so that `tally` is compiled once.
    people = len(tally(person, rows)[0]) if len(person) else len(rows)
    lack = float(max(constraints.k - people, 0))
    for column in range(len(constraints.l)):
        if constraints.first_band[column] < constraints.first_band[column + 1]:
            bands, counts = tally(constraints.band[:, column], rows)
            lack += band_gap(constraints, column, bands, counts)
        if constraints.t[column] != NO_T:
            ranks, counts = tally(constraints.value[:, column], rows)
            lack += len(rows) * excess_distance(constraints, column, ranks, counts)
    return lack


@kernel
def shortfalls(constraints: Constraints, rows: Array, starts: Array) -> Array:
    """[class]: its shortfall. Class c has rows[starts[c] : starts[c + 1]]."""
    lack = np.empty(len(starts) - 1)
    for group in range(len(lack)):
        lack[group] = shortfall(constraints, rows[starts[group] : starts[group + 1]])
    return lack


def each_meets(constraints: Constraints, rows: Array, starts: Array) -> Array:
    """[class]: does it satisfy the constraints? The arguments are those of `shortfalls`."""
    return shortfalls(constraints, rows, starts) == 0


class Histograms(NamedTuple):
    """The tallies of many classes. Class c has the codes and counts from starts[c] to starts[c + 1]."""

    starts: Array  # int64
    codes: Array  # int32, rising within each class
    counts: Array  # int64


@kernel
def reject_histograms(constraints: Constraints, column: int, of_ranks: bool, found: Histograms, passed: Array) -> None:
    """Clear `passed[class]` where its tally of one column fails. The tallies are of ranks, or else of bands."""
    for group in range(len(passed)):
        if passed[group]:
            codes = found.codes[found.starts[group] : found.starts[group + 1]]
            counts = found.counts[found.starts[group] : found.starts[group + 1]]
            if of_ranks:
                passed[group] = excess_distance(constraints, column, codes, counts) == 0
            else:
                passed[group] = band_gap(constraints, column, codes, counts) == 0
