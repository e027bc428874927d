"""What would break a series is refused before the long work."""

from typing import Any

from pg_anon.columns import ORDERED
from pg_anon.db.connection import Connection, lock
from pg_anon.db.release import ledger
from pg_anon.db.release.publication import Publication
from pg_anon.db.source.relation import Source
from pg_anon.errors import SeriesError, UsageError
from pg_anon.hierarchy.kinds import Hierarchy, Prefixes, Tree
from pg_anon.policy.model import Policy


def signature(policy: Policy, source: Source, hierarchies: dict[str, Hierarchy]) -> dict[str, Any]:
    """What must stay the same throughout a series."""
    columns = {}
    for name, rule in policy.columns.items():
        kind, columns[name] = source.columns[name].kind, str(rule.role)
        if rule.role == "quasi" and kind in ORDERED:
            on_tree = isinstance(hierarchies.get(rule.hierarchy or ""), Tree | Prefixes)
            columns[name] += f" {kind}{' on a tree' if on_tree else ''}"
    # The ledger knows a row by how its key prints.
    key = ", ".join(f"{name} ({source.columns[name].kind})" for name in source.key_under(policy))
    return {"method": policy.method, "key": key or "none", "columns": columns}


def refuse_other_signature(name: str, earlier: dict[str, Any], now: dict[str, Any]) -> None:
    changes = [f"its {it} was {earlier[it]} and is {now[it]}" for it in ("method", "key") if earlier[it] != now[it]]
    for column in sorted(earlier["columns"].keys() | now["columns"].keys()):
        if (was := earlier["columns"].get(column)) != now["columns"].get(column):
            changes.append(f'column "{column}" was {was or "left out"} and is {now["columns"].get(column, "left out")}')
    if changes:
        raise SeriesError(
            f'This release cannot continue the series "{name}", and the two could be intersected: '
            f"{'; '.join(changes)}.",
            "Put the policy back. If the table changed, give the policy a query with the earlier names and types.",
        )


def refuse_second_series(conn: Connection, name: str, source: Source, read_before: list[str]) -> None:
    added = {oid: relation for oid, relation in source.relations.items() if relation not in read_before}
    for relation in added.values():  # or two first releases at once would each miss the other
        lock(conn, f"source {relation}")
    if other := ledger.other_series_over(conn, name, added, read_before):
        raise SeriesError(
            f'The release "{other}" reads the same rows, and two groupings of them can be intersected.',
            f'Publish "{other}" again instead.',
        )


def refuse_unsafe_preview(name: str, policy: Policy, before: Publication | None) -> None:
    approve = f"Review it with `pg-anon policy show {name}`, then run `pg-anon policy approve {name}`."
    if policy.grant:
        raise UsageError("A preview cannot be granted: its policy is not approved.", approve)
    if before and not before.preview and not before.withdrawn:
        raise UsageError(f'The policy is not approved, and a preview would replace the release "{name}".', approve)
