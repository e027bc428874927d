"""The commands of the command line."""

import click

from pg_anon.cli import main


def commands(command=main, path=("pg-anon",)):
    """Each command and group, with the words that call it."""
    yield " ".join(path), command
    if isinstance(command, click.Group):
        for name, below in command.commands.items():
            yield from commands(below, (*path, name))
