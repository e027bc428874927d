"""pg-anon plan, report and export."""

import sys
from typing import TYPE_CHECKING, Any

import click

import pg_anon
from pg_anon.cli import options
from pg_anon.cli.output import print_json, print_table, printable, progress_bar
from pg_anon.cli.policy import print_draft
from pg_anon.errors import PrivacyError
from pg_anon.policy.model import METHODS
from pg_anon.render import wording
from pg_anon.render.wording import percent, publish_command, remarks

if TYPE_CHECKING:
    from pg_anon.results.outlook import Outlook
    from pg_anon.results.plan import Option, Plan
    from pg_anon.results.risk import Risk

REPEATABLE: dict[str, Any] = {"multiple": True, "callback": options.flattened}
SAMPLE_WIDTH = 40


@click.command(cls=options.Command)
@options.source_options
@click.option("--k", type=options.Listed(int), metavar="K,K", **REPEATABLE, help="Default: the policy's.")
@options.l_option
@options.t_option
@click.option(
    "--method",
    type=options.Listed(),
    metavar="M,M",
    **REPEATABLE,
    help=f"Some of {', '.join(METHODS)}; or all. Default: the policy's.",
)
@options.effort_option
@click.option("--seed", type=int, metavar="N", help="For the methods that draw at random.")
@click.option("--fresh", is_flag=True, help="Plan a new series, and not the next release of the present one.")
@click.option("--months", type=int, metavar="N", help="Also forecast this many monthly releases.")
@click.option("--arrivals", type=float, metavar="SHARE", help="New rows a month. Default rates: the series' so far.")
@click.option("--deletions", type=float, metavar="SHARE", help="Deleted rows a month; 0.02 is 2%.")
@click.option("--changes", type=float, metavar="SHARE", help="Rows a month whose sensitive or kept value changes.")
@click.option("--output", metavar="FILE", help="Also write the plan as an HTML page.")
@options.resource_options
@options.common
def plan(dsn: str | None, as_json: bool, **settings: Any) -> None:
    """Show today's risk, and what publish would give for each k and method. Writes nothing to the database.

    \b
    Examples:
      pg-anon plan --table patients --k 5,10,20
      pg-anon plan --table patients --k 10,20 --method all --output plan.html
      pg-anon plan --table patients --months 12 --arrivals 0.04 --deletions 0.01
    """
    with progress_bar() as progress:
        result = pg_anon.plan(dsn, progress=progress, **settings)
    if as_json:
        return print_json(result)
    if result.draft:
        print_draft(result.draft)
        click.echo()
    _print_risk(result)
    _print_options(result.options)
    if result.outlook:
        _print_outlook(result.outlook)
    _print_recommendation(result)
    click.echo()
    if result.draft:
        click.echo("The draft is not saved. `pg-anon policy draft` with this source saves it.")
    click.echo(f"To publish one:  {publish_command(result)}")
    if not settings["method"]:
        click.echo("To compare the methods, add --method all.")
    if settings["output"]:
        click.echo(f"Wrote {settings['output']}.")
    return None


def _print_risk(result: "Plan") -> None:
    def unique(risk: "Risk") -> str:
        return f"{risk.unique_rows:,} ({percent(risk.unique_share)})"

    today = result.risk.whole
    click.secho(f"Today {result.source} has {today.rows:,} rows, and {unique(today)} are unique.", bold=True)
    click.echo(f"Risk of re-identification: {percent(today.highest)} at most, {percent(today.average)} on average.\n")
    print_table(
        ["column", "unique with it and those above", "unique without it"],
        ([cause.column, unique(cause.so_far), unique(cause.without)] for cause in result.risk.causes),
    )
    if result.risk.unique_sets:
        click.echo()
        print_table(
            ["columns known", "rows singled out", "most by"],
            (
                [each.size, f"{each.unique_rows:,}", " + ".join(each.sets[0].columns) if each.sets else ""]
                for each in result.risk.unique_sets
            ),
        )
    if result.risk.population:
        click.echo(printable(wording.population_risk(result.risk.population)))
    if result.risk.survey:
        click.echo(printable(wording.survey_risk(result.risk.survey)))


def _print_outlook(outlook: "Outlook") -> None:
    click.echo(f"\n{wording.assumptions(outlook)}")
    print_table(
        ["outdated =", "month", "loss", "withheld", "outdated", "left out"],
        (
            [setting, each.month, f"{each.loss:.4f}", *map(percent, (each.withheld, each.outdated, each.left_out))]
            for setting, course in outlook.courses.items()
            for each in wording.milestones(course)
        ),
    )
    for setting, course in outlook.courses.items():
        if course.refusal:
            click.echo(printable(f'Under "{setting}", month {len(course.months)} is refused: {course.refusal}'))


