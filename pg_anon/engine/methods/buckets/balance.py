"""Keeping a set of rows diverse as a whole, which is what lets all of it be grouped."""

from typing import NamedTuple

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.privacy.feasibility import Thinning
from pg_anon.engine.privacy.requirement import Requirement
from pg_anon.engine.privacy.sensitive import SensitiveColumn
from pg_anon.engine.rows import class_count, class_sizes

THINNING_ROUNDS = 100
STRICTLY = 1 + 1e-6
LOOSELY = 0.9
SCATTER = 8  # Rows that no share limits are spread over l times this many bands.


class Quota(NamedTuple):
    """By column: at least `l` different bands, and `ratio` rows with a value for each row of the commonest band.

    This is frequency l-diversity itself, and enough for max_share and the other kinds of l-diversity.
    """

    l: Array
    ratio: Array


def scattered(column: SensitiveColumn, also_exempt: bool = False) -> Array:
    """[row]: its band. The harmless rows take turns among many further bands, so that none of those is too common."""
    unlimited = column.band_facts.harmless | (column.band_facts.exempt & also_exempt)
    if not unlimited.any():
        return column.bands
    bands = column.bands.copy()
    rows = np.flatnonzero(np.append(unlimited, False)[bands])
    bands[rows] = column.band_count + np.arange(len(rows)) % (SCATTER * max(column.l, 2))
    return bands


def build_quota(requirement: Requirement) -> tuple[Quota, Array]:
    """The quota, and [row, column]: the bands that it counts. People are the last column, with l = k."""
    columns: list[tuple[Array, int, float]] = []
    for column in requirement.sensitive_columns:
        bands = scattered(column)
        ratio = _diversity_ratio(column, bands)
        share_ratio = 1 / (column.rule.max_share or 1)
        if share_ratio <= max(ratio, 1):
            columns.append((bands, column.l, ratio))
        elif column.band_facts.exempt.any():  # The exempt band counts toward l, and max_share must not see it.
            columns += [(bands, column.l, ratio), (scattered(column, also_exempt=True), 2, share_ratio)]
        else:
            columns.append((bands, max(column.l, 2), share_ratio))
    if requirement.person is not None:
        columns.append((requirement.person, requirement.k, 0))
    codes, l, ratios = zip(*columns, strict=True)
    return Quota(np.array(l, np.int64), np.array(ratios, np.float64)), np.column_stack(codes)


def _diversity_ratio(column: SensitiveColumn, bands: Array) -> float:
    """Where the rows as a whole satisfy their model and not its ratio, a looser one steers, and `repair` finishes."""
    l, kind = column.l, column.rule.diversity
    if kind == "distinct" or l == 1:
        return 0
    ratio = (l - 1 + 1 / (column.rule.c or 1)) * STRICTLY if kind == "recursive" else l
    counts = class_sizes(bands, 1)
    if kind != "frequency" and ratio * counts.max() > counts.sum():
        return LOOSELY * counts.sum() / counts.max()
    return ratio


def thin(requirement: Requirement, weights: Array) -> Array:
    """The rows that stay when the bands that are too common give up their least important rows."""
    kept = np.arange(requirement.rows)
    for _ in range(THINNING_ROUNDS):
        columns = [column.bands[kept] for column in requirement.sensitive_columns]
        surplus = [_surplus(*pair) for pair in zip(requirement.sensitive_columns, columns, strict=True)]
        worst = int(np.argmax([each.clip(0).sum() for each in surplus]))
        if surplus[worst].max(initial=0) <= 0:
            break
        # A row that is in a full band in several columns relieves them all.
        relief = np.sum([np.append(each >= 0, 0)[codes] for each, codes in zip(surplus, columns, strict=True)], axis=0)
        rows = np.flatnonzero(np.append(surplus[worst], 0)[columns[worst]] > 0)
        rows = rows[np.lexsort((weights[kept[rows]], -relief[rows], columns[worst][rows]))]
        band = columns[worst][rows]
        place = np.arange(len(rows)) - np.searchsorted(band, band)
        # Only half of the surplus goes at a time, because the other columns shift too.
        kept = np.delete(kept, rows[2 * place < surplus[worst][band]])
    return kept


def _surplus(column: SensitiveColumn, bands: Array) -> Array:
    """[band]: its rows beyond the most that a band may have; negative where it has room."""
    counts = class_sizes(bands, column.band_count)
    models = [model for model in column.models if not model.depends_on_table]
    thinning = Thinning(column, models, counts)
    if models and thinning.fails(thinning.top):
        cap = thinning.highest_cap()
    else:
        is_frequency = column.l > 1 and column.rule.diversity == "frequency"
        is_full = is_frequency and column.l * (thinning.top + 1) > counts.sum()
        cap = thinning.top if is_full else thinning.top + 1
    return np.where(thinning.limited, counts - cap, -1)


def donors(quota: Quota, bands: Array, classes: Array, leftover: Array) -> Array:
    """The rows of the groups with most room for the leftover rows' commonest bands: together they meet the ratios.

    Every group meets them itself, so one that is taken for one band does no harm to another.
    """
    sizes = class_sizes(classes, class_count(classes))
    taken = np.zeros(len(sizes) + 1, bool)  # The extra entry is read for NO_CLASS.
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
