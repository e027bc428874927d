"""People with several rows.

A reader who knows that some of a person's rows share a value intersects the classes or cohorts of those rows. So every
cohort with rows of such a *repeat* must hold the same l - 1 other values, its *companions*, once for each of the rows.
Rows move between classes where that is enough, and are held back where it is not.
"""

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.encode.table import Table
from pg_anon.engine.grouping.cohort_split import Splitter
from pg_anon.engine.grouping.recoding import Recoding
from pg_anon.engine.grouping.repeats.companions import NO_REPEAT, Entries, find_repeats
from pg_anon.engine.grouping.repeats.history import NO_MARK, EarlierRows, sensitive_marks
from pg_anon.engine.grouping.repeats.regrouping import Regrouping
from pg_anon.engine.grouping.repeats.units import split_around
from pg_anon.engine.privacy.requirement import Requirement, SensitiveColumn
from pg_anon.engine.rows import class_count, class_sizes, distinct_counts
from pg_anon.errors import PrivacyError

__all__ = ["NO_MARK", "EarlierRows", "guarded_columns", "protect_repeats", "sensitive_marks"]

MOST_HELD_BACK = 0.2  # Beyond this share of all rows, a column that is constant for each person is refused.
CONSTANT_SHARE = 0.9  # A column counts as constant if this share of the people with several rows have one value.


def guarded_columns(requirement: Requirement) -> list[SensitiveColumn]:
    """The sensitive columns that the rule applies to."""
    if requirement.person is None:
        return []
    return [column for column in requirement.sensitive_columns if column.l > 1]


def protect_repeats(
    table: Table,
    requirement: Requirement,
    classes: Array,
    random: np.random.Generator,
    *,
    earlier: EarlierRows | None,
    recoding: Recoding,
) -> tuple[Array, Array]:
    """Classes and cohorts that keep the rule. A row that is held back has NO_CLASS in both.

    Args:
        table: The quasi-identifiers of the rows.
        requirement: Over the same rows, with a person column.
        classes: Each row's class, which satisfies the requirement, or NO_CLASS.
        random: Must be unknown to readers.
        earlier: What the series has shown, or None in a first release.
        recoding: Says which rows may share a class, and repairs the classes that fall short.
    """
    assert requirement.person is not None
    splitter = Splitter(requirement, random)
    cohorts = splitter.split(classes)  # These trial cohorts take no notice of repeats.
    class_size = np.append(class_sizes(classes), 0)[classes]
    columns = guarded_columns(requirement)
    nothing = Entries(*np.empty((3, 0), np.int32))
    news = [Entries(requirement.person, cohorts, column.bands) for column in columns]
    olds = [earlier.entries(requirement, column) if earlier else nothing for column in columns]
    repeats = [find_repeats(*each, class_size, random) for each in zip(columns, news, olds, strict=True)]
    if not any((each.number != NO_REPEAT).any() for each in repeats) and not splitter.falls_short(classes).any():
        return classes, cohorts

    regrouping = Regrouping(table, requirement, repeats, recoding, splitter, random)
    kept, units = regrouping.run(classes)
    held_back = (classes != NO_CLASS) & (kept == NO_CLASS)
    for each, new, old in zip(repeats, news, olds, strict=True):
        lost = int((held_back & (each.number != NO_REPEAT)).sum())
        _refuse_if_constant(each.column.name, new, old, held_back=lost, k=requirement.k)
    return kept, split_around(units, kept, splitter, random)


def _refuse_if_constant(name: str, new: Entries, earlier: Entries, *, held_back: int, k: int) -> None:
    person, cohort, band = (np.concatenate(arrays) for arrays in zip(new, earlier, strict=True))
    rows = np.count_nonzero(cohort != NO_CLASS)
    if held_back <= max(MOST_HELD_BACK * rows, k):
        return
    person = np.where((cohort == NO_CLASS) | (band < 0), NO_CLASS, person)
    values = distinct_counts(person, band, class_count(person))[class_sizes(person) > 1]
    if np.mean(values == 1) >= CONSTANT_SHARE:
        raise PrivacyError(
            f'Column "{name}" has the same value in all the rows of nearly every person, so comparing those rows would '
            f"reveal it. Preventing that would hold back {held_back:,} of {rows:,} rows.",
            "The column belongs in a table with one row for each person: publish it there, and drop it here.",
        )
