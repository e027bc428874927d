"""A small table of visits that changes from month to month, for the tests of releasing again."""

import random
import time
from collections import Counter
from functools import cache

import pytest

import pg_anon
from pg_anon.errors import SeriesError

K = 5
JOBS = {"nurse": "care", "doctor": "care", "baker": "food", "cook": "food", "miner": "trade", "smith": "trade"}
DIAGNOSES = ["asthma", "flu", "gout", "migraine", "stroke", "ulcer"]
TWO_CLASSES_WORTH = (DIAGNOSES * 2)[: 2 * K]
COLUMNS = {
    "age": {"role": "quasi"},
    "job": {"role": "quasi", "hierarchy": "job"},
    "sex": {"role": "quasi"},
    "diagnosis": {"role": "sensitive"},
    "tag": {"role": "keep", "accept": "A copy of the key, which lets a test follow each row"},
}


class Clinic:
    def __init__(self, db, rows=120, key="PRIMARY KEY", **policy):
        self.db, self.rng, self.last_id = db, random.Random(0), 0
        db.sql(f"CREATE TABLE visits (id int {key}, person int, age int, job text, sex text, diagnosis text, tag int)")
        self.add(rows)
        self.set_jobs(list(JOBS.items()))
        self.apply(**policy)

    def set_jobs(self, paths):
        pg_anon.save_hierarchy(self.db.dsn, "job", pg_anon.Tree(paths))

    def apply(self, **policy):
        """The table is so small that most tests' changes would be too much drift."""
        usual = {"table": "visits", "k": K, "columns": COLUMNS, "accept": "Tests count rows", "max_drift": 1}
        pg_anon.apply_policy(self.db.dsn, usual | policy)

    def add(self, count, **fixed):
        """Insert random rows, and return their tags."""
        rng, tags = self.rng, range(self.last_id + 1, self.last_id + count + 1)
        self.last_id += count
        self.insert(
            {"id": tag, "person": tag // 2, "age": rng.randrange(20, 80), "job": rng.choice(list(JOBS))}
            | {"sex": rng.choice("FM"), "diagnosis": rng.choice(DIAGNOSES), "tag": tag, **fixed}
            for tag in tags
        )
        return set(tags)

    def add_diverse(self, count, **fixed):
        """Like `add`, with the diagnoses in turn."""
        return {tag for row in range(count) for tag in self.add(1, **fixed, diagnosis=DIAGNOSES[row % len(DIAGNOSES)])}

    def insert(self, rows):
        with self.db.connect() as conn, conn.cursor().copy("COPY visits FROM STDIN") as copy:
            for row in rows:
                copy.write_row(list(row.values()))

    def delete(self, tags):
        self.db.sql("DELETE FROM visits WHERE tag = ANY (%s)", [list(tags)])

    def publish(self, **flags):
        return pg_anon.publish(self.db.dsn, **{"table": "visits", "jobs": 1} | flags)

    def refused(self, message, **flags):
        """Assert that the next release is refused with this message, and that nothing changes."""
        before = self.rows(), len(pg_anon.releases(self.db.dsn))
        with pytest.raises(SeriesError, match=message):
            self.publish(**flags)
        assert (self.rows(), len(pg_anon.releases(self.db.dsn))) == before

    def verify(self):
        return pg_anon.verify(self.db.dsn, "visits")

    def source(self):
        return self.by_tag("visits")

    def rows(self):
        """Every row of the release, in an order of their own."""
        return [row for (row,) in self.db.sql("SELECT to_jsonb(r) FROM anonymized.visits r ORDER BY r::text")]

    def release(self):
        """The rows whose tag is not withheld, by tag."""
        return self.by_tag("anonymized.visits")

    def by_tag(self, relation):
        return {
            row["tag"]: row
            for (row,) in self.db.sql(f"SELECT to_jsonb(r) FROM {relation} r WHERE tag IS NOT NULL ORDER BY tag")
        }


def labels(row):
    return row["age"], row["job"], row["sex"]


def classes(release):
    """The tags in each class."""
    found = {}
    for tag, row in release.items():
        found.setdefault(labels(row), set()).add(tag)
    return list(found.values())


def smallest(release):
    return min(classes(release), key=len)


def one_class(db, diagnoses, **policy):
    """A clinic that has published a class of rows 1, 2, ... with these diagnoses, far from thirty other rows."""
    clinic = Clinic(db, rows=0, **policy)
    for diagnosis in diagnoses:
        clinic.add(1, age=20, job="cook", sex="F", diagnosis=diagnosis)
    clinic.add_diverse(30, age=70, job="miner", sex="M")
    clinic.publish()
    assert set(range(1, len(diagnoses) + 1)) in classes(clinic.release())
    return clinic


def cohort_of(db, tag):
    """The tags of the rows that are dealt with this one. It looks into the private storage."""
    rows = db.value("SELECT format('pganon.release_%s_rows', store) FROM pganon.release ORDER BY id DESC LIMIT 1")
    query = f"SELECT tag FROM {rows} WHERE pganon_cohort = (SELECT pganon_cohort FROM {rows} WHERE tag = %s)"
    return {tag for (tag,) in db.sql(query, [tag])}


def extent(row):
    """The ages, jobs and sexes that a released row's labels stand for."""
    return _extent(row["age_low"], row["age_high"], row["job"], row["sex"])


@cache
def _extent(low, high, job, sex):
    jobs = {leaf for leaf, group in JOBS.items() if job in (leaf, group, "*")}
    return set(range(low or 0, (high or 200) + 1)), jobs, set("FM" if sex == "*" else sex)


def is_true(row, source_row):
    return all(value in values for value, values in zip(labels(source_row), extent(row), strict=True))


def narrowed(before, after):
    """The tags whose later labels do not contain their earlier ones."""
    return {
        tag
        for tag in before.keys() & after.keys()
        if not all(old <= new for old, new in zip(extent(before[tag]), extent(after[tag]), strict=True))
    }


def smallest_class(rows):
    return min(Counter(map(labels, rows)).values(), default=0)


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


def waiting_backends(db):
    """Those of this database that wait for a lock."""
    query = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    return [pid for (pid,) in db.admin(query)]
