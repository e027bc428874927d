"""Results go to stdout, and progress to stderr."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from time import monotonic
from typing import Any

import click
import msgspec

from pg_anon.progress import COMPILING, Listener

STAGES = {
    "read": "Reading the source",
    "encode": "Encoding",
    "group": "Grouping",
    "label": "Labelling",
    "estimate": "Drawing the estimates",
    "audiences": "Merging classes for an audience",
    "write": "Writing the release",
    "verify": "Verifying in SQL",
    "vacuum": "Freeing the last release's space",
    "risk": "Measuring risk",
    "forecast": "Simulating the months to come",
    "compare": "Comparing with the source",
    "export": "Writing the file",
}
FIRST_RUN = "Compiling the engine for this machine. This happens once, and takes up to half a minute."
LONG_WORK_SECONDS = 5


def print_json(result: Any) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(result), indent=2))


def printable(text: str) -> str:
    """Control characters in users' text are shown as escapes, so that they cannot move the cursor."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [list(header)] + [["" if cell is None else printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        text = "  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip()
        click.secho(text, bold=number == 0)


@contextmanager
def progress_bar() -> Iterator[Listener]:
    """A bar on a terminal. In a log, a line for each stage once the work has turned out to be long."""
    if not sys.stderr.isatty():
        start, last = monotonic(), [""]

        def log(stage: str, _: float | None) -> None:
            if stage == COMPILING:
                click.echo(FIRST_RUN, err=True)
            elif stage != last[0] and monotonic() - start > LONG_WORK_SECONDS:
                click.echo(f"{STAGES.get(stage, stage)}...", err=True)
                last[0] = stage

        yield log
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:

        def draw(stage: str, done: float | None) -> None:
            if stage == COMPILING:
                bar.console.print(FIRST_RUN)
            elif done is None or not bar.task_ids:
                for task in bar.task_ids:
                    bar.remove_task(task)
                bar.add_task(STAGES.get(stage, stage), total=None)
            else:
                bar.update(bar.task_ids[0], total=1, completed=done)

        yield draw
