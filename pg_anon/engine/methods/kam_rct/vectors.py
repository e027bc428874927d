"""Small pieces that let the compiler turn loops over float32 arrays into vector instructions."""

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.jit import float32, inner, int32, int64

ZERO = float32(0)
FAR = float32(1e30)  # A cost from here up rules a choice out. Unlike infinity, it can be multiplied by 0.
INFINITY = float32(np.inf)
VECTOR = 32  # Arrays are padded to a multiple of this, so that no loop ends in scalar steps.


@inner
def lesser(one: float, other: float) -> float:
    """Unlike min, which minds NaN, this is one instruction."""
    return one if one < other else other


@inner
def greater(one: float, other: float) -> float:
    return one if one > other else other


@inner
def fill(values: Array, value: float) -> None:
    for place in range(len(values)):
        values[place] = value


@inner
def add_widths(costs: Array, lows: Array, highs: Array, low: float, high: float, cap: float) -> None:
    """Add what one term of each box costs when it also covers low to high."""
    for place in range(len(costs)):
        costs[place] += lesser(greater(highs[place], high) - lesser(lows[place], low), cap)


@inner
def place_of_least(values: Array) -> int:
    """The place of the least value, or of one that differs from it only in the lowest bits.

    The compiler has vector instructions for a minimum, but not for its place. So each float becomes an integer that
    sorts the same way, with the place in its lowest bits, and one minimum finds both.
    """
    bits = values.view(np.int32)
    least = int32(2**31 - 1)
    mask = int32(VECTOR - 1)
    while mask < len(values) - 1:
        mask = int32(2 * mask + 1)
    for place in range(len(values)):
        ordered = int32(bits[place] ^ int32((bits[place] >> 31) & (2**31 - 1)))
        key = int32(int32(ordered & ~mask) | int32(place))
        least = key if key < least else least
    return int64(least & mask)
