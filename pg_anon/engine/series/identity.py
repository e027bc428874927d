"""Telling which row is which from one release to the next, and whether anything changed at all."""

from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from zlib import crc32

import numpy as np

from pg_anon.columns import Array, Column
from pg_anon.engine.privacy.requirement import Requirement

ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Identity:
    order: Array  # the rows, by key
    keys: Array  # in that order
    fingerprint: str  # of the keys and of every value, whatever the order of the rows
    has_key: bool

    @property
    def repeated_keys(self) -> int:
        return int((self.keys[1:] == self.keys[:-1]).sum())


def identify(columns: Mapping[str, Column], keys: Array | None, unread: Array | None) -> Identity:
    """With no key, a row is known by its rank among the hashed rows, which holds only while nothing changes."""
    digest = sha256()
    hashes = np.zeros(len(next(iter(columns.values())).codes), np.uint64)
    for name in sorted(columns):
        values = columns[name].values
        digest.update(repr(values.tolist()).encode() if values.dtype == object else values.tobytes())
        _mix(hashes, columns[name].codes)
    if unread is not None:
        _mix(hashes, unread)
    order = np.argsort(hashes if keys is None else keys)
    ordered_keys = np.arange(len(order)) if keys is None else keys[order].astype(np.int64)
    digest.update(hashes[order].tobytes() + ordered_keys.tobytes())
    return Identity(order, ordered_keys, digest.hexdigest(), keys is not None)


def mark_sensitive(requirement: Requirement) -> Array:
    """[row]: a number, never 0, that stays the same from release to release while its sensitive values or bands do."""
    hashes = np.zeros(requirement.rows, np.uint64)
    for sensitive in sorted(requirement.sensitive_columns, key=lambda sensitive: sensitive.name):
        if sensitive.edges is None:  # a code is a rank among this month's values
            _mix(
                hashes,
                np.array([*(crc32(str(each).encode()) for each in sensitive.values.tolist()), 0])[sensitive.codes],
            )
        else:
            _mix(hashes, sensitive.bands)
    return (hashes >> np.uint64(33)).astype(np.int32) | 1


def _mix(hashes: Array, numbers: Array) -> None:
    hashes += numbers.astype(np.uint64) + ODD_MULTIPLIER
    hashes *= ODD_MULTIPLIER
    hashes ^= hashes >> np.uint64(29)
