"""The command line: arguments, printing and exit codes. The rules are all in the API."""

import atexit
import gc

import click

from pg_anon.cli import demo, erase, hierarchy, inspect, policy, publish, releases
from pg_anon.cli.options import dsn_option


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="pg-anon-publish")
@dsn_option
def main(dsn: str | None) -> None:
    """Publish verified k-anonymous views from PostgreSQL.

    The connection comes from libpq's environment (PGHOST, PGSERVICE, .pgpass) or --dsn.

    \b
    Exit codes: 0 done, 1 the privacy requirement is not or cannot be met,
                2 bad usage or policy, 3 database trouble, 4 a fault in pg-anon.

    \b
    Example:
      pg-anon publish --table patients --k 10
    """
    # Loading numba makes millions of objects that never die. Collecting them, on the way and at exit, is slow.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


for command in (
    demo.demo,
    erase.erase,
    hierarchy.hierarchy,
    inspect.plan,
    inspect.report,
    inspect.export,
    policy.init,
    policy.policy,
    publish.publish,
    releases.verify,
    releases.releases,
    releases.withdraw,
    releases.worker,
):
    main.add_command(command)
