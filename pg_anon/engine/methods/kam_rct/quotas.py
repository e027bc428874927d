"""The requirement as quotas, which tell a growing class in constant time whether a row would help it.

Quotas only steer. Where they could mislead, `needs.shortfall` decides whether a class stands.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.jit import inner
from pg_anon.engine.privacy.constraints import DISTINCT, FREQUENCY, NO_T, RECURSIVE, Constraints

NEVER = 2**31 - 1
KINDS = 31  # bits; where a quota has more codes, they share
ANY_KIND = NO_CODE = -1
HEADROOM = 1.3  # classes use more scarce rows than they must
RATION = 5  # a code that is a fifth rarer among the free rows than in the table has its quota rounded down, not up


class Quotas(NamedTuple):
    """A class of n rows wants a row of a code while `held + margin < n * share`."""

    code: Array  # [row, quota]
    first: Array  # [quota + 1]: its codes start here, with that of NULL
    share: Array  # [code]
    margin: Array  # [code]
    free: Array  # [code]: its rows that have no class yet
    slack: Array  # [quota]: how many rows a class may take without wanting them
    enough: Array  # [quota]: with this many different codes, a class is free of the quota
    rationed: Array  # [quota]
    reserve: Array  # [quota]: other codes are scarce with fewer free rows than this for each of the commonest
    urgent: Array  # [quota]: the commonest free code while the others are scarce, else NO_CODE
    fallible: bool  # can a class that has enough different codes still fall short?
    held: Array  # [code]: in the growing class, as are the next two
    different: Array  # [quota]
    excess: Array  # [quota]: rows that it did not want


class Rule(NamedTuple):
    codes: Array  # [row], or -1
    share: Array | float = 0  # of each code, or of all; with 0 a class wants one row of each
    slack: float = 0
    enough: int = NEVER
    rationed: bool = False
    reserve: float = 0


def build_quotas(constraints: Constraints) -> Quotas:
    rules = list(_rules(constraints))
    code, first, shares = np.empty((len(constraints.band), len(rules)), np.int32), [0], [np.empty(0)]
    for quota, rule in enumerate(rules):
        present, places = np.unique(np.append(-1, rule.codes), return_inverse=True)
        code[:, quota] = places[1:] + first[-1]
        first.append(first[-1] + len(present))
        shares.append(rule.share[present] if isinstance(rule.share, np.ndarray) else np.full(len(present), rule.share))
    share = np.concatenate(shares)
    margin = np.where(share > 0, 1e-9, -0.5)
    margin[first[:-1]] = np.inf
    return Quotas(
        code,
        np.array(first),
        share,
        margin,
        np.bincount(code.ravel(), minlength=len(share)),
        np.array([rule.slack for rule in rules], np.float64),
        np.array([rule.enough for rule in rules], np.int64),
        np.array([rule.rationed for rule in rules], np.bool_),
        np.array([rule.reserve for rule in rules], np.float64),
        np.full(len(rules), NO_CODE),
        any(rule.enough == NEVER for rule in rules),
        np.zeros(len(share), np.int32),
        *np.zeros((2, len(rules)), np.int64),
    )


def _rules(constraints: Constraints) -> Iterator[Rule]:
    if len(constraints.person):
        yield Rule(constraints.person, enough=constraints.k)
    for column, (model, l, c, t) in enumerate(
        zip(constraints.model, constraints.l, constraints.c, constraints.t, strict=True)
    ):
        if l > 1 and model == DISTINCT:
            yield Rule(
                constraints.band[:, column],
                slack=constraints.k - l,
                enough=l,
                reserve=HEADROOM * (l - 1) / max(constraints.k - l + 1, 1),
            )
        elif l > 1:
            share = c / (1 + c * (l - 1)) if model == RECURSIVE else 1 / l  # enough, and for frequency also needed
            yield Rule(constraints.band[:, column], share, slack=0 if model == FREQUENCY else constraints.k / 5)
        if t != NO_T:
            ranks, shares = (
                constraints.value[:, column],
                np.diff(constraints.below[constraints.first[column] : constraints.first[column + 1]]),
            )
            if constraints.ordered[column]:  # a class that matches the table on stretches this short is within t of it
                stretch = np.arange(len(shares)) // max(int(len(shares) * t), 1)
                ranks, shares = np.append(stretch, -1)[ranks], np.bincount(stretch, shares)
            yield Rule(ranks, np.append(shares, 0), slack=t * constraints.k / 2, rationed=True)


def row_kinds(quotas: Quotas) -> Array:
    """[row, quota]: the bit of its code. With no quota, all rows are of one kind."""
    code = quotas.code if len(quotas.slack) else np.zeros((len(quotas.code), 1), np.int32)
    return 1 << code % KINDS


def possible_seeds(quotas: Quotas) -> Array:
    """Every diverse class has a row without the commonest code. Where those are scarce, only they are tried."""
    seeds, scarce = np.ones(len(quotas.code), bool), False
    for quota in np.flatnonzero(quotas.reserve):
        null, end = quotas.first[quota : quota + 2]
        commonest = null + 1 + quotas.free[null + 1 : end].argmax() if end > null + 1 else null
        others = (quotas.code[:, quota] != commonest) & (quotas.code[:, quota] != null)
        if others.sum() <= quotas.reserve[quota] * quotas.free[commonest]:
            seeds, scarce = min(seeds, others, key=np.count_nonzero), True
    if scarce:
        quotas.reserve[:] = 0  # it is too late to keep any back
    return np.flatnonzero(seeds).astype(np.int32)


@inner
def binds(quotas: Quotas, quota: int) -> bool:
    return quotas.different[quota] < quotas.enough[quota] and quotas.excess[quota] + 1 > quotas.slack[quota]


@inner
def wants(quotas: Quotas, code: int, size: int) -> bool:
    return quotas.held[code] + quotas.margin[code] < quotas.share[code] * size


@inner
def admit(quotas: Quotas, row: int, size: int) -> bool:
    """Count the row into a class that will have this size. Does the class still lack different codes?"""
    lacking = False
    for quota in range(len(quotas.slack)):
        code = quotas.code[row, quota]
        quotas.excess[quota] += not wants(quotas, code, size)
        quotas.different[quota] += (code != quotas.first[quota]) & (quotas.held[code] == 0)
        quotas.held[code] += 1
        lacking |= quotas.different[quota] < quotas.enough[quota] < NEVER
    return lacking


@inner
def wanted_kinds(quotas: Quotas, rows: Array, quota: int, size: int) -> int:
    """The kinds of row that a quota asks for in the growing class; 0 if it asks for none."""
    start, end, kinds = quotas.first[quota], quotas.first[quota + 1], 0
    if not binds(quotas, quota):
        return kinds
    if end - start <= KINDS:
        for code in range(start, end):
            kinds |= wants(quotas, code, size) << code % KINDS
        return kinds
    if quotas.different[quota] <= KINDS // 4:  # else too many codes would be shut out with those whose bits they share
        for row in rows:
            code = quotas.code[row, quota]
            kinds |= (not wants(quotas, code, size)) << code % KINDS
    return ~kinds


@inner
def reset(quotas: Quotas, rows: Array) -> None:
    for quota in range(len(quotas.slack)):
        quotas.different[quota], quotas.excess[quota] = 0, 0
        for row in rows:
            quotas.held[quotas.code[row, quota]] = 0


@inner
def use_up(quotas: Quotas, rows: Array, free_rows: int) -> None:
    """Take a class's rows from the free ones, and see to it that those which are left can still stand.

    Under t-closeness, small classes would each take one of every rare value. Under l-diversity, the last rows
    would all have one value.
    """
    for quota in range(len(quotas.slack)):
        if not quotas.rationed[quota] and not quotas.reserve[quota]:
            continue
        for row in rows:
            quotas.free[quotas.code[row, quota]] -= 1
        commonest, counted = quotas.first[quota] + 1, free_rows - quotas.free[quotas.first[quota]]
        for code in range(quotas.first[quota] + 1, quotas.first[quota + 1]):
            commonest = code if quotas.free[code] > quotas.free[commonest] else commonest
            if quotas.rationed[quota]:
                lack = RATION * (1 - quotas.free[code] / (quotas.share[code] * free_rows))
                quotas.margin[code] = 1.0 if lack > 1 else lack if lack > 0 else 0.0
        scarce = counted - quotas.free[commonest] < quotas.reserve[quota] * quotas.free[commonest]
        quotas.urgent[quota] = commonest if scarce else NO_CODE


@inner
def may_seed(quotas: Quotas, row: int) -> bool:
    """While other codes are scarce, they are kept for the classes that grow around the commonest."""
    may = True
    for quota in range(len(quotas.slack)):
        if quotas.urgent[quota] == quotas.code[row, quota]:
            return True
        may &= quotas.urgent[quota] == NO_CODE
    return may
