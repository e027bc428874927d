"""Keeping a set of rows diverse as a whole, which is what lets all of it be grouped."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.privacy.constraints import DISTINCT, FREQUENCY, RECURSIVE, Constraints, is_diverse
from pg_anon.engine.rows import class_count, class_sizes

THINNING_ROUNDS = 100
STRICTLY = 1 + 1e-6
LOOSELY = 0.9


class Quota(NamedTuple):
    """By column: at least `l` different bands, and `ratio` rows with a value for each row of the commonest band.

    This is frequency l-diversity itself, and enough for the other models. People are one more column, with l = k.
    """

    l: Array
    ratio: Array


def build_quota(constraints: Constraints, bands: Array) -> Quota:
    """Where the rows as a whole meet their model and not its ratio, `settle` finishes what a looser one begins."""
    ratios = []
    for column, (model, l, c) in enumerate(zip(constraints.model, constraints.l, constraints.c, strict=True)):
        ratio = 0 if model == DISTINCT or l == 1 else (l - 1 + 1 / c) * STRICTLY if model == RECURSIVE else l
        counts = class_sizes(bands[:, column], 1)
        if model != FREQUENCY and ratio * counts.max() > counts.sum():
            ratio = LOOSELY * counts.sum() / counts.max()
        ratios.append(ratio)
    if len(constraints.person):
        return Quota(np.append(constraints.l, constraints.k), np.array([*ratios, 0], np.float64))
    return Quota(constraints.l, np.array(ratios, np.float64))


def thin(constraints: Constraints, bands: Array, weights: Array) -> Array:
    """The rows that stay when the bands that are too common give up their least important rows."""
    kept = np.arange(len(bands))
    for _ in range(THINNING_ROUNDS):
        columns = [bands[kept, column] for column in range(len(constraints.l))]
        surplus = [_surplus(constraints, column, class_sizes(codes, 1)) for column, codes in enumerate(columns)]
        worst = int(np.argmax([each.clip(0).sum() for each in surplus]))
        if surplus[worst].max() <= 0:
            break
        # A row that is in a full band in several columns relieves them all.
        relief = np.sum([np.append(each >= 0, 0)[codes] for each, codes in zip(surplus, columns, strict=True)], axis=0)
        rows = np.flatnonzero(np.append(surplus[worst], 0)[columns[worst]] > 0)
        rows = rows[np.lexsort((weights[kept[rows]], -relief[rows], columns[worst][rows]))]
        band = columns[worst][rows]
        place = np.arange(len(rows)) - np.searchsorted(band, band)
        kept = np.delete(kept, rows[2 * place < surplus[worst][band]])  # half at a time: the other columns shift too
    return kept


def _surplus(constraints: Constraints, column: int, counts: Array) -> Array:
    """[band]: its rows beyond the most that any band may have; negative where it has room."""
    model, l, c, present = constraints.model[column], constraints.l[column], constraints.c[column], counts[counts > 0]

    def too_many(cap: int) -> bool:
        return not is_diverse(np.minimum(present, cap), model, l, c)

    if not too_many(top := int(counts.max())):
        is_full = l > 1 and model == FREQUENCY and l * (top + 1) > counts.sum()
        return counts - top - (not is_full)
    return counts - bisect_left(range(1, top + 1), True, key=too_many)


def donors(quota: Quota, bands: Array, classes: Array, leftover: Array) -> Array:
    """The rows of the groups with most room for the leftover rows' commonest bands: together they meet the ratios.

    Every group meets them itself, so one that is taken for one band does no harm to another.
    """
    sizes = class_sizes(classes, class_count(classes))
    taken = np.append(np.zeros(len(sizes), bool), False)
    for column in np.flatnonzero(quota.ratio):
        codes, ratio = bands[:, column], quota.ratio[column]
        filled = class_sizes(classes[codes >= 0], len(sizes))
        while True:
            counts = class_sizes(codes[leftover | taken[classes]], 1)
            excess = ratio * counts.max() - counts.sum()
            if excess <= 0:
                break
            room = np.where(taken[:-1], 0, filled - ratio * class_sizes(classes[codes == counts.argmax()], len(sizes)))
            best = np.argsort(-room / sizes.clip(1), kind="stable")[: np.count_nonzero(room > 0)]
            if not len(best):
                break
            taken[best[: np.searchsorted(np.cumsum(room[best]), excess) + 1]] = True
    return taken[classes] & (classes != NO_CLASS)
