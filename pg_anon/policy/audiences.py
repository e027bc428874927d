"""The policy of an audience: its release's policy, with a higher k or l, fewer columns or coarser steps."""

from msgspec.structs import replace

from pg_anon import limits
from pg_anon.errors import UsageError, did_you_mean
from pg_anon.policy.model import DEFAULT_L, Policy
from pg_anon.policy.output import PARTS

ESTIMATES = "estimated"


def audience_policies(policy: Policy) -> list[Policy]:
    """A policy for each audience, named after its relation. It raises `UsageError` for one that cannot be."""
    return [_audience_policy(policy, name) for name in policy.audiences]


def _audience_policy(policy: Policy, name: str) -> Policy:
    audience = policy.audiences[name]

    def refuse(problem: str, fix: str) -> UsageError:
        return UsageError(f'Audience "{name}" {problem}.', fix)

    relation = f"{policy.name or ''}_{name}"
    if not name or name == ESTIMATES or name.endswith(f"_{ESTIMATES}") or len(relation.encode()) > limits.NAME_BYTES:
        raise refuse(f'cannot be published as "{relation}"', f'Choose a short name that does not end in "{ESTIMATES}".')
    released = policy.having(*PARTS)
    for column in [*audience.columns, *audience.steps]:
        if column not in released:
            raise refuse(f'names "{column}", which is not released', did_you_mean(column, released, "Leave it out."))
    for key, asked, least in (("k", audience.k, policy.k), ("l", audience.l, policy.l or DEFAULT_L)):
        if asked is not None and asked < least:
            raise refuse(
                f"has {key} = {asked}, below the release's {least}", "It can only merge the release's classes."
            )

    columns = {column: released[column] for column in audience.columns or released} | policy.having("person")
    for column, step in audience.steps.items():
        if column not in columns or columns[column].role != "quasi" or columns[column].hierarchy:
            raise refuse(f'has a step for "{column}"', "Only its quasi-identifiers that have no hierarchy take one.")
        columns[column] = replace(columns[column], step=step)
    if audience.l:
        columns |= {name: replace(rule, l=max(rule.l, audience.l)) for name, rule in columns.items() if rule.l}
    roles = {rule.role for rule in columns.values()}
    if "quasi" not in roles:
        raise refuse("has no quasi-identifier", "Add one to its columns.")
    if audience.l and "sensitive" not in roles:
        raise refuse("has an l but no sensitive column", "Add one to its columns, or drop l.")

    narrowed = replace(
        policy,
        name=relation,
        k=audience.k or policy.k,
        l=audience.l or policy.l,
        grant=audience.grant,
        columns=columns,
        audiences={},
    )
    if "sensitive" in roles:
        return narrowed
    # The bucket methods need a sensitive column, and an audience never runs its method anyway.
    method = "kam-rct" if policy.uses_buckets else policy.method
    return replace(narrowed, l=None, t=None, diversity=None, c=None, max_share=None, method=method)
