"""What `export` wrote."""

from dataclasses import dataclass

from pg_anon.results.checks import Verification


@dataclass(frozen=True, kw_only=True)
class Export:
    name: str
    number: int | None  # the release's place in its series
    path: str
    format: str
    rows: int
    verification: Verification
    warnings: list[str]