def _print_recommendation(result: "Plan") -> None:
    best, option = result.recommendation, result.recommended
    if not best or not option or not option.forecast:
        return
    click.secho(f"\nRecommended: {best.method} at k = {best.k}.", bold=True)
    for sentence in (best.reason, *wording.weakest_subgroups(option.forecast.answers), *best.advice):
        click.echo(printable(sentence))


def _print_options(choices: list["Option"]) -> None:
    counted = wording.row_counts(choices)
    header = ["method", "k", "loss", "score", *counted, "classes", "highest risk", "average risk"]
    rows = []
    for option in choices:
        figures, remark = ["-"] * (len(header) - 1), "cannot be met"
        if each := option.forecast:
            counts = [each.answers.k_marginal, *(getattr(each, f"rows_{kind}") for kind in counted), each.classes]
            risks = percent(each.risk.highest), percent(each.risk.average)
            figures = [f"{each.loss:.4f}", *map("{:,}".format, counts), *risks, each.costliest_column]
            remark = remarks(option)
        rows.append([option.method, option.k, *figures, remark])
    click.echo()
    print_table([*header, "costs most", ""], rows)
    for option in choices:
        click.echo(f"\n{option.method}, k = {option.k}: {option.refusal or 'sample rows'}")
        if option.forecast:
            print_table(
                list(option.forecast.sample[0]), ([*map(_short, row.values())] for row in option.forecast.sample)
            )


def _short(cell: str | None) -> str | None:
    return cell if cell is None or len(cell) <= SAMPLE_WIDTH else f"{cell[: SAMPLE_WIDTH - 3]}..."


@click.command(cls=options.Command)
@click.argument("name")
@click.option("--output", metavar="FILE", help="Where to write the page. Default: report.html, or none with --json.")
@click.option("--release", type=int, metavar="N", help="An earlier release, as the log recorded it.")
@options.common
def report(dsn: str | None, as_json: bool, name: str, output: str | None, release: int | None) -> None:
    """Verify a release, and write one HTML page on it for a privacy officer.

    If a check fails or the release was withdrawn, the page says so and the exit code is 1.

    \b
    Examples:
      pg-anon report patients --output report.html
      pg-anon report patients --release 1 --output first.html
    """
    output = output or (None if as_json else "report.html")
    with progress_bar() as progress:
        result = pg_anon.report(dsn, name, output, release=release, progress=progress)
    if as_json:
        print_json(result)
    else:
        verdict = {
            "verified": f"is verified, with k = {result.verification.k}",
            "preview": "is an unapproved preview",
            "replaced": f"had k = {result.verification.k} in release {release}",
        }
        click.echo(f"Wrote {output}: {result.relation} {verdict.get(result.verdict, 'did not pass')}.")
    for check in result.verification.checks:
        if check.check_name == wording.OVERLAP:
            click.echo(f"Warning: {check}.", err=True)
    if (found := result.comparison) and (found.obstacle or found.changed):
        click.echo(f"Warning: {found.obstacle or 'The source has changed since this release.'}", err=True)
    if not result.verification.passed:
        click.echo(f"Error: {name} failed verification: {result.verification.failures}.", err=True)
        sys.exit(PrivacyError.exit_code)


@click.command(cls=options.Command)
@click.argument("name")
@click.option("--output", metavar="FILE", required=True, help="A .csv or .parquet file.")
@click.option("--format", type=click.Choice(["csv", "parquet"]), help="Default: by the file's ending.")
@click.option("--mark-text", is_flag=True, help="In CSV, write '1-5 and '02139, so that a spreadsheet keeps them.")
@options.common
def export(dsn: str | None, as_json: bool, **settings: Any) -> None:
    """Verify a release, write its rows to a file, and log that.

    \b
    Examples:
      pg-anon export patients --output patients.csv
      pg-anon export patients --output patients.parquet
    """
    with progress_bar() as progress:
        result = pg_anon.export(dsn, progress=progress, **settings)
    if as_json:
        return print_json(result)
    click.echo(f"Wrote {result.rows:,} rows to {settings['output']}, verified with k = {result.verification.k}.")
    for warning in result.warnings:
        click.echo(f"Warning: {warning}", err=True)
    return None
