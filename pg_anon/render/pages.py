"""The plan and the report as HTML: one file each, with no script and nothing to fetch."""

from datetime import UTC, datetime
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from pg_anon.render import charts, findings, wording


def render(template: str, **context: Any) -> bytes:
    """The page that a `template` of this package makes of the `context`. All text in it is escaped."""
    environment = Environment(
        loader=PackageLoader("pg_anon.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number="{:,}".format, percent=wording.percent, rounded=wording.rounded, utc=_utc)
    environment.globals.update(wording=wording, charts=charts, findings=findings)
    return environment.get_template(template).render(context).encode()


def _utc(moment: datetime, pattern: str) -> str:
    return moment.astimezone(UTC).strftime(pattern)
