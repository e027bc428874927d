"""What `top`, `bottom`, `step` and `hierarchy` ask of a sensitive or kept column.

Each value is coarsened by itself, before anything else sees it. db/source/coarsening.py does that in SQL, and
formats/coarsening.py for a DataFrame. Both work from what this module returns.
"""

import logging
import math
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal, InvalidOperation

from pg_anon.columns import NUMBERS, TIMES, Kind
from pg_anon.errors import UsageError
from pg_anon.hierarchy.kinds import DATE_UNITS, Bands, Dates, Hierarchy, Prefixes, Tree
from pg_anon.hierarchy.spelling import BOOLEANS
from pg_anon.policy.model import ColumnPolicy, Policy

logger = logging.getLogger("pg_anon")

LARGEST_INTEGER = 2**63 - 1


@dataclass(frozen=True)
class Rounding:
    """A number goes to the nearest multiple of `step`, a half away from zero, and stays from `bottom` to `top`."""

    step: Decimal | None
    bottom: Decimal | None
    top: Decimal | None


@dataclass(frozen=True)
class Truncation:
    """A date or timestamp goes to the start of its calendar `unit`, and stays from `bottom` to `top`."""

    unit: str | None
    bottom: datetime | None
    top: datetime | None


@dataclass(frozen=True)
class BandLabel:
    """A number becomes the label of its band. Each edge and each multiple of `width` starts one."""

    width: Decimal | None
    edges: list[Decimal]


@dataclass(frozen=True)
class PeriodLabel:
    """A date or timestamp becomes the label of its calendar `unit`."""

    unit: str


@dataclass(frozen=True)
class PrefixLabel:
    """A code becomes its first `length` characters, and stars."""

    length: int
    rule: Prefixes


@dataclass(frozen=True)
class GroupLabel:
    """A value becomes its group in a tree. Its text is looked up as it is, and then trimmed and in Unicode's NFC."""

    groups: dict[str, str]
    other: str | None  # The group of a value that is not listed. With none, such a value is withheld.


Coarsening = Rounding | Truncation | BandLabel | PeriodLabel | PrefixLabel | GroupLabel


def coarsened_columns(policy: Policy) -> dict[str, ColumnPolicy]:
    """The sensitive and kept columns of `policy` that are not released as they are."""
    return {name: rule for name, rule in policy.having("sensitive", "keep").items() if describe_coarsening(rule)}


def describe_coarsening(rule: ColumnPolicy) -> str:
    """What the `rule` of a sensitive or kept column does to its values, in words. Empty if it does nothing."""
    parts = []
    if rule.hierarchy or rule.min_level:
        parts.append(f'shown at level {rule.min_level} of the hierarchy "{rule.hierarchy}"')
    if rule.step in DATE_UNITS:
        parts.append(f"shown as the start of its {rule.step}")
    elif rule.step not in (None, "exact"):
        parts.append(f"rounded to the nearest {rule.step}")
    if rule.bottom is not None:
        parts.append(f"shown as {rule.bottom} where it is less")
    if rule.top is not None:
        parts.append(f"shown as {rule.top} where it is more")
    return ", and ".join(parts)


def coarsening_of(name: str, rule: ColumnPolicy, kind: Kind, hierarchies: Mapping[str, Hierarchy]) -> Coarsening:
    """Read the `rule` of one of `coarsened_columns`, and refuse it if it does not suit the column.

    Args:
        name: The column's name, for messages.
        rule: Its policy.
        kind: What the source holds in it.
        hierarchies: By name, with the one that the rule names.
    """
    if not rule.hierarchy and not rule.min_level:
        return _rounding(name, rule, kind)
    if not rule.hierarchy or not rule.min_level:
        raise UsageError(
            f'Column "{name}" is shown at one level of a hierarchy, so it needs both hierarchy and min_level.',
            "Add the one that is missing. min_level = 1 shows each value's first group.",
        )
    if rule.top is not None or rule.bottom is not None:
        raise UsageError(
            f'The {rule.role} column "{name}" cannot have both a hierarchy and a top or bottom.',
            "Use step in place of the hierarchy, or give the hierarchy edges.",
        )
    if rule.hierarchy not in hierarchies:
        raise UsageError(f'Column "{name}" needs the hierarchy "{rule.hierarchy}".', "Pass it in `hierarchies`.")
    hierarchy = hierarchies[rule.hierarchy]
    if not _suits(hierarchy, kind):
        raise UsageError(f'Hierarchy "{rule.hierarchy}" does not fit the {kind} column "{name}".', "Use another.")
    if rule.min_level > _levels(hierarchy):
        raise UsageError(
            f'At min_level = {rule.min_level}, hierarchy "{rule.hierarchy}" shows nothing of column "{name}".',
            f"It has {_levels(hierarchy)} level(s) of groups. Lower min_level, or leave the column out.",
        )
    return _label(hierarchy, rule.min_level, kind)


def note_unlisted(policy: Policy, name: str, unlisted: int, rows: int, how_to_list: str = "") -> None:
    """Report that the hierarchy of column `name` lacks the value of `unlisted` of the `rows` rows.

    A few are withheld, since a new code must not stop a release. More than the policy's `max_drift` are refused.
    `how_to_list` is added to the fix.
    """
    if not unlisted:
        return
    cause = (
        f'Column "{name}" has values, in {unlisted:,} row(s), that hierarchy "{policy.columns[name].hierarchy}" lacks.'
    )
    if unlisted > policy.max_drift * rows:
        raise UsageError(cause, f"Add them to the hierarchy. {how_to_list}".strip())
    logger.warning("%s They are released as NULL. %s", cause, how_to_list)


