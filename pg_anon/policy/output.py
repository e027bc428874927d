"""Which columns a release has."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple

from pg_anon import limits
from pg_anon.columns import ORDERED, Kind
from pg_anon.errors import UsageError, did_you_mean
from pg_anon.policy.model import Policy, Role

Part = Literal["label", "low", "high", "mean", "weight", "value"]
# What a released column of each role shows under its own name. Every part but "value" is the same in a whole class.
PARTS: dict[Role, Part] = {"quasi": "label", "sensitive": "value", "keep": "value", "survey_weight": "weight"}


class OutputColumn(NamedTuple):
    name: str
    source: str
    part: Part


def require_columns(policy: Policy, available: Collection[str], where: str) -> None:
    for name in [*policy.columns, *policy.key]:
        if name not in available:
            raise UsageError(
                f'There is no column "{name}" in {where}.',
                did_you_mean(name, available, "Leave it out."),
            )


def output_columns(policy: Policy, kinds: Mapping[str, Kind]) -> list[OutputColumn]:
    """In the order of the policy. `kinds` has the kind of each quasi-identifier."""
    columns = []
    for name, rule in policy.having(*PARTS).items():
        columns.append(OutputColumn(name, name, PARTS[rule.role]))
        if rule.role == "quasi" and kinds[name] in ORDERED:
            columns += [OutputColumn(f"{name}_low", name, "low"), OutputColumn(f"{name}_high", name, "high")]
        if rule.mean:
            _refuse_unfit_mean(name, kinds[name], policy)
            columns.append(OutputColumn(f"{name}_mean", name, "mean"))
    uses = Counter(column.name for column in columns)
    for name, source, part in columns:
        if name != source and (uses[name] > 1 or len(name.encode()) > limits.NAME_BYTES):
            problem = "the policy also releases" if uses[name] > 1 else f"is longer than {limits.NAME_BYTES} bytes"
            needs = f'mean of column "{source}" needs' if part == "mean" else f'bounds of column "{source}" need'
            raise UsageError(
                f'The {needs} the name "{name}", which {problem}.',
                "Rename the column, in a view or with a query.",
            )
    if len(columns) > limits.RELEASED_COLUMNS:
        raise UsageError(
            f"The release would have {len(columns):,} columns; the limit is {limits.RELEASED_COLUMNS:,}.",
            "Leave some out.",
        )
    return columns


def averaged_columns(policy: Policy) -> list[str]:
    """The source's columns of which the release shows class means, in the order of the ledger's array."""
    return sorted(name for name, rule in policy.columns.items() if rule.mean or rule.role == "survey_weight")


def _refuse_unfit_mean(name: str, kind: Kind, policy: Policy) -> None:
    if kind not in ORDERED:
        raise UsageError(
            f'Column "{name}" holds neither numbers nor dates, so it has no mean.', "Drop mean, or cast it in a view."
        )
    if policy.population and policy.population.table:
        raise UsageError(
            f'The mean of column "{name}" would tell which of the population are in a class, whatever its labels.',
            "Drop mean, or the population's table.",
        )


def former_output_names(output: list[OutputColumn], former_names: Mapping[str, str]) -> dict[str, str]:
    """The name that each of a release's columns had before, given the former names of the source's columns."""
    return {
        name: former_names[source] + name.removeprefix(source) for name, source, _ in output if source in former_names
    }


def in_earlier_order(
    output: list[OutputColumn], earlier: list[str], former_names: Mapping[str, str]
) -> list[OutputColumn]:
    """Columns stay where the last release had them, and new ones go last, so that views over the release survive."""
    former = former_output_names(output, former_names)
    places = {name: place for place, name in enumerate(earlier)}
    return sorted(output, key=lambda column: places.get(former.get(column.name, ""), len(places)))
