"""pg-anon hierarchy."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import pg_anon
from pg_anon.cli import options
from pg_anon.cli.options import Listed
from pg_anon.cli.output import print_json, print_table
from pg_anon.errors import UsageError
from pg_anon.hierarchy.kinds import DATE_UNITS, Bands, Dates, Hierarchy, Prefixes

if TYPE_CHECKING:
    from pg_anon.db.catalog.hierarchies import HierarchyInfo


def _number(text: str) -> int | float:
    return int(text) if text.lstrip("+-").isdigit() else float(text)


@click.group(cls=options.Group)
def hierarchy() -> None:
    """Say how values generalize: Paris to France to Europe, or 02139 to 021**.

    \b
    Example:
      pg-anon hierarchy import education education.csv
    """


@hierarchy.command("import")
@click.argument("name")
@click.argument("file", type=click.Path())
@click.option(
    "--header/--no-header", default=None, help="Is the first line a header? Needed only where that is unclear."
)
@click.option("--delimiter", metavar="CHAR", help="Comma, semicolon or tab. Needed only where that is unclear.")
@click.option("--encoding", default="UTF-8", show_default=True, metavar="NAME", help="Such as windows-1252 or utf-16.")
@options.common
def import_(dsn: str | None, as_json: bool, name: str, file: str, **layout: Any) -> None:
    """Store a CSV file with a line for each value: the value, then its ever wider groups.

    \b
    Example:
      pg-anon hierarchy import education education.csv
    """
    _print_saved(pg_anon.import_hierarchy(dsn, name, file, **layout), as_json)


@hierarchy.command()
@click.argument("name")
@click.option("--widths", "--width", type=Listed(_number), metavar="5,10,20", help="Number bands, narrowest first.")
@click.option("--edges", type=Listed(_number), metavar="18,65", help="Number bands that start at these edges.")
@click.option(
    "--dates", type=Listed(click.Choice(DATE_UNITS)), metavar="month,year", help=f"From: {', '.join(DATE_UNITS)}."
)
@click.option("--prefixes", type=Listed(int), metavar="4,3,2", help="Code prefixes of these lengths.")
@click.option(
    "--digits", type=int, metavar="N", help="With --prefixes: pad numeric codes to N digits, and drop any suffix."
)
@click.option("--query", "levels_query", metavar="SQL", help="A SELECT of each value and its ever wider groups.")
@click.option("--parents", "parents_query", metavar="SQL", help="A SELECT of each child and its parent.")
@click.option("--table", metavar="TABLE", help="With --column: group its values by how common they are.")
@click.option("--column", metavar="COLUMN")
@options.common
def build(
    dsn: str | None,
    as_json: bool,
    name: str,
    widths: list[float] | None,
    edges: list[float] | None,
    dates: list[str] | None,
    prefixes: list[int] | None,
    digits: int | None,
    **from_data: Any,
) -> None:
    """Store a rule, or a tree made from your own tables. Rules also cover values yet to come.

    \b
    Examples:
      pg-anon hierarchy build age --widths 5,10,20
      pg-anon hierarchy build admitted --dates month,quarter,year
      pg-anon hierarchy build zip --prefixes 4,3,2,1 --digits 5
      pg-anon hierarchy build place --query 'SELECT city, region, country FROM cities'
      pg-anon hierarchy build ward --table patients --column ward
    """
    rules: list[Hierarchy] = [Bands(sorted(widths or []), sorted(edges or []))] if widths or edges else []
    rules += [Dates(sorted(dates, key=DATE_UNITS.index))] if dates else []
    rules += [Prefixes(sorted(prefixes, reverse=True), digits)] if prefixes else []
    if len(rules) + any(from_data.values()) != 1 or (digits and not prefixes):
        raise UsageError(
            "A hierarchy is built one way.",
            "Give --widths or --edges, --dates, --prefixes, --query, --parents, or --table with --column.",
        )
    saved = pg_anon.save_hierarchy(dsn, name, rules[0]) if rules else pg_anon.build_hierarchy(dsn, name, **from_data)
    _print_saved(saved, as_json)


@hierarchy.command()
@click.argument("name")
@click.option("--limit", type=click.IntRange(0), default=200, show_default=True, help="The most lines; 0 for all.")
@options.common
def show(dsn: str | None, as_json: bool, name: str, limit: int) -> None:
    """Draw a hierarchy.

    \b
    Example:
      pg-anon hierarchy show education
    """
    from pg_anon.hierarchy.drawing import draw

    found = pg_anon.get_hierarchy(dsn, name)
    print_json(found) if as_json else click.echo(draw(found, limit or None))


@hierarchy.command("list")
@options.common
def list_(dsn: str | None, as_json: bool) -> None:
    """List the hierarchies.

    \b
    Example:
      pg-anon hierarchy list --json
    """
    found = pg_anon.list_hierarchies(dsn)
    if as_json:
        print_json(found)
    else:
        rows = ((each.name, each.version, each.kind, each.leaves, ", ".join(each.used_by)) for each in found)
        print_table(["name", "version", "kind", "values", "used by"], rows)


@hierarchy.command()
@click.argument("name")
@click.option("--output", "-o", type=click.Path(path_type=Path), metavar="FILE", help="Default: standard output.")
@options.dsn_option
def export(dsn: str | None, name: str, output: Path | None) -> None:
    """Write a tree as the CSV that `hierarchy import` reads.

    \b
    Example:
      pg-anon hierarchy export education --output education.csv
    """
    text = pg_anon.export_hierarchy(dsn, name)
    output.write_text(text, encoding="utf-8-sig", newline="") if output else click.echo(text, nl=False)


@hierarchy.command()
@click.argument("name")
@options.common
def drop(dsn: str | None, as_json: bool, name: str) -> None:
    """Drop a hierarchy that no policy uses.

    \b
    Example:
      pg-anon hierarchy drop education
    """
    pg_anon.drop_hierarchy(dsn, name)
    print_json({"dropped": name}) if as_json else click.echo(f'Dropped hierarchy "{name}".')


def _print_saved(saved: "HierarchyInfo", as_json: bool) -> None:
    size = f"{saved.leaves:,} values" if saved.leaves else saved.kind
    print_json(saved) if as_json else click.echo(f'Stored hierarchy "{saved.name}", version {saved.version}: {size}.')
