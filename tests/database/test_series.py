"""Releasing again: what carries over, what waits, and what is refused."""

import json
from collections import Counter

import pytest

import pg_anon
from pg_anon.errors import UsageError
from pg_anon.policy.model import METHODS
from tests.support.clinic import COLUMNS, JOBS, Clinic, K, classes, is_true, labels, narrowed, smallest

REORDER = "CREATE INDEX by_age ON visits (age, diagnosis); CLUSTER visits USING by_age"


@pytest.fixture
def clinic(db):
    clinic = Clinic(db)
    clinic.publish()
    return clinic


@pytest.mark.parametrize(("method", "key"), [*((method, "PRIMARY KEY") for method in METHODS), ("kam-rct", "")])
def test_an_unchanged_source_gives_an_identical_release(db, method, key):
    clinic = Clinic(db, key=key, method=method)
    first, before = clinic.publish(), clinic.release()
    db.sql(REORDER)
    second = clinic.publish(seed=7)
    assert clinic.release() == before
    assert (second.number, second.rows_carried, second.rows_new, second.rows_gone) == (2, first.rows_published, 0, 0)
    assert second.loss_drift == pytest.approx(0)


@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
def test_suppressed_rows_stay_out_while_the_source_is_unchanged(db, key):
    clinic = Clinic(db, key=key, method="full-domain", max_suppression=0.3)
    clinic.add(3, age=19, job=None)
    first, before = clinic.publish(), clinic.release()
    db.sql(REORDER)
    second = clinic.publish()
    assert clinic.release() == before
    assert second.rows_suppressed == first.rows_suppressed > 0
    assert second.rows_waiting == 0


@pytest.mark.parametrize("method", METHODS)
def test_newcomers_wait_until_they_are_enough_for_a_class(db, method):
    clinic = Clinic(db, method=method)
    clinic.publish()
    before, alike = clinic.release(), {"age": 40, "job": "cook", "sex": "F"}
    new = clinic.add(K - 1, **alike, diagnosis="flu")
    assert clinic.publish().rows_waiting == K - 1
    assert clinic.release() == before
    new |= clinic.add(K - 1, **alike, diagnosis="gout")
    assert clinic.publish().rows_waiting == 0
    assert new <= clinic.release().keys()
    assert before.items() <= clinic.release().items()


def test_suppressed_rows_are_released_once_enough_newcomers_join_them(db):
    clinic = Clinic(
        db, method="full-domain", max_suppression=0.3, columns=COLUMNS | {"sex": {"role": "quasi", "level": 0}}
    )
    rare = clinic.add(2, age=40, job="cook", sex="X", diagnosis="flu")
    clinic.publish()
    assert not rare & clinic.release().keys()
    rare |= clinic.add(K - 2, age=40, job="cook", sex="X", diagnosis="gout")
    clinic.publish()
    assert rare in classes(clinic.release())


def test_one_persons_many_new_rows_wait(db):
    clinic = Clinic(db, columns=COLUMNS | {"person": {"role": "person"}})
    clinic.publish()
    clinic.add(3 * K, person=999)
    assert clinic.publish().rows_waiting == 3 * K


def test_a_changed_row_widens_the_labels_of_its_class(clinic):
    before = clinic.release()
    group = smallest(before)
    clinic.db.sql("UPDATE visits SET age = 99 WHERE tag = %s", [min(group)])
    clinic.publish()
    after = clinic.release()
    assert len({labels(after[tag]) for tag in group}) == 1
    assert is_true(after[min(group)], clinic.source()[min(group)])
    assert {tag for tag in before if before[tag] != after[tag]} == group
    assert not narrowed(before, after)


def test_a_changed_row_blurs_only_a_part_of_a_large_class(db):
    clinic = Clinic(db, rows=0)
    clinic.add(100, age=30, job="cook", sex="F")
    clinic.add(10, age=60, job="miner", sex="M")
    clinic.publish()
    db.sql("UPDATE visits SET job = 'nurse' WHERE tag = 1")
    clinic.publish()
    [widened] = [tags for tags in classes(clinic.release()) if 1 in tags]
    assert K <= len(widened) <= 4 * K


def test_full_domain_holds_back_a_moved_row_and_merges_a_short_class_under_a_star(db):
    clinic = Clinic(db, rows=0, method="full-domain")
    for job in ("cook", "miner"):
        for sex in "FM":
            clinic.add_diverse(K + 1, age=40, job=job, sex=sex)
    clinic.publish()
    clinic.delete([1, 2])
    db.sql("UPDATE visits SET sex = 'F' WHERE id = 24")
    result = clinic.publish()
    assert (result.rows_published, result.rows_held_back) == (21, 1)
    assert sorted(Counter(map(labels, clinic.rows())).values()) == [K, K + 1, 2 * K]
    assert sum("*" in labels(row) for row in clinic.rows()) == 2 * K


