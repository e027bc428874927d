"""pg-anon init and pg-anon policy."""

import textwrap
from typing import TYPE_CHECKING, Any

import click

import pg_anon
from pg_anon.cli import options
from pg_anon.cli.output import print_json, print_table
from pg_anon.policy.toml import policy_toml

if TYPE_CHECKING:
    from pg_anon.db.catalog.policies import StoredPolicy
    from pg_anon.results.policy import DraftedPolicy


@click.command(cls=options.Command)
@click.option("--sql", is_flag=True, help="Print the installation script, and connect to nothing.")
@options.common
def init(dsn: str | None, as_json: bool, sql: bool) -> None:
    """Install or upgrade the catalog. The other commands do so on first use.

    \b
    Example:
      pg-anon init --sql > install.sql
    """
    if sql:
        return print_json({"sql": pg_anon.init_sql()}) if as_json else click.echo(pg_anon.init_sql(), nl=False)
    changed = pg_anon.init(dsn)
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
@options.common
def apply(dsn: str | None, as_json: bool, file: str) -> None:
    """Store and approve the policy in a TOML file.

    \b
    Example:
      pg-anon policy apply patients.toml
    """
    _print_approval(pg_anon.apply_policy(dsn, file), as_json)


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
@options.common
def approve(dsn: str | None, as_json: bool, name: str) -> None:
    """Approve a draft, so that its releases can be granted, exported and requested.

    \b
    Example:
      pg-anon policy approve patients
    """
    _print_approval(pg_anon.approve_policy(dsn, name), as_json)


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
    print_json(stored) if as_json else click.echo(f'Policy "{stored.name}", version {stored.version}, is approved.')


def print_draft(drafted: "DraftedPolicy") -> None:
    """Valid TOML throughout."""
    click.echo("# A drafted policy. Review it before approving it.")
    click.echo(policy_toml(drafted.policy), nl=False)
    by_reason: dict[str, list[str]] = {}
    for column, reason in drafted.left_out.items():
        by_reason.setdefault(reason, []).append(column if column.isprintable() else repr(column))
    if by_reason:
        click.echo('\n# Left out. To release one unchanged, list it above with role = "keep".')
    for reason, columns in by_reason.items():
        text = f"{', '.join(columns)}: {reason}"
        click.echo(
            "\n".join(
                textwrap.wrap(text, 110, initial_indent="#   ", subsequent_indent="#     ", break_on_hyphens=False)
            )
        )
