"""Copies of a policy: under a run's flags, or without what a reader must not see."""

from collections.abc import Collection
from typing import Any

from msgspec.structs import replace

from pg_anon.errors import UsageError
from pg_anon.policy.model import DEFAULT_L, ColumnPolicy, Policy
from pg_anon.policy.privacy import models_of
from pg_anon.policy.traits import traits_of
from pg_anon.policy.validation import parse_policy


def changed(policy: Policy, **settings: Any) -> Policy:
    """A validated copy with the settings, named as in TOML, that are not None."""
    given = {key: value for key, value in settings.items() if value is not None}
    if (given.get("method", policy.method), given.get("effort", policy.effort)) != (policy.method, policy.effort):
        # delta belongs to one method at one effort.
        given.setdefault("delta", None)
    return parse_policy(policy.to_dict() | given)


def tightened(policy: Policy, **flags: Any) -> Policy:
    """A copy with a stricter requirement, also in each column that has its own. A looser one is refused."""
    settings = policy.to_dict()
    if policy.uses_buckets:
        # Otherwise --method could trade the bucket methods' stricter default for a looser one.
        settings.setdefault("diversity", "frequency")
    implied = {"l": DEFAULT_L} if policy.having("sensitive") else {}
    for key, wanted in flags.items():
        if wanted is None:
            continue
        stricter = traits_of(Policy)[key].stricter
        assert stricter, f"{key} cannot be tightened"
        current = settings.get(key, implied.get(key))
        if current is not None and stricter(current, wanted) != wanted:
            raise UsageError(
                f"--{key} would loosen the approved policy, which has {key} = {current}.",
                "Flags may only tighten it. Change the policy itself with `pg-anon policy apply`.",
            )
        settings[key] = wanted
        for column in settings["columns"].values():
            if key in column:
                column[key] = stricter(column[key], wanted)
    return parse_policy(settings)


def is_stricter(policy: Policy, earlier: Policy) -> bool:
    """Might a class that met the earlier policy's requirement fall short of this one's?"""
    if policy.k > earlier.k or policy.person != earlier.person or policy.population_models != earlier.population_models:
        return True
    shared = policy.having("sensitive").keys() & earlier.having("sensitive")
    return any(models_of(policy.sensitive(name)) != models_of(earlier.sensitive(name)) for name in shared)


def rounds_otherwise(rule: ColumnPolicy, earlier: ColumnPolicy) -> bool:
    """Do two rules differ in how finely they show a column?"""
    keys = "hierarchy", "step", "top", "bottom", "level", "min_level"
    return any(getattr(rule, key) != getattr(earlier, key) for key in keys)


def for_classes(policy: Policy, added: Collection[str], is_adopted: bool) -> Policy:
    """The policy without the parts that bind each new cohort of a series, but not its older classes.

    Args:
        policy: Today's.
        added: The sensitive columns that joined the series late. A whole class may withhold those.
        is_adopted: Did the series begin before there was a `max_share`?
    """
    columns = {name: rule for name, rule in policy.columns.items() if name not in added}
    if is_adopted:
        columns |= {name: replace(rule, max_share=1) for name, rule in columns.items() if rule.role == "sensitive"}
    return replace(policy, columns=columns)


def without(policy: Policy, *keys: str) -> Policy:
    """A copy in which these keys, of the policy or of its columns, have their defaults."""
    settings = policy.to_dict()
    for part in (settings, *settings["columns"].values()):
        for key in keys:
            part.pop(key, None)
    return parse_policy(settings)


def redacted(policy: Policy) -> Policy:
    """A copy with no setting that could hold a value from the source."""
    traits = [*traits_of(Policy).items(), *traits_of(ColumnPolicy).items()]
    return without(policy, *(key for key, each in traits if each.quotes_source))
