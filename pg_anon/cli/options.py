"""What the commands share: --dsn, --json, lists, and turning errors into messages and exit codes."""

import csv
import os
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from pg_anon.cli.output import print_json
from pg_anon.errors import PgAnonError, UnexpectedError, UsageError
from pg_anon.policy.model import EFFORTS

Decorator = Callable[[Any], Any]


def _inherited_dsn(context: click.Context, _: click.Parameter, dsn: str | None) -> str | None:
    return dsn or context.find_root().params.get("dsn")


dsn_option = click.option(
    "--dsn", metavar="DSN", callback=_inherited_dsn, help="Connection string, in place of libpq's environment."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")


def together(*options: Decorator) -> Decorator:
    def decorate(function: Any) -> Any:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


common = together(dsn_option, json_option)
source_options = together(
    click.option("--table", metavar="TABLE", help="The source: a table or view, named as in psql."),
    click.option("--query", metavar="SQL", help="The source, as a SELECT statement. Needs --name."),
    click.option("--name", metavar="NAME", help="The policy and its release. Default: the table's name."),
)
l_option = click.option("--l", type=int, metavar="L", help="The fewest different sensitive values in a class.")
t_option = click.option(
    "--t", type=float, metavar="T", help="How far a class's sensitive values may be from the table's."
)
effort_option = click.option(
    "--effort", type=click.Choice(EFFORTS), help="As published, ours, or ours with more search."
)
resource_options = together(
    click.option("--jobs", type=int, metavar="N", help="Threads to use. Default: one for each core."),
    click.option("--memory", metavar="SIZE", help="Memory budget, such as 4GB. Default: the machine's or container's."),
)


class Listed(click.ParamType):
    """Items with commas between them. Double quotes keep a comma inside one."""

    name = "a,b"

    def __init__(self, item: Any = str) -> None:
        self.item = click.types.convert_type(item)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> list[Any]:
        items = next(csv.reader([value], skipinitialspace=True), []) if isinstance(value, str) else value
        return [self.item.convert(item.strip(), param, ctx) for item in items if item.strip()]


def flattened(_: click.Context, __: click.Parameter, lists: tuple[list[Any], ...]) -> list[Any]:
    """For a `Listed` option that may also be repeated."""
    return [item for items in lists for item in items]


@contextmanager
def _as_known_errors() -> Iterator[None]:
    try:
        yield
    except (PgAnonError, BrokenPipeError, click.ClickException, click.Abort, click.exceptions.Exit):
        raise
    except MemoryError:
        raise UsageError("There is not enough memory.", "Set --memory to what is free.") from None
    except OSError as error:
        raise UsageError(f"{error.filename or 'A file'}: {error.strerror or error}.", "Check the path.") from None
    except Exception as error:
        if os.environ.get("PG_ANON_DEBUG"):
            traceback.print_exc()
        raise UnexpectedError.of(error) from None


class Command(click.Command):
    """Ends with one message and the right exit code, where a traceback would help no one."""

    def invoke(self, context: click.Context) -> Any:
        try:
            with _as_known_errors():
                return super().invoke(context)
        except PgAnonError as error:
            click.echo(f"Error: {error}", err=True)
            if context.params.get("as_json"):
                print_json({"error": str(error), "exit_code": error.exit_code})
            context.exit(error.exit_code)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            context.exit(130)


class Group(click.Group):
    command_class = Command
