"""The kinds of hierarchy: a listed tree, or a rule that also covers values yet to come."""

import math
from decimal import Decimal
from itertools import pairwise

from msgspec import Struct

from pg_anon import limits
from pg_anon.errors import UsageError

ROOT = "*"
# The group that takes unlisted values is drawn and exported with this leaf.
UNLISTED = "(any other value)"
DATE_UNITS = ("hour", "day", "month", "quarter", "year", "decade")


class Tree(Struct, frozen=True, tag="tree", tag_field="kind"):
    """A hierarchy that lists its values.

    Attributes:
        paths: For each value, the value and then its ever wider groups, without the root. Lengths may differ.
        other: The label of a group, directly under the root, that takes the values which no path lists.
    """

    paths: list[tuple[str, ...]]
    other: str | None = None

    def __post_init__(self) -> None:
        if not self.paths:
            raise UsageError("The hierarchy has no values.", "List at least one.")
        if len(self.paths) > limits.HIERARCHY_LEAVES:
            raise UsageError(
                f"The hierarchy has more than {limits.HIERARCHY_LEAVES:,} leaves.", "Use a rule, such as code prefixes."
            )
        if max(map(len, self.paths)) > limits.HIERARCHY_DEPTH:
            raise UsageError(f"The hierarchy is deeper than {limits.HIERARCHY_DEPTH} levels.", "Drop some levels.")


class Bands(Struct, frozen=True, tag="bands", tag_field="kind"):
    """Bands of numbers.

    Attributes:
        widths: A level for each, narrowest first. Each is a multiple of the one before.
        edges: One more level, in which each edge starts a band. No band of any level crosses an edge.
    """

    widths: list[int | float] = []
    edges: list[int | float] = []

    def __post_init__(self) -> None:
        if not all(map(math.isfinite, self.widths + self.edges)) or not (self.widths or self.edges):
            raise UsageError("Bands need finite widths or edges.", "Give widths such as 5,10 or edges such as 18,65.")
        widths = [Decimal(str(width)) for width in self.widths]
        if any(width <= 0 for width in widths) or any(b <= a or b % a for a, b in pairwise(widths)):
            raise UsageError("Band widths must nest.", "Make each a multiple of the one before, such as 5,10,20.")
        if self.edges != sorted(set(self.edges)):
            raise UsageError("Band edges must rise.", "List them in rising order, such as 18,65.")
        if len(widths) >= limits.HIERARCHY_DEPTH:
            raise UsageError(f"The hierarchy is deeper than {limits.HIERARCHY_DEPTH} levels.", "Drop some widths.")


class Dates(Struct, frozen=True, tag="dates", tag_field="kind"):
    """Calendar periods.

    Attributes:
        units: A level for each, shortest first, from "hour", "day", "month", "quarter", "year" and "decade".
    """

    units: list[str]

    def __post_init__(self) -> None:
        if not self.units or self.units != [unit for unit in DATE_UNITS if unit in self.units]:
            raise UsageError("Date units must be known, and rise.", f"Choose from, in order: {', '.join(DATE_UNITS)}.")


class Prefixes(Struct, frozen=True, tag="prefixes", tag_field="kind"):
    """Codes cut to ever shorter prefixes.

    Attributes:
        lengths: A level for each, longest first.
        digits: The length of numeric codes. Shorter ones are padded with zeros, and longer ones lose their end.
    """

    lengths: list[int]
    digits: int | None = None

    def __post_init__(self) -> None:
        falling = self.lengths == sorted(set(self.lengths), reverse=True)
        if not self.lengths or not falling or not 0 < self.lengths[-1] <= self.lengths[0] < limits.HIERARCHY_DEPTH:
            raise UsageError(
                f"Prefix lengths must fall, between {limits.HIERARCHY_DEPTH - 1} and 1.", "List them like 4,3,2."
            )
        if self.digits is not None and not self.lengths[0] <= self.digits <= limits.HIERARCHY_DEPTH:
            raise UsageError(
                f"digits must lie between the longest prefix and {limits.HIERARCHY_DEPTH}.", "Use 5 for US ZIP codes."
            )


Hierarchy = Tree | Bands | Dates | Prefixes
