"""Which changes to its policy a series can take. Those that it cannot are refused before the long work."""

import tomllib
from typing import Any, cast

from pg_anon.columns import ORDERED, Kind
from pg_anon.db.connection import Connection
from pg_anon.db.release import grants, series
from pg_anon.db.release.series import SeriesHead
from pg_anon.db.source.relation import Source
from pg_anon.errors import SeriesError
from pg_anon.hierarchy.kinds import Hierarchy, Prefixes, Tree
from pg_anon.policy.model import ColumnPolicy, Policy
from pg_anon.policy.output import averaged_columns
from pg_anon.policy.overrides import is_stricter, rounds_otherwise
from pg_anon.policy.traits import traits_of
from pg_anon.policy.validation import parse_policy
from pg_anon.run.choose import load_hierarchies

FIXED_KEYS = [key for key, traits in traits_of(Policy).items() if traits.fixed_in_series]
WIDER_KINDS = {("quasi integer", "quasi decimal"), ("quasi integer", "quasi float")}


def last_policy(head: SeriesHead) -> Policy:
    """The policy as the series' latest release ran it."""
    return parse_policy(tomllib.loads(head.policy))


def quasi_kinds(head: SeriesHead) -> dict[str, Kind]:
    """The kind of each quasi-identifier of the latest release. Those that are not numbers or dates count as text."""
    described = {name: text.split() for name, text in head.signature["columns"].items()}
    return {name: cast(Kind, [*words, "text"][1]) for name, words in described.items() if words[0] == "quasi"}


def judge_policy(conn: Connection, policy: Policy, source: Source) -> list[str]:
    """What a policy that is about to be approved will do to the series of its name. See `judge_changes`."""
    head = series.head(conn, policy.name or "")
    if not head:
        return []
    # A missing role would otherwise stop the next release, which may run unattended.
    grants.require_roles(conn, [*policy.grant, *(role for each in policy.audiences.values() for role in each.grant)])
    hierarchies, _ = load_hierarchies(conn, policy)
    return judge_changes(head, policy, source, signature(policy, source, hierarchies, head))


def signature(
    policy: Policy, source: Source, hierarchies: dict[str, Hierarchy], head: SeriesHead | None
) -> dict[str, Any]:
    """What a series stores about its policy and source, to judge the next release by."""
    columns = {}
    for name, rule in policy.columns.items():
        columns[name] = str(rule.role)
        if rule.role == "quasi" and (kind := source.columns[name].kind) in ORDERED:
            on_tree = isinstance(hierarchies.get(rule.hierarchy or ""), Tree | Prefixes)
            columns[name] += f" {kind}{' on a tree' if on_tree else ''}"
    key = ", ".join(f"{name} ({source.columns[name].kind})" for name in source.key_under(policy))
    dropped = dict(head.signature.get("dropped", {})) if head else {}
    if head:
        staying = policy.former_names(head.signature["columns"]).values()
        dropped |= {name: was.split()[0] for name, was in head.signature["columns"].items() if name not in staying}
    return {name: getattr(policy, name) for name in FIXED_KEYS} | {
        "key": key or "none",
        "columns": columns,
        "dropped": dropped,
    }


