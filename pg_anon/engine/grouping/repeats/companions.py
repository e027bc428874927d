"""Finding the repeats of one sensitive column, and the values that must be shown beside them.

A *repeat* is the set of a person's rows that have the same value, if there are two or more. Its *companions* are the
l - 1 other values that every cohort with rows of the repeat must hold, once for each of those rows.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.grouping.repeats.keys import expand_runs, find_runs, frequencies, number_keys, pair, ranks, unpair
from pg_anon.engine.privacy.requirement import SensitiveColumn
from pg_anon.engine.rows import class_count, class_sizes

NO_REPEAT = -1
NO_ROW = -1


class Entries(NamedTuple):
    """Rows that show a value of one column. In each array, -1 means none."""

    person: Array
    cohort: Array
    band: Array


@dataclass(frozen=True)
class Repeats:
    """The repeats that new rows belong to in one column."""

    column: SensitiveColumn
    number: Array  # [row]: its repeat, or NO_REPEAT
    is_first: Array  # [row]: was it chosen to give its repeat the companions, as no row had been shown before?
    is_hopeless: Array  # [row]: do its repeat's cohorts already share too few values?
    rows: Array  # [need]: a row that needs a companion. The needs are in the order of the repeats.
    bands: Array  # [need]: that companion

    def tie(self, classes: Array, random: np.random.Generator) -> Array:
        """[need]: a row of the same class that has the companion, or NO_ROW. A repeat never uses a row twice."""
        bands = self.column.bands
        wanted = pair(classes[self.rows], self.bands)
        offered = pair(classes, bands)
        holders = random.permutation(np.flatnonzero(np.isin(offered, wanted) & (offered >= 0)))
        # Rows that need no companions of their own go first, since ties that form chains make large cohorts.
        holders = holders[np.lexsort((self.number[holders] != NO_REPEAT, offered[holders]))]
        start, count = find_runs(offered[holders], wanted)
        is_met = ranks(pair(number_keys(wanted), self.number[self.rows])) < count
        ties = np.full(len(wanted), NO_ROW, np.int32)
        ties[is_met] = holders[start[is_met] + ranks(wanted)[is_met] % count[is_met]]
        return ties

    def balance(self, classes: Array) -> Array:
        """[need]: the rows with the companion in its class, divided by the rows with its own value."""
        cells = np.sort(pair(classes, self.column.bands))
        _, companions = find_runs(cells, pair(classes[self.rows], self.bands))
        _, own = find_runs(cells, pair(classes[self.rows], self.column.bands[self.rows]))
        return companions / own

    def lacks_own_value(self, classes: Array) -> Array:
        """bool [row]: would its class be short of a companion, if its own value were the companion?"""
        rows = np.flatnonzero((self.number != NO_REPEAT) & (classes != NO_CLASS))
        own = frequencies(pair(classes[rows], self.number[rows]))
        everyone = frequencies(pair(classes, self.column.bands))[rows]
        lacks = np.zeros(len(classes), bool)
        lacks[rows] = everyone - own < own
        return lacks


def find_repeats(
    column: SensitiveColumn, new: Entries, earlier: Entries, class_size: Array, random: np.random.Generator
) -> Repeats:
    """Choose each repeat's companions at random from the values that its cohorts so far share.

    Where it has no cohort so far, one row's cohort in `new` decides. That cohort was formed without regard to repeats,
    so its values are equally likely to be the person's. A companion chosen for being common would fool nobody.

    Args:
        column: The sensitive column.
        new: Its rows, in trial cohorts.
        earlier: What the series has shown. Values that no new row has are numbered from `band_count` on.
        class_size: [row]: the size of its class.
        random: Must be unknown to readers.
    """
    count = len(new.band)
    first_free = class_count(new.cohort)
    entries = Entries(
        person=np.concatenate([new.person, earlier.person]),
        cohort=np.concatenate([new.cohort, np.where(earlier.cohort < 0, NO_CLASS, earlier.cohort + first_free)]),
        band=np.concatenate([new.band, earlier.band]),
    )
    numbers = number_repeats(entries)
    number = numbers[:count]
    rows = random.permutation(np.flatnonzero(number != NO_REPEAT))
    was_shown = count + np.flatnonzero(np.isin(numbers[count:], number[rows]))

    # The row in the smallest class decides, since larger classes are more likely to hold its companions already.
    rows = rows[np.lexsort((class_size[rows], number[rows]))]
    firsts = rows[(ranks(number[rows]) == 0) & ~np.isin(number[rows], numbers[was_shown])]
    repeat, band = shared_values(entries, numbers, np.concatenate([firsts, was_shown]))

    # A harmless value needs no cover. But once it has been another value's companion, it must go on behaving as that
    # value would, or a reader could tell the two people apart.
    is_harmless_repeat = np.isin(repeat, number[column.harmless])
    is_harmless_band = np.isin(band, column.bands[column.harmless])
    candidates = random.permutation(np.flatnonzero(~(is_harmless_repeat & is_harmless_band)))
    chosen = np.sort(candidates[ranks(repeat[candidates]) < column.l - 1])
    start, found = find_runs(repeat[chosen], number[rows])

    is_first = np.zeros(count, bool)
    is_first[firsts] = True
    is_hopeless = np.zeros(count, bool)
    is_hopeless[rows] = (found < column.l - 1) & ~column.harmless[rows]
    needy, place = expand_runs(start, found)
    return Repeats(column, number, is_first, is_hopeless, rows[needy].astype(np.int32), band[chosen][place])


def number_repeats(entries: Entries) -> Array:
    """[entry]: its repeat, or NO_REPEAT."""
    keys = np.where(entries.cohort == NO_CLASS, -1, pair(entries.person, entries.band))
    repeated = (keys >= 0) & (frequencies(keys) > 1)
    numbers = np.full(len(keys), NO_REPEAT, np.int32)
    numbers[repeated] = number_keys(keys[repeated])
    return numbers


def shared_values(entries: Entries, numbers: Array, witnesses: Array) -> tuple[Array, Array]:
    """The other values that a repeat's cohorts all hold, at least as often as they hold its rows.

    Args:
        entries: The contents of the cohorts.
        numbers: [entry]: its repeat.
        witnesses: The entries whose cohorts count.

    Returns:
        The repeat and the band of each such value, in the order of the repeats.
    """
    keys = pair(numbers[witnesses], entries.cohort[witnesses])
    _, places, repeat_rows = np.unique(keys, return_index=True, return_counts=True)
    witnesses = witnesses[places]
    in_cohorts = np.isin(entries.cohort, entries.cohort[witnesses]) & (entries.band >= 0)
    contents, band_rows = np.unique(pair(entries.cohort[in_cohorts], entries.band[in_cohorts]), return_counts=True)
    cohorts, bands = unpair(contents)

    witness, content = expand_runs(*find_runs(cohorts, entries.cohort[witnesses]))
    covers = (band_rows[content] >= repeat_rows[witness]) & (bands[content] != entries.band[witnesses[witness]])
    found, cohort_counts = np.unique(pair(numbers[witnesses[witness]], bands[content])[covers], return_counts=True)
    repeat, band = unpair(found)
    is_everywhere = cohort_counts == class_sizes(numbers[witnesses])[repeat]
    return repeat[is_everywhere], band[is_everywhere]