def number_key(number: Decimal) -> str:
    """A number as PostgreSQL's trim_scale prints it."""
    text = format(number if number else Decimal(0), "f")
    return text.rstrip("0").rstrip(".") if "." in text else text


def moment_key(moment: datetime, kind: Kind) -> str:
    """A date or a timestamp, by its `kind`, as PostgreSQL prints it."""
    if kind == "date":
        return moment.date().isoformat()
    return moment.replace(tzinfo=None).isoformat(" ", "microseconds").rstrip("0").rstrip(".")


def plain_text(text: str) -> str:
    """A text without the spaces around it, and with its accents encoded in one way."""
    return unicodedata.normalize("NFC", text.strip())


def _rounding(name: str, rule: ColumnPolicy, kind: Kind) -> Rounding | Truncation:
    def refuse(key: str, wanted: str) -> UsageError:
        return UsageError(f'The {kind} column "{name}" cannot have {key} = {getattr(rule, key)}.', f"Use {wanted}.")

    def number(key: str) -> Decimal | None:
        if getattr(rule, key) is None or (key, rule.step) == ("step", "exact"):
            return None
        parsed = _number(getattr(rule, key))
        if parsed is None or (kind == "integer" and (parsed != int(parsed) or abs(parsed) > LARGEST_INTEGER)):
            raise refuse(key, "a whole number" if kind == "integer" else "a number")
        return parsed

    def moment(key: str) -> datetime | None:
        if getattr(rule, key) is None:
            return None
        parsed = _moment(getattr(rule, key))
        if parsed is None or parsed.tzinfo or (kind == "date" and parsed.time() != datetime.min.time()):
            raise refuse(key, "a date such as 1936-01-01, with no time zone")
        return parsed

    result: Rounding | Truncation
    if kind in NUMBERS:
        result = Rounding(number("step"), number("bottom"), number("top"))
    elif kind in TIMES:
        if rule.step not in (None, "exact", *DATE_UNITS):
            raise refuse("step", f"one of: {', '.join(DATE_UNITS)}")
        result = Truncation(str(rule.step) if rule.step in DATE_UNITS else None, moment("bottom"), moment("top"))
    else:
        raise UsageError(
            f'Column "{name}" holds neither numbers nor dates, so it takes no step, top or bottom.',
            "Use a hierarchy with min_level, or cast the column in a view.",
        )
    if result.bottom is not None and result.top is not None and result.bottom >= result.top:  # type: ignore[operator]
        raise UsageError(f'Column "{name}" has a bottom that is not below its top.', "Swap them.")
    return result


def _number(typed: object) -> Decimal | None:
    try:
        number = Decimal(str(typed))
    except InvalidOperation:
        return None
    return number if number.is_finite() else None


def _moment(typed: str | date) -> datetime | None:
    try:
        return datetime.fromisoformat(str(typed).strip())
    except ValueError:
        return None


def _suits(hierarchy: Hierarchy, kind: Kind) -> bool:
    if isinstance(hierarchy, Bands):
        return kind in NUMBERS and (kind != "integer" or all(width == int(width) for width in hierarchy.widths))
    if isinstance(hierarchy, Dates):
        return kind in TIMES
    if isinstance(hierarchy, Prefixes):
        return kind not in TIMES and (kind not in NUMBERS or bool(hierarchy.digits))
    return True


def _levels(hierarchy: Hierarchy) -> int:
    """The number of levels between the values and the root."""
    if isinstance(hierarchy, Bands):
        return len(hierarchy.widths) + bool(hierarchy.edges)
    if isinstance(hierarchy, Dates):
        return len(hierarchy.units)
    if isinstance(hierarchy, Prefixes):
        return len(hierarchy.lengths)
    return max(max(map(len, hierarchy.paths)) - 1, bool(hierarchy.other))


def _label(hierarchy: Hierarchy, level: int, kind: Kind) -> Coarsening:
    if isinstance(hierarchy, Bands):
        width = Decimal(str(hierarchy.widths[level - 1])) if level <= len(hierarchy.widths) else None
        edges = {Decimal(math.ceil(edge) if kind == "integer" else str(edge)) for edge in hierarchy.edges}
        return BandLabel(width, sorted(edges))
    if isinstance(hierarchy, Dates):
        unit = hierarchy.units[level - 1]
        return PeriodLabel("day" if (kind, unit) == ("date", "hour") else unit)
    if isinstance(hierarchy, Prefixes):
        return PrefixLabel(hierarchy.lengths[level - 1], hierarchy)
    return GroupLabel(_groups(hierarchy, level, kind), hierarchy.other)


def _groups(tree: Tree, level: int, kind: Kind) -> dict[str, str]:
    """Levels count from the longest branch, so a value on a shorter one may already be general enough."""
    depth = _levels(tree) + 1 - level
    group_of = {path[0]: path[-min(depth, len(path))] for path in tree.paths}
    if kind in NUMBERS:
        return {number_key(number): group for leaf, group in group_of.items() if (number := _number(leaf)) is not None}
    if kind in TIMES:
        return {moment_key(moment, kind): group for leaf, group in group_of.items() if (moment := _moment(leaf))}
    if kind == "citext":
        group_of = {leaf.lower(): group for leaf, group in group_of.items()}
    booleans = {
        value: group for leaf, group in group_of.items() for value, words in BOOLEANS.items() if leaf.lower() in words
    }
    return booleans | {plain_text(leaf): group for leaf, group in group_of.items()} | group_of
