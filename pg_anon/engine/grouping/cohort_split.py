"""Splitting a class into the smallest parts that each satisfy the requirement on sensitive values.

The rows are sorted by their sensitive values and handed to the parts in turn, which spreads every value as evenly as
it can be spread. Where that is not enough, as with several sensitive columns, a short part swaps rows with the others.
A split counts only if every part satisfies the requirement, so the parts have about the same size and nothing is left
over. Every step keeps the rows of a class exchangeable, since it reads only their sensitive values and who owns them.
"""

from typing import NamedTuple

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.jit import allocating_inner, inner, int64, kernel, non_allocating_kernel, uint64
from pg_anon.engine.privacy.constraints import Constraints, shortfall, tally
from pg_anon.engine.privacy.requirement import Requirement
from pg_anon.engine.rows import class_count, members, number_equal_rows

COHORT_PEOPLE = 2
SWAP_TRIALS = 24
BLOCK_ROWS = 128  # A larger class is cut into blocks first, so that one stubborn part spoils only its block's split.
MOST_KINDS = 1024  # Up to this many kinds, the pairs that make a cohort are remembered.
HARMLESS_TRIALS = 64  # A cohort stops offering up its harmless rows after this many refusals.


class Rules(NamedTuple):
    """What a split reads, besides the constraints."""

    kind: Array  # int32 [row]: equal for the rows with the same sensitive values
    harmless: Array  # bool [row]: are all its sensitive values harmless?
    owner: Array  # int32 [row, sensitive column]: its person, or -1 where it is NULL; no columns if rows are people
    harmful: Array  # int32, shaped like `owner`: its band, or -1 where it is NULL or harmless
    good_pairs: Array  # bool [kind, kind]: known to make a cohort; empty where the kinds alone do not decide that
    fewest_rows: int  # No smaller part can satisfy the constraints.
    swap_trials: int  # A short part gives up after this many swaps in a row that do not help.
    random: Array  # uint64 [1]: the state of the generator that proposes swaps


class Splitter:
    """Splits sets of rows into cohorts, and tells which sets may be one."""

    def __init__(self, requirement: Requirement, random: np.random.Generator) -> None:
        self._random = random
        self._constraints = requirement.constraints._replace(k=COHORT_PEOPLE)
        columns = requirement.sensitive_columns
        owner = np.empty((requirement.rows, 0 if requirement.person is None else len(columns)), np.int32)
        harmful = np.empty_like(owner)
        if requirement.person is not None:
            for place, column in enumerate(columns):
                owner[:, place] = np.where(column.bands < 0, -1, requirement.person)
                harmful[:, place] = np.where(column.harmless, -1, column.bands)
        harmless = np.full(requirement.rows, bool(columns))
        for column in columns:
            harmless &= column.harmless
        # Handing out in turn is already the most even split of one column, so swaps could only waste time on it.
        is_simple = len(columns) <= 1 and requirement.person is None
        kind = _kinds(requirement)
        kinds_decide = requirement.person is None and class_count(kind) <= MOST_KINDS
        remembered = class_count(kind) if kinds_decide else 0
        self._rules = Rules(
            kind=kind,
            harmless=harmless,
            owner=owner,
            harmful=harmful,
            good_pairs=np.zeros((remembered, remembered), bool),
            fewest_rows=max([COHORT_PEOPLE, *(column.l for column in columns)]),
            swap_trials=0 if is_simple else SWAP_TRIALS,
            random=random.integers(2**63, size=1, dtype=np.uint64),
        )

    def split(self, classes: Array) -> Array:
        """[row]: its cohort, numbered in the order of the classes, or NO_CLASS for a row without a class."""
        kind = self._rules.kind
        shuffled = self._random.permutation(len(classes)).astype(np.int32)
        by_kind = shuffled[members(kind[shuffled], class_count(kind))[0]]
        places, starts = members(classes[by_kind], class_count(classes))
        rows = by_kind[places]
        is_start = np.zeros(len(rows) + 1, bool)
        is_start[starts] = True
        _split_classes(self._constraints, self._rules, rows, is_start, np.empty((2, len(rows)), np.int32))
        cohorts = np.full(len(classes), NO_CLASS, np.int32)
        cohorts[rows] = np.cumsum(is_start[:-1], dtype=np.int32) - 1
        return cohorts

    def falls_short(self, sets: Array) -> Array:
        """bool [row]: is it in a set of rows that may not be a cohort?"""
        short = _short_sets(self._constraints, self._rules, *members(sets, class_count(sets)))
        return np.append(short, False)[sets]


def _kinds(requirement: Requirement) -> Array:
    """[row]: a number that is equal for the rows that no model tells apart, and follows the order of their values."""
    # Only t-closeness looks inside a band.
    codes = [(column.bands if column.rule.t is None else column.codes) + 1 for column in requirement.sensitive_columns]
    if len(codes) > 1:
        return number_equal_rows(np.stack(codes, axis=1))[0]
    return codes[0] if codes else np.zeros(requirement.rows, np.int32)


@kernel
def _short_sets(constraints: Constraints, rules: Rules, rows: Array, starts: Array) -> Array:
    short = np.zeros(len(starts) - 1, np.bool_)
    for number in range(len(short)):
        short[number] = _cohort_shortfall(constraints, rules, rows[starts[number] : starts[number + 1]]) > 0
    return short


