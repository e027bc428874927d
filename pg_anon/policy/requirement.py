"""What the SQL checks must find, as the JSON that they read.

It is built from the policy, so that a fault in the engine cannot weaken its own check. The engine contributes only
a `SensitiveDecision` for each sensitive column.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from pg_anon.policy.model import ColumnPolicy, Policy
from pg_anon.policy.output import OutputColumn
from pg_anon.policy.privacy import models_of


class SensitiveDecision(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What was chosen from a sensitive column's data. A series stores it, so that later releases choose alike.

    Attributes:
        edges: Each starts a band of numbers. None where every value is a band of its own.
        exempt: The one value that filled over half of the table, which `max_share` does not limit; where there are
            edges, the number of its band. It is empty if no value did, and None until `max_share` first applies.
    """

    edges: list[float] | None = None
    exempt: list[str] | None = None


def sql_requirement(
    policy: Policy, output: Sequence[OutputColumn], decisions: Mapping[str, SensitiveDecision]
) -> dict[str, Any]:
    """The requirement of a release, as `pganon.release.requirement` stores it.

    Args:
        policy: The snapshot's policy, whose `missing` and `harmless` values are spelt as their columns print them.
        output: The columns of the release.
        decisions: What the engine chose for each sensitive column.
    """
    return {
        "k": policy.k,
        "columns": [column.name for column in output],
        "quasi": [column.name for column in output if column.part != "value"],
        "labelled": sorted(policy.having("quasi")),  # This is the order of the ledger's arrays.
        "means": [column.source for column in output if column.part == "mean"],
        "weight": next(iter(policy.having("survey_weight")), None),
        "person": policy.person,
        "sensitive": sensitive_rules(policy, decisions),
    }


def table_requirement(policy: Policy) -> dict[str, Any]:
    """The requirement for a table that pg-anon did not write, whose columns have the policy's own names.

    Only what the policy spells out is checked, so `max_share` has no default here.
    """
    policy = replace(policy, max_share=policy.max_share or 1.0)
    return {
        "k": policy.k,
        "quasi": list(policy.having("quasi")),
        "person": policy.person,
        "sensitive": sensitive_rules(policy, {}),
    }


def sensitive_rules(policy: Policy, decisions: Mapping[str, SensitiveDecision]) -> list[dict[str, Any]]:
    """The argument of `pganon._check_sensitive`: a rule for every sensitive column of the policy.

    Args:
        policy: As for `sql_requirement`.
        decisions: What the engine chose. A column that it left out is still checked.
    """
    return [
        _sql_rule(name, policy.sensitive(name), decisions.get(name, SensitiveDecision()))
        for name in policy.having("sensitive")
    ]


def _sql_rule(name: str, rule: ColumnPolicy, decision: SensitiveDecision) -> dict[str, Any]:
    found = {
        "column": name,
        "missing": rule.missing,
        "harmless": rule.harmless,
        "edges": _edges(rule, decision),
        "exempt": decision.exempt or [],
    }
    for model in models_of(rule):
        found |= model.sql_rule
    return found


def _edges(rule: ColumnPolicy, decision: SensitiveDecision) -> list[float] | None:
    """The engine's edges count only where the policy leaves the choice to it."""
    if isinstance(rule.bands, list):
        return rule.bands
    return None if rule.bands == "exact" else decision.edges
