"""The requirement as quotas, which tell a growing class in constant time whether a row would help it.

Quotas only steer. Where they could mislead, `shortfall` decides whether a class satisfies the requirement.
"""

from typing import NamedTuple

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.jit import inner
from pg_anon.engine.privacy.constraints import Constraints
from pg_anon.engine.privacy.steering import NEVER, UNSTEERED, Rounding, due_sizes, rules_for

KINDS = 31  # A kind is one bit. Where a quota has more codes than this, they share bits.
ANY_KIND = NO_CODE = -1
RATION = 5  # A code that is a fifth rarer among the free rows than in the table has its quota rounded down.
MOST_DOUBLINGS = 5  # A class is grown to at most k times 2 to this power.
ALMOST_ONE = 1 - 1e-9


class Quotas(NamedTuple):
    """A class of n rows wants a row of a code while `held + margin < n * share`.

    Each quota is made from one `Rule`, which explains the fields of the same name. Codes are numbered across quotas.
    """

    code: Array  # [row, quota]
    first: Array  # [quota + 1]: where its codes start, with that of NULL
    quota: Array  # [code]
    share: Array  # [code]
    harmless: Array  # [code]
    margin: Array  # [code]
    free: Array  # [code]: its rows that have no class yet
    slack: Array  # [quota]
    enough: Array  # [quota]
    rationed: Array  # [quota]
    reserve: Array  # [quota]
    least_size: Array  # [quota]: above 0 where the shares are ceilings
    urgent: Array  # [quota]: the commonest free code while the others are scarce, else NO_CODE
    fallible: bool  # Can a class that has enough different codes still fall short?

    # These describe the growing class.
    held: Array  # [code]: its rows
    different: Array  # [quota]: its different codes
    harmful: Array  # [quota]: its rows with a code that is not harmless
    excess: Array  # [quota]: its rows that it did not want
    uncounted: Array  # [quota]: its NULLs, which do not count toward n
    due_size: Array  # [quota]: the n that it must reach for the rows that it holds to fit under their ceilings


def build_quotas(constraints: Constraints) -> Quotas:
    """The quotas for the rows of one block."""
    rules = list(rules_for(constraints))
    code = np.empty((len(constraints.band), len(rules)), np.int32)
    first = [0]
    shares, margins, harmless = [np.empty(0)], [np.empty(0)], [np.empty(0, bool)]
    for quota, rule in enumerate(rules):
        present, places = np.unique(np.append(-1, rule.codes), return_inverse=True)
        code[:, quota] = places[1:] + first[-1]
        first.append(first[-1] + len(present))
        share = np.zeros(len(present)) if rule.share is None else np.append(0.0, rule.share[present[1:]])
        margin = np.where(share > 0, 1e-9, -0.5)
        if rule.rounding is Rounding.DOWN:
            margin[:] = ALMOST_ONE
        # NULL changes no share, so it is welcome unless the quota asks for different codes.
        margin[0] = np.inf if rule.share is None else -np.inf
        shares.append(share)
        margins.append(margin)
        harmless.append(
            np.zeros(len(present), bool) if rule.harmless is None else np.append(rule.harmless, False)[present]
        )

    least_size = np.array([rule.least_size for rule in rules], np.int64)
    return Quotas(
        code=code,
        first=np.array(first),
        quota=np.repeat(np.arange(len(rules), dtype=np.uint32), np.diff(first)),
        share=np.concatenate(shares),
        harmless=np.concatenate(harmless),
        margin=np.concatenate(margins),
        free=np.bincount(code.ravel(), minlength=first[-1]),
        slack=np.array([rule.slack for rule in rules], np.float64),
        enough=np.array([rule.enough for rule in rules], np.int64),
        rationed=np.array([rule.rounding is Rounding.RATIONED for rule in rules], np.bool_),
        reserve=np.array([rule.reserve for rule in rules], np.float64),
        least_size=least_size,
        urgent=np.full(len(rules), NO_CODE),
        fallible=not constraints.is_monotone,
        held=np.zeros(first[-1], np.int32),
        different=np.zeros(len(rules), np.int64),
        harmful=np.zeros(len(rules), np.int64),
        excess=np.zeros(len(rules), np.int64),
        uncounted=np.zeros(len(rules), np.int64),
        due_size=least_size.copy(),
    )


def row_kinds(quotas: Quotas) -> Array:
    """[row, quota]: the bit of its code. With no quota, all rows are of one kind."""
    code = quotas.code if len(quotas.slack) else np.zeros((len(quotas.code), 1), np.int32)
    return 1 << code % KINDS


def seed_rounds(quotas: Quotas, constraints: Constraints) -> list[Array]:
    """The possible seeds, in sets that are to be grown one after another.

    Under beta-likeness only a large class can hold a rare value. Such classes cost most, so they would come last,
    when no rows are left to fill them. They go first, the largest first. Those that are too large to grow are left
    to the shared repair, which may leave their rows out.
    """
    seeds = possible_seeds(quotas)
    rounds = np.ceil(np.log2(due_sizes(constraints)[seeds] / constraints.k)).clip(0)
    return [seeds[rounds == each] for each in np.unique(rounds[rounds <= MOST_DOUBLINGS])[::-1]]


