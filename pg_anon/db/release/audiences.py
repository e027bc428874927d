"""The audiences' rows in the release log. Each points to the main release that it was made from."""

from typing import Any

from pg_anon.db.catalog import log
from pg_anon.db.connection import Connection, values
from pg_anon.policy.model import Policy


def add(conn: Connection, main: int, number: int, policy: Policy, requirement: dict[str, Any]) -> int:
    """Log an audience's release under the stored policy of the main release, and return its id."""
    query = "SELECT fresh, policy_name, policy_version, hierarchy_versions FROM pganon.release WHERE id = $1"
    [(fresh, policy_name, policy_version, versions)] = conn.execute(query, [main]).fetchall()
    release = log.add(
        conn, policy.name or "", number, fresh, policy_name, policy_version, policy, versions, requirement
    )
    conn.execute("UPDATE pganon.release SET made_from = $2 WHERE id = $1", [release, main])
    return release


def history(conn: Connection, series: str, name: str) -> list[log.LogEntry]:
    """The releases of the audience `name` since the series began, oldest first."""
    query = """SELECT audience.id FROM pganon.release audience JOIN pganon.release main ON main.id = audience.made_from
               JOIN pganon.series s ON s.name = main.name WHERE s.name = $1 AND main.id >= s.first"""
    in_series = set(values(conn, query, series))
    return [entry for entry in log.entries(conn, name) if entry.id in in_series]