def test_a_class_that_leaves_and_returns_gets_its_old_labels(clinic):
    before = clinic.release()
    group = list(smallest(before))
    clinic.db.sql("CREATE TABLE away AS SELECT * FROM visits WHERE tag = ANY (%s)", [group])
    clinic.delete(group)
    clinic.publish()
    clinic.publish()
    clinic.db.sql("INSERT INTO visits TABLE away")
    assert clinic.publish().rows_new == 0
    assert clinic.release() == before


def test_tightening_k_merges_whole_classes(clinic):
    before = clinic.release()
    assert clinic.publish(k=12).k >= 12
    after = clinic.release()
    assert all(any(old <= new for new in classes(after)) for old in classes(before))
    assert not narrowed(before, after)
    clinic.publish()
    assert clinic.release() == after, "going back to the policy's k must not split them again"


@pytest.mark.parametrize("method", ["kam-rct", "full-domain"])
def test_a_hierarchy_may_be_edited_between_releases(db, method):
    job = {"role": "quasi", "hierarchy": "job", "min_level": 1}
    clinic = Clinic(db, rows=0, method=method, columns=COLUMNS | {"job": job})
    for each in JOBS:
        clinic.add(2 * K, age=40, job=each, sex="F")
    clinic.publish()

    def jobs_after(paths):
        clinic.set_jobs(paths)
        clinic.publish()
        assert clinic.verify().passed
        source = clinic.source()
        return {(source[tag]["job"], row["job"]) for tag, row in clinic.release().items()}

    renamed = {job: group.replace("food", "catering") for job, group in JOBS.items()}
    assert jobs_after(list(renamed.items())) == set(renamed.items())
    finer = [(job, f"any {job}", group) for job, group in renamed.items()]
    assert jobs_after(finer) == set(renamed.items()), "a new level must not narrow a label"
    moved = [(job, "trade" if job == "cook" else group) for job, group in renamed.items()]
    assert jobs_after(moved) == set((renamed | {"baker": "*", "cook": "*"}).items())


def test_reordering_the_policys_columns_continues_the_series(clinic):
    before = clinic.release()
    clinic.apply(columns=dict(reversed(COLUMNS.items())))
    assert clinic.publish().number == 2
    assert clinic.release() == before
    assert clinic.verify().passed


def test_the_policys_key_stands_in_for_a_primary_key(db):
    clinic = Clinic(db, key="")
    clinic.db.sql("ALTER TABLE visits ALTER id TYPE text")
    clinic.apply(key=["id", "person"])
    first = clinic.publish()
    clinic.add(20)
    assert clinic.publish().rows_carried == first.rows_published
    clinic.add(2, id="twice", person=1)
    with pytest.raises(UsageError, match="repeated"):
        clinic.publish()


def test_a_failed_load_is_refused_unless_the_policy_expects_it(clinic):
    clinic.delete(range(1, 61))
    clinic.refused("failed load")
    clinic.apply(max_gone=0.6)
    assert clinic.publish().number == 2
    clinic.apply(max_gone=1)
    clinic.delete(range(61, 118))
    clinic.refused("No class")
    clinic.delete(range(118, 121))
    clinic.refused("No class|no rows")


def test_fresh_starts_a_new_series_and_the_log_records_it(clinic, cli):
    clinic.add(20)
    summary = cli("publish", "--table", "visits").stdout
    words = "carried over", "new", "waiting", "gone", "held back", "withheld", "outdated", "since the first release"
    assert all(word in summary for word in words)
    assert cli("publish", "--table", "visits", "--method", "full-domain").exit_code == 1
    assert cli("publish", "--table", "visits", "--method", "full-domain", "--fresh").exit_code == 0
    log = json.loads(cli("releases", "--json").stdout)
    assert [(entry["number"], entry["fresh"], entry["state"]) for entry in log] == [
        (1, False, "replaced"),
        (2, False, "replaced"),
        (1, True, "current"),
    ]
    assert all(entry["published_by"] == clinic.db.name and entry["figures"]["k"] >= K for entry in log)
    assert "(fresh)" in cli("releases").stdout
    assert clinic.db.value("SELECT count(DISTINCT release) FROM pganon.ledger_rows") == 1


