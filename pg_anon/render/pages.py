"""The plan and the report as HTML: one file each, with no script and nothing to fetch."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from pg_anon.render import charts, wording


def render(template: str, **context: Any) -> bytes:
    environment = Environment(
        loader=PackageLoader("pg_anon.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number="{:,}".format, percent=wording.percent, rounded=wording.rounded)
    environment.globals.update(wording=wording, charts=charts)
    return environment.get_template(template).render(context).encode()
