"""The constraints as rules of thumb for a class that grows one row at a time.

A class that follows the rules usually satisfies the constraints, and one that breaks them may do so too.
"""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.privacy.constraints import DISTINCT, FREQUENCY, NO_T, RECURSIVE, Constraints, each_meets
from pg_anon.engine.privacy.measures import HARMLESS, LOWEST_CEILING

NEVER = 2**31 - 1
HEADROOM = 1.3  # Classes use more scarce rows than they must.
MANY_VALUES = 16  # A class that needs more different values than this may do better with no steering.
LUCKY = 0.1  # That is so if this share of unsteered classes of twice the least size satisfy the constraints.
UNSTEERED = np.inf  # With this slack a class takes whichever rows are nearest, for as long as it falls short.


class Rounding(Enum):
    """How a share of a class becomes a number of rows."""

    UP = auto()
    DOWN = auto()  # The share is a ceiling.
    RATIONED = auto()  # Up while the code is as common among the free rows as in the table, and down once it is not.


class Rule(NamedTuple):
    """How many rows of each code a class wants.

    Attributes:
        codes: [row], or -1 for NULL.
        share: [code]: its share of a class, or HARMLESS for no limit. With none, a class wants one row of each.
        harmless: bool [code]. A class with only such codes is free of the rule.
        slack: How many rows a class may take without wanting them.
        enough: A class with this many different codes is free of the rule.
        rounding: See `Rounding`.
        reserve: The other codes are scarce once they have fewer free rows than this for each row of the commonest.
        least_size: Under ceilings, the fewest rows that can fit under them all.
    """

    codes: Array
    share: Array | None = None
    harmless: Array | None = None
    slack: float = 0
    enough: int = NEVER
    rounding: Rounding = Rounding.UP
    reserve: float = 0
    least_size: int = 0


def rules_for(constraints: Constraints) -> Iterator[Rule]:
    """A rule for the people, and those of each sensitive column."""
    if len(constraints.person):
        yield Rule(constraints.person, enough=constraints.k)
    if _needs_no_steering(constraints):
        yield Rule(np.zeros(len(constraints.band), np.int32), slack=UNSTEERED)
        return
    for column in range(len(constraints.l)):
        yield from _diversity_rules(constraints, column)
        yield from _share_rules(constraints, column)
        if constraints.t[column] != NO_T:
            yield _closeness_rule(constraints, column)


def least_rows(constraints: Constraints) -> int:
    """No class with fewer rows can satisfy the models of the sensitive columns."""
    least = 1
    for column in range(len(constraints.l)):
        ceiling = constraints.ceiling[constraints.bands_of(column)]
        if len(ceiling) and (ceiling != HARMLESS).all():
            floor = constraints.floor[constraints.bands_of(column)]
            rarest = ceiling[floor > 0].min(initial=1)
            least = max(least, constraints.l[column], int(1 / rarest))
        if constraints.t[column] != NO_T and not constraints.ordered[column]:
            # The values that a class lacks may together have a share of at most t. Harmless ones change that.
            shares = _rank_shares(constraints, column)
            if np.isclose(shares.sum(), 1):
                covered = np.cumsum(np.sort(shares)[::-1])
                least = max(least, np.searchsorted(covered, 1 - constraints.t[column] - 1e-9) + 1)
    return int(least)


def due_sizes(constraints: Constraints) -> Array:
    """[row]: the fewest rows of a class that can hold it, under the ceilings of its bands."""
    sizes = np.ones(len(constraints.band))
    for column in range(len(constraints.l)):
        ceiling = constraints.ceiling[constraints.bands_of(column)]
        if len(ceiling):
            by_band = np.append(1 / np.maximum(ceiling, LOWEST_CEILING), 1)
            sizes = np.maximum(sizes, by_band[constraints.band[:, column]])
    return sizes


def _needs_no_steering(constraints: Constraints) -> bool:
    """Steered classes would use up the rare values, and leave rows from which no class can be made.

    Where a class needs very many values and near rows bring them anyway, growing a little further costs less.
    """
    least = least_rows(constraints)
    count = len(constraints.band) // (2 * least)
    if least <= MANY_VALUES or constraints.is_monotone or not count:
        return False
    # Each probe has rows from all over the block.
    probes = np.arange(count * 2 * least, dtype=np.int32).reshape(-1, count).T
    starts = np.arange(count + 1) * 2 * least
    without_k = constraints._replace(k=1, person=constraints.person[:0])
    return bool(each_meets(without_k, probes.flatten(), starts).mean() >= LUCKY)


def _rank_shares(constraints: Constraints, column: int) -> Array:
    return np.diff(constraints.below[constraints.first_rank[column] : constraints.first_rank[column + 1]])


def _diversity_rules(constraints: Constraints, column: int) -> Iterator[Rule]:
    k, l, model = constraints.k, constraints.l[column], constraints.model[column]
    if l == 1:
        return
    bands = constraints.band[:, column]
    harmless = constraints.ceiling[constraints.bands_of(column)] == HARMLESS
    if model == DISTINCT or (harmless.any() and l > 2):
        # Harmless rows need no others, so none must be kept back for them.
        reserve = 0 if harmless.any() else HEADROOM * (l - 1) / max(k - l + 1, 1)
        yield Rule(bands, harmless=harmless, slack=k - l, enough=l, reserve=reserve)
    if model != DISTINCT:
        # This share is enough for each of the models, and frequency l-diversity also needs it.
        c = constraints.c[column]
        share = c / (1 + c * (l - 1)) if model == RECURSIVE else 1 / l
        yield Rule(bands, np.where(harmless, HARMLESS, share), harmless, slack=0 if model == FREQUENCY else k / 5)


def _share_rules(constraints: Constraints, column: int) -> Iterator[Rule]:
    bands = constraints.band[:, column]
    ceiling = constraints.ceiling[constraints.bands_of(column)]
    harmless = ceiling == HARMLESS
    if constraints.floored_bands[column]:
        # Floors are in proportion to the table's shares, which a class does best to follow.
        floor = constraints.floor[constraints.bands_of(column)]
        is_harmful = ~harmless[bands[bands >= 0]]
        harmful_share = is_harmful.sum() / max(len(is_harmful), 1)
        share = floor / floor.sum() * harmful_share
        yield Rule(bands, np.where(harmless, HARMLESS, share), harmless, rounding=Rounding.RATIONED)
        return
    implied = 1 / constraints.l[column] if constraints.model[column] == FREQUENCY else 1
    if (ceiling < implied).any():
        ceiling = np.maximum(ceiling, LOWEST_CEILING)
        yield Rule(bands, ceiling, harmless, rounding=Rounding.DOWN, least_size=_least_size(ceiling))


def _least_size(ceiling: Array) -> int:
    """About the fewest rows that fit under the ceilings."""
    size = 2
    while size < len(ceiling) / LOWEST_CEILING and np.floor(ceiling * size + 1e-9).sum() < size:
        size += size // 16 + 1
    return min(size, NEVER)


def _closeness_rule(constraints: Constraints, column: int) -> Rule:
    t = constraints.t[column]
    ranks = constraints.value[:, column]
    shares = _rank_shares(constraints, column)
    if constraints.ordered[column]:
        # A class that matches the table on stretches of ranks this short is within t of it.
        stretch = np.arange(len(shares)) // max(int(len(shares) * t), 1)
        shares = np.bincount(stretch, shares)
        ranks = np.append(stretch, [len(shares), -1])[ranks]
    shares = np.append(shares, HARMLESS)
    return Rule(ranks, shares, shares == HARMLESS, slack=t * constraints.k / 2, rounding=Rounding.RATIONED)
