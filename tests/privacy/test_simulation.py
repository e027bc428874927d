"""Twelve months of change, judged from the releases alone by a reader who can follow every row."""

import random
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import pytest

from pg_anon.policy.model import METHODS
from tests.support.clinic import COLUMNS, DIAGNOSES, JOBS, Clinic, K, classes, extent, is_true, labels, narrowed

L = 2
PEOPLE = {"columns": COLUMNS | {"person": {"role": "person"}}}


@dataclass
class Month:
    source: dict
    release: dict
    loss: float

    @cached_property
    def fitting(self):
        """For each source row, the released rows that someone who knows its quasi-identifiers could take for it."""
        shown = [(*extent(self.release[min(tags)]), tags) for tags in classes(self.release)]

        def fitting(age, job, sex):
            return [tags for ages, jobs, sexes, tags in shown if age in ages and job in jobs and sex in sexes]

        return {tag: set().union(*fitting(*labels(row))) for tag, row in self.source.items()}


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


def steady(months):
    """The rows that were in the source, with the same quasi-identifiers, from their first release to the last month."""
    first_seen = {tag: start for start, month in reversed(list(enumerate(months))) for tag in month.release}
    return {
        tag: start
        for tag, start in first_seen.items()
        if all(tag in month.source for month in months[start:])
        and len({labels(month.source[tag]) for month in months[start:]}) == 1
    }


def known_to_have_left(months):
    """The rows that a reader can rule out: they vanished from a class with no row that stayed, or came back alone."""
    exposed = set()
    for before, after in pairwise(months):
        stayed = before.source.keys() & after.source.keys()
        earlier = set().union(*(month.release for month in months[: months.index(after)]))
        for tags in classes(before.release):
            vanished = tags - after.release.keys()
            exposed |= set() if len(vanished) > 1 and vanished & stayed else vanished
        for tags in classes(after.release):
            returned = tags & earlier - before.release.keys()
            exposed |= set() if len(returned) > 1 else returned
    return exposed


def violations(months, by="id"):
    """What the latest release gives away, alone and together with all the earlier ones.

    The reader knows that the target stayed as it was, and in which month it was first released.
    The promise's limit is a target that left or changed, so such a row is none.
    """
    found, last, exposed = Counter(), months[-1], known_to_have_left(months)
    last_shown = {tag: month.source[tag] for month in months for tag in month.release}

    def values(tags, column):
        return len({last_shown[tag][column] for tag in tags})

    def falls_short(tags):
        return values(tags, by) < K or values(tags, "diagnosis") < L

    found["untrue"] = sum(not is_true(row, last.source[tag]) for tag, row in last.release.items())
    found["alone"] = sum(falls_short(last.fitting[tag]) for tag in last.release)
    found["narrowed"] = sum(len(narrowed(month.release, last.release)) for month in months[:-1])
    for tag, start in steady(months).items():
        candidates = months[start].fitting[tag].difference(*(month.release for month in months[:start]))
        for month in months[start + 1 :]:
            candidates -= month.release.keys() - month.fitting[tag]
        found["subtraction" if start else "intersection"] += falls_short(candidates)
        found["deletion"] += not falls_short(candidates) and falls_short(candidates - exposed)
        found["one value"] += (
            values(candidates - exposed & last.release.keys(), "diagnosis") == 1 and tag in last.release
        )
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


def upheaval(clinic, absent):
    """Up to a sixth of the rows leave, many of the absent come back, and diagnoses grow alike."""
    rng, source = clinic.rng, clinic.source()
    leaving = rng.sample(sorted(source), rng.choice([0, 1, 5, 25]))
    clinic.delete(leaving)
    clinic.insert([absent.pop(rng.randrange(len(absent))) for _ in range(rng.randint(0, len(absent)))])
    absent += [{column: source[tag][column] for column in ("id", "person", *COLUMNS)} for tag in leaving]
    for column, value in (("age", rng.randrange(20, 80)), ("diagnosis", "flu")):
        changed = rng.sample(sorted(source), rng.choice([0, 1, 12]))
        clinic.db.sql(f"UPDATE visits SET {column} = %s WHERE tag = ANY (%s)", [value, changed])
    clinic.add(rng.choice([0, 3, 30]))


@pytest.mark.parametrize("seed", range(8))
def test_a_series_stays_sound_through_upheaval_and_changes_of_the_requirement(db, seed):
    rng = random.Random(seed)
    policy = rng.choice([{}, {}, PEOPLE, {"t": 0.4}, {"spare": 2}, {"diversity": "entropy"}])
    clinic = Clinic(db, rows=150, method=METHODS[seed % 4], max_suppression=0.2, **policy)
    clinic.rng, months, absent = rng, [], []
    for month in range(7):
        if month:
            upheaval(clinic, absent)
        result = clinic.publish(**rng.choice([{}, {}, {}, {"k": K + 3}, {"l": L + 1}]))
        months.append(Month(clinic.source(), clinic.release(), result.loss))
        assert not violations(months, "person" if policy is PEOPLE else "id"), f"month {len(months)}"
        assert clinic.verify().passed
    assert result.rows_held_back
