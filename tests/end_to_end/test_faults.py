"""A killed command, a terminated backend or a crashed server leaves the last release whole, and nothing behind."""

import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from pg_anon.errors import ConnectionLostError
from tests.support.clinic import Clinic, eventually, waiting_backends

STAGES = ["read", "encode", "group", "label", "write", "verify"]
# A lock on each of these stops a publish in the middle of a statement: reading, writing, and just before the commit.
LOCKS = ["visits", "pganon.ledger_rows IN SHARE MODE", "pganon.publication IN SHARE MODE"]
OTHERS = "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'pg-anon'"


def state(db):
    """Every relation, and every row that pg-anon keeps."""
    with db.connect() as conn:
        relations = conn.execute(
            """SELECT oid::regclass::text, relkind FROM pg_class WHERE relpersistence <> 't'
               AND relnamespace::regnamespace::text IN ('public', 'pganon', 'anonymized') ORDER BY 1"""
        ).fetchall()
        rows = {name: conn.execute(f"SELECT r::text FROM {name} r ORDER BY 1").fetchall()
                for name, kind in relations if kind in "rv"}  # fmt: skip
        return relations, rows, conn.execute("SELECT to_regnamespace('anonymized')").fetchall()


def on_reaching(stage, fault):
    pending = [fault]
    return lambda now, done: now == stage and pending and pending.pop()()


def wait_for_backends_to_end(db):
    eventually(lambda: not db.admin(f"SELECT pid {OTHERS}"))


def first_and_later(clinic, interrupt):
    for number in (1, 2):
        clinic.add(20)
        before = state(clinic.db)
        for point in interrupt():
            wait_for_backends_to_end(clinic.db)
            assert state(clinic.db) == before, f"release {number}, at {point}"
        assert clinic.publish().number == number
        assert clinic.verify().passed


def terminate(db):
    assert db.admin(f"SELECT pg_terminate_backend(pid) {OTHERS}") == [(True,)]
    wait_for_backends_to_end(db)


def lose_connection(clinic, fault):
    for stage in STAGES:
        with pytest.raises(ConnectionLostError):
            clinic.publish(progress=on_reaching(stage, fault))
        yield stage
    for table in LOCKS:
        with ThreadPoolExecutor(1) as pool:
            holder = clinic.db.connect(autocommit=False)
            try:
                holder.execute(f"LOCK {table}")
                publishing = pool.submit(clinic.publish)
                eventually(lambda: waiting_backends(clinic.db))
                fault()
            finally:
                holder.close()
        assert isinstance(publishing.exception(), ConnectionLostError)
        yield table


def test_a_terminated_backend(db):
    clinic = Clinic(db)
    first_and_later(clinic, lambda: lose_connection(clinic, lambda: terminate(db)))


def test_a_server_crash(own_server):
    def crash():
        own_server.crash()
        own_server.start()

    clinic = Clinic(own_server.database())
    first_and_later(clinic, lambda: lose_connection(clinic, crash))


def test_kill_9_at_each_stage(db):
    clinic = Clinic(db)
    db.sql("CREATE TABLE warm_up AS TABLE visits")
    clinic.apply(table="warm_up", schema="elsewhere")
    clinic.publish(table="warm_up")  # so that the children need not load the engine

    def kill():
        for stage in STAGES:
            die = on_reaching(stage, lambda: os.kill(os.getpid(), signal.SIGKILL))
            child = multiprocessing.get_context("fork").Process(target=clinic.publish, kwargs={"progress": die})
            child.start()
            child.join(60)
            child.kill()
            assert child.exitcode == -signal.SIGKILL
            yield stage

    first_and_later(clinic, kill)


def test_kill_9_of_the_command_in_mid_statement_frees_its_locks(db):
    clinic = Clinic(db)
    clinic.publish()
    clinic.add(20)
    before = state(db)
    with db.connect(autocommit=False) as holder:
        holder.execute(f"LOCK {LOCKS[-1]}")
        command = [sys.executable, "-m", "pg_anon", "publish", "--table", "visits"]
        with subprocess.Popen(command, env=os.environ | db.environment) as process:
            try:
                eventually(lambda: waiting_backends(db) or process.poll() is not None, seconds=180)
                assert state(db) == before, "nothing shows before the commit"
            finally:
                process.kill()
        assert process.returncode == -signal.SIGKILL
        wait_for_backends_to_end(db)  # though its statement is still blocked
    assert state(db) == before
    assert clinic.publish().number == 2


def test_a_fault_during_a_change_of_form_leaves_the_view(db):
    clinic = Clinic(db)
    clinic.publish()
    clinic.apply(**{"as": "table"})
    before = state(db)
    for point in lose_connection(clinic, lambda: terminate(db)):
        assert state(db) == before, point


def test_rows_that_fail_their_check_are_never_committed(db, cli):
    clinic = Clinic(db, **{"as": "table"})
    clinic.publish()
    db.sql(
        """CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.sex := NEW.tag; RETURN NEW; END';
           CREATE TRIGGER spoil BEFORE INSERT ON anonymized.visits FOR EACH ROW EXECUTE FUNCTION spoil()"""
    )
    before = state(db)
    result = cli("publish", "--table", "visits")
    assert (result.exit_code, "k-anonymity" in result.stderr) == (1, True)
    assert state(db) == before
