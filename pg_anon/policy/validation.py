"""Turning settings into a policy, and refusing those that are unknown or contradict each other."""

import math
from collections.abc import Mapping
from datetime import date
from typing import Any, get_args

import msgspec
from msgspec.structs import fields, replace

from pg_anon import limits
from pg_anon.errors import UsageError, did_you_mean
from pg_anon.policy.model import (
    STEP_WORDS,
    ColumnPolicy,
    Diversity,
    Effort,
    Form,
    LabelStyle,
    Method,
    Outdated,
    Policy,
    Role,
)
from pg_anon.policy.traits import traits_of

CHOICES = {
    "role": Role,
    "method": Method,
    "effort": Effort,
    "diversity": Diversity,
    "as": Form,
    "outdated": Outdated,
    "labels": LabelStyle,
}


LISTS_OF_NAMES = ("key", "grant", "lookups")


def parse_policy(settings: Mapping[str, Any]) -> Policy:
    """The policy that `settings`, with the keys of the TOML form, describe. A `UsageError` names any fault."""
    columns = settings.get("columns")
    if not isinstance(columns, Mapping) or not columns:
        raise UsageError("The policy lists no columns.", 'Add [columns], with lines such as age = { role = "quasi" }.')
    # One name may stand for a list of one. The columns are parsed apart, so that a message can name the column.
    lone_names = {key: [settings[key]] for key in LISTS_OF_NAMES if isinstance(settings.get(key), str)}
    policy = _convert({**settings, **lone_names, "columns": {}}, Policy, "the policy")
    policy = replace(policy, columns={str(name): _parse_column(name, column) for name, column in columns.items()})
    _check_whole(policy)
    _check_population(policy)
    return policy


def _convert(settings: Mapping[str, Any], model: type[Any], where: str) -> Any:
    known = {item.encode_name: item for item in fields(model)}
    for key, value in settings.items():
        if key not in known:
            raise UsageError(
                f'Unknown key "{key}" in {where}.', did_you_mean(key, known, f"The keys are: {', '.join(known)}.")
            )
        if key == "max_share" and value == 0:
            raise UsageError(f"No class can meet max_share = 0 in {where}.", "Raise it; 1 switches it off.")
        if key == "accept" and isinstance(value, bool | str) and str(value).strip() in ("", "True", "False"):
            raise UsageError(f'"accept" in {where} gives no reason.', 'Write accept = "why this is safe".')
        choices = CHOICES.get(key)
        if choices and value is not None and value not in get_args(choices):
            raise UsageError(f'"{value}" is no {key} for {where}.', f"Use one of: {', '.join(get_args(choices))}.")
    try:
        return msgspec.convert(dict(settings), model)
    except msgspec.ValidationError as error:
        problem, _, key = str(error).replace("`", "").replace(" | null", "").partition(" - at $.")
        raise UsageError(
            f"Bad {key or 'settings'} in {where}: {problem[0].lower()}{problem[1:]}.", "See docs/policies.md."
        ) from None


def _parse_column(name: str, settings: Any) -> ColumnPolicy:
    where = f'column "{name}"'
    if not isinstance(settings, Mapping):
        raise UsageError(
            f"The settings of {where} are not a table.",
            f'Write {name} = {{ role = "quasi" }}, and put settings of the whole policy above [columns].',
        )
    settings = {key: value.isoformat() if isinstance(value, date) else value for key, value in settings.items()}
    for key in ("missing", "harmless"):
        # These values are matched as text, in which PostgreSQL spells a boolean in lower case.
        if isinstance(settings.get(key), list):
            settings[key] = [str(it).lower() if isinstance(it, bool) else str(it) for it in settings[key]]
    column: ColumnPolicy = _convert(settings, ColumnPolicy, where)
    _check_column(name, column)
    return column


