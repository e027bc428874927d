"""What a reader who knows the algorithm can infer, by counting over many copies of one class."""

import numpy as np
import pytest

from pg_anon.columns import FREE, Column, Ledger
from pg_anon.engine.privacy.requirement import build_requirement
from pg_anon.engine.series.cover import cover_departures, record_l
from pg_anon.engine.series.identity import mark_sensitive
from pg_anon.policy.validation import parse_policy

COPIES, OFTEN, K = 40_000, 400, 4
SHAPES = {  # each row's sensitive value, and person
    "exactly k": ("abcd", None),
    "one rare value": ("aaab", None),
    "rows to spare": ("aabbcc", None),
    "rows to spare, one rare value": ("aaaaaab", None),
    "people with two rows": ("aabbcc", [0, 0, 1, 2, 3, 3]),
}


class Copies:
    """Many origins with the same first release."""

    def __init__(self, values, people=None):
        self.size, self.people, self.random, self.settings = len(values), people, np.random.default_rng(0), {}
        self.values = np.tile(np.array(list(values), object), COPIES)
        origins, self.rows = np.repeat(np.arange(COPIES, dtype=np.int32), self.size), np.arange(len(self.values))
        record_l(self.settings, requirement := self.requirement(), 0)
        states = np.full(len(origins), FREE, np.int16)
        self.ledger = Ledger(self.rows, origins, origins, origins >= 0, origins, states, mark_sensitive(requirement))

    def requirement(self):
        sensitive = Column.sorting(self.rows, self.values.astype(str), "text")
        columns, roles = {"q": sensitive, "s": sensitive}, {"q": "quasi", "s": "sensitive"}
        if self.people:
            columns["p"], roles["p"] = Column.sorting(self.rows % self.size, np.array(self.people), "integer"), "person"
        policy = parse_policy({"k": K, "columns": {name: {"role": role} for name, role in roles.items()}})
        return build_requirement(columns, policy, {})

    def release(self, here):
        """[copy, row]: is it shown?"""
        rows, requirement = np.where(here, self.rows, -1), self.requirement()
        self.ledger = cover_departures(
            self.ledger, rows, mark_sensitive(requirement), requirement, self.settings, self.random
        )
        return (here & (self.ledger.states == FREE)).reshape(COPIES, self.size)


def history(values, people, months, returning):
    """For each copy, a number for all that the reader saw; and for each row, whether it was there throughout."""
    copies, size = Copies(values, people), len(values)
    seen, stayed = np.zeros(COPIES, np.int64), (here := np.ones(COPIES * size, bool))
    for _ in range(months):
        here = copies.random.random(len(here)) < np.where(here, 0.9, returning)
        seen, stayed = (seen << size) + copies.release(here) @ (1 << np.arange(size)), stayed & here
    return seen, stayed.reshape(COPIES, size)


def stayers_by_sight(*arguments):
    """For each thing that the reader often saw: how often each row had stayed."""
    seen, stayed = history(*arguments)
    sights, counts = np.unique(seen, return_counts=True)
    assert (counts >= OFTEN).sum() >= 3
    return [stayed[seen == sight].sum(axis=0) for sight in sights[counts >= OFTEN]]


@pytest.mark.parametrize(("months", "returning"), [(1, 0), (2, 0), (3, 0), (3, 0.6)])
@pytest.mark.parametrize(("values", "people"), SHAPES.values(), ids=SHAPES)
def test_someone_who_stayed_could_be_any_of_k_people_with_two_values(values, people, months, returning):
    for stayed in stayers_by_sight(values, people, months, returning):
        possible = np.flatnonzero(stayed)
        assert len({people[row] if people else row for row in possible}) >= K
        assert len({values[row] for row in possible}) >= 2
        assert stayed.max() / stayed.sum() < 2 / K


@pytest.mark.parametrize(("values", "changes"), [("aaab", 1), ("aaaaaaaaab", 1), ("aaaaaaaabb", 2)])
def test_a_class_that_vanishes_need_not_be_alike_though_the_reader_counts_the_updates(values, changes):
    """pg_stat_all_tables tells any role that no row was deleted, and how many were updated."""
    copies, size = Copies(values), len(values)
    flipped = (copies.random.random((COPIES, size)).argsort(axis=1) < changes).ravel()
    copies.values[flipped] = np.where(copies.values[flipped] == "a", "b", "a")
    alike = (copies.values.reshape(COPIES, size) == "a").all(axis=1)
    for _ in range(2):  # nor does it tell by staying out
        vanished = ~copies.release(np.ones(len(flipped), bool)).any(axis=1)
        assert vanished[alike].all()
        assert 0.2 < alike[vanished].mean() < 0.55