def test_the_series_continues_after_a_withdrawal_and_a_preview(clinic):
    before = clinic.release()
    pg_anon.withdraw(clinic.db.dsn, "visits")
    assert not clinic.release()
    assert not clinic.verify().passed
    assert pg_anon.releases(clinic.db.dsn)[-1].state == "withdrawn"
    clinic.db.sql("UPDATE pganon.policy SET approved = false")
    assert clinic.publish(method="full-domain").preview
    clinic.apply()
    clinic.add(20)
    assert clinic.publish().number == 2
    assert before.items() <= clinic.release().items()
    assert clinic.verify().passed


def test_storage_does_not_grow(db):
    clinic, sizes = Clinic(db, rows=3000), []
    for _ in range(7):
        clinic.publish()
        sizes += db.sql(
            """SELECT count(*), sum(pg_table_size(oid))::int FROM pg_class
               WHERE relnamespace = 'pganon'::regnamespace AND relkind = 'r' AND relname ~ '^(ledger|release)_'"""
        )
    assert sizes[-1][0] == sizes[0][0]
    assert sizes[-1][1] <= 1.05 * sizes[3][1]
    assert db.value("SELECT count(DISTINCT release) FROM pganon.ledger_rows") == 2


LATEST = "release = (SELECT latest FROM pganon.series)"
PREVIOUS = "release = (SELECT previous FROM pganon.series)"
TAMPERING = [
    f"DELETE FROM pganon.ledger_rows WHERE {LATEST}",
    f"UPDATE pganon.ledger_rows SET classes[1] = (greatest(classes[1], 0) + 1) % 2 WHERE {LATEST}",
    f"UPDATE pganon.ledger_class SET size = size + 1 WHERE class = 0 AND {LATEST}",
    f"UPDATE pganon.ledger_class SET labels[1] = '1-2' WHERE class = 0 AND {LATEST}",
    f"UPDATE pganon.ledger_rows SET cohorts[1] = cohorts[1] + 1 WHERE {LATEST}",
    "DELETE FROM pganon.series",
]
OF_A_PAIR = [
    f"DELETE FROM pganon.ledger_rows WHERE {PREVIOUS}",
    f"UPDATE pganon.ledger_rows SET classes[1] = -1 WHERE {PREVIOUS}",
    f"UPDATE pganon.ledger_class SET labels = '{{*,*,*}}' WHERE {PREVIOUS}",
    "UPDATE pganon.series SET previous = NULL",
]


@pytest.mark.parametrize("releases", [1, 2])
def test_a_tampered_ledger_fails_verify(clinic, releases):
    if releases == 2:
        clinic.publish()
    passed = "SELECT bool_and(passed) FROM pganon.verify('visits')"
    assert clinic.db.value(passed)
    with clinic.db.connect() as conn:
        for edit in TAMPERING + OF_A_PAIR * (releases == 2):
            with conn.transaction(force_rollback=True):
                conn.execute(edit)
                assert conn.execute(passed).fetchone() == (False,), edit


def test_a_series_whose_row_is_missing_is_not_started_anew(clinic):
    clinic.db.sql("DELETE FROM pganon.series")
    assert "series is on record" in clinic.verify().failures
    clinic.refused("row in pganon.series is missing")


def test_a_later_release_writes_only_the_cohorts_that_differ(db):
    clinic = Clinic(db, rows=600)
    stored = f"pganon.release_{clinic.publish().id}"
    written = "SELECT count(*) FROM {0} WHERE xmin::text::bigint > %s"
    first = db.value(f"SELECT max(xmin::text::bigint) FROM {stored}_rows")
    clinic.publish()
    assert [db.value(written.format(f"{stored}_{table}"), [first]) for table in ("rows", "labels")] == [0, 0]
    db.sql("UPDATE visits SET diagnosis = 'acne' WHERE id = 1")
    result = clinic.publish()
    assert db.value(written.format(f"{stored}_rows"), [first]) == result.rows_withheld > 0


def test_what_the_first_release_decided_about_bands_stays_decided(db):
    clinic = Clinic(db, rows=200)
    db.sql("ALTER TABLE visits ALTER diagnosis TYPE int USING id % 20")
    clinic.publish()
    before = clinic.release()
    clinic.add(1, diagnosis=20)
    result = clinic.publish()
    assert (clinic.release(), result.rows_waiting) == (before, 1)


def test_a_state_from_a_newer_version_is_refused(clinic):
    clinic.db.sql("""UPDATE pganon.series SET state = state || '{"version": 99}'""")
    with pytest.raises(pg_anon.DatabaseError, match="newer pg-anon"):
        clinic.publish()
