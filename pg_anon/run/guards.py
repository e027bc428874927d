"""The guards, which read a sample of the source and refuse a policy that does not fit it."""

from pg_anon.db.connection import Connection
from pg_anon.db.source.coarsening import as_released, coarsen
from pg_anon.db.source.profile import draw_sample
from pg_anon.db.source.relation import Source
from pg_anon.policy.guards import judged_columns, refuse_unsafe
from pg_anon.policy.guards.people import could_be_person_key, is_personal_trait, rival_keys
from pg_anon.policy.model import Policy


def refuse_unsafe_policy(conn: Connection, source: Source, policy: Policy) -> None:
    """Raise a `UsageError` if a released column identifies or gives a quasi-identifier back, or if rows repeat people.

    Args:
        conn: A connection in a transaction, which may be read-only.
        source: The policy's source.
        policy: A policy that `validate_against` has passed.
    """
    coarsened = coarsen(conn, source, policy)  # This also refuses a step or hierarchy that does not suit its column.
    # A person column that is the table's own key counts rows, just as no person column does.
    person = None if [policy.person] == source.key else policy.person
    looks_for_people = not person and not policy.accept
    rivals = rival_keys(source.columns, person) if person and not policy.accept else []
    if not looks_for_people and not rivals and not judged_columns(policy):
        return
    names = [
        name
        for name, column in source.columns.items()
        if name in policy.columns
        or name in (*policy.key, *rivals)
        or column.unique
        or is_personal_trait(name, column.kind)
        or (looks_for_people and could_be_person_key(name, column.kind, column.type))
    ]
    sample = draw_sample(
        conn,
        as_released(source, coarsened),
        names,
        required=policy.columns,
        released={name: each.cell for name, each in coarsened.items()},
        missing={name: rule.missing for name, rule in policy.columns.items() if name not in coarsened},
    )
    refuse_unsafe(policy, sample, person)
