"""Twelve months of change, judged from the releases alone by a reader who can follow every row."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import pytest

from pg_anon.policy import METHODS
from tests.clinic import COLUMNS, DIAGNOSES, JOBS, Clinic, K, classes, extent, is_true, labels, narrowed

L = 2
PEOPLE = {"columns": COLUMNS | {"person": {"role": "person"}}}


@dataclass
class Month:
    source: dict
    release: dict
    loss: float

    @cached_property
    def candidates(self):
        """For each tag, the released rows that someone who knows its quasi-identifiers could take for it."""
        shown = [(*extent(self.release[min(tags)]), tags) for tags in classes(self.release)]

        def fitting(age, job, sex):
            return [tags for ages, jobs, sexes, tags in shown if age in ages and job in jobs and sex in sexes]

        return {tag: set().union(*fitting(*labels(self.source[tag]))) for tag in self.release}


def change(clinic, absent):
    """Rows arrive, leave, come back, and change their quasi-identifiers and diagnoses."""
    rng, source = clinic.rng, clinic.source()
    leaving = rng.sample(sorted(source), 4)
    clinic.delete(leaving)
    if absent:
        clinic.insert([absent.pop()])
    absent.append({column: source[leaving[0]][column] for column in ("id", "person", *COLUMNS)})
    for column, values in (("age", range(20, 80)), ("job", list(JOBS)), ("diagnosis", DIAGNOSES)):
        clinic.db.sql(f"UPDATE visits SET {column} = %s WHERE tag = %s", [rng.choice(values), rng.choice(list(source))])
    clinic.add(rng.choice([2, 15, 25, 40]))


def simulate(clinic, fresh=False):
    months, absent = [], []
    for month in range(12):
        if month:
            change(clinic, absent)
        loss = clinic.publish(fresh=fresh).loss
        months.append(Month(clinic.source(), clinic.release(), loss))
        yield months


def violations(months, by="id"):
    """What the latest release gives away, alone and together with each earlier one.

    The promise's limit is a row that left or changed. So such a row is no target here,
    and it still counts as a candidate for the others, with every diagnosis that it has had.
    """
    found, last = Counter(), months[-1]

    def falls_short(tags, span):
        people, diagnoses = set(), set()
        for row in (month.source[tag] for month in span for tag in tags if tag in month.source):
            people.add(row[by])
            diagnoses.add(row["diagnosis"])
            if len(people) >= K and len(diagnoses) >= L:
                return False
        return True

    found["untrue"] = sum(not is_true(row, last.source[tag]) for tag, row in last.release.items())
    found["alone"] = sum(falls_short(last.candidates[tag], [last]) for tag in last.release)
    disturbed = {tag for a, b in pairwise(months) for tag, row in a.source.items() if row != b.source.get(tag)}
    for start, first in enumerate(months[:-1]):
        span, earlier = months[start:], set().union(*(month.release for month in months[: start + 1]))
        found["narrowed"] += len(narrowed(first.release, last.release))
        kept = last.release.keys() - disturbed
        for tag in first.release.keys() - disturbed:
            if tag in kept:
                found["intersection"] += falls_short(first.candidates[tag] & (last.candidates[tag] | disturbed), span)
            else:  # held back
                found["subtraction"] += falls_short(first.candidates[tag] - kept, span)
        for tag in kept - earlier:
            arrival = next(month for month in span if tag in month.release)
            added = arrival.candidates[tag] & (last.candidates[tag] | disturbed)
            found["subtraction"] += falls_short(added - first.release.keys(), span)
    return +found


@pytest.mark.parametrize("policy", [{}, PEOPLE | {"t": 0.4}], ids=["rows", "people-and-t"])
@pytest.mark.parametrize("method", METHODS)
def test_no_two_releases_leave_fewer_than_k_candidates(db, method, policy):
    clinic = Clinic(db, rows=300, method=method, **policy)
    for months in simulate(clinic):
        assert not violations(months, "person" if policy else "id"), f"month {len(months)}"
    assert clinic.verify().passed
    first, last = months[0], months[-1]
    assert len(last.release.keys() - first.release.keys()) > 50, "a series that released no newcomer proves nothing"
    assert len(last.release) > 0.7 * len(last.source)
    print(f"loss: {first.loss:.4f} in month 1, {last.loss:.4f} in month 12")


@pytest.mark.parametrize("method", METHODS)
def test_the_same_judge_finds_leaks_when_every_month_is_fresh(db, method):
    leaks = set()
    for months in simulate(Clinic(db, rows=300, method=method), fresh=True):
        found = violations(months)
        assert not found.keys() & {"untrue", "alone"}, "each release is sound by itself"
        leaks |= found.keys()
        if leaks >= {"intersection", "subtraction"}:
            return
    pytest.fail(f"twelve fresh releases gave away only {leaks}")
