"""Writing a verified release to a file."""

from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO, Literal

import pyarrow as pa

from pg_anon.columns import NUMBERS
from pg_anon.db.catalog import log
from pg_anon.db.catalog.install import open_catalog
from pg_anon.db.connection import Connection, Dsn, require_writable
from pg_anon.db.release import checks, publication
from pg_anon.db.release.export import arrow_schema, stream
from pg_anon.db.source.relation import Source, open_source
from pg_anon.errors import PrivacyError, UsageError
from pg_anon.formats.files import replacing
from pg_anon.formats.spreadsheet import CsvWriter
from pg_anon.progress import Listener, Progress
from pg_anon.results.checks import Verification
from pg_anon.results.export import Export

Format = Literal["csv", "parquet"]


def export(
    dsn: Dsn,
    name: str,
    output: str | Path,
    *,
    format: Format | None = None,
    mark_text: bool = False,
    progress: Listener | None = None,
) -> Export:
    """Verify a release, write the very rows that were verified, and log it. On any error `output` stays as it was.

    `name` is the release, an audience, or the estimates of either. `format` defaults to the suffix of `output`.
    `progress` hears of each stage.
    `mark_text` puts an apostrophe before CSV text that a spreadsheet would take for a date or a number.
    """
    chosen = format or Path(output).suffix.lower().removeprefix(".")
    stages = Progress(progress)
    if chosen not in ("csv", "parquet"):
        raise UsageError(f"The format of {output} is not known.", "End it in .csv or .parquet, or give --format.")
    if mark_text and chosen != "csv":
        raise UsageError("--mark-text is for CSV; Parquet keeps its types.", "Drop it.")

    with replacing(output) as file, open_catalog(dsn) as conn:
        require_writable(conn)  # Every export is logged.
        with conn.transaction():
            conn.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            published = publication.require(conn, name)
            _refuse_unless_released(published)
            with stages.stage("verify"):
                verification = _verify(conn, published.name)
            entry = log.entries(conn, published.logged_as)[-1]
            release = open_source(conn, published.relation)
            rows = entry.figures["rows_published"]
            with stages.stage("export"):
                warnings = _write(conn, release, file, chosen, mark_text, rows, stages)
        _refuse_unless_released(publication.require(conn, published.name))  # It may have been withdrawn meanwhile.
        file.flush()
        path = str(Path(output).expanduser().absolute())
        log.add_event(conn, published.release, "export", f"{rows} rows as {chosen} to {path}")
    return Export(
        name=published.name,
        number=entry.number,
        path=path,
        format=chosen,
        rows=rows,
        verification=verification,
        warnings=[f"{check.detail}." for check in verification.checks if not check.passed] + warnings,
    )


def _refuse_unless_released(published: publication.Publication) -> None:
    if published.withdrawn:
        raise UsageError(f'The release "{published.name}" was withdrawn.', "Publish it again first.")
    if published.preview:
        raise UsageError(
            "A preview cannot be exported: its policy was not approved.",
            f"Run `pg-anon policy approve {published.policy_name}`, and publish again.",
        )


def _verify(conn: Connection, name: str) -> Verification:
    """Who else can read the source is no fault of the rows, so the audit only warns."""
    found = checks.of_publication(conn, name)
    of_rows = Verification.of([check for check in found if check.check_name != checks.AUDIT])
    if not of_rows.passed:
        raise PrivacyError(
            f'"{name}" failed verification, so nothing was exported: {of_rows.failures}.', "Publish it again."
        )
    return Verification.of(found)


def _write(
    conn: Connection, release: Source, file: BinaryIO, format: str, mark_text: bool, rows: int, stages: Progress
) -> list[str]:
    """Write the rows, and return the warnings about how they were written."""

    def copy_to(writer: Any, schema: Any) -> None:
        done = 0
        with closing(stream(conn, release, schema)) as tables:
            for table in tables:
                writer.write_table(table)
                done += len(table)
                stages.advance(done / rows)

    if format == "parquet":
        from pyarrow.parquet import ParquetWriter

        schema, as_text = arrow_schema(conn, release)
        with ParquetWriter(file, schema) as parquet:
            copy_to(parquet, schema)
        return [
            f'Column "{name}" is written as text: Parquet has no type that holds all its values.' for name in as_text
        ]

    names = list(release.columns)
    csv = CsvWriter(file, names, {name for name in names if release.columns[name].kind in NUMBERS}, mark_text)
    copy_to(csv, pa.schema(dict.fromkeys(names, pa.string()).items()))
    if mark_text or not csv.retyped:
        return []
    return [
        f"A spreadsheet would turn some text in {', '.join(sorted(csv.retyped))} into dates or numbers. "
        "Import those columns as text, or export with --mark-text."
    ]