def _check_column(name: str, column: ColumnPolicy) -> None:
    def refuse(problem: str, fix: str) -> UsageError:
        return UsageError(f'Column "{name}" {problem}.', fix)

    given = msgspec.to_builtins(column)
    for key in given:
        if column.role not in traits_of(ColumnPolicy)[key].roles:
            raise refuse(f'has role "{column.role}", which takes no "{key}"', "Remove the key, or change the role.")
    numbers = [*given.values(), *(column.bands if isinstance(column.bands, list) else [])]
    if any(isinstance(value, float) and not math.isfinite(value) for value in numbers):
        raise refuse("has a setting that is not a finite number", "Replace inf or nan.")
    if isinstance(column.step, int | float) and column.step <= 0:
        raise refuse(f"has step = {column.step}", 'Use a step above 0, or step = "exact".')
    if isinstance(column.step, str) and column.step not in STEP_WORDS:
        raise refuse(f'has step = "{column.step}"', f"Use a number, or one of: {', '.join(STEP_WORDS)}.")
    if column.step is not None and column.hierarchy:
        raise refuse("has both a step and a hierarchy", "On a hierarchy, min_level does the job of step.")
    if column.level is not None and given.keys() & {"min_level", "max_level"}:
        raise refuse("has both a fixed level and bounds on it", "Keep either level, or min_level and max_level.")
    if column.max_level is not None and (column.min_level or 0) > column.max_level:
        raise refuse("has min_level above max_level", "Lower min_level.")
    if isinstance(column.bands, list) and (not column.bands or column.bands != sorted(set(column.bands))):
        raise refuse("has band edges that do not rise", "List them in rising order, such as bands = [1000, 5000].")
    if set(column.missing) & set(column.harmless):
        raise refuse('lists a value under both "missing" and "harmless"', "Keep it in one of the two.")


def _check_whole(policy: Policy) -> None:
    if policy.table and policy.query:
        raise UsageError("The policy has both a table and a query.", "Keep one of them.")
    if not policy.having("quasi"):
        raise UsageError(
            "The policy has no quasi-identifier.",
            'Give role = "quasi" to the columns that an outsider could know, such as age, sex and postcode.',
        )
    if len(policy.having("person")) > 1:
        raise UsageError("The policy has more than one person column.", "Keep the one that identifies a person.")
    if len(policy.having("survey_weight")) > 1:
        raise UsageError("The policy has more than one survey weight.", "Keep the one that weights people.")
    if not policy.having("sensitive") and ((policy.l or 1) > 1 or policy.t is not None or policy.uses_buckets):
        raise UsageError(
            "l, t and the bucket methods protect sensitive columns, and the policy has none.",
            'Give role = "sensitive" to a column, or drop the setting.',
        )
    if policy.delta is not None and (policy.method, policy.effort) != ("kam-rct", "paper"):
        raise UsageError("delta belongs to kam-rct at effort paper.", "Add --effort paper, or drop delta.")
    for name in policy.key:
        if name in policy.having("keep", "sensitive"):
            raise UsageError(f'Column "{name}" is a key, which leads back to a source row.', "Do not release it.")
    for role, limit in (("quasi", limits.QUASI_COLUMNS), ("sensitive", limits.SENSITIVE_COLUMNS)):
        count = sum(column.role == role for column in policy.columns.values())
        if count > limit:
            raise UsageError(f"The policy has {count} {role} columns; the limit is {limit}.", "Leave some out.")
    for name in (policy.name or "", policy.schema):
        if len(name.encode()) > limits.NAME_BYTES:
            raise UsageError(f'"{name}" is longer than the {limits.NAME_BYTES} bytes of a name.', "Shorten it.")
    if policy.schema == "pganon":
        raise UsageError("The schema pganon is private to the catalog.", "Publish to another schema.")


def _check_population(policy: Policy) -> None:
    """Refuse keys that would protect nobody."""
    asked = policy.population
    if asked and (asked.table or asked.count) and not policy.population_models:
        raise UsageError("[population] describes a table, and asks nothing of it.", "Add k or max_presence to it.")
    if asked and asked.max_presence == 0:
        raise UsageError("No release can meet max_presence = 0.", "Raise it, as to 0.5.")
