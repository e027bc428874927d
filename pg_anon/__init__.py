"""Publish verified k-anonymous views from PostgreSQL.

Each name is imported on first use, so that the command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pg_anon.api.anonymize import anonymize as anonymize
    from pg_anon.api.erase import erase as erase
    from pg_anon.api.export import export as export
    from pg_anon.api.hierarchies import build_hierarchy as build_hierarchy
    from pg_anon.api.hierarchies import drop_hierarchy as drop_hierarchy
    from pg_anon.api.hierarchies import export_hierarchy as export_hierarchy
    from pg_anon.api.hierarchies import get_hierarchy as get_hierarchy
    from pg_anon.api.hierarchies import import_hierarchy as import_hierarchy
    from pg_anon.api.hierarchies import list_hierarchies as list_hierarchies
    from pg_anon.api.hierarchies import save_hierarchy as save_hierarchy
    from pg_anon.api.plan import plan as plan
    from pg_anon.api.policies import apply_policy as apply_policy
    from pg_anon.api.policies import approve_policy as approve_policy
    from pg_anon.api.policies import draft_policy as draft_policy
    from pg_anon.api.policies import drop_policy as drop_policy
    from pg_anon.api.policies import get_policy as get_policy
    from pg_anon.api.policies import init as init
    from pg_anon.api.policies import init_sql as init_sql
    from pg_anon.api.policies import list_policies as list_policies
    from pg_anon.api.policies import review_policy as review_policy
    from pg_anon.api.publish import publish as publish
    from pg_anon.api.releases import releases as releases
    from pg_anon.api.releases import verify as verify
    from pg_anon.api.releases import withdraw as withdraw
    from pg_anon.api.report import report as report
    from pg_anon.api.worker import worker as worker
    from pg_anon.errors import DatabaseError as DatabaseError
    from pg_anon.errors import PgAnonError as PgAnonError
    from pg_anon.errors import PrivacyError as PrivacyError
    from pg_anon.errors import UsageError as UsageError
    from pg_anon.hierarchy.kinds import Bands as Bands
    from pg_anon.hierarchy.kinds import Dates as Dates
    from pg_anon.hierarchy.kinds import Prefixes as Prefixes
    from pg_anon.hierarchy.kinds import Tree as Tree
    from pg_anon.policy.model import ColumnPolicy as ColumnPolicy
    from pg_anon.policy.model import Policy as Policy
    from pg_anon.results.checks import Verification as Verification
    from pg_anon.results.release import Release as Release

_NAMES = {
    "api.policies": "init init_sql apply_policy approve_policy draft_policy drop_policy get_policy list_policies "
    "review_policy",
    "api.erase": "erase",
    "api.export": "export",
    "api.anonymize": "anonymize",
    "api.hierarchies": "build_hierarchy drop_hierarchy export_hierarchy get_hierarchy import_hierarchy "
    "list_hierarchies save_hierarchy",
    "api.plan": "plan",
    "api.publish": "publish",
    "api.releases": "releases verify withdraw",
    "api.report": "report",
    "results.checks": "Verification",
    "results.release": "Release",
    "api.worker": "worker",
    "errors": "DatabaseError PgAnonError PrivacyError UsageError",
    "hierarchy.kinds": "Bands Dates Prefixes Tree",
    "policy.model": "ColumnPolicy Policy",
}
_MODULE_OF = {name: module for module, names in _NAMES.items() for name in names.split()}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'pg_anon' has no attribute {name!r}")
    return getattr(import_module(f"pg_anon.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_MODULE_OF)
