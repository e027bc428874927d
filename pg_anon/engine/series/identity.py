"""Hashes that tell which row is which from one release to the next, and whether anything changed at all."""

from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from zlib import crc32

import numpy as np

from pg_anon.columns import Array, Column
from pg_anon.ledger import NO_PERSON
from pg_anon.policy.model import Policy

ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
MOST_LANES = 7  # for the columns that the engine reads; the kept columns share one more


@dataclass(frozen=True)
class Identity:
    order: Array  # the rows, by key
    keys: Array  # in that order
    fingerprint: str  # of the keys and of every value, whatever the order of the rows
    has_key: bool

    @property
    def repeated_keys(self) -> int:
        return int((self.keys[1:] == self.keys[:-1]).sum())

    @property
    def key_of_row(self) -> Array:
        keys = np.empty_like(self.keys)
        keys[self.order] = self.keys
        return keys


def identify(columns: Mapping[str, Column], keys: Array | None, kept: Array | None) -> Identity:
    """Order the rows and take the source's fingerprint. Series store both, so neither may ever change.

    Args:
        columns: The columns that the engine reads.
        keys: Each row's key. With none, a row's rank among the hashed rows stands in for it.
        kept: A hash of each row's kept columns. It counts only where there is no key.
    """
    digest = sha256()
    hashes = np.zeros(len(next(iter(columns.values())).codes), np.uint64)
    for name in sorted(columns):
        values = columns[name].values
        digest.update(repr(values.tolist()).encode() if values.dtype == object else values.tobytes())
        mix(hashes, columns[name].codes)
    if kept is not None and keys is None:
        mix(hashes, kept)
    order = np.argsort(hashes if keys is None else keys)
    ordered_keys = np.arange(len(order)) if keys is None else keys[order].astype(np.int64)
    digest.update(hashes[order].tobytes() + ordered_keys.tobytes())
    return Identity(order, ordered_keys, digest.hexdigest(), keys is not None)


def mix(hashes: Array, numbers: Array) -> None:
    """Stir a number into each hash, in place."""
    hashes += numbers.astype(np.uint64) + ODD_MULTIPLIER
    hashes *= ODD_MULTIPLIER
    hashes ^= hashes >> np.uint64(29)


def combined(numbers: Array, salt: int = 0) -> Array:
    """int64 [row]: one hash of each row of a matrix."""
    hashes = np.full(len(numbers), salt, np.uint64)
    for column in numbers.T:
        mix(hashes, column)
    return hashes.view(np.int64)


def choose_lanes(policy: Policy, earlier: list[list[str]]) -> list[list[str]]:
    """Share out the columns among a few lanes, each of which gets a hash of its own.

    A row that changes in one column then differs in one lane. Columns stay in their earlier lanes, so that a change
    to the policy leaves the other lanes comparable.
    """
    names = list(policy.having("person", "sensitive", "quasi"))
    lanes = [staying for lane in earlier if (staying := [name for name in lane if name in names])]
    placed = {name for lane in lanes for name in lane}
    for name in names:
        if name in placed:
            continue
        if len(lanes) < MOST_LANES:
            lanes.append([name])
        else:
            min(lanes, key=lambda lane: (policy.person in lane, len(lane))).append(name)
    kept = sorted(policy.having("keep"))
    return [*lanes, kept] if kept else lanes


def trace_rows(columns: Mapping[str, Column], kept: Array | None, lanes: list[list[str]]) -> Array:
    """int32 [row, lane]: a hash of the row's values in each lane, which is the same in every release."""
    rows = len(next(iter(columns.values())).codes)
    traces = np.empty((rows, len(lanes)), np.int32)
    for place, lane in enumerate(lanes):
        if lane[0] in columns:
            parts = [_value_hashes(columns[name])[columns[name].codes] for name in lane]
            traces[:, place] = parts[0] if len(parts) == 1 else combined(np.stack(parts, axis=1))
        else:
            traces[:, place] = 0 if kept is None else kept  # A preview reads no kept columns.
    return traces


def _value_hashes(column: Column) -> Array:
    """int32 [code], with NULL's last. A number hashes alike in every numeric type."""
    if column.kind in ("text", "citext", "other"):
        numbers = np.array([crc32(value.encode()) for value in column.values.tolist()], np.int64)
    else:
        numbers = column.values.astype(np.float64).view(np.int64)
    return np.append(combined(numbers[:, None]), 0).astype(np.int32)


def person_numbers(columns: Mapping[str, Column], policy: Policy) -> Array | np.int64:
    """int64 [row]: the number of each row's person, or NO_PERSON."""
    if not policy.person:
        return np.int64(NO_PERSON)
    person = columns[policy.person]
    return np.append(person.values, NO_PERSON)[person.codes]
