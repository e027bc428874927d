"""pg-anon erase."""

import csv

import click

import pg_anon
from pg_anon.cli import options
from pg_anon.cli.output import print_json, progress_bar


@click.command(cls=options.Command)
@click.argument("name")
@click.option(
    "--key", "keys", metavar="VALUE", multiple=True, help="A row's key; a,b for one of two columns. May be repeated."
)
@click.option(
    "--person", "people", metavar="VALUE", multiple=True, help="Erase every row of a person. May be repeated."
)
@options.common
def erase(dsn: str | None, as_json: bool, name: str, keys: tuple[str, ...], people: tuple[str, ...]) -> None:
    """Take rows out of a release at once, and keep them out of every later one.

    A few other rows lose their sensitive and kept values, so that the erasure exposes nobody.

    \b
    Example:
      pg-anon erase patients --key 42
    """
    parts: list[object] = [tuple(row) for row in csv.reader(keys)]
    with progress_bar() as progress:
        result = pg_anon.erase(dsn, name, key=parts, person=list(people), progress=progress)
    if as_json:
        return print_json(result)
    click.echo(
        f"Erased {result.rows_erased:,} row(s) from the series, as its release {result.number}. "
        f"{result.rows_removed:,} of them were in {result.relation}."
    )
    if result.withdrawn:
        return click.echo("The release is withdrawn: readers have no rows.")
    return click.echo(f"{result.rows_withheld:,} other row(s) now show NULL for their sensitive and kept values.")
