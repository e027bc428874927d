"""pg-anon publish, and its summary."""

import shlex
from typing import TYPE_CHECKING, Any

import click

import pg_anon
from pg_anon.cli import options
from pg_anon.cli.output import print_json, print_table, progress_bar
from pg_anon.cli.policy import print_draft
from pg_anon.policy.model import METHODS

if TYPE_CHECKING:
    from pg_anon.results.release import Release

MOST_COLUMNS_NAMED = 12
NEXT_STEPS = """
To release it, review the policy, and publish again:
  pg-anon policy edit {0}    # or, to take the draft as it is: pg-anon policy approve {0}
  pg-anon publish --name {0} --grant ROLE"""


@click.command(cls=options.Command)
@options.source_options
@click.option("--k", type=int, metavar="K", help="The fewest people in a class.")
@options.l_option
@options.t_option
@click.option("--method", type=click.Choice(METHODS), help="How to group the rows. Default: the policy's.")
@options.effort_option
@click.option("--delta", type=float, help="The threshold of kam-rct at effort paper.")
@click.option("--seed", type=int, metavar="N", help="For the methods that draw at random.")
@click.option("--as", "as_", type=click.Choice(["view", "table"]), help="Default: a view over a private table.")
@click.option("--grant", metavar="ROLE", multiple=True, help="Let a role read the release. May be repeated.")
@click.option("--fresh", is_flag=True, help="Start a new series. Safe only if no reader has kept a release.")
@options.resource_options
@click.option("--scheduler", metavar="ADDRESS", help="Group on a Dask cluster, whose workers must be trusted.")
@options.common
def publish(dsn: str | None, as_json: bool, **settings: Any) -> None:
    """Write a verified release, or the next one of its series.

    With no approved policy this drafts one, and publishes a preview that only its owner can read.
    --k, --l and --t may tighten an approved policy, and never loosen it.

    \b
    Example:
      pg-anon publish --table patients --k 10 --grant analyst
    """
    with progress_bar() as progress:
        release = pg_anon.publish(dsn, progress=progress, **settings)
    if as_json:
        print_json(release)
    else:
        print_release(release)


def print_release(release: "Release") -> None:
    if release.draft:
        print_draft(release.draft)
        click.echo()
    what = "a preview, which only its owner can read" if release.preview else f"release {release.number} of its series"
    click.secho(f"Published {release.relation}: {what}.", bold=True)
    lines = [("rows", f"{release.rows_published:,} published, {release.rows_suppressed:,} suppressed")]
    loss = f"{release.loss:.4f}"
    if (release.number or 1) > 1:
        since = f"{release.rows_carried:,} carried over, {release.rows_new:,} new, {release.rows_waiting:,} waiting"
        lines.append(("series", f"{since}, {release.rows_gone:,} gone, {release.rows_held_back:,} held back"))
        lines.append(("values", f"{release.rows_withheld:,} rows withheld, {release.rows_outdated:,} outdated"))
        loss += f", {release.loss_drift:+.4f} since the first release"
    achieved = [f"{name} = {figure:.4g}" for name in "lt" if (figure := getattr(release, name)) is not None]
    lines += [
        ("classes", f"{release.classes:,}"),
        ("verified", ", ".join([f"k = {release.k}", *achieved])),
        ("method", f"{release.method}, effort {release.effort}"),
        *(
            (name.replace("_", " "), _detail(item))
            for name, item in release.details.items()
            if not isinstance(item, list)
        ),
        ("loss", loss),
        *((f"  {column}", f"{share:.4f}") for column, share in release.loss_by_column.items()),
    ]
    if release.estimates:
        lines.append(("estimates", f"{release.estimates}, for dashboards"))
    for relation, audience in release.audiences.items():
        rows = f"{audience.rows_published:,} rows, {audience.rows_waiting:,} waiting"
        lines.append(("audience", f"{relation}: {rows}, k = {audience.k}, loss {audience.loss:.4f}"))
    if release.columns_left_out and not (release.draft and release.draft.left_out):
        more = max(len(release.columns_left_out) - MOST_COLUMNS_NAMED, 0)  # the last are the newest
        lines.append(("left out", ", ".join(release.columns_left_out[more:]) + f" and {more} more" * bool(more)))
    width = max(len(name) for name, _ in lines)
    for name, text in lines:
        click.echo(f"  {name:{width}}  {text}")
    for steps in release.details.values():
        if isinstance(steps, list) and steps:
            click.echo()
            print_table(list(steps[0]), (map(_detail, step.values()) for step in steps))  # type: ignore[misc]
    for advice in release.advice:
        click.echo(f"Advice: {advice}")
    for warning in release.warnings:
        click.echo(f"Warning: {warning}", err=True)
    if release.preview:
        click.echo(NEXT_STEPS.format(shlex.quote(release.name)))


def _detail(item: Any) -> str:
    if isinstance(item, dict):
        return ", ".join(f"{key} {_detail(part)}" for key, part in item.items())
    return f"{item:.4g}" if isinstance(item, float) else str(item)