def judge_changes(head: SeriesHead, policy: Policy, source: Source, now: dict[str, Any]) -> list[str]:
    """Say what each change to the policy will do to the series, or refuse if it cannot take one.

    Args:
        head: The series.
        policy: Today's.
        source: Today's.
        now: Their `signature`.
    """
    earlier, before = head.signature, last_policy(head)
    former_names = policy.former_names(before.columns)
    dropped = [name for name in before.columns if name not in former_names.values()]

    def refuse(change: str, fix: str) -> SeriesError:
        return SeriesError(f'The series "{head.name}" cannot take this change: {change}.', fix)

    for key in FIXED_KEYS:
        if earlier[key] != now[key]:
            raise refuse(f"its {key} was {earlier[key]} and is {now[key]}", "Put the policy back.")
    if earlier["key"] != now["key"] and head.store is None:
        names = ", ".join(f'"{part.rpartition(" (")[0]}"' for part in earlier["key"].split(", "))
        fix = "Publish once with no key." if earlier["key"] == "none" else f"Add key = [{names}] to the policy."
        raise refuse(f"its key was {earlier['key']} and is {now['key']}", fix)

    for name in averaged_columns(policy):
        if former_names.get(name) not in averaged_columns(before):
            raise refuse(
                f'it shows no class means of "{name}", and new ones could be compared with any that it showed before',
                "Leave out the mean or the survey weight.",
            )

    effects = [f'Column "{name}" is dropped.' for name in dropped]
    for name, rule in policy.columns.items():
        if name in former_names:
            was, kind = earlier["columns"][former_names[name]], now["columns"][name]
            if was != kind and (was, kind) not in WIDER_KINDS:
                fix = "Put it back, or drop the column. If its type changed, cast it to the earlier one in a query."
                raise refuse(f'column "{name}" was {was} and is {kind}', fix)
            effects += _changed_column(name, former_names[name], before.columns[former_names[name]], rule, refuse)
            continue
        if (role := now["dropped"].get(name, rule.role)) != rule.role and "person" not in (role, rule.role):
            raise refuse(
                f'column "{name}" was released as {role}, and is {rule.role}', "Keep its role, or leave it out."
            )
        vanished = [old for old in dropped if old not in source.columns and before.columns[old].role == rule.role]
        if vanished and rule.role in ("sensitive", "keep"):
            raise refuse(
                f'column "{vanished[0]}" is gone and "{name}" is new, and showing it anew could expose who has changed',
                f'If it was renamed, add renamed_from = "{vanished[0]}". If not, publish once without either.',
            )
        effects.append(_added_column(name, rule, policy, name in now["dropped"], refuse))
    effects += _changed_audiences(head.name, before, policy)
    if is_stricter(policy, before):
        effects.append("The requirement changes. Classes that fall short of it merge, and none is ever split.")
    if policy.outdated != before.outdated:
        effects.append(f'From now on outdated = "{policy.outdated}". Values that are already withheld stay so.')
    return effects


def _changed_audiences(name: str, before: Policy, policy: Policy) -> list[str]:
    added = [each for each in policy.audiences if each not in before.audiences]
    dropped = [each for each in before.audiences if each not in policy.audiences]
    return [
        *(f'Audience "{each}" is added. The next release publishes it as "{name}_{each}".' for each in added),
        *(f'Audience "{each}" is dropped. The next release removes "{name}_{each}".' for each in dropped),
    ]


def _changed_column(name: str, former: str, before: ColumnPolicy, rule: ColumnPolicy, refuse: Any) -> list[str]:
    effects = [f'Column "{former}" is renamed to "{name}".'] if former != name else []
    if before.mean and not rule.mean:
        effects.append(f'The mean of "{name}" is dropped, and cannot return to this series.')
    if not rounds_otherwise(rule, before):
        return effects
    if rule.role != "quasi":
        raise refuse(
            f'the {rule.role} column "{name}" is rounded in another way, so that nearly all its values would change',
            "Put it back, or drop the column.",
        )
    return [*effects, f'The labels of "{name}" widen where its new settings ask for that. None narrows.']


def _added_column(name: str, rule: ColumnPolicy, policy: Policy, was_dropped: bool, refuse: Any) -> str:
    if rule.role == "quasi":
        if rule.level is not None or rule.max_level is not None:
            raise refuse(f'the classes were formed without "{name}", so no level can bind it', "Use min_level alone.")
        if policy.method == "full-domain" and rule.min_level is None:
            raise refuse(f'full-domain has chosen its levels, and has none for "{name}"', "Give it a min_level.")
        return f'Column "{name}" is added, as one label over each existing class.'
    if rule.role not in ("sensitive", "keep"):
        return f'Column "{name}" is added, and is not released.'
    if was_dropped:
        return f'Column "{name}" returns. It is NULL in the rows that have shown it before.'
    return f'Column "{name}" is added. It is NULL wherever showing it in an existing row could expose someone.'
