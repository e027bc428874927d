"""Installing the catalog, and keeping policies in it."""

from pg_anon.db.catalog import install, policies
from pg_anon.db.catalog.install import editing_catalog
from pg_anon.db.catalog.policies import PolicyInfo, StoredPolicy
from pg_anon.db.connection import Connection, Dsn, connect
from pg_anon.db.source.relation import open_source
from pg_anon.db.source.validation import validate_against
from pg_anon.errors import UsageError
from pg_anon.policy.model import Policy
from pg_anon.policy.overrides import changed
from pg_anon.policy.toml import PolicyLike, as_policy
from pg_anon.results.policy import DraftedPolicy
from pg_anon.run.choose import choose, draft_for, save_draft


def init(dsn: Dsn = None) -> bool:
    """Install or upgrade the catalog. False if it was already current."""
    with connect(dsn) as conn:
        return install.install(conn)


def init_sql() -> str:
    """The script that installs the catalog, for review or to run with psql."""
    return f"BEGIN;\n\n{install.script()}\nCOMMIT;\n"


def apply_policy(dsn: Dsn, policy: PolicyLike) -> StoredPolicy:
    """Store and approve a policy: a TOML file's path, a mapping with the same keys, or a `Policy`."""
    policy = as_policy(policy)
    if not policy.table and not (policy.query and policy.name):
        raise UsageError("The policy has no source.", 'Add table = "schema.table", or a query and a name.')
    with editing_catalog(dsn) as conn:
        return _approve(conn, policy)


def _approve(conn: Connection, policy: Policy) -> StoredPolicy:
    source = open_source(conn, policy.table, policy.query)
    validate_against(policy, source)
    if not policy.name and policies.exists(conn, source.default_name or ""):
        choose(conn, policy.table, None, source.default_name)  # refuses a name that another table's policy has
    return policies.save(
        conn, changed(policy, name=policy.name or source.default_name, table=source.table), approved=True
    )


def draft_policy(
    dsn: Dsn = None,
    *,
    table: str | None = None,
    query: str | None = None,
    name: str | None = None,
    k: int | None = None,
    l: int | None = None,
) -> DraftedPolicy:
    """Draft a policy and save it unapproved, in place of any earlier draft."""
    if not table and not query:
        raise UsageError("Nothing says what to draft a policy for.", "Give --table, or --query and --name.")
    with editing_catalog(dsn) as conn:
        name = choose(conn, table, query, name).name
        if policies.exists(conn, name) and policies.load(conn, name).approved:
            raise UsageError(f'Policy "{name}" is already approved.', "Drop it first, or draft under another --name.")
        policy, drafted = draft_for(conn, open_source(conn, table, query), query, name, k, l)
        return DraftedPolicy(save_draft(conn, policy, drafted.hierarchies).policy, drafted.left_out)


def approve_policy(dsn: Dsn, name: str) -> StoredPolicy:
    with editing_catalog(dsn) as conn:
        return _approve(conn, policies.load(conn, name).policy)


def get_policy(dsn: Dsn, name: str) -> StoredPolicy:
    with install.open_catalog(dsn) as conn:
        return policies.load(conn, name)


def list_policies(dsn: Dsn = None) -> list[PolicyInfo]:
    with install.open_catalog(dsn) as conn:
        return policies.describe_all(conn)


def drop_policy(dsn: Dsn, name: str) -> None:
    """Its release and its ledger stay."""
    with editing_catalog(dsn) as conn:
        policies.drop(conn, name)
