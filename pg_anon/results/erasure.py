"""What `erase` did."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Erasure:
    name: str
    relation: str
    number: int  # An erasure is a release of its own in the series.
    rows_erased: int  # from the ledger, which also has the rows that have left the release or still wait
    rows_removed: int  # those of the erased rows that the last release had
    rows_withheld: int  # the other rows whose values this erasure withheld
    withdrawn: bool  # Have readers nothing, because the release was withdrawn before or has no class left?
