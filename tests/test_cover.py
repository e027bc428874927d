"""What a reader who knows the algorithm can infer, by counting over many copies of one class."""

import numpy as np
import pytest

from pg_anon.arrays import FREE, Column, Ledger
from pg_anon.engine.cover import cover_departures, record_l
from pg_anon.engine.requirement import build_requirement
from pg_anon.policy import parse_policy

COPIES, OFTEN, K = 40_000, 400, 4
SHAPES = {  # each row's sensitive value, and person
    "exactly k": ("abcd", None),
    "one rare value": ("aaab", None),
    "rows to spare": ("aabbcc", None),
    "rows to spare, one rare value": ("aaaaaab", None),
    "people with two rows": ("aabbcc", [0, 0, 1, 2, 3, 3]),
}


def history(values, people, months, returning):
    """For each copy, a number for all that the reader saw; and for each row, whether it was there throughout."""
    size, random, settings = len(values), np.random.default_rng(0), {}
    origins = np.repeat(np.arange(COPIES, dtype=np.int32), size)
    roles = {"q": "quasi", "s": "sensitive"} | ({"p": "person"} if people else {})
    columns = {
        name: Column.sorting(np.tile(np.arange(size), COPIES), np.array(list(cells), object), "text")
        for name, cells in (("q", values), ("s", values), ("p", people or values))
    }
    policy = parse_policy({"k": K, "columns": {name: {"role": role} for name, role in roles.items()}})
    requirement = build_requirement(columns, policy, settings)
    record_l(settings, requirement, 0)
    rows, here = np.arange(len(origins), dtype=np.int32), np.ones(len(origins), bool)
    ledger = Ledger(rows, origins, origins, here, origins, np.full(len(rows), FREE, np.int16))
    seen, stayed = np.zeros(COPIES, np.int64), here
    for _ in range(months):
        here = random.random(len(rows)) < np.where(here, 0.9, returning)
        ledger = cover_departures(ledger, np.where(here, rows, -1), requirement, settings, random)
        shown = (here & (ledger.states == FREE)).reshape(COPIES, size)
        seen, stayed = (seen << size) + shown @ (1 << np.arange(size)), stayed & here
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
