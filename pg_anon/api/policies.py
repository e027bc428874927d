"""Installing the catalog, and keeping policies in it."""

from dataclasses import replace

from pg_anon.db.catalog import install, policies
from pg_anon.db.catalog.install import editing_catalog
from pg_anon.db.catalog.policies import PolicyInfo, StoredPolicy
from pg_anon.db.connection import Connection, Dsn, connect
from pg_anon.db.population import open_population
from pg_anon.db.source.profile import draw_sample
from pg_anon.db.source.relation import open_source
from pg_anon.db.source.validation import validate_against
from pg_anon.errors import UsageError
from pg_anon.policy.audiences import audience_policies
from pg_anon.policy.draft import draft, drafted_hierarchies
from pg_anon.policy.model import Policy
from pg_anon.policy.overrides import changed
from pg_anon.policy.toml import PolicyLike, as_policy
from pg_anon.results.policy import DraftedPolicy
from pg_anon.run.choose import add_hierarchies, choose, draft_for, load_hierarchies, save_draft
from pg_anon.run.continuity import judge_policy
from pg_anon.run.guards import refuse_unsafe_policy


def init(dsn: Dsn = None, *, replicated: bool = False) -> bool:
    """Install or upgrade the catalog. Returns False if it was already current.

    Args:
        dsn: A connection string or a SQLAlchemy Engine. By default, libpq's environment decides.
        replicated: Install although a publication would send the catalog to its subscribers.
    """
    with connect(dsn) as conn:
        return install.install(conn, replicated=replicated)


def init_sql(*, replicated: bool = False) -> str:
    """The script that installs the catalog, for review or to run with psql. `replicated` is as for `init`."""
    return f"BEGIN;\n\n{install.script(replicated=replicated)}\nCOMMIT;\n"


def apply_policy(dsn: Dsn, policy: PolicyLike, *, fresh: bool = False) -> StoredPolicy:
    """Store and approve a policy, unless it does not fit the data, or its running series cannot take the change.

    Args:
        dsn: The database, as for `init`.
        policy: A TOML file's path, a mapping with the same keys, or a `Policy`.
        fresh: Store a change that the series cannot take. The next `publish` then needs `fresh` too.
    """
    policy = as_policy(policy)
    if not policy.table and not (policy.query and policy.name):
        raise UsageError("The policy has no source.", 'Add table = "schema.table", or a query and a name.')
    with editing_catalog(dsn) as conn:
        return _approve(conn, policy, fresh=fresh)


def _approve(conn: Connection, policy: Policy, *, fresh: bool) -> StoredPolicy:
    source = open_source(conn, policy.table, policy.query)
    validate_against(policy, source)
    add_hierarchies(conn, drafted_hierarchies(rule.hierarchy for rule in policy.columns.values()))
    refuse_unsafe_policy(conn, source, policy)
    if not policy.name and policies.exists(conn, source.default_name or ""):
        # This refuses a name that another table's policy has.
        choose(conn, policy.table, None, source.default_name)
    policy = changed(policy, name=policy.name or source.default_name, table=source.table)
    audience_policies(policy)  # This refuses an audience that cannot be.
    if policy.population and (population := open_population(conn, policy, source, load_hierarchies(conn, policy)[0])):
        policy = population.qualified_policy
    effects = [] if fresh else judge_policy(conn, policy, source)
    return replace(policies.save(conn, policy, approved=True), effects=effects)


def draft_policy(
    dsn: Dsn = None,
    *,
    table: str | None = None,
    query: str | None = None,
    name: str | None = None,
    k: int | None = None,
    l: int | None = None,
) -> DraftedPolicy:
    """Draft a policy and save it unapproved, in place of any earlier draft.

    Args:
        dsn: The database, as for `init`.
        table: The source, named as in psql.
        query: One SELECT, in place of a table.
        name: The policy's name. It defaults to the table's, and a query needs one.
        k: The fewest people in a class; 10 by default.
        l: The fewest values of each sensitive column in a class; 2 by default.
    """
    if not table and not query:
        raise UsageError("Nothing says what to draft a policy for.", "Give --table, or --query and --name.")
    with editing_catalog(dsn) as conn:
        name = choose(conn, table, query, name).name
        if policies.exists(conn, name) and policies.load(conn, name).approved:
            raise UsageError(f'Policy "{name}" is already approved.', "Drop it first, or draft under another --name.")
        policy, drafted = draft_for(conn, open_source(conn, table, query), query, name, k, l)
        return DraftedPolicy(save_draft(conn, policy, drafted.hierarchies).policy, drafted.left_out, drafted.suggested)


def review_policy(dsn: Dsn, name: str) -> DraftedPolicy:
    """The stored policy called `name`, with what a draft would say about each column that it does not list."""
    with install.open_catalog(dsn) as conn, conn.transaction(force_rollback=True):
        policy = policies.load(conn, name).policy
        drafted = draft(draw_sample(conn, open_source(conn, policy.table, policy.query)), policy.l)
    for column, settings in list(drafted.columns.items()):
        drafted.suggest(column, settings, settings["note"])
    left_out = {column: reason for column, reason in drafted.left_out.items() if column not in policy.columns}
    suggested = {column: settings for column, settings in drafted.suggested.items() if column in left_out}
    return DraftedPolicy(policy, left_out, suggested)


def approve_policy(dsn: Dsn, name: str, *, fresh: bool = False) -> StoredPolicy:
    """Approve the draft called `name` as it is. The refusals, and `fresh`, are those of `apply_policy`."""
    with editing_catalog(dsn) as conn:
        return _approve(conn, policies.load(conn, name).policy, fresh=fresh)


def get_policy(dsn: Dsn, name: str) -> StoredPolicy:
    """The policy called `name`, with its version and whether it is approved."""
    with install.open_catalog(dsn) as conn:
        return policies.load(conn, name)


def list_policies(dsn: Dsn = None) -> list[PolicyInfo]:
    """A summary of each policy, by name."""
    with install.open_catalog(dsn) as conn:
        return policies.describe_all(conn)


def drop_policy(dsn: Dsn, name: str) -> None:
    """Drop the policy called `name`. Its release and its ledger stay."""
    with editing_catalog(dsn) as conn:
        policies.drop(conn, name)
