"""People with several rows."""

from dataclasses import dataclass
from hashlib import blake2b

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.privacy.requirement import Requirement, SensitiveColumn

NO_MARK = 0


@dataclass(frozen=True)
class EarlierRows:
    """Every entry of a series' ledger, including those that have since left or are withheld."""

    person: Array  # int64 [entry]: the person's number, which is the same in every release
    cohort: Array  # [entry]: its cohort, or NO_CLASS if it has never been shown
    marks: Array  # int64 [entry, sensitive column]: the `sensitive_marks` of what it last showed
    person_numbers: Array  # int64 [code in the requirement's `person`]: that person's number


def sensitive_marks(requirement: Requirement) -> Array:
    """int64 [row, sensitive column]: a hash of the value or band that is the same in every release.

    NULL and missing values have NO_MARK. The columns are in the order of their names, which editing a policy keeps.
    """
    marks = np.empty((requirement.rows, len(requirement.sensitive_columns)), np.int64)
    for column, sensitive in enumerate(sorted(requirement.sensitive_columns, key=lambda sensitive: sensitive.name)):
        marks[:, column] = np.append(band_marks(sensitive), NO_MARK)[sensitive.bands]
    return marks


def band_marks(sensitive: SensitiveColumn) -> Array:
    """int64 [band]: its mark."""
    names = sensitive.values.tolist() if sensitive.edges is None else [-np.inf, *map(float, sensitive.edges)]
    digests = b"".join(blake2b(str(name).encode(), digest_size=8).digest() for name in names)
    return np.frombuffer(digests, "<i8") | 1
