import json
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner
from psycopg.conninfo import conninfo_to_dict

import pg_anon
from pg_anon.cli import main
from pg_anon.demo import data, tour
from pg_anon.demo.server import Server
from tests.support.databases import Login


@pytest.fixture
def servers(monkeypatch):
    """Every server that the demo starts."""
    started = []
    monkeypatch.setattr(tour, "Server", lambda: started.append(Server()) or started[-1])
    yield started
    for server in started:
        server.remove()


def demo(*args, **environment):
    return CliRunner().invoke(main, ["demo", *args], env=environment, catch_exceptions=False)


@pytest.mark.database
def test_the_demo_shows_rows_before_and_after_and_leaves_nothing(servers):
    result = demo(PGSERVICE="no_such_service")
    assert result.exit_code == 0, result.stderr
    before, after = result.stdout.split("Published anonymized.patients")
    assert "Patient 0001" in before
    assert "Patient 0" not in after
    assert "analyst cannot read the source" in after
    assert not servers[0].directory.exists()


@pytest.mark.database
def test_a_kept_server_answers_until_the_printed_command_removes_it(servers):
    result = json.loads(demo("--keep", "--json").stdout)
    assert result["smallest_class"] == result["release"]["k"] == len(result["after"]) >= 10
    reader = Login(result["server"]["reader_dsn"])
    assert reader.value("SELECT count(*) FROM anonymized.patients") == result["release"]["rows_published"]
    subprocess.run(result["server"]["stop_command"], shell=True, check=True)
    assert not Path(conninfo_to_dict(reader.dsn)["host"]).exists()


@pytest.mark.database
def test_a_failure_stops_even_a_kept_server(servers, monkeypatch):
    monkeypatch.setattr(data, "POLICY", Path("missing.toml"))
    assert demo("--keep").exit_code == 2
    assert not servers[0].directory.exists()


def test_the_data_loads_twice_into_ones_own_database(db, cli):
    assert [cli("demo", "--load-only").exit_code for _ in range(2)] == [0, 0]
    release = pg_anon.publish(db.dsn, table="patients")
    assert not release.preview
    assert release.rows_published + release.rows_suppressed == data.ROWS


def test_a_real_patients_table_is_left_alone(db, cli):
    db.sql("CREATE TABLE patients AS SELECT 1 AS id")
    result = cli("demo", "--load-only")
    assert (result.exit_code, "of its own" in result.stderr) == (2, True)
    assert db.sql("TABLE patients") == [(1,)]
    assert db.value("SELECT to_regnamespace('pganon')") is None


def test_a_dsn_needs_load_only(db, cli):
    assert "--load-only" in cli("demo", "--dsn", db.dsn).stderr


def test_the_demo_table_gets_a_useful_draft(db):
    data.load(db.dsn)
    db.sql("CREATE TABLE unprepared AS TABLE patients")
    release = pg_anon.publish(db.dsn, table="unprepared", k=10)
    assert release.preview
    assert list(release.draft.left_out) == ["id", "full_name", "email", "education", "ward"]
    assert list(release.draft.policy.having("sensitive")) == ["diagnosis"]
    assert db.value("SELECT bool_and(zip !~ '^[0-9]{4}') FROM anonymized.unprepared")


def test_the_data_is_seeded():
    assert list(data.patients(50)) == list(data.patients(50)) != list(data.patients(50, seed=1))
