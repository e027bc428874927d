"""Finding the policy that a table, query or name stands for, and drafting one where there is none."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from pg_anon.db.catalog import hierarchies, policies
from pg_anon.db.connection import Connection
from pg_anon.db.release import publication
from pg_anon.db.source.relation import Source, find_table, is_key, lookup_table, table_name
from pg_anon.errors import UsageError
from pg_anon.hierarchy.kinds import Hierarchy
from pg_anon.policy.model import DEFAULT_K, Policy
from pg_anon.policy.validation import parse_policy

if TYPE_CHECKING:
    from pg_anon.policy.draft import Draft

MOST_KEYS_TRIED = 3


@dataclass(frozen=True)
class Choice:
    name: str  # of the release
    policy_name: str | None  # None where a policy is yet to be drafted


def choose(conn: Connection, table: str | None, query: str | None, name: str | None) -> Choice:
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
) -> tuple[Policy, "Draft"]:
    """Saves nothing."""
    from pg_anon.db.source.profile import profile
    from pg_anon.policy.draft import draft

    asked = {"name": name, "table": source.table, "query": query, "k": DEFAULT_K if k is None else k}
    bare = parse_policy(asked | {"columns": {"any": {"role": "quasi"}}})  # bad flags are refused before the sampling
    drafted = draft(profile(conn, source), bare.k, l)
    possible_keys = [] if source.key else drafted.possible_keys[:MOST_KEYS_TRIED]
    key = next(([column] for column in possible_keys if is_key(conn, source, [column])), [])
    return parse_policy(asked | {"l": l, "key": key, "columns": drafted.columns}), drafted


def save_draft(conn: Connection, policy: Policy, new_hierarchies: dict[str, Hierarchy]) -> policies.StoredPolicy:
    for name in new_hierarchies.keys() - set(hierarchies.names(conn)):
        hierarchies.save(conn, name, new_hierarchies[name])
    return policies.save(conn, policy, approved=False)


def load_hierarchies(conn: Connection, policy: Policy) -> tuple[dict[str, Hierarchy], dict[str, int]]:
    """The hierarchies that a policy names, and their versions."""
    loaded = {
        name: hierarchies.load(conn, name)
        for name in {rule.hierarchy or "" for rule in policy.columns.values()}
        if name
    }
    return {name: each[0] for name, each in loaded.items()}, {name: each[1] for name, each in loaded.items()}
