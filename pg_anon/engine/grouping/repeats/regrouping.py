"""Changing the classes until each repeat is with its companions."""

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.encode.table import Table
from pg_anon.engine.grouping.cohort_split import Splitter
from pg_anon.engine.grouping.recoding import Recoding
from pg_anon.engine.grouping.repeats.companions import NO_REPEAT, NO_ROW, Repeats
from pg_anon.engine.grouping.repeats.keys import frequencies, most_frequent, pair, ranks
from pg_anon.engine.grouping.repeats.moves import Mover
from pg_anon.engine.grouping.repeats.units import form_units
from pg_anon.engine.privacy.requirement import Requirement
from pg_anon.engine.rows import class_count, compact

MOVING_ROUNDS = 10  # After these, a row that still lacks a companion is held back.
BALANCING_ROUNDS = 6  # In these, a row may also move because its own value outnumbers its companion.
DECOY_SHARE = 1 / 3  # This keeps the odds that a move or a missing row gives a reader to 3 to 1.


class Regrouping:
    """Rounds of moving rows, holding rows back and repairing classes, until each repeat is with its companions."""

    def __init__(
        self,
        table: Table,
        requirement: Requirement,
        repeats: list[Repeats],
        recoding: Recoding,
        splitter: Splitter,
        random: np.random.Generator,
    ) -> None:
        self._table = table
        self._requirement = requirement
        self._repeats = repeats
        self._recoding = recoding
        self._splitter = splitter
        self._random = random
        self._pools = recoding.pools(table)
        # For each column, bool [need]: is it in a class whose balance is still to be tested?
        self._is_untested = [~each.is_first[each.rows] for each in repeats]

    def run(self, classes: Array) -> tuple[Array, Array]:
        """The new classes, and the units: the sets of rows that must share a cohort."""
        hopeless = np.logical_or.reduce([each.is_hopeless & ~each.is_first for each in self._repeats])
        classes = self._without(classes, hopeless)
        rounds = 0
        while class_count(classes):
            ties = [each.tie(classes, self._random) for each in self._repeats]
            unmet = [self._unmet(each, classes, tied) for each, tied in zip(self._repeats, ties, strict=True)]
            has_work = any(each.any() for each in unmet + (self._is_untested if rounds < BALANCING_ROUNDS else []))
            if rounds == 0 or (rounds < MOVING_ROUNDS and has_work):
                held_back = self._move(classes, ties, unmet, rounds)
            else:
                held_back = self._crowding_rows(classes)
                for each, needs in zip(self._repeats, unmet, strict=True):
                    held_back[each.rows[needs]] = True
                if not held_back.any():
                    return classes, self._units(classes, ties)
            classes = self._without(classes, held_back)
            rounds += 1
        return classes, classes

    def _without(self, classes: Array, held_back: Array) -> Array:
        classes = compact(np.where(held_back, np.int32(NO_CLASS), classes))
        return compact(self._recoding.repair_new(self._table, self._requirement, classes))

    def _unmet(self, repeats: Repeats, classes: Array, ties: Array) -> Array:
        """bool [need]: must something be done about it? A first row needs nothing if it is the only one left."""
        number = np.where(classes == NO_CLASS, NO_REPEAT, repeats.number)
        is_alone = repeats.is_first & (frequencies(number) == 1)
        is_exempt = (classes == NO_CLASS) | is_alone | repeats.column.harmless
        return (ties == NO_ROW) & ~is_exempt[repeats.rows]

    def _units(self, classes: Array, ties: list[Array]) -> Array:
        rows = np.concatenate([each.rows for each in self._repeats])
        others = np.concatenate(ties)
        return form_units(classes, rows[others != NO_ROW], others[others != NO_ROW])

    def _move(self, classes: Array, ties: list[Array], unmet: list[Array], rounds: int) -> Array:
        """Move rows to their companions, within `classes`. Return the rows for which that costs too much."""
        decoys = [self._draw_decoys(each, classes, is_first_round=rounds == 0) for each in self._repeats]
        seeking = [
            is_unmet | is_decoy[each.rows]
            for each, is_unmet, is_decoy in zip(self._repeats, unmet, decoys, strict=True)
        ]
        if rounds < BALANCING_ROUNDS:
            for each, seeks, is_untested in zip(self._repeats, seeking, self._is_untested, strict=True):
                seeks |= is_untested & self._draw_outnumbered(each, classes)
        ties = [np.where(seeks, np.int32(NO_ROW), tied) for tied, seeks in zip(ties, seeking, strict=True)]

        mover = Mover(self._table, self._requirement, classes, self._units(classes, ties), self._pools)
        held_back = np.zeros(len(classes), bool)
        for column, each in enumerate(self._repeats):
            is_tied = ties[column] != NO_ROW
            serves = np.full(len(classes), NO_REPEAT, np.int32)
            serves[ties[column][is_tied]] = each.number[each.rows[is_tied]]
            context = {"bands": each.column.bands, "repeat": each.number, "serves": serves}

            rows = np.flatnonzero(decoys[column])
            held_back[rows] |= ~mover.bring_together(rows, each.column.bands[rows], only_ask=True, **context)

            needs = self._random.permutation(np.flatnonzero(seeking[column] & ~held_back[each.rows]))
            served = mover.bring_together(each.rows[needs], each.bands[needs], only_ask=False, **context)
            held_back[each.rows[needs[~served & unmet[column][needs]]]] = True
            self._is_untested[column][:] = False
            self._is_untested[column][needs[served]] = True
        return held_back

    def _draw_outnumbered(self, repeats: Repeats, classes: Array) -> Array:
        """bool [need]: should it look for more of its companion, though it may not have to?

        A row adds one to the count of its own value. If its companion were merely present, a reader could tell the two
        apart by counting over several classes. Where p rows have the value and q the companion, the row stays with a
        chance of q / p. That makes any such counts as likely as they would be with the two values exchanged.
        """
        is_placed = classes[repeats.rows] != NO_CLASS
        return is_placed & (self._random.random(len(repeats.rows)) >= repeats.balance(classes))

    def _draw_decoys(self, repeats: Repeats, classes: Array, *, is_first_round: bool) -> Array:
        """bool [row]: is it to do what it would have done with its value and its companion exchanged?

        A row moves or goes missing when its class lacks its companion. If the class has just one of the two values, a
        reader who notices would conclude that this is the row's own. So some rows whose class has the companion, but
        lacks their own value, act as decoys.
        """
        if not is_first_round:
            return np.zeros(len(classes), bool)
        may_be = repeats.lacks_own_value(classes) & ~repeats.is_first & ~repeats.column.harmless
        return may_be & (self._random.random(len(classes)) < DECOY_SHARE)

    def _crowding_rows(self, classes: Array) -> Array:
        """bool [row]: in each class where someone has so many rows that a value is certain, all but one of them."""
        person = self._requirement.person
        assert person is not None
        rows = self._random.permutation(np.flatnonzero(self._splitter.falls_short(classes) & (person >= 0)))
        keys = pair(classes[rows], person[rows])
        most = most_frequent(classes[rows], person[rows])
        crowding = np.zeros(len(classes), bool)
        crowding[rows] = (frequencies(keys) == most[classes[rows]]) & (ranks(keys) > 0)
        return crowding
