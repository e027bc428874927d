"""pg-anon verify, releases, withdraw and worker."""

import logging
import sys
from typing import TYPE_CHECKING, Any, get_args

import click

import pg_anon
from pg_anon.cli import options
from pg_anon.cli.output import print_json, print_table
from pg_anon.errors import PrivacyError, UnexpectedError
from pg_anon.policy.model import Diversity

if TYPE_CHECKING:
    from pg_anon.db.catalog.log import LogEntry

COLUMNS: dict[str, Any] = {"type": options.Listed(), "multiple": True, "callback": options.flattened}


@click.command(cls=options.Command)
@click.argument("name", required=False)
@click.option("--table", metavar="TABLE", help="Check any table or view, in place of a release.")
@click.option("--quasi", **COLUMNS, help="Its quasi-identifiers.")
@click.option("--sensitive", **COLUMNS, help="Its sensitive columns.")
@click.option("--person", metavar="COLUMN", help="Count the different values of this column toward k, and not rows.")
@click.option("--k", type=int, metavar="K", help="The fewest people in a class.")
@options.l_option
@options.t_option
@click.option("--diversity", type=click.Choice(get_args(Diversity)), help="The kind of l-diversity. Default: distinct.")
@click.option("--c", type=float, metavar="C", help="The c of recursive (c, l)-diversity.")
@options.common
def verify(dsn: str | None, as_json: bool, name: str | None, **requirement: Any) -> None:
    """Run the SQL checks on a release, or on any table. Exits with 1 if one fails.

    \b
    Examples:
      pg-anon verify patients
      pg-anon verify --table extract --quasi age,zip --sensitive diagnosis --k 10 --l 2
    """
    result = pg_anon.verify(dsn, name, **requirement)
    if as_json:
        print_json(result)
    else:
        for check in result.checks:
            click.echo(
                f"{click.style('ok    ', fg='green') if check.passed else click.style('FAILED', fg='red')}  {check}"
            )
    if not result.passed:
        click.echo(f"Error: {name or requirement['table']} failed verification: {result.failures}.", err=True)
        sys.exit(PrivacyError.exit_code)


@click.command(cls=options.Command)
@click.argument("name", required=False)
@options.common
def releases(dsn: str | None, as_json: bool, name: str | None) -> None:
    """List who published what and when.

    \b
    Example:
      pg-anon releases patients
    """
    entries = pg_anon.releases(dsn, name)
    if as_json:
        return print_json(entries)
    rows = (
        [
            entry.name,
            _place_in_series(entry),
            entry.state,
            f"{entry.published_at:%Y-%m-%d %H:%M}",
            entry.published_by,
            f"v{entry.policy_version}",
            *(f"{entry.figures[key]:,}" for key in ("rows_published", "rows_suppressed", "rows_waiting", "k")),
            *(entry.figures[key] and f"{entry.figures[key]:.4g}" for key in ("l", "t")),
            f"{entry.figures['loss']:.4f}",
        ]
        for entry in entries
    )
    header = "name", "release", "state", "when (UTC)", "by", "policy", "rows", "suppressed", "waiting", "k", "l", "t"
    return print_table([*header, "loss"], rows)


def _place_in_series(entry: "LogEntry") -> str:
    if entry.number is None:
        return "preview"
    if any(event["action"] == "erase" for event in entry.events):
        return f"{entry.number} (erasure)"
    return f"{entry.number} (fresh)" if entry.fresh else str(entry.number)


@click.command(cls=options.Command)
@click.argument("name")
@options.common
def withdraw(dsn: str | None, as_json: bool, name: str) -> None:
    """Take a release away from its readers at once. The ledger stays, so a later release continues the series.

    \b
    Example:
      pg-anon withdraw patients
    """
    result = pg_anon.withdraw(dsn, name)
    if as_json:
        return print_json(result)
    if result.sessions:
        click.echo(
            f"Withdrew {result.relation}, but these can still read it until their transaction ends: "
            f"{', '.join(result.sessions)}. pg_terminate_backend() ends a session."
        )
    else:
        click.echo(f"Withdrew {result.relation}: its rows and grants are gone.")
    if result.dependents:
        click.echo(f"These depend on it, and a materialized view keeps its copy: {', '.join(result.dependents)}.")
    return None


@click.command(cls=options.Command)
@click.option("--once", is_flag=True, help="Empty the queue and stop, for cron. Exits with 1 if a request failed.")
@options.resource_options
@options.common
def worker(dsn: str | None, as_json: bool, **settings: Any) -> None:
    """Carry out the releases that CALL pganon.request_release(...) has queued.

    \b
    Example:
      pg-anon worker --once
    """
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("pg_anon").setLevel(logging.INFO)
    served = pg_anon.worker(dsn, **settings)
    failed = sum(bool(request.error) for request in served)
    if as_json:
        print_json(served)
    else:
        click.echo(f"{len(served) - failed} done, {failed} failed.")
    if any(request.unexpected for request in served):
        sys.exit(UnexpectedError.exit_code)
    if failed:
        sys.exit(PrivacyError.exit_code)