@non_allocating_kernel
def _split_classes(constraints: Constraints, rules: Rules, rows: Array, is_start: Array, scratch: Array) -> None:
    """Split every class as far as it goes.

    Args:
        constraints: What a cohort must satisfy.
        rules: The rest of what the split reads.
        rows: The rows by class, then by kind, then in random order. Each cohort's rows end up together.
        is_start: [place in rows + 1]: does a class start here, or do the rows end? The cohorts' starts are added.
        scratch: int32 [2, place in rows].
    """
    start = 0
    while start < len(rows):
        end = start + 1
        while not is_start[end]:
            end += 1
        parts = _split(constraints, rules, rows[start:end], scratch)
        for part in range(1, parts):
            is_start[start + _part_start(end - start, parts, part)] = True
        if parts == 1:
            needed = _set_harmless_aside(constraints, rules, rows[start:end])
            for place in range(start + needed, end):
                is_start[place] = True
            start = end


@inner
def _cohort_shortfall(constraints: Constraints, rules: Rules, rows: Array) -> float:
    """0 if these rows may be a cohort, and else about how many more they need."""
    all_harmless = True
    for row in rows:
        all_harmless &= rules.harmless[row]
    if all_harmless:
        return 0.0
    lack = shortfall(constraints, rows)
    for column in range(rules.owner.shape[1]):
        if constraints.l[column] > 1:
            lack += _crowding(constraints.band[:, column], rules.owner[:, column], rules.harmful[:, column], rows)
    return lack


@allocating_inner
def _crowding(band: Array, owner: Array, harmful: Array, rows: Array) -> int:
    """How many rows of other values it would take for no value to be certain for the person with the most rows.

    Whoever owns two of the rows (flu, flu, cold) has had flu, though the three are diverse.
    """
    owned = _largest(tally(owner, rows)[1])
    if owned <= 1:
        return 0
    others = -_largest(tally(harmful, rows)[1])
    for row in rows:
        if band[row] >= 0:
            others += 1
    return max(owned - others, 0)


@inner
def _largest(counts: Array) -> int:
    largest = 0
    for count in counts:
        largest = max(largest, count)
    return largest


@inner
def _part_start(size: int, parts: int, part: int) -> int:
    return part * (size // parts) + min(part, size % parts)


@inner
def _split(constraints: Constraints, rules: Rules, rows: Array, scratch: Array) -> int:
    """Rearrange the rows into as many satisfying parts as can be found, and return that number."""
    size = len(rows)
    in_blocks = size >= 4 * max(BLOCK_ROWS, rules.fewest_rows)
    parts = size // max(BLOCK_ROWS, rules.fewest_rows) if in_blocks else size // rules.fewest_rows
    trial = scratch[1, :size]
    while parts > 1:
        _hand_out(rules.kind, rows, parts, scratch[0], trial)
        if _repair_parts(constraints, rules, trial, parts):
            for place in range(size):
                rows[place] = trial[place]
            return parts
        parts -= parts // 2 if in_blocks else max(parts // 8, 1)
    return 1


@inner
def _hand_out(kind: Array, rows: Array, parts: int, queue: Array, trial: Array) -> None:
    """Give the rows to the parts in turn.

    The kinds that reach every part go first. The scarce ones then follow each other, so no part misses out on them.
    """
    size = len(rows)
    queued = 0
    for turn in range(2):
        start = 0
        for end in range(1, size + 1):
            if end == size or kind[rows[end]] != kind[rows[start]]:
                is_scarce = end - start < parts
                if is_scarce == (turn == 1):
                    for place in range(start, end):
                        queue[queued] = rows[place]
                        queued += 1
                start = end
    filled = 0
    for part in range(parts):
        for place in range(part, size, parts):
            trial[filled] = queue[place]
            filled += 1


@inner
def _repair_parts(constraints: Constraints, rules: Rules, rows: Array, parts: int) -> bool:
    """Swap rows until every part satisfies the constraints, or return False."""
    size = len(rows)
    for part in range(parts):
        own = rows[_part_start(size, parts, part) : _part_start(size, parts, part + 1)]
        is_pair = len(own) == 2 and len(rules.good_pairs) > 0
        if is_pair and rules.good_pairs[rules.kind[own[0]], rules.kind[own[1]]]:
            continue
        lack = _cohort_shortfall(constraints, rules, own)
        failures = 0
        while lack > 0:
            if failures == rules.swap_trials:
                return False
            partner = (part + 1 + _draw(rules.random, parts - 1)) % parts
            other = rows[_part_start(size, parts, partner) : _part_start(size, parts, partner + 1)]
            given = _draw(rules.random, len(own))
            taken = _draw(rules.random, len(other))
            own[given], other[taken] = other[taken], own[given]
            new_lack = _cohort_shortfall(constraints, rules, own)
            # A part whose turn is still to come may be left short, but no shorter than this one was.
            allowed = lack if partner > part else 0.0
            if new_lack < lack and _cohort_shortfall(constraints, rules, other) <= allowed:
                lack = new_lack
                failures = 0
            else:
                own[given], other[taken] = other[taken], own[given]
                failures += 1
        if is_pair:
            rules.good_pairs[rules.kind[own[0]], rules.kind[own[1]]] = True
    return True


@inner
def _set_harmless_aside(constraints: Constraints, rules: Rules, rows: Array) -> int:
    """Move the harmless rows that the others can do without to the end, and return how many rows come before them."""
    needed = len(rows)
    refusals = 0
    for place in range(len(rows) - 1, -1, -1):
        if rules.harmless[rows[place]] and refusals < HARMLESS_TRIALS:
            last = needed - 1
            rows[place], rows[last] = rows[last], rows[place]
            if _cohort_shortfall(constraints, rules, rows[:last]) == 0:
                needed = last
            else:
                refusals += 1
    return needed


@inner
def _draw(state: Array, bound: int) -> int:
    """A number below the bound, from Knuth's linear congruential generator."""
    state[0] = state[0] * uint64(6364136223846793005) + uint64(1442695040888963407)
    return int64(state[0] >> uint64(33)) % bound
