"""Finding the policy that a table, query or name stands for, and drafting one where there is none."""

from dataclasses import dataclass

from pg_anon.db.catalog import hierarchies, policies
from pg_anon.db.connection import Connection
from pg_anon.db.release import publication
from pg_anon.db.source.profile import draw_sample
from pg_anon.db.source.relation import Source, find_table, is_key, lookup_table, table_name
from pg_anon.errors import UsageError
from pg_anon.hierarchy.kinds import Hierarchy
from pg_anon.policy.draft import Draft, draft, refuse_if_useless
from pg_anon.policy.model import DEFAULT_K, Policy
from pg_anon.policy.validation import parse_policy

MOST_KEYS_TRIED = 3


@dataclass(frozen=True)
class Choice:
    """The release that a command means, and its policy."""

    name: str
    policy_name: str | None  # This is None where a policy is yet to be drafted.


def choose(conn: Connection, table: str | None, query: str | None, name: str | None) -> Choice:
    """The release and policy that --table, --query and --name stand for. An ambiguous choice is refused."""
    if table and query:
        raise UsageError("There is both a table and a query.", "Give either --table or --query.")
    if not table and not name:
        raise UsageError("Nothing says what to publish.", "Give --table, or --name (which --query needs too).")
    if name and not table and not query:
        published = publication.find(conn, name)
        policy_name = published.policy_name if published and not policies.exists(conn, name) else name
        policies.require(conn, policy_name)
        return Choice(name, policy_name)

    oid = find_table(conn, table) if table else None
    sources = {info.name: info for info in policies.describe_all(conn)}
    matching = [
        info.name
        for info in sources.values()
        if (lookup_table(conn, info.source) == oid if oid else _same_query(info.source, query or ""))
    ]
    wanted = name or (table_name(conn, oid) if oid else "")
    if wanted in matching:
        return Choice(wanted, wanted)
    if wanted in sources and (name or not matching):
        raise UsageError(
            f'The name "{wanted}" belongs to a policy over {sources[wanted].source}.',
            "Choose another --name, or change that policy.",
        )
    usable = [each for each in matching if sources[each].approved or not name]
    if len(usable) > 1:
        raise UsageError(f"Several policies read this source: {', '.join(usable)}.", "Choose one with --name.")
    return Choice(name or usable[0], usable[0]) if usable else Choice(wanted, None)


def _same_query(one: str, other: str) -> bool:
    return one.strip(" \t\r\n;") == other.strip(" \t\r\n;")


def draft_for(
    conn: Connection, source: Source, query: str | None, name: str, k: int | None, l: int | None
) -> tuple[Policy, Draft]:
    """A drafted policy, and the draft that it was made from. Nothing is saved.

    Args:
        conn: A connection in a transaction, which may be read-only.
        source: What to draft a policy for.
        query: The source's query, if it is one.
        name: The policy's name.
        k: The policy's k, or None for the default. It has no say in the choice of columns.
        l: The policy's l, or None for the default.
    """
    asked = {"name": name, "table": source.table, "query": query, "k": DEFAULT_K if k is None else k}
    # A bad k or name is refused before the source is read.
    bare = parse_policy(asked | {"columns": {"any": {"role": "quasi"}}})
    sample = draw_sample(conn, source)
    drafted = draft(sample, l)
    refuse_if_useless(drafted, sample, bare.k, l)
    possible_keys = [] if source.key else drafted.possible_keys[:MOST_KEYS_TRIED]
    key = next(([column] for column in possible_keys if is_key(conn, source, [column])), [])
    return parse_policy(asked | {"l": l, "key": key, "estimates": True, "columns": drafted.columns}), drafted


def save_draft(conn: Connection, policy: Policy, new_hierarchies: dict[str, Hierarchy]) -> policies.StoredPolicy:
    """Store the policy unapproved, with the hierarchies that it needs."""
    add_hierarchies(conn, new_hierarchies)
    return policies.save(conn, policy, approved=False)


def add_hierarchies(conn: Connection, wanted: dict[str, Hierarchy]) -> None:
    """Store those whose names are not taken."""
    for name in wanted.keys() - set(hierarchies.names(conn)):
        hierarchies.save(conn, name, wanted[name])


def load_hierarchies(conn: Connection, policy: Policy) -> tuple[dict[str, Hierarchy], dict[str, int]]:
    """The hierarchies that a policy names, and their versions."""
    loaded = {
        name: hierarchies.load(conn, name)
        for name in {rule.hierarchy or "" for rule in policy.columns.values()}
        if name
    }
    return {name: each[0] for name, each in loaded.items()}, {name: each[1] for name, each in loaded.items()}