def possible_seeds(quotas: Quotas) -> Array:
    """The rows to grow classes from.

    Every diverse class has a row without the commonest code. Where such rows are scarce, only they are tried.
    """
    seeds = np.ones(len(quotas.code), bool)
    scarce = False
    for quota in np.flatnonzero(quotas.reserve):
        null, end = quotas.first[quota : quota + 2]
        commonest = null + 1 + quotas.free[null + 1 : end].argmax() if end > null + 1 else null
        others = (quotas.code[:, quota] != commonest) & (quotas.code[:, quota] != null)
        if others.sum() <= quotas.reserve[quota] * quotas.free[commonest]:
            seeds = min(seeds, others, key=np.count_nonzero)
            scarce = True
    if scarce:
        quotas.reserve[:] = 0  # It is too late to keep any rows back.
    return np.flatnonzero(seeds).astype(np.int32)


@inner
def _is_content(quotas: Quotas, quota: int) -> bool:
    """Has the growing class enough different codes, or only harmless ones?"""
    different = quotas.different[quota]
    return different >= quotas.enough[quota] or (different > 0 and quotas.harmful[quota] == 0)


@inner
def binds(quotas: Quotas, quota: int) -> bool:
    """Must the growing class's next row be one that this quota wants?"""
    return quotas.excess[quota] + 1 > quotas.slack[quota] and not _is_content(quotas, quota)


@inner
def wants(quotas: Quotas, code: int, size: int) -> bool:
    """Does the growing class, which is to have this size, want another row of the code?"""
    quota = quotas.quota[code]
    counted = max(size - quotas.uncounted[quota], quotas.due_size[quota])
    return quotas.held[code] + quotas.margin[code] < quotas.share[code] * counted


@inner
def admit(quotas: Quotas, row: int, size: int) -> bool:
    """Count the row into a class that is to have this size. Does the class still lack different codes?"""
    lacking = False
    for quota in range(len(quotas.slack)):
        code = quotas.code[row, quota]
        if not wants(quotas, code, size):
            quotas.excess[quota] += 1
        quotas.held[code] += 1
        if code == quotas.first[quota]:
            quotas.uncounted[quota] += 1
        else:
            quotas.different[quota] += quotas.held[code] == 1
            quotas.harmful[quota] += not quotas.harmless[code]
            if quotas.least_size[quota] > 0:
                due = int(quotas.held[code] / quotas.share[code] + ALMOST_ONE)
                quotas.due_size[quota] = max(quotas.due_size[quota], due)
        lacking |= quotas.enough[quota] < NEVER and not _is_content(quotas, quota)
    return lacking


@inner
def wanted_kinds(quotas: Quotas, rows: Array, quota: int, size: int) -> int:
    """The kinds of row that a quota asks for in the growing class, which has these rows; 0 if it asks for none."""
    start, end = quotas.first[quota], quotas.first[quota + 1]
    kinds = 0
    if quotas.slack[quota] == UNSTEERED:
        return ANY_KIND
    if not binds(quotas, quota):
        return kinds
    if end - start <= KINDS:
        for code in range(start, end):
            kinds |= wants(quotas, code, size) << code % KINDS
        return kinds
    # With more codes in the class, too many others would be shut out along with those whose bits they share.
    if quotas.different[quota] <= KINDS // 4:
        for row in rows:
            code = quotas.code[row, quota]
            kinds |= (not wants(quotas, code, size)) << code % KINDS
    return ~kinds


@inner
def reset(quotas: Quotas, rows: Array) -> None:
    """Forget the growing class, which has these rows."""
    for quota in range(len(quotas.slack)):
        quotas.different[quota] = quotas.harmful[quota] = quotas.excess[quota] = quotas.uncounted[quota] = 0
        quotas.due_size[quota] = quotas.least_size[quota]
        for row in rows:
            quotas.held[quotas.code[row, quota]] = 0


@inner
def use_up(quotas: Quotas, rows: Array, free_rows: int) -> None:
    """Take a class's rows from the free ones, and steer so that those which are left can still form classes.

    Under t-closeness, small classes would each take one of every rare value. Under l-diversity, the last rows
    would all have one value.
    """
    for quota in range(len(quotas.slack)):
        if not quotas.rationed[quota] and not quotas.reserve[quota]:
            continue
        for row in rows:
            quotas.free[quotas.code[row, quota]] -= 1
        null = quotas.first[quota]
        with_value = free_rows - quotas.free[null]
        commonest = null + 1
        for code in range(null + 1, quotas.first[quota + 1]):
            if quotas.free[code] > quotas.free[commonest]:
                commonest = code
            if quotas.rationed[quota]:
                lack = RATION * (1 - quotas.free[code] / (quotas.share[code] * with_value))
                quotas.margin[code] = 1.0 if lack > 1 else lack if lack > 0 else 0.0
        others = with_value - quotas.free[commonest]
        is_scarce = others < quotas.reserve[quota] * quotas.free[commonest]
        quotas.urgent[quota] = commonest if is_scarce else NO_CODE


@inner
def may_seed(quotas: Quotas, row: int) -> bool:
    """While other codes are scarce, they are kept for the classes that grow around the commonest."""
    may = True
    for quota in range(len(quotas.slack)):
        if quotas.urgent[quota] == quotas.code[row, quota]:
            return True
        may &= quotas.urgent[quota] == NO_CODE
    return may
