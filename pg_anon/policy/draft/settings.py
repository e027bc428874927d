"""The line that a draft writes for a column that it has recognised."""

import re
from collections.abc import Iterable
from datetime import date
from typing import Any

from pg_anon.hierarchy.kinds import Hierarchy, Prefixes
from pg_anon.policy.sample import SampledColumn
from pg_anon.policy.vocabulary import WORDS, Concept, plain_words

OLDEST_AGE = 90
ZIP_CODE = re.compile(r"\d{3,5}(-\d{4})?")
PREFIX_LENGTHS = [3, 2, 1]
PREFIXES_NAME = re.compile(r"prefixes_3_2_1(?:_of_(\d+)_digits)?")

Settings = dict[str, Any]  # A column's keys, as in the TOML form.


def settings_for(column: SampledColumn, concept: Concept) -> Settings:
    """The keys for a column that holds this concept, with a note that gives the reason for them."""
    first_year = date.today().year - OLDEST_AGE + 1  # Nobody who was born in this year is that old yet.
    oldest = f"one band for {OLDEST_AGE} and over"
    keys: Settings = {}
    match concept.name:
        case "birth_date":
            keys = {"step": "year", "bottom": date(first_year, 1, 1).isoformat()}
            treatment = f"the year at most, and {oldest}"
        case "birth_year":
            keys = {"step": 1, "bottom": first_year}
            treatment = oldest
        case "age":
            keys = {"step": 1, "top": OLDEST_AGE}
            treatment = oldest
        case "event_date":
            keys = {"step": "month"}
            treatment = "the month at most"
        case "event_year":
            keys = {"step": 1}
            treatment = "an outsider could know it"
        case "latitude" | "longitude":
            keys = {"step": 0.1}
            treatment = "a tenth of a degree at most"
        case "postcode":
            hierarchy, shown = _postcode_rule(column)
            keys = {"hierarchy": hierarchy, "min_level": PREFIX_LENGTHS.index(shown) + 1}
            treatment = f"the first {shown} characters at most"
        case "survey_weight":
            return {"role": concept.role, "note": concept.meaning}
        case _ if concept.role == "sensitive":
            harmless = harmless_values(column, concept)
            # Otherwise the first "no" that becomes a "yes" would stop the series.
            keys = {"harmless": harmless, "outdated": "keep"} if harmless else {}
            treatment = "nobody may learn it from their class"
        case _:
            # The default step would put codes that lie close together into one band.
            keys = {"step": 1} if column.kind == "integer" and concept.holds == "categories" else {}
            treatment = "an outsider could know it"
    return {"role": concept.role, **keys, **missing_of(column), "note": f"{concept.meaning}: {treatment}"}


def missing_of(column: SampledColumn) -> Settings:
    return {"missing": column.missing_marks} if column.missing_marks else {}


def harmless_values(column: SampledColumn, concept: Concept) -> list[str]:
    """A plain "no", where it is the "yes" that harms. Of `survived` or an unnamed outcome, either could."""
    if not concept.no_is_harmless:
        return []
    if column.counts.keys() == {"0", "1"}:
        return ["0"]
    return sorted(text for text in column.counts if text.isalpha() and "".join(plain_words(text)) in WORDS["no"])


def drafted_hierarchies(names: Iterable[str | None]) -> dict[str, Hierarchy]:
    """The hierarchies behind those of the names that drafts use. Each such name spells out its rule."""
    matches = [found for name in names if (found := PREFIXES_NAME.fullmatch(name or ""))]
    return {found[0]: Prefixes(PREFIX_LENGTHS, int(found[1]) if found[1] else None) for found in matches}


def _postcode_rule(column: SampledColumn) -> tuple[str, int]:
    """The name of a hierarchy, and the longest prefix to show."""
    longest = max(map(len, column.counts), default=0)
    lost_its_zero = longest == 4 and "zip" in column.name.lower()
    if all(map(ZIP_CODE.fullmatch, column.counts)) and (longest >= 5 or lost_its_zero):
        digits: int | None = 5
    else:
        digits = max(longest, 3) if column.kind == "integer" else None
    name = f"prefixes_3_2_1_of_{digits}_digits" if digits else "prefixes_3_2_1"
    return name, 3 if (digits or longest) > 4 else 2
