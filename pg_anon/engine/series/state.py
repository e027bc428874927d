"""What one release of a series hands to the next."""

import secrets
from dataclasses import dataclass, field

import numpy as np
from msgspec import Struct

from pg_anon.columns import Labels, Means
from pg_anon.engine.encode.axis import QuasiDecision
from pg_anon.ledger import Ledger
from pg_anon.policy.model import Policy
from pg_anon.policy.requirement import SensitiveDecision

VERSION = 1
WITHOUT_COHORTS = 0  # The version that the catalog's migration gives to a series begun by 0.1.0 or 0.2.0.


class Tombstones(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Salted hashes of what was erased, tied to no entry. They keep an erased row out if the source still has it."""

    keys: list[int] = []
    people: list[int] = []
    contents: list[int] = []


class SeriesState(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Whatever a series has decided, which stays decided. The catalog stores it as JSON.

    Attributes:
        seed: Feeds the random deal of rows into cohorts. No reader may know it.
        quasi: The steps, levels and open bounds of each quasi-identifier.
        sensitive: The bands of each sensitive column.
        has_key: Does the ledger hold keys? If not, rows are matched by their content.
        lanes: The columns behind each of the ledger's traces.
        variety: For each sensitive column, how many of the values on show would fail the requirement by themselves.
        adopted_cohorts: The cohorts below this number were released by a version that had no cohorts.
        added: The sensitive columns that joined a running series. A class may show none of their values.
        dropped: For each sensitive or kept column that was dropped, the first cohort that has never shown it.
    """

    version: int = VERSION
    seed: int = 0
    quasi: dict[str, QuasiDecision] = {}
    sensitive: dict[str, SensitiveDecision] = {}
    has_key: bool = True
    lanes: list[list[str]] = []
    variety: dict[str, int] = {}
    adopted_cohorts: int = 0
    added: list[str] = []
    dropped: dict[str, int] = {}
    erased: Tombstones = Tombstones()


@dataclass(frozen=True)
class Series:
    """A series as its latest release left it."""

    number: int
    policy: Policy  # as that release ran it
    ledger: Ledger
    labels: dict[str, Labels]  # by printed class
    state: SeriesState
    fingerprint: str  # of the source
    means: Means = field(default_factory=dict)

    def random(self) -> np.random.Generator:
        """For the next release. `plan` gets the same draws as `publish`."""
        return np.random.default_rng([self.state.seed, self.number])


def new_seed() -> int:
    return secrets.randbits(63)
