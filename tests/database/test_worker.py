"""Requests from SQL, and the worker that carries them out."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from psycopg import errors

import pg_anon
from pg_anon.db.catalog import queue
from pg_anon.db.catalog.install import open_catalog
from tests.support.clinic import Clinic, eventually, waiting_backends

REQUEST = "CALL pganon.request_release('visits')"


@pytest.fixture
def clinic(db):
    return Clinic(db)


@pytest.fixture
def etl(clinic):
    etl = clinic.db.role("etl")
    clinic.db.sql("CALL pganon.allow_requests('visits', %s)", [etl.name])
    return etl


def states(login):
    return [state for (state,) in login.sql("SELECT state FROM pganon.requests ORDER BY id")]


def serve(db):
    return pg_anon.worker(db.dsn, once=True, jobs=1)


@contextmanager
def running_worker(db):
    with subprocess.Popen([sys.executable, "-m", "pg_anon", "worker"], env=os.environ | db.environment) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_request_is_served_once_and_gives_its_author_no_data(db, etl, cli):
    etl.sql(REQUEST)
    etl.sql(REQUEST)
    assert states(etl) == ["queued"]
    result = cli("worker", "--once", "--json")
    [served] = json.loads(result.stdout)
    assert result.exit_code == 0
    assert etl.sql("SELECT state, error, requested_by, release FROM pganon.requests") == [
        ("done", None, etl.name, served["release"])
    ]
    assert serve(db) == []
    for statement in (
        "TABLE anonymized.visits",
        "TABLE pganon.ledger_rows",
        "TABLE pganon.policy",
        "SELECT pganon.verify('visits')",
        "INSERT INTO pganon.request (policy) VALUES ('visits')",
        "UPDATE pganon.requests SET policy = 'other'",
        "CALL pganon.allow_requests('visits', current_user::text)",
    ):
        with pytest.raises(errors.InsufficientPrivilege):
            etl.sql(statement)


def test_only_a_role_with_the_right_may_request_and_only_that_policy(db, clinic, etl):
    clinic.apply(name="other")
    db.sql("CALL pganon.request_release('other')")
    assert states(etl) == []
    member = db.role("member")
    for login, name in ((member, "visits"), (etl, "other"), (etl, "visits'; --"), (etl, None)):
        with pytest.raises(errors.InsufficientPrivilege):
            login.sql("CALL pganon.request_release(%s)", [name])
    db.admin(f"GRANT {etl.name} TO {member.name}")
    member.sql(REQUEST)
    db.sql("CALL pganon.deny_requests('visits', %s)", [etl.name])
    with pytest.raises(errors.InsufficientPrivilege, match="may not request"):
        etl.sql(REQUEST)
    assert states(db) == ["queued", "queued"]


def test_a_request_counts_only_once_its_transaction_commits(db, etl):
    with etl.connect(autocommit=False) as loader:
        loader.execute(REQUEST)
        assert serve(db) == []
        loader.commit()
        loader.execute(REQUEST)  # joins the queued request, which must now wait for this load too
        assert serve(db) == []
    assert len(serve(db)) == 1


def test_an_unapproved_policy_is_neither_queued_nor_served(db, etl):
    etl.sql(REQUEST)
    db.sql("UPDATE pganon.policy SET approved = false")
    with pytest.raises(errors.ObjectNotInPrerequisiteState):
        etl.sql(REQUEST)
    assert "not approved" in serve(db)[0].error
    assert pg_anon.releases(db.dsn) == []


def test_a_policy_that_another_role_edited_is_never_run(db, clinic, etl):
    db.sql(f"GRANT SELECT, INSERT, UPDATE, DELETE ON pganon.policy, pganon.policy_column TO {etl.name}")
    for edit in (
        "UPDATE pganon.policy SET readers = ARRAY[current_user::text], approved = true",
        "UPDATE pganon.policy_column SET role = 'keep' WHERE name = 'sex'",
        "DELETE FROM pganon.policy_column WHERE name = 'diagnosis'",
        "UPDATE pganon.policy SET source_table = NULL, query = 'SELECT parsed_by_the_worker'",
    ):
        clinic.apply()
        etl.sql(REQUEST)
        etl.sql(edit)
        assert not db.value("SELECT approved FROM pganon.policy"), edit
        assert "not approved" in serve(db)[0].error
    assert pg_anon.releases(db.dsn) == []


def test_a_request_cannot_undo_a_withdrawal(db, clinic, etl):
    clinic.publish()
    pg_anon.withdraw(db.dsn, "visits")
    etl.sql(REQUEST)
    assert "withdrawn" in serve(db)[0].error
    assert not clinic.release()


def test_a_failed_request_shows_its_error_and_stops_no_other(db, clinic, etl, cli):
    db.sql("CREATE TABLE stays AS TABLE visits; UPDATE visits SET job = 'astronaut' WHERE id = 1")
    for name in ("stays", "dropped"):
        clinic.apply(table="stays", name=name)
        db.sql("CALL pganon.request_release(%s)", [name])
    pg_anon.drop_policy(db.dsn, "dropped")
    etl.sql(REQUEST)
    assert cli("worker", "--once").exit_code == 1
    assert states(db) == ["done", "failed", "failed"]
    error = etl.value("SELECT error FROM pganon.requests")
    assert 'hierarchy "job" lacks' in error
    assert "astronaut" not in error


def test_workers_that_race_claim_each_request_once(db, clinic):
    db.sql("INSERT INTO pganon.request (policy) SELECT 'visits' FROM generate_series(1, 30)")

    def claim_all(_):
        claimed = []
        with open_catalog(db.dsn) as conn:
            while not claimed or claimed[-1]:
                with queue.next_request(conn, db.dsn) as request:
                    claimed.append(request)
        return [(request.id, request.attempts) for request in claimed[:-1]]

    with ThreadPoolExecutor(4) as pool:
        claims = [claim for claims in pool.map(claim_all, range(4)) for claim in claims]
    assert sorted(claims) == [(number, 1) for number in range(1, 31)]


def test_a_request_wakes_a_listening_worker(db, etl):
    with open_catalog(db.dsn) as conn, ThreadPoolExecutor(1) as pool:
        queue.listen(conn)
        waiting = pool.submit(queue.wait, conn, 120)
        etl.sql(REQUEST)
        waiting.result(timeout=60)


def test_a_request_that_keeps_killing_workers_is_given_up(db, etl):
    etl.sql(REQUEST)
    db.sql("UPDATE pganon.request SET state = 'running', attempts = 3")
    assert "died" in serve(db)[0].error


def test_a_worker_survives_a_restart_and_its_request_survives_its_death(own_server):
    db = own_server.database()
    clinic = Clinic(db)
    with running_worker(db) as worker:
        db.sql(REQUEST)
        eventually(lambda: states(db) == ["done"], seconds=180)
        own_server.restart()
        with db.connect(autocommit=False) as holder:
            holder.execute("LOCK visits")
            db.sql(REQUEST)
            eventually(lambda: waiting_backends(db))
            assert states(db) == ["done", "running"]
            assert serve(db) == [], "a living worker keeps its request"
            worker.kill()
            worker.wait()
    [request] = eventually(lambda: serve(db))
    assert (request.attempts, request.error) == (2, None)
    assert [entry.number for entry in pg_anon.releases(db.dsn)] == [1, 2]
    assert clinic.verify().passed
