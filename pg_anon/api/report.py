"""The evidence on a release, for whoever signs it off."""

from contextlib import nullcontext
from pathlib import Path

from pg_anon.db.catalog.install import open_catalog
from pg_anon.db.connection import Dsn
from pg_anon.db.release import publication
from pg_anon.formats.files import replacing
from pg_anon.progress import Listener, Progress
from pg_anon.results.report import Report
from pg_anon.run.evidence import gather


def report(
    dsn: Dsn,
    name: str,
    output: str | Path | None = None,
    *,
    release: int | None = None,
    progress: Listener | None = None,
) -> Report:
    """Verify a release and compare it with its source. A failed check is no error.

    Args:
        dsn: A connection string, a SQLAlchemy Engine, or None for libpq's environment.
        name: The release or audience, by its name or by that of its view.
        output: A file for the report as an HTML page.
        release: The number of an earlier release. Its rows are gone, so its report has only what the log recorded.
        progress: Is called with each stage's name, and the share of it that is done.
    """
    with replacing(output) if output else nullcontext() as file:
        with open_catalog(dsn) as conn, conn.transaction(force_rollback=True):
            conn.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            named = publication.require(conn, name)
            published = publication.require(conn, named.logged_as)
            result = gather(conn, published, release, Progress(progress))
        if file:
            from pg_anon.render.pages import render

            file.write(render("report.html", report=result))
    return result
