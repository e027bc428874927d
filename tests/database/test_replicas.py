"""Hot standbys, read-only sessions, and logical replication."""

import re
from contextlib import ExitStack

import pytest
from psycopg.conninfo import make_conninfo

import pg_anon
from pg_anon.errors import DatabaseError, UsageError
from tests.support.clinic import COLUMNS, Clinic, eventually
from tests.support.databases import Login, OwnServer

QUERY = "SELECT v.*, shout(job) AS loud FROM visits v WHERE age > 21 -- a comment"


@pytest.fixture(scope="module")
def servers():
    """A clinic with a release and later arrivals, and its owner's read-only logins."""
    with ExitStack() as stack:
        primary = stack.enter_context(OwnServer({"fsync": "off"}))
        db = primary.database()
        clinic = Clinic(db)
        db.sql("CREATE FUNCTION shout(text) RETURNS text LANGUAGE sql AS 'SELECT upper($1)'")
        db.sql("CREATE TABLE stays AS SELECT id, age, sex, diagnosis FROM visits")
        db.sql("CREATE VIEW broken AS SELECT age, sex, ('x' || diagnosis)::int AS diagnosis FROM stays")
        clinic.apply(name="asked", table=None, query=QUERY, key=["id"], columns=COLUMNS | {"loud": {"role": "quasi"}})
        clinic.publish()
        clinic.add(30)
        standby = stack.enter_context(OwnServer(primary=primary))
        yield {
            "primary": db,
            "standby": Login(standby.dsn(db.name, db.dbname)),
            "session": Login(make_conninfo(db.dsn, options="-c default_transaction_read_only=on")),
            "logs": [primary.log, standby.log],
        }


@pytest.fixture(params=["standby", "session"])
def read_only(servers, request):
    return servers[request.param]


@pytest.mark.database
class TestReadOnly:
    @pytest.mark.parametrize(
        "source",
        [
            {"table": "visits"},
            {"name": "asked", "fresh": True},
            {"name": "asked"},
            {"table": "stays"},
            {"query": "SELECT age, sex, diagnosis FROM stays;", "name": "drafted"},
        ],
    )
    def test_plan_gives_what_it_gives_on_the_primary(self, servers, read_only, source):
        there, here = (pg_anon.plan(login.dsn, jobs=1, **source) for login in (servers["primary"], read_only))
        assert (here.policy, here.risk, here.options) == (there.policy, there.risk, there.options)
        assert here.options[0].forecast.rows_published > 100

    def test_verify_checks_a_release_and_any_table(self, read_only):
        assert pg_anon.verify(read_only.dsn, "visits").passed
        assert pg_anon.verify(read_only.dsn, table="visits", quasi=["sex"], sensitive=["diagnosis"], k=5).passed
        assert not pg_anon.verify(read_only.dsn, table="visits", quasi=["age", "job"], k=5).passed

    def test_the_log_and_the_report_can_be_read(self, read_only):
        assert [entry.number for entry in pg_anon.releases(read_only.dsn)] == [1]
        assert pg_anon.report(read_only.dsn, "visits").verdict == "verified"

    def test_the_commands_that_write_say_read_only(self, read_only, cli, tmp_path):
        for command in (
            ["publish", "--table", "visits"],
            ["export", "visits", "--output", tmp_path / "visits.csv"],
            ["withdraw", "visits"],
            ["erase", "visits", "--key", 1],
            ["worker", "--once"],
            ["policy", "drop", "asked"],
        ):
            result = cli(*command, "--dsn", read_only.dsn, login=read_only)
            assert (result.exit_code, "read-only" in result.stderr) == (3, True), command
        assert not list(tmp_path.iterdir())

    @pytest.mark.parametrize("query", ["SELECT 1 AS a; SELECT 2", "SELECT 1 a, 2 a", "DELETE FROM stays", "SELEC 1"])
    def test_a_query_that_is_no_select_is_refused(self, read_only, query):
        with pytest.raises(UsageError, match="query is not valid"):
            pg_anon.plan(read_only.dsn, query=query, name="bad")

    def test_a_failed_cast_repeats_no_value(self, servers, read_only):
        with pytest.raises(DatabaseError, match="withheld"):
            pg_anon.plan(read_only.dsn, table="broken")
        assert not any('integer: "x' in log.read_text() for log in servers["logs"])


def test_a_first_install_under_a_publication_of_all_tables_is_refused_unless_accepted(cli):
    with OwnServer({"fsync": "off", "wal_level": "logical"}) as publisher, OwnServer({"fsync": "off"}) as subscriber:
        db, copy = publisher.database(), subscriber.database()
        for each in (db, copy):
            each.sql("CREATE TABLE orders (id int PRIMARY KEY)")
        db.admin("CREATE PUBLICATION everything FOR ALL TABLES")
        copy.admin(f"CREATE SUBSCRIPTION copy CONNECTION '{db.admin_dsn}' PUBLICATION everything")

        result = cli("init", login=db)
        assert (result.exit_code, "everything" in result.stderr, "--replicated" in result.stderr) == (3, True, True)
        assert db.value("SELECT to_regnamespace('pganon')") is None
        db.sql("INSERT INTO orders VALUES (1)")
        eventually(lambda: copy.sql("TABLE orders") == [(1,)])

        assert cli("init", "--replicated", login=db).exit_code == 0
        assert pg_anon.releases(db.dsn) == []
        eventually(lambda: re.search('"pganon.*does not exist', subscriber.log.read_text()))  # The subscriber stalls.
