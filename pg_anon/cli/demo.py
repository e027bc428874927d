"""pg-anon demo."""

import shlex
import signal
from textwrap import fill
from typing import TYPE_CHECKING

import click

from pg_anon.cli import options
from pg_anon.cli.output import print_json, print_table, progress_bar
from pg_anon.cli.publish import print_release
from pg_anon.errors import UsageError

if TYPE_CHECKING:
    from pg_anon.demo.tour import Tour


@click.command(cls=options.Command)
@click.option("--keep", is_flag=True, help="Leave the server running, and print how to connect to it.")
@click.option("--load-only", is_flag=True, help="Only load the table, hierarchies and policy, into your own database.")
@options.common
def demo(dsn: str | None, as_json: bool, keep: bool, load_only: bool) -> None:
    """Publish synthetic patients on a private server, and show the rows before and after.

    It uses the installed PostgreSQL programs, or else fetches conda-forge's build once.
    Only --load-only touches a database of yours.

    \b
    Example:
      pg-anon demo --keep
    """
    from pg_anon.demo import data, tour

    if load_only:
        if keep:
            raise UsageError("--load-only starts no server to keep.", "Drop --keep or --load-only.")
        data.load(dsn)
        if as_json:
            print_json({"table": "public.patients"})
        else:
            click.echo("Loaded public.patients and its policy. Next: pg-anon publish --table patients --k 10")
        return
    if dsn:
        raise UsageError("The demo runs on a server of its own.", "Drop --dsn, or add --load-only to load that one.")

    # SIGTERM is turned into an exception, so that the server is stopped too.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with progress_bar() as progress:
            result = tour.run(keep, progress)
    finally:
        signal.signal(signal.SIGTERM, previous)
    if as_json:
        print_json(result)
    else:
        _print_tour(result)


def _print_tour(result: "Tour") -> None:
    from pg_anon.demo.tour import CHECK, READER, K

    _say(
        f"Before: {result.source_rows:,} synthetic patients. Without their names, age, sex, zip, education and "
        f"admission date still single out {result.unique_rows:,} of them."
    )
    print_table(list(result.before[0]), (list(row.values()) for row in result.before))

    click.echo(f"\n$ pg-anon publish --table patients --k {K} --grant {READER}")
    print_release(result.release)

    click.echo()
    _say(f"After: the role {READER} knows all five of those facts about someone, and finds {len(result.after)} rows.")
    print_table(list(result.after[0]), (list(row.values()) for row in result.after))

    click.echo()
    _say(f"{READER} {'can' if result.reader_can_read_source else 'cannot'} read the source, and can check k alone:")
    click.echo(f"{CHECK};\n  {result.smallest_class}\n")

    _say(f"Dashboards read {result.release.estimates}, which has a plausible value inside each label:")
    print_table(list(result.by_age[0]), (list(row.values()) for row in result.by_age))
    click.echo()

    if not (server := result.server):
        click.echo("The server is stopped and its data removed. To look around in it: pg-anon demo --keep")
        return
    _say("The server is still running.")
    click.echo(f"  As {READER}:    {shlex.join([server.psql, server.reader_dsn])}")
    click.echo(f"  As the owner:  {shlex.join([server.psql, server.owner_dsn])}")
    click.echo(f"  With pg-anon:  {shlex.join(['pg-anon', 'verify', 'patients', '--dsn', server.owner_dsn])}")
    click.echo(f"  To remove it:  {server.stop_command}")


def _say(text: str) -> None:
    click.secho(fill(text, 100), bold=True)
