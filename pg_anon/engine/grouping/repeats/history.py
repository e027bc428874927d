"""What a series remembers of the values that it has shown for each person."""

from dataclasses import dataclass
from hashlib import blake2b

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.grouping.repeats.companions import Entries
from pg_anon.engine.grouping.repeats.keys import number_keys
from pg_anon.engine.privacy.requirement import Requirement, SensitiveColumn

NO_MARK = 0


@dataclass(frozen=True)
class EarlierRows:
    """Every entry of a series' ledger, including those that have since left or are withheld."""

    person: Array  # int64 [entry]: the person's number, which is the same in every release
    cohort: Array  # [entry]: its cohort, or NO_CLASS if it has never been shown
    marks: Array  # int64 [entry, sensitive column]: the `sensitive_marks` of what it last showed
    person_numbers: Array  # int64 [code in the requirement's `person`]: that person's number

    def entries(self, requirement: Requirement, column: SensitiveColumn) -> Entries:
        """One column in the requirement's codes. People who have left the source have none."""
        marks = self.marks[:, mark_order(requirement).index(column.name)]
        bands = _places(marks, _band_marks(column))
        is_gone = (bands < 0) & (marks != NO_MARK)
        bands[is_gone] = column.band_count + number_keys(marks[is_gone])
        return Entries(_places(self.person, self.person_numbers), self.cohort, bands)


def mark_order(requirement: Requirement) -> list[str]:
    """The sensitive columns in the order of their names, which rearranging a policy does not change."""
    return sorted(column.name for column in requirement.sensitive_columns)


def sensitive_marks(requirement: Requirement) -> Array:
    """int64 [row, column in `mark_order`]: a hash of the value or band that is the same in every release.

    NULL and missing values have NO_MARK.
    """
    names = mark_order(requirement)
    marks = np.empty((requirement.rows, len(names)), np.int64)
    for column in requirement.sensitive_columns:
        marks[:, names.index(column.name)] = np.append(_band_marks(column), NO_MARK)[column.bands]
    return marks


def _band_marks(column: SensitiveColumn) -> Array:
    """int64 [band]: its mark. A band of numbers is named by where it starts."""
    names = column.values.tolist()
    if column.edges is not None:
        names = [-np.inf, *map(float, column.edges), "harmless"][: column.band_count]
    digests = b"".join(blake2b(str(name).encode(), digest_size=8).digest() for name in names)
    return np.frombuffer(digests, "<i8") | 1


def _places(numbers: Array, known: Array) -> Array:
    """Each number's place among the known ones, or -1."""
    if not len(known):
        return np.full(len(numbers), -1, np.int32)
    order = np.argsort(known)
    places = order[np.searchsorted(known[order], numbers).clip(max=len(known) - 1)]
    return np.where(known[places] == numbers, places, -1).astype(np.int32)
