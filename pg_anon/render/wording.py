"""Figures and settings in words, alike on the command line and on the pages."""

import shlex

from pg_anon.policy.model import ColumnPolicy, Policy
from pg_anon.policy.privacy import models_of
from pg_anon.results.checks import Check
from pg_anon.results.plan import Option, Plan

CLAIMS = {
    "release is in place": "The release is in place",
    "columns are the policy's": "It has the policy\u2019s columns, and no others",
    "k-anonymity": "Every class is large enough (k-anonymity)",
    "classes are as written": "No class has changed since it was published",
    "labels only widen": "No label is narrower than in the last release",
    "newcomers arrive in groups": "New rows arrived in groups that are large enough",
    "departures are covered": "No one can tell which rows left a class that had none to spare",
    "no row is forgotten": "Every row that was released before is still on record",
    "ledger is whole": "The private record of what was released is whole",
    "privileges": "No reader can see the source or private records",
}


def percent(share: float) -> str:
    """Never 0% for some, nor 100% for nearly all."""
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{share * 100:.1f}".removesuffix(".0") + "%"


def rounded(share: float, precision: float) -> str:
    """For a share that was rounded already, so that 0 only means little."""
    return percent(share) if share else f"<{percent(precision)}"


def treatment(rule: ColumnPolicy, hierarchy_versions: dict[str, int]) -> str:
    """What happens to a column. A sensitive one must have its l and t filled in."""
    if rule.role == "person":
        return "Used to count people; not released"
    if rule.role == "keep":
        return _released(rule)
    if rule.role == "sensitive":
        models = [model.setting for model in models_of(rule)]
        return f"{_released(rule)}, with {' and '.join(models) or 'no diversity asked for'}"
    version = hierarchy_versions.get(rule.hierarchy or "")
    parts = {
        f" along the hierarchy \u201c{rule.hierarchy}\u201d" + f" (version {version})" * bool(version): rule.hierarchy,
        ", with exact bounds" if rule.step == "exact" else f", in steps of {_step(rule.step)}": rule.step,
        f", at level {rule.level}": rule.level,
        f", at level {rule.min_level} or above": rule.min_level,
        f", up to level {rule.max_level}": rule.max_level,
        f"; below {rule.bottom} is one band": rule.bottom,
        f"; {rule.top} and over is one band": rule.top,
        f"; weight {rule.weight or 1:g}": rule.weight,
    }
    return "Generalized" + ("".join(text for text, setting in parts.items() if setting is not None) or " as needed")


def _released(rule: ColumnPolicy) -> str:
    from pg_anon.policy.coarsening import describe_coarsening  # It loads numpy, which `--help` must not.

    coarsening = describe_coarsening(rule)
    return f"Released, {coarsening}" if coarsening else "Released unchanged"


def _step(step: object) -> str:
    return f"one {step}" if str(step).isalpha() else str(step)


def claim(check: Check) -> str:
    """What is true if a check passes."""
    if check.model:
        return f"{check.column_name} varies enough in every class ({check.check_name})"
    return CLAIMS.get(check.check_name, check.check_name.capitalize())


def promises(policy: Policy, checks: list[Check], column: str) -> list[str]:
    """What the checks of a sensitive column's models have shown, a sentence each."""
    rule = policy.sensitive(column)
    own = [check for check in checks if check.column_name == column]
    sentences = [check.model(rule).promise(column, check.unit) for check in own if check.model]
    if any(check.spares_harmless for check in own if check.model):
        sentences.append(
            f"That does not hold for the values of {column} that the policy calls harmless: "
            "they may fill a whole class, and a reader may then learn them."
        )
    return sentences


def remarks(option: Option) -> str:
    flags = {
        "looser than approved": option.looser,
        "continues the series": option.continues,
        "needs --fresh": option.needs_fresh,
    }
    return "; ".join(remark for remark, applies in flags.items() if applies)


def publish_command(plan: Plan) -> str:
    flags = [
        f"--{flag}" if setting is True else f"--{flag} {shlex.quote(str(setting))}"
        for flag, setting in plan.flags.items()
    ]
    return " ".join([f"pg-anon publish --name {shlex.quote(plan.name)} --k K --method METHOD", *flags])
