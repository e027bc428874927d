"""pg-anon init and pg-anon policy."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import pg_anon
from pg_anon.cli import options
from pg_anon.cli.output import print_json, print_table
from pg_anon.errors import PgAnonError, UsageError
from pg_anon.policy.toml import policy_toml, review_toml

if TYPE_CHECKING:
    from pg_anon.db.catalog.policies import StoredPolicy
    from pg_anon.results.policy import DraftedPolicy

fresh_option = click.option(
    "--fresh", is_flag=True, help="Store a change that the series cannot take; the next publish then needs --fresh."
)


@click.command(cls=options.Command)
@click.option("--sql", is_flag=True, help="Print the installation script, and connect to nothing.")
@click.option("--replicated", is_flag=True, help="Install although a publication would replicate the catalog.")
@options.common
def init(dsn: str | None, as_json: bool, sql: bool, replicated: bool) -> None:
    """Install or upgrade the catalog. The other commands do so on first use.

    \b
    Example:
      pg-anon init --sql > install.sql
    """
    if sql:
        script = pg_anon.init_sql(replicated=replicated)
        return print_json({"sql": script}) if as_json else click.echo(script, nl=False)
    changed = pg_anon.init(dsn, replicated=replicated)
    if as_json:
        return print_json({"changed": changed})
    return click.echo(
        "Installed or upgraded the catalog in schema pganon." if changed else "The catalog is up to date."
    )


@click.group(cls=options.Group)
def policy() -> None:
    """Say what to release from a table, and how well to protect it.

    \b
    Example:
      pg-anon policy draft --table patients > patients.toml
      pg-anon policy apply patients.toml
    """


@policy.command()
@click.argument("file", type=click.Path())
@fresh_option
@options.common
def apply(dsn: str | None, as_json: bool, file: str, fresh: bool) -> None:
    """Store and approve the policy in a TOML file.

    \b
    Example:
      pg-anon policy apply patients.toml
    """
    _print_approval(pg_anon.apply_policy(dsn, file, fresh=fresh), as_json)


@policy.command()
@options.source_options
@click.option("--k", type=int, metavar="K", help="The fewest people in a class. Default: 10.")
@options.l_option
@options.common
def draft(dsn: str | None, as_json: bool, **settings: Any) -> None:
    """Draft a policy from names, types, constraints and the data, and save it unapproved.

    \b
    Example:
      pg-anon policy draft --table patients --k 11 > patients.toml
    """
    (print_json if as_json else print_draft)(pg_anon.draft_policy(dsn, **settings))


@policy.command()
@click.argument("name")
@options.common
def show(dsn: str | None, as_json: bool, name: str) -> None:
    """Print a policy in the form that `policy apply` reads.

    \b
    Example:
      pg-anon policy show patients > patients.toml
    """
    stored = pg_anon.get_policy(dsn, name)
    if as_json:
        print_json(stored)
    else:
        click.echo(f"# Version {stored.version}, {'approved' if stored.approved else 'a draft'}.")
        click.echo(policy_toml(stored.policy), nl=False)


@policy.command()
@click.argument("name")
@fresh_option
@options.common
def edit(dsn: str | None, as_json: bool, name: str, fresh: bool) -> None:
    """Open a policy in $EDITOR, with its source's other columns as comments. Saving a change approves it.

    \b
    Example:
      pg-anon policy edit patients
    """
    review = pg_anon.review_policy(dsn, name)
    before = review_toml(review.policy, review.left_out, review.suggested).encode()
    with tempfile.NamedTemporaryFile(prefix="pg-anon-", suffix=".toml", delete=False) as file:
        file.write(before)
    path = Path(file.name)
    try:
        click.edit(filename=file.name)
    except click.ClickException:
        raise UsageError("The editor failed, so nothing was changed.", f"Check $EDITOR. The file is {path}.") from None
    if path.read_bytes() == before:
        path.unlink()
        unchanged = f"Nothing was changed. `pg-anon policy approve {name}` approves a draft as it is."
        return print_json(pg_anon.get_policy(dsn, name)) if as_json else click.echo(unchanged)
    try:
        stored = pg_anon.apply_policy(dsn, path, fresh=fresh)
    except PgAnonError as error:
        error.fix = f"{error.fix} Your edits are kept: correct them, then run `pg-anon policy apply {path}`."
        raise
    path.unlink()
    return _print_approval(stored, as_json)


@policy.command("list")
@options.common
def list_(dsn: str | None, as_json: bool) -> None:
    """List the policies.

    \b
    Example:
      pg-anon policy list --json
    """
    policies = pg_anon.list_policies(dsn)
    if as_json:
        print_json(policies)
    else:
        rows = ((p.name, p.version, "approved" if p.approved else "draft", p.k, p.method, p.source) for p in policies)
        print_table(["name", "version", "state", "k", "method", "source"], rows)


@policy.command()
@click.argument("name")
@fresh_option
@options.common
def approve(dsn: str | None, as_json: bool, name: str, fresh: bool) -> None:
    """Approve a draft, so that its releases can be granted, exported and requested.

    \b
    Example:
      pg-anon policy approve patients
    """
    _print_approval(pg_anon.approve_policy(dsn, name, fresh=fresh), as_json)


@policy.command()
@click.argument("name")
@options.common
def drop(dsn: str | None, as_json: bool, name: str) -> None:
    """Drop a policy. Its release and its ledger stay; see `withdraw`.

    \b
    Example:
      pg-anon policy drop patients
    """
    pg_anon.drop_policy(dsn, name)
    print_json({"dropped": name}) if as_json else click.echo(f'Dropped policy "{name}".')


def _print_approval(stored: "StoredPolicy", as_json: bool) -> None:
    if as_json:
        print_json(stored)
    else:
        click.echo("\n".join([f'Policy "{stored.name}", version {stored.version}, is approved.', *stored.effects]))


def print_draft(drafted: "DraftedPolicy") -> None:
    """Print a draft as TOML that `policy apply` reads."""
    click.echo("## A drafted policy. Review it before approving it.")
    click.echo(review_toml(drafted.policy, drafted.left_out, drafted.suggested), nl=False)
