"""Installing and upgrading the catalog, and the constraints that keep it valid."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from psycopg import errors

import pg_anon
from pg_anon.demo.binaries import find_bindir
from pg_anon.errors import DatabaseError
from tests.support.clinic import Clinic
from tests.support.databases import Database

OWNERS = """
    SELECT relowner::regrole::text FROM pg_class WHERE relnamespace = 'pganon'::regnamespace
    UNION SELECT proowner::regrole::text FROM pg_proc WHERE pronamespace = 'pganon'::regnamespace"""


def psql(dsn, script):
    command = [find_bindir() / "psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", dsn]
    subprocess.run(command, input=script, text=True, check=True, capture_output=True)


def test_the_printed_script_installs_what_init_does(own_server, cli):
    by_hand, by_init = own_server.database(), own_server.database()
    psql(by_hand.dsn, cli("init", "--sql").stdout)
    assert pg_anon.init(by_init.dsn)

    def dump(db):
        text = subprocess.check_output([own_server.bindir / "pg_dump", db.dsn], text=True)
        return [line for line in text.replace(db.name, "owner").splitlines() if "restrict " not in line]

    assert dump(by_hand) == dump(by_init)
    assert not pg_anon.init(by_hand.dsn)


def test_the_script_run_by_an_administrator_leaves_the_catalog_to_the_schemas_owner(db):
    db.sql("CREATE SCHEMA pganon")
    psql(db.admin_dsn, pg_anon.init_sql())
    assert db.sql(OWNERS) == [(db.name,)]
    assert Clinic(db).publish().number == 1


def test_concurrent_first_use_installs_once(db):
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(pg_anon.init, [db.dsn] * 4)) == [False, False, False, True]


@pytest.mark.parametrize(
    "upgrade",
    ["UPDATE pganon.alembic_version SET version_num = '9999'", "COMMENT ON TABLE pganon.alembic_version IS '999 x'"],
)
def test_a_newer_catalog_is_refused(db, cli, upgrade):
    pg_anon.init(db.dsn)
    db.sql(upgrade)
    for command in ("init", "releases"):
        result = cli(command)
        assert (result.exit_code, "newer than this program" in result.stderr) == (3, True)


def test_an_upgrade_restores_the_routines_and_keeps_the_series_its_readers_and_requesters(db):
    clinic, analyst, etl = Clinic(db), db.role("analyst"), db.role("etl")
    clinic.publish(grant=analyst.name)
    db.sql("CALL pganon.allow_requests('visits', %s)", [etl.name])
    db.sql(
        f"""GRANT SELECT ON pganon.policy TO {etl.name}; DROP FUNCTION pganon.verify;
            COMMENT ON TABLE pganon.alembic_version IS '0 older'"""
    )
    assert clinic.verify().passed
    etl.sql("CALL pganon.request_release('visits')")
    with pytest.raises(errors.InsufficientPrivilege):
        etl.sql("TABLE pganon.policy")
    assert clinic.publish().rows_carried == analyst.value("SELECT count(*) FROM anonymized.visits")


def test_a_publisher_needs_only_two_schemas_and_the_source(db):
    clinic = Clinic(db)
    db.sql("DROP SCHEMA pganon CASCADE")
    publisher, analyst = db.role("publisher"), db.role("analyst")
    with pytest.raises(DatabaseError, match="permission denied"):
        pg_anon.init(publisher.dsn)
    db.admin(
        f"""CREATE SCHEMA pganon AUTHORIZATION {publisher.name};
            CREATE SCHEMA anonymized AUTHORIZATION {publisher.name};
            GRANT SELECT (id, age, job, sex, diagnosis, tag) ON visits TO {publisher.name}"""
    )
    clinic.db = publisher
    clinic.set_jobs([("nurse",), ("doctor",), ("baker",), ("cook",), ("miner",), ("smith",)])
    clinic.apply()
    clinic.publish(grant=analyst.name)
    assert clinic.publish().rows_published == analyst.value("SELECT count(*) FROM anonymized.visits")


def test_a_member_works_as_the_owner_and_a_stranger_is_refused(db):
    clinic, colleague = Clinic(db), db.role("colleague")
    with pytest.raises(DatabaseError, match="not a member"):
        pg_anon.releases(colleague.dsn)
    db.admin(f"ALTER ROLE {colleague.name} NOINHERIT; GRANT {db.name} TO {colleague.name}")
    pg_anon.publish(colleague.dsn, table="visits")
    assert clinic.publish().number == 2
    assert db.sql(OWNERS) == [(db.name,)]
    assert [entry.published_by for entry in pg_anon.releases(db.dsn)] == [colleague.name, db.name]


@pytest.fixture(scope="module")
def catalog(admin_dsn):
    with Database(admin_dsn) as db:
        Clinic(db)
        yield db


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE policy SET k = 1",
        "UPDATE policy SET l = 0",
        "UPDATE policy SET t = 1.5",
        "UPDATE policy SET method = 'mondrian'",
        "UPDATE policy SET max_gone = 'NaN'",
        "UPDATE policy SET query = 'SELECT 1'",
        "UPDATE policy SET source_table = NULL",
        "UPDATE policy SET release_schema = 'pganon'",
        "UPDATE policy SET name = repeat('é', 32)",
        "UPDATE policy_column SET role = 'secret' WHERE name = 'tag'",
        "UPDATE policy_column SET role = 'person' WHERE name IN ('tag', 'sex')",
        "UPDATE policy_column SET hierarchy = 'missing' WHERE name = 'sex'",
        "UPDATE policy_column SET max_level = 1 WHERE name = 'tag'",
        "UPDATE policy_column SET l = 3 WHERE name = 'age'",
        "UPDATE policy_column SET step = '0' WHERE name = 'age'",
        "UPDATE policy_column SET weight = -1 WHERE name = 'age'",
        "DELETE FROM hierarchy",
        "UPDATE hierarchy SET kind = 'bands'",
        "DELETE FROM hierarchy_node WHERE label = 'care'",
        "INSERT INTO hierarchy_node (hierarchy, label) VALUES ('job', 'cook')",
        "UPDATE hierarchy_node SET parent = 999 WHERE label = 'cook'",
        "UPDATE hierarchy_node SET parent = (SELECT id FROM hierarchy_node WHERE label = 'cook') WHERE label = 'food'",
    ],
)
def test_an_invalid_edit_in_plain_sql_is_rejected(catalog, edit):
    with pytest.raises(errors.IntegrityError):
        catalog.sql(f"SET search_path = pganon; {edit}")


def test_a_valid_edit_in_plain_sql_is_a_new_version_that_the_next_release_uses(db):
    clinic = Clinic(db)
    db.sql("UPDATE pganon.policy SET k = 20; UPDATE pganon.policy_column SET step = '10' WHERE name = 'age'")
    db.sql("INSERT INTO pganon.hierarchy_node (hierarchy, label) VALUES ('job', 'pilot')")
    clinic.add(1, job="pilot")
    assert clinic.publish().k >= 20
    [entry] = pg_anon.releases(db.dsn)
    assert (entry.policy_version, entry.hierarchy_versions) == (2, {"job": 2})
