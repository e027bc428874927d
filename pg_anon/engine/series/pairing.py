"""Pairing the source's rows with the ledger's entries: by key while keys can be trusted, and else by content."""

from itertools import combinations

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.rows import class_sizes, renumber
from pg_anon.engine.series.identity import Identity, combined
from pg_anon.ledger import Flag, Ledger

NO_ENTRY = -1
UNKNOWN = np.iinfo(np.int32).min  # The trace of an entry in a lane that was made while its row was away.
# Keys count as given out anew where content finds this share of the entries that they miss, and of all entries.
FOUND_AMONG_MISSED = 0.5
FOUND_AMONG_ALL = 0.05
SINGLED_OUT = 0.9


def pair_by_key(ledger: Ledger, identity: Identity) -> Array:
    """[row]: the entry with its key, or NO_ENTRY."""
    entries = np.full(len(identity.keys), NO_ENTRY, np.int32)
    known = np.flatnonzero(~ledger.has(Flag.ERASED)).astype(np.int32)
    if len(known):
        # Of two entries with one key, the row is the one that the source had last.
        known = known[np.argsort(ledger.has(Flag.LEFT)[known], kind="stable")]
        known = known[np.argsort(ledger.keys[known], kind="stable")]
        keys = ledger.keys[known]
        place = np.searchsorted(keys, identity.keys).clip(max=len(known) - 1)
        entries[identity.order] = np.where(keys[place] == identity.keys, known[place], NO_ENTRY)
    return entries


class Pairing:
    """Pairs what is still unpaired, one kind of evidence at a time.

    Args:
        ledger: As the last release left it.
        earlier: [entry, lane]: its traces, in the lanes that can be compared.
        traces: [row, lane]: the source's, in the same lanes.
    """

    def __init__(self, ledger: Ledger, earlier: Array, traces: Array) -> None:
        self._ledger = ledger
        self._earlier = earlier
        self._traces = traces
        self.entries = np.full(len(traces), NO_ENTRY, np.int32)

    def keys_are_new(self, by_key: Array) -> bool:
        """Do many rows sit under another key than the entry that has their content?"""
        self._accept(by_key, self._changed_lanes(by_key) < 2)
        missed = len(self._vanished())
        found = self._pair(self._vanished(), self._every_lane)
        self.entries[:] = NO_ENTRY
        was_present = np.count_nonzero(~self._ledger.has(Flag.LEFT | Flag.ERASED))
        return found > max(FOUND_AMONG_MISSED * missed, FOUND_AMONG_ALL * was_present)

    def trust_keys(self, by_key: Array) -> None:
        """A row that returns under a new key gets its old entry too, or it would be grouped a second time."""
        self.entries[:] = by_key
        free = self._free()
        # A cohort of one holds a harmless value. Whether a newcomer took its place would say if theirs is harmless.
        has_partner = renumber(self._ledger.cohorts[free], class_sizes(self._ledger.cohorts)) > 1
        self._pair_equal(free[has_partner])

    def trust_content(self, by_key: Array, person_lanes: list[int], sensitive_lanes: list[int]) -> None:
        """Equal content is the same row. So is a new row that is much like one that has just vanished."""
        self._accept(by_key, self._changed_lanes(by_key) == 0)
        self._pair(self._vanished(), self._every_lane)
        self._pair_equal(self._free())
        changeable = [lane for lane in self._every_lane if lane not in person_lanes]
        if len(self._every_lane) > 1:
            for lane in changeable:
                self._pair(self._released(self._vanished()), self._lanes_without(lane))
        # Only a row that kept its sensitive values could be exposed by a second grouping.
        for two in combinations([lane for lane in changeable if lane not in sensitive_lanes], 2):
            vanished, lanes = self._released(self._vanished()), self._lanes_without(*two)
            if len(vanished) and (self.entries == NO_ENTRY).any() and self._tell_rows_apart(lanes):
                self._pair(vanished, lanes)

    @property
    def _every_lane(self) -> list[int]:
        return list(range(self._traces.shape[1]))

    def _lanes_without(self, *lanes: int) -> list[int]:
        return [lane for lane in self._every_lane if lane not in lanes]

    def _changed_lanes(self, entries: Array) -> Array:
        return (self._earlier[entries] != self._traces).sum(axis=1)

    def _accept(self, entries: Array, rows: Array) -> None:
        self.entries[rows] = entries[rows]

    def _free(self) -> Array:
        is_free = np.append(~self._ledger.has(Flag.ERASED), False)
        is_free[self.entries] = False
        return np.flatnonzero(is_free)

    def _vanished(self) -> Array:
        free = self._free()
        return free[~self._ledger.has(Flag.LEFT)[free]]

    def _released(self, entries: Array) -> Array:
        return entries[self._ledger.cohorts[entries] != NO_CLASS]

    def _tell_rows_apart(self, lanes: list[int]) -> bool:
        """Do these lanes single out nearly every entry? Otherwise strangers would often agree in them."""
        counts = np.unique(combined(self._earlier[:, lanes]), return_counts=True)[1]
        return bool(np.count_nonzero(counts == 1) >= SINGLED_OUT * len(self._earlier))

    def _pair_equal(self, entries: Array) -> None:
        """Give these entries to unpaired rows that agree with them in every lane that they have a trace in."""
        patterns, pattern_of = np.unique(self._earlier[entries] != UNKNOWN, axis=0, return_inverse=True)
        for number, is_known in reversed(list(enumerate(patterns))):
            if is_known.any():
                self._pair(entries[pattern_of.ravel() == number], np.flatnonzero(is_known).tolist())

    def _pair(self, entries: Array, lanes: list[int]) -> int:
        """Give these entries to unpaired rows that agree with them in these lanes. Returns how many were given."""
        rows = np.flatnonzero(self.entries == NO_ENTRY)
        if not len(rows) or not len(entries):
            return 0
        # Of equal entries the newest are paired first, since it is the oldest that usually leave.
        entries, offered = _sorted_by_hash(entries[::-1], self._earlier, lanes)
        rows, wanted = _sorted_by_hash(rows, self._traces, lanes)
        turn = np.arange(len(rows)) - np.searchsorted(wanted, wanted)
        place = np.searchsorted(offered, wanted) + turn
        is_paired = place < np.searchsorted(offered, wanted, side="right")
        self.entries[rows[is_paired]] = entries[place[is_paired]]
        return int(is_paired.sum())


def _sorted_by_hash(items: Array, traces: Array, lanes: list[int]) -> tuple[Array, Array]:
    hashes = combined(traces[items][:, lanes])
    order = np.argsort(hashes, kind="stable")
    return items[order], hashes[order]
