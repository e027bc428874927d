"""Splitting a class into the smallest parts that each satisfy the requirement on sensitive values.

The rows are sorted by their sensitive values and handed to the parts in turn, which spreads every value as evenly as
it can be spread. Where that is not enough, as with several sensitive columns, a short part swaps rows with the others.
A split counts only if every part satisfies the requirement, so the parts have about the same size and nothing is left
over. Every step keeps the rows of a class exchangeable, since it reads only their sensitive values and who owns them.
"""

from typing import NamedTuple

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.jit import allocating_inner, inner, int64, kernel, uint64
from pg_anon.engine.privacy.constraints import Constraints, shortfall, tally

BLOCK_ROWS = 128  # A larger class is cut into blocks first, so that one stubborn part spoils only its block's split.
HARMLESS_TRIALS = 64  # A cohort stops offering up its harmless rows after this many refusals.


class Rules(NamedTuple):
    """What a split reads, besides the constraints."""

    kind: Array  # int32 [row]: equal for the rows with the same sensitive values
    harmless: Array  # bool [row]: are all its sensitive values harmless?
    fewest_rows: int  # No smaller part can satisfy the constraints.
    swap_trials: int  # A short part gives up after this many swaps in a row that do not help.
    random: Array  # uint64 [1]: the state of the generator that proposes swaps


@kernel
def split_classes(constraints: Constraints, rules: Rules, rows: Array, starts: Array) -> Array:
    """Split every class as far as it goes.

    Args:
        constraints: What a cohort must satisfy.
        rules: The rest of what the split reads.
        rows: The rows by class, then by kind, then in random order. Each cohort's rows end up together.
        starts: Class c has rows[starts[c] : starts[c + 1]].

    Returns:
        [place in rows]: does a cohort start here?
    """
    is_start = np.zeros(len(rows) + 1, np.bool_)
    for start in starts:
        is_start[start] = True
    scratch = np.empty((2, len(rows)), np.int32)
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
    return is_start[:-1]


@allocating_inner
def cohort_shortfall(constraints: Constraints, harmless: Array, rows: Array) -> float:
    """0 if these rows may be a cohort, and else about how many more they need."""
    all_harmless = True
    for row in rows:
        all_harmless &= harmless[row]
    if all_harmless:
        return 0.0
    return shortfall(constraints, rows) + _crowding(constraints, rows)


@allocating_inner
def _crowding(constraints: Constraints, rows: Array) -> float:
    """How many rows of other values it would take for no value to be certain for the person with the most rows.

    Whoever owns two of the rows (flu, flu, cold) has had flu, though the three are diverse.
    """
    if not len(constraints.person):
        return 0.0
    owned = _largest(tally(constraints.person[::1], rows)[1])
    lack = 0
    for column in range(len(constraints.l)):
        if owned > 1 and constraints.l[column] > 1:
            counts = tally(constraints.band[:, column], rows)[1]
            others = -_largest(counts)
            for count in counts:
                others += count
            lack += max(owned - others, 0)
    return float(lack)


@inner
def _largest(counts: Array) -> int:
    largest = 0
    for count in counts:
        largest = max(largest, count)
    return largest


@inner
def _part_start(size: int, parts: int, part: int) -> int:
    return part * (size // parts) + min(part, size % parts)


@allocating_inner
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


@allocating_inner
def _repair_parts(constraints: Constraints, rules: Rules, rows: Array, parts: int) -> bool:
    """Swap rows until every part satisfies the constraints, or return False."""
    size = len(rows)
    for part in range(parts):
        own = rows[_part_start(size, parts, part) : _part_start(size, parts, part + 1)]
        lack = cohort_shortfall(constraints, rules.harmless, own)
        failures = 0
        while lack > 0:
            if failures == rules.swap_trials:
                return False
            partner = (part + 1 + _draw(rules.random, parts - 1)) % parts
            other = rows[_part_start(size, parts, partner) : _part_start(size, parts, partner + 1)]
            given = _draw(rules.random, len(own))
            taken = _draw(rules.random, len(other))
            own[given], other[taken] = other[taken], own[given]
            new_lack = cohort_shortfall(constraints, rules.harmless, own)
            # A part whose turn is still to come may be left short, but no shorter than this one was.
            allowed = lack if partner > part else 0.0
            if new_lack < lack and cohort_shortfall(constraints, rules.harmless, other) <= allowed:
                lack = new_lack
                failures = 0
            else:
                own[given], other[taken] = other[taken], own[given]
                failures += 1
    return True


@allocating_inner
def _set_harmless_aside(constraints: Constraints, rules: Rules, rows: Array) -> int:
    """Move the harmless rows that the others can do without to the end, and return how many rows come before them."""
    needed = len(rows)
    refusals = 0
    for place in range(len(rows) - 1, -1, -1):
        if rules.harmless[rows[place]] and refusals < HARMLESS_TRIALS:
            last = needed - 1
            rows[place], rows[last] = rows[last], rows[place]
            if cohort_shortfall(constraints, rules.harmless, rows[:last]) == 0:
                needed = last
            else:
                refusals += 1
    return needed


@inner
def _draw(state: Array, bound: int) -> int:
    """A number below the bound, from Knuth's linear congruential generator."""
    state[0] = state[0] * uint64(6364136223846793005) + uint64(1442695040888963407)
    return int64(state[0] >> uint64(33)) % bound
