"""Finding each source row in the ledger, and refusing a source that has lost too many."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from pg_anon.columns import Array, Column
from pg_anon.engine.series.identity import Identity, choose_lanes, combined, person_numbers, trace_rows
from pg_anon.engine.series.pairing import NO_ENTRY, UNKNOWN, Pairing, pair_by_key
from pg_anon.engine.series.state import Series, SeriesState
from pg_anon.errors import LoadError, SeriesError
from pg_anon.ledger import Flag, Ledger
from pg_anon.policy.model import Policy


@dataclass(frozen=True)
class Match:
    """The source's rows, set beside the ledger's entries."""

    ledger: Ledger  # with an entry for each new row, and with today's keys, people and traces
    state: SeriesState
    entries: Array  # [row]: its entry, or NO_ENTRY for a row that was erased
    rows: Array  # [entry]: its row, or -1
    has_new_person: Array  # [entry]: is it now another person's?
    gone: int  # rows of the last release that the source has lost since
    by_content: bool  # Were the rows known by their content, for want of lasting keys?
    fingerprint: str


def match(
    series: Series, columns: Mapping[str, Column], identity: Identity, kept: Array | None, policy: Policy
) -> Match:
    """Find each row of the source in the ledger.

    Args:
        series: As the last release left it, under today's names for its columns.
        columns: The source's columns that the engine reads.
        identity: The source's keys.
        kept: A hash of each row's kept columns, if there are any.
        policy: Today's.
    """
    earlier, state = series.ledger, series.state
    lanes = choose_lanes(policy, state.lanes)
    traces = trace_rows(columns, kept, lanes)
    entries, by_content = _pair(series, identity, traces, lanes, policy)
    people = np.broadcast_to(person_numbers(columns, policy), len(entries))

    is_new = (entries == NO_ENTRY) & ~_is_erased(state, identity, people, traces, by_content)
    entries[is_new] = len(earlier) + np.arange(is_new.sum())
    ledger = replace(earlier, traces=_in_lanes(earlier.traces, state.lanes, lanes)).extended(int(is_new.sum()))
    ledger.flag(entries[is_new], Flag.WAITING)
    listed = np.flatnonzero(entries != NO_ENTRY)
    rows = np.full(len(ledger), -1, np.int32)
    rows[entries[listed]] = listed

    was_here = ledger.shown & ~ledger.has(Flag.LEFT)
    gone = int((was_here & (rows < 0)).sum())
    _refuse_failed_load(gone, int(was_here.sum()), int(is_new.sum()), state, policy)

    here = entries[listed]
    has_new_person = np.zeros(len(ledger), bool)
    has_new_person[here] = ledger.people[here] != people[listed]
    ledger.keys[here] = identity.key_of_row[listed] if identity.has_key else 0
    ledger.people[here] = people[listed]
    ledger.traces[here] = traces[listed]
    ledger.flag(rows < 0, Flag.LEFT)
    ledger.unflag(here, Flag.LEFT)
    state = structs.replace(state, lanes=lanes, has_key=identity.has_key)
    return Match(ledger, state, entries, rows, has_new_person, gone, by_content, identity.fingerprint)


def _pair(
    series: Series, identity: Identity, traces: Array, lanes: list[list[str]], policy: Policy
) -> tuple[Array, bool]:
    """Each row's entry, and whether it took their content to find them."""
    ledger, state = series.ledger, series.state
    shared = [lane for lane in lanes if lane in state.lanes]
    has_keys = identity.has_key and state.has_key
    if not shared:
        if not has_keys and identity.fingerprint != series.fingerprint:
            raise SeriesError(
                "The source or the policy has changed, and with no key the rows of the last release cannot be found.",
                'If some columns identified a row then, name them as key = ["id"]. '
                "Otherwise publish once from the rows and the policy as they were; later changes are then followed.",
            )
        return pair_by_key(ledger, identity), False

    pairing = Pairing(ledger, _in_lanes(ledger.traces, state.lanes, shared), _in_lanes(traces, lanes, shared))
    by_key = pair_by_key(ledger, identity) if has_keys else np.full(len(traces), NO_ENTRY, np.int32)
    if has_keys and not pairing.keys_are_new(by_key):
        pairing.trust_keys(by_key)
        return pairing.entries, False

    def lanes_of(names: Mapping[str, object]) -> list[int]:
        return [place for place, lane in enumerate(shared) if names.keys() & lane]

    pairing.trust_content(by_key, lanes_of(policy.having("person")), lanes_of(policy.having("sensitive")))
    return pairing.entries, True


def _in_lanes(traces: Array, lanes: list[list[str]], wanted: list[list[str]]) -> Array:
    """The traces of the wanted lanes. A lane that they lack is UNKNOWN."""
    if lanes == wanted:
        return traces
    picked = np.full((len(traces), len(wanted)), UNKNOWN, np.int32)
    for place, lane in enumerate(wanted):
        if lane in lanes:
            picked[:, place] = traces[:, lanes.index(lane)]
    return picked


def _is_erased(state: SeriesState, identity: Identity, people: Array, traces: Array, by_content: bool) -> Array:
    """[row]: was it erased from the series? It would otherwise be grouped anew, and its two labels be intersected."""

    def listed(numbers: Array, tombstones: list[int]) -> Array:
        if not tombstones:
            return np.zeros(len(numbers), bool)
        return np.isin(combined(numbers, state.seed), tombstones)

    erased = state.erased
    same_row = listed(traces, erased.contents) if by_content else listed(identity.key_of_row[:, None], erased.keys)
    return same_row | listed(people[:, None], erased.people)


def _refuse_failed_load(gone: int, released: int, new: int, state: SeriesState, policy: Policy) -> None:
    if not state.lanes and min(gone, new) > released / 2:
        raise SeriesError(
            f"{gone:,} of the {released:,} rows released last are gone and {new:,} are new, "
            "as when keys are given out anew. This ledger is too old to know the rows by their content.",
            "Publish once from the rows under their earlier keys; later reloads are then followed.",
        )
    if gone > policy.max_gone * released:
        raise LoadError(
            f"The source has lost {gone:,} of the {released:,} rows released last, which looks like a failed load.",
            f"Reload it. If the loss is meant, raise max_gone in the policy (now {policy.max_gone:g}).",
        )
