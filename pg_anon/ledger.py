"""The private record of a series, as the arrays that pass between the database layer and the engine.

An *entry* is a source row's place in the ledger. Entries are only ever appended, so one keeps its number for good.
docs/series.md explains the states.
"""

from dataclasses import dataclass, fields
from enum import IntEnum, IntFlag

import numpy as np

from pg_anon.columns import NO_CLASS, Array

NO_PERSON = np.iinfo(np.int64).min


class Flag(IntFlag):
    """What the ledger remembers about an entry. sql/20_series.sql reads the first two by their numbers."""

    SEALED = 1  # Its cohort never shows a value again.
    FINAL = 2  # New sensitive values of its cohort were turned down, so no others may replace the old ones.
    ERASED = 4  # Its key, person and hashes were wiped.
    LEFT = 8  # The source did not have it at the last release.
    WAITING = 16  # It arrived after the first release, and has not been released yet.
    TOO_ALIKE = 32  # It was left out with enough others for a class, so a reader knows that their values were alike.


class Action(IntEnum):
    """What a release does with one sensitive or kept column of a cohort."""

    SHOW = 0  # The source's values show.
    KEEP = 1  # Whatever the last release had stays.
    WITHHOLD = 2  # NULL shows.


@dataclass(frozen=True)
class Ledger:
    """Every row that a series has met. Each array has an item for each entry."""

    keys: Array  # int64: the source's key, or a hash of it
    classes: Array  # int32: the printed class whose labels it has or last had; NO_CLASS if it was never released
    groups: Array  # int32: the part of that class whose labels widen together
    cohorts: Array  # int32: the part of that group whose values show together
    shown: Array  # bool: is it in the release?
    flags: Array  # int16: a set of `Flag`
    people: Array  # int64: its person's number, or NO_PERSON
    marks: Array  # int64 [entry, sensitive column]: a hash of the value that it last showed
    traces: Array  # int32 [entry, lane]: hashes of its content, to know it again under another key

    def __len__(self) -> int:
        return len(self.keys)

    @classmethod
    def blank(cls, entries: int, sensitive_columns: int, lanes: int) -> "Ledger":
        """Entries for rows that were never released."""
        return cls(
            keys=np.zeros(entries, np.int64),
            classes=np.full(entries, NO_CLASS, np.int32),
            groups=np.full(entries, NO_CLASS, np.int32),
            cohorts=np.full(entries, NO_CLASS, np.int32),
            shown=np.zeros(entries, bool),
            flags=np.zeros(entries, np.int16),
            people=np.full(entries, NO_PERSON, np.int64),
            marks=np.zeros((entries, sensitive_columns), np.int64),
            traces=np.zeros((entries, lanes), np.int32),
        )

    def extended(self, entries: int) -> "Ledger":
        """A copy with so many blank entries at its end."""
        blank = Ledger.blank(entries, self.marks.shape[1], self.traces.shape[1])
        return Ledger(*(np.concatenate([getattr(self, each.name), getattr(blank, each.name)]) for each in fields(self)))

    def has(self, flags: Flag) -> Array:
        """bool [entry]: does it have any of these flags?"""
        return self.flags & int(flags) != 0

    def flag(self, entries: Array, flag: Flag) -> None:
        """Set a flag on some entries, given by number or as a mask."""
        self.flags[entries] |= int(flag)

    def unflag(self, entries: Array, flag: Flag) -> None:
        self.flags[entries] &= ~int(flag)


@dataclass(frozen=True)
class Differences:
    """The source's rows whose sensitive and kept values are not simply those on show. PostgreSQL compares them."""

    entries: Array
    changed: Array  # bool [item, value column]: does it differ from what the entry last showed?
    withheld: Array  # bool [item, value column]: does the last release withhold it?
    is_retyped: bool = False  # Has a column's type changed, so that a withheld value may differ only in print?
    is_unwritten: bool = False  # Must every row be written again, as it must when a column is new?


@dataclass(frozen=True)
class Changes:
    """What a later release must write: every entry of each cohort in which anything differs."""

    entries: Array
    rows: Array  # [item]: its row in the source, or -1
    actions: Array  # int16 [item, value column]: an `Action`
