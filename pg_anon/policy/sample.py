"""A bounded sample of a source's rows, which the guards and the draft judge it by. No `repr` shows a value."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property

import numpy as np

from pg_anon.columns import NUMBERS, TIMES, Array
from pg_anon.policy import vocabulary
from pg_anon.policy.vocabulary import TEXT_KINDS, WORDS, Concept

SECONDS_IN_A_DAY = 86_400
LARGEST = 1e100  # Numbers are kept within this and its inverse, so that their squares fit a float.
MISSING = -1
MANY_VALUES = 10


@dataclass(frozen=True, kw_only=True)
class SampledColumn:
    """One column's cells as text, and the measures that are taken from them."""

    name: str
    kind: str
    type: str
    cells: Sequence[str | None] = field(repr=False)
    unique: bool = False  # A constraint gives each row a value of its own.
    in_key: bool = False  # It is part of a primary key, or unique in a table that the source reads.
    foreign: bool = False
    also_missing: Sequence[str] = field(default=(), repr=False)  # The policy's own marks for a missing value.

    @cached_property
    def _all_counts(self) -> Counter[str | None]:
        return Counter(self.cells)

    @cached_property
    def missing_marks(self) -> list[str]:
        """The usual marks for a missing value that occur, as they are spelt."""
        marks = WORDS["missing"] | {""} if self.kind in TEXT_KINDS else set()
        return sorted(text for text in self._all_counts if text is not None and text.lower() in marks)

    @cached_property
    def counts(self) -> dict[str, int]:
        """The number of rows for each value that is not missing."""
        missing = {*self.missing_marks, *self.also_missing}
        return {text: count for text, count in self._all_counts.items() if text is not None and text not in missing}

    @cached_property
    def filled(self) -> int:
        return sum(self.counts.values())

    @property
    def distinct(self) -> int:
        return len(self.counts)

    @property
    def is_varied(self) -> bool:
        """This tells a list of members or telephones from a yes-or-no column of that name."""
        return self.distinct > 2 and self.distinct >= min(MANY_VALUES, self.filled / 2)

    @cached_property
    def equal_pairs(self) -> int:
        """The number of pairs of rows that have the same value."""
        return sum(count * (count - 1) // 2 for count in self.counts.values())

    @property
    def concept(self) -> Concept | None:
        found = vocabulary.match(self.name, self.kind)
        return found.concept if found else None

    @cached_property
    def numbers(self) -> Array:
        """Each row's number, or its date in days since 1970. It is NaN where there is no finite one."""
        read = _days if self.kind in TIMES else _number
        by_text = {text: read(text) for text in self.counts}
        return np.array([by_text.get(text, math.nan) for text in self.cells], float)  # type: ignore[arg-type]

    @cached_property
    def codes(self) -> Array:
        """Each row's place among the sorted values, or MISSING."""
        in_order = sorted(self.counts, key=_as_in_postgres if self.kind in NUMBERS else str)
        places = {text: place for place, text in enumerate(in_order)}
        return np.array([places.get(text, MISSING) for text in self.cells], np.int32)  # type: ignore[arg-type]

    def share(self, test: Callable[[str], object]) -> float:
        """The share of the filled rows whose value passes the test."""
        return sum(count for text, count in self.counts.items() if test(text)) / max(self.filled, 1)


@dataclass(frozen=True, kw_only=True)
class Sample:
    """Rows from all over a source, in an order that has nothing to do with their values."""

    columns: dict[str, SampledColumn]
    source_rows: int
    fraction: float = 1.0  # The chance that a row, or a value with all its rows, had of being drawn.
    # Draws another sample, which has all the rows of some of a column's values. Only it shows rare repeats.
    draw_by: Callable[[str], "Sample"] | None = None

    def by_value(self, name: str) -> "Sample":
        """A sample in which each value of the column has all its rows. This reads the source again if it must."""
        return self.draw_by(name) if self.draw_by and self.fraction < 1 else self

    def one_row_each(self, person: str | None) -> "Sample":
        """With only one row for each person, so that someone's many rows do not pass for a pattern."""
        if person is None or not self.columns[person].equal_pairs:
            return self
        codes = self.columns[person].codes
        wanted = codes == MISSING
        wanted[np.unique(codes, return_index=True)[1]] = True
        rows = np.flatnonzero(wanted).tolist()
        columns = {name: replace(each, cells=[each.cells[row] for row in rows]) for name, each in self.columns.items()}
        return replace(self, columns=columns)


def _as_in_postgres(number: str) -> float:
    """NaN cannot be sorted, so it goes last."""
    return math.inf if number == "NaN" else float(number)


def _number(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        return math.nan
    if not math.isfinite(number):
        return math.nan
    return 0.0 if abs(number) < 1 / LARGEST else max(-LARGEST, min(number, LARGEST))


def _days(text: str) -> float:
    try:
        return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp() / SECONDS_IN_A_DAY
    except ValueError:  # It is infinity, or outside the years 1 to 9999.
        return math.nan
