"""What the draft may know about a column: counts and measures of a sample, and none of its values."""

import re
from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from pg_anon.columns import NUMBERS

TEXT_KINDS = ("text", "citext")
MISSING_MARKS = {"", "?", "-", "n/a", "#n/a", "null", "unknown"}  # not NA, which is also Namibia
COMPOUND_TYPE = re.compile(r"jsonb?|xml|bytea|tsvector|hstore|point|geometry.*|geography.*|vector.*|.*\[\]")

ZIP_CODE = re.compile(r"\d{3,5}(-\d{4})?")
CONTACT = re.compile(
    r"""\w@[\w-]+\.\w | https?:// | \b\d{1,3}(\.\d{1,3}){3}\b  # e-mail, web and IP addresses
    | (?<![\d.])\d([ ()-]{0,2}\d){8} | \b\d{3}\.\d{3}\.\d{4}\b  # phone, card and social security numbers""",
    re.VERBOSE,
)


class ColumnProfile(Struct, frozen=True, kw_only=True):
    name: str
    kind: str
    type: str
    unique: bool = False  # a constraint gives each row a value of its own
    in_key: bool = False  # part of a primary, unique or foreign key
    rows: int  # in the whole source
    sampled: int
    counts: list[int]  # sampled rows for each value that is not missing, largest first
    missing: list[str]  # the MISSING_MARKS that occur, as they are spelt
    longest: int
    mean_words: float
    has_contacts: bool
    has_negatives: bool
    all_zip_codes: bool

    @property
    def filled(self) -> int:
        return sum(self.counts)

    @property
    def distinct(self) -> int:
        return len(self.counts)

    @property
    def repeats(self) -> bool:
        return self.distinct < self.filled


def summarize(
    name: str,
    sample: Iterable[str | None],
    *,
    kind: str,
    type: str,
    unique: bool = False,
    in_key: bool = False,
    rows: int,
) -> ColumnProfile:
    """Profile a column from a sample of its values, as text."""
    seen = Counter(sample)
    is_text = kind in TEXT_KINDS
    missing = sorted(value for value in seen if is_text and value is not None and value.lower() in MISSING_MARKS)
    counts = {value: count for value, count in seen.items() if value is not None and value not in missing}
    return ColumnProfile(
        name=name,
        kind=kind,
        type=type,
        unique=unique,
        in_key=in_key,
        rows=rows,
        sampled=seen.total(),
        counts=sorted(counts.values(), reverse=True),
        missing=missing,
        longest=max(map(len, counts), default=0),
        mean_words=sum(value.count(" ") + 1 for value in counts) / max(len(counts), 1),
        has_contacts=is_text and any(CONTACT.search(value) and not ZIP_CODE.fullmatch(value) for value in counts),
        has_negatives=kind in NUMBERS and any(value.startswith("-") for value in counts),
        all_zip_codes=all(map(ZIP_CODE.fullmatch, counts)),
    )
