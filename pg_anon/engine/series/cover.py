"""Cover for the rows that leave or change, so that a reader cannot rule them out as candidates for someone who stayed.

Merging a short class hides nothing from a reader who kept the last release: its rows are still the rows that it had.
So each origin, the rows that were first released together, must keep k candidates and l values by itself.
Every choice here is the same whichever of the vanished rows really left or changed, or it would tell which did.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from pg_anon.columns import FREE, HELD, LEFT, NO_CLASS, Array, Ledger
from pg_anon.engine.privacy.requirement import Requirement
from pg_anon.engine.rows import class_count, class_sizes, distinct_counts, members


def record_l(settings: dict[str, Any], requirement: Requirement, first_origin: int) -> None:
    """An origin answers to the l that it was formed under: a later, higher one is met by merging."""
    l_since = settings.setdefault("l_since", {})
    for sensitive in requirement.sensitive_columns:
        eras = l_since.setdefault(sensitive.name, [])
        if not eras or eras[-1][1] != sensitive.l:
            eras.append([first_origin, sensitive.l])


def cover_departures(
    ledger: Ledger,
    rows: Array,
    row_marks: Array,
    requirement: Requirement,
    settings: dict[str, Any],
    random: np.random.Generator,
) -> Ledger:
    """The ledger with its new origins, states and marks. `rows` has each entry's row, or -1 if it has left."""
    origins = _Origins(ledger.origins, rows, requirement, settings)
    states, here = ledger.states.copy(), rows >= 0
    marks = np.append(row_marks, np.int32(0))[rows]
    differs = marks != ledger.marks
    if (covered := states != FREE).any():
        # All at once or not at all: a row that came back alone would be the one that had left.
        # And only after a return or a change: else those that stayed out would be the ones that are really alike.
        is_whole = origins.having(covered) & ~origins.having(~here) & origins.having(differs)
        states[is_whole & origins.are_diverse(is_whole)] = FREE

    free = (states == FREE) & (ledger.origins != NO_CLASS)
    left, staying = free & ~here, free & here
    lost = origins.sizes(left)
    turn = origins.shuffled(staying & (lost > 0), random)
    # The test leaves out the first row drawn too, as if that one had left.
    rest = turn > 0
    enough = origins.sizes(staying) if requirement.person is None else origins.distinct(rest, requirement.person)
    is_short = (lost > 0) & ((enough < requirement.k) | ~origins.are_diverse(rest))
    shown = staying & ~(is_short & (turn < lost))
    # One last row could not be covered when it leaves.
    is_bare = ~origins.are_diverse(shown) | (origins.sizes(shown) < 2)
    if (changed := staying & differs & (ledger.marks != 0)).any():
        is_bare |= _could_have_become_alike(origins, changed, staying & ~changed, random)

    states[staying & (is_bare | ~shown)] = HELD
    states[left & (is_short | is_bare)] = LEFT
    # A row that was seen to leave is no candidate again, even if it returns.
    remaining = np.where(left & (states == FREE), NO_CLASS, ledger.origins)
    return replace(ledger, origins=remaining, states=states, marks=marks)


def _could_have_become_alike(origins: "_Origins", changed: Array, same: Array, random: np.random.Generator) -> Array:
    """Would one more change, to a row drawn at random, have left too few values?

    These are held back too. Otherwise an origin that vanished with no deletion would be known to share one value.
    """
    count = origins.sizes(changed)
    tested = same & (count > 0) & (count <= origins.sizes(same))
    return origins.are_diverse(tested) & ~origins.are_diverse(origins.shuffled(tested, random) > 0)


class _Origins:
    """Counts over some of the ledger's entries, given as a mask. Each entry gets the result of its origin."""

    def __init__(self, origins: Array, rows: Array, requirement: Requirement, settings: dict[str, Any]) -> None:
        self._origins, self._rows, self._count = origins, rows, class_count(origins)
        self._floors = []
        for sensitive in requirement.sensitive_columns:
            since, l = np.array(settings["l_since"][sensitive.name]).T
            floor = np.minimum(l, sensitive.l)[np.searchsorted(since, np.arange(self._count), side="right") - 1]
            if floor.max(initial=1) > 1:
                self._floors.append((sensitive.bands, floor))

    def sizes(self, some: Array) -> Array:
        return self._spread(class_sizes(self._origins[some], self._count).astype(np.int32))

    def having(self, some: Array) -> Array:
        return self.sizes(some) > 0

    def distinct(self, some: Array, codes: Array) -> Array:
        return self._spread(self._distinct(some, codes))

    def are_diverse(self, some: Array) -> Array:
        diverse = np.ones(self._count, bool)
        for bands, floor in self._floors:
            diverse &= (self._distinct(some, bands) >= floor) | (floor == 1)
        return self._spread(diverse)

    def shuffled(self, some: Array, random: np.random.Generator) -> Array:
        """[entry]: its turn in its origin, from 0; -1 for the others."""
        entries = random.permutation(np.flatnonzero(some))
        places, starts = members(self._origins[entries], self._count)
        turn = np.full(len(some), -1, np.int32)
        turn[entries[places]] = np.arange(len(places)) - np.repeat(starts[:-1], np.diff(starts))
        return turn

    def _distinct(self, some: Array, codes: Array) -> Array:
        return distinct_counts(self._origins[some], codes[self._rows[some]], self._count)

    def _spread(self, by_origin: Array) -> Array:
        return np.append(by_origin, by_origin.dtype.type(0))[self._origins]
