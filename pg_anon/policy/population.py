"""What `[population]` asks of a release, and how the columns of a population table stand to the quasi-identifiers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from pg_anon.columns import NUMBERS, ORDERED, Array, Column, Kind
from pg_anon.errors import UsageError, did_you_mean
from pg_anon.hierarchy.kinds import Hierarchy, Prefixes, Tree
from pg_anon.policy.model import Policy

# Past these the check in SQL would outgrow its arrays, and the counts would no longer be exact as floats.
MOST_CELLS = 20_000_000
MOST_PEOPLE = 10**15

Scale = Literal["line", "tree", "prefixes"]


class SharedColumn(NamedTuple):
    """A quasi-identifier that the population table has too.

    Attributes:
        name: The quasi-identifier.
        low: The population's column with its values, or with the low bounds of its bands.
        high: The same column, or the one with the high bounds.
        scale: Whether its labels are ranges, nodes of a tree, or prefixes of codes.
        ends_early: May a label leave out the value of its high bound? Bands of fractions do, as the next starts there.
        ignores_case: Is it of type citext?
    """

    name: str
    low: str
    high: str
    scale: Scale
    ends_early: bool
    ignores_case: bool

    @property
    def has_bands(self) -> bool:
        return self.low != self.high


@dataclass(frozen=True)
class PopulationTable:
    """The rows of a population table that count anyone.

    Attributes:
        shared: The quasi-identifiers that it has.
        columns: Its own columns, by the names in `shared`.
        people: [row]: how many people it counts.
    """

    shared: list[SharedColumn]
    columns: Mapping[str, Column]
    people: Array


def shared_columns(
    policy: Policy, kinds: Mapping[str, Kind], offered: Mapping[str, Kind], hierarchies: Mapping[str, Hierarchy]
) -> list[SharedColumn]:
    """The quasi-identifiers that a population table has. It raises `UsageError` if the table does not fit the policy.

    Args:
        policy: Has a `[population]`.
        kinds: The kind of each quasi-identifier in the source.
        offered: The kind of each column of the population table.
        hierarchies: Those that the policy names.
    """
    assert policy.population
    count = policy.population.count
    if count and count not in offered:
        raise UsageError(f'The population table has no column "{count}".', did_you_mean(count, offered, "Drop count."))
    if count and offered[count] not in NUMBERS:
        raise UsageError(f'The population\'s column "{count}" holds no numbers.', "Cast it, in a view.")
    shared = []
    for name, rule in policy.having("quasi").items():
        hierarchy = hierarchies.get(rule.hierarchy or "")
        is_on_line = kinds[name] in ORDERED and not isinstance(hierarchy, Tree | Prefixes)
        scale: Scale = "line" if is_on_line else "prefixes" if isinstance(hierarchy, Prefixes) else "tree"
        if not (bounds := _bounds(name, scale, kinds[name], offered)):
            continue
        is_unrounded = rule.step == "exact" and policy.labels == "tight" and not policy.is_full_domain
        ends_early = is_on_line and kinds[name] in ("float", "decimal") and not (is_unrounded and not rule.min_level)
        shared.append(SharedColumn(name, *bounds, scale, ends_early, kinds[name] == "citext"))
    if not shared:
        names = ", ".join(f'"{name}"' for name in policy.having("quasi"))
        raise UsageError(
            f"The population table has none of the quasi-identifiers {names}.", "Rename its columns, in a view."
        )
    return shared


def _bounds(name: str, scale: Scale, kind: Kind, offered: Mapping[str, Kind]) -> tuple[str, str] | None:
    """The population's columns for a quasi-identifier. A pair of bounds comes before a column of its own name."""
    pair = f"{name}_low", f"{name}_high"
    found = [column for column in pair if column in offered]
    if len(found) == 1 and name not in offered:
        raise UsageError(f'The population table has only "{found[0]}".', f'Bands need "{pair[0]}" and "{pair[1]}".')
    if scale != "line" and found and name not in offered:
        raise UsageError(
            f'The labels of "{name}" are not ranges, so the population table cannot give it bounds.',
            f'Give it a column "{name}" that holds values, or groups of the hierarchy.',
        )
    bounds = pair if scale == "line" and len(found) == 2 else (name, name)
    if bounds[0] not in offered:
        return None
    for column in bounds if scale == "line" else ():
        if offered[column] not in (NUMBERS if kind in NUMBERS else (kind,)):
            raise UsageError(
                f'The population\'s column "{column}" is of another type than the source\'s {kind} column "{name}".',
                f'Cast it, in a view. A band such as 20-24 takes two columns, "{pair[0]}" and "{pair[1]}".',
            )
    return bounds


def bad_counts(policy: Policy) -> UsageError:
    """The refusal of a count that is no number of people."""
    assert policy.population
    return UsageError(
        f'The population\'s column "{policy.population.count}" has counts that are NULL, negative or out of all range.',
        "Correct those rows, or leave them out in a view.",
    )


def population_requirement(
    policy: Policy, table: str, shared: list[SharedColumn], hierarchies: Mapping[str, Hierarchy]
) -> dict[str, Any]:
    """What `pganon._check_population` must find. `table` is the population table's qualified name."""
    asked = policy.population
    assert asked
    columns = []
    for column in shared:
        hierarchy_name = policy.columns[column.name].hierarchy
        hierarchy = hierarchies.get(hierarchy_name or "")
        settings = {key: getattr(hierarchy, key, None) for key in ("digits", "other")}
        columns.append(column._asdict() | settings | {"hierarchy": hierarchy_name})
    return {
        "table": table,
        "count": asked.count,
        "k": asked.k,
        "max_presence": asked.max_presence,
        "time_zone": policy.time_zone,
        "columns": columns,
    }
