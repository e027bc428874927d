"""The command line, and the path from a bare table to a release."""

import json
import subprocess
import sys

import psycopg
import pytest
import sqlalchemy

import pg_anon
from pg_anon.policy.toml import read_policy
from tests.support.commands import commands
from tests.support.tables import QUASI, create, is_published, publish


@pytest.fixture
def visits(db):
    """As it might come from a CSV file: no key is declared."""
    db.sql(
        """CREATE TABLE visits AS
           SELECT 1000 + n AS visit_id, n / 2 AS patient_id, 'Name ' || n AS full_name, 20 + n / 2 * 7 % 75 AS age,
                  (ARRAY['F', 'M'])[n / 2 % 2 + 1] AS sex, 'D' || n % 7 AS diagnosis
           FROM generate_series(1, 400) n"""
    )


@pytest.mark.parametrize(("path", "command"), list(commands()))
def test_every_help_has_an_example(path, command):
    assert f"{path} " in command.help.split("Example")[1] + " "


def test_help_imports_nothing_heavy():
    script = "import sys, pg_anon.cli; print(*{'numpy', 'numba', 'pandas', 'psycopg', 'rich'} & sys.modules.keys())"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "\n"


def test_every_name_of_the_api_exists():
    assert all(getattr(pg_anon, name).__name__ == name for name in dir(pg_anon))


def test_from_a_bare_table_to_a_release(db, cli, visits, tmp_path):
    analyst = db.role("analyst")
    assert "cannot be granted" in cli("publish", "--table", "visits", "--grant", analyst.name).stderr
    assert pg_anon.list_policies(db.dsn) == []

    printed = cli("publish", "--table", "visits", "--k", 11).stdout
    assert "a preview" in printed
    assert "full_name" in printed
    columns = db.value("SELECT array(SELECT json_object_keys(to_json(v))) FROM anonymized.visits v")
    assert columns == ["age", "age_low", "age_high", "sex", "diagnosis"]
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        analyst.sql("TABLE anonymized.visits")

    (tmp_path / "policy.toml").write_text(cli("policy", "show", "visits").stdout)
    drafted = read_policy(tmp_path / "policy.toml")
    assert (drafted.k, drafted.key, drafted.person) == (11, ["visit_id"], "patient_id")
    assert cli("policy", "approve", "visits").exit_code == 0
    assert cli("publish", "--table", "visits", "--k", 10).exit_code == 2
    result = json.loads(cli("publish", "--table", "visits", "--grant", analyst.name, "--json").stdout)
    assert (result["preview"], result["number"]) == (False, 1)
    assert result["k"] >= 11
    assert result["rows_published"] == analyst.value("SELECT count(*) FROM anonymized.visits")
    assert {"rows_suppressed", "classes", "loss"} <= result.keys()
    assert {"read", "group", "write", "verify"} <= result["seconds"].keys()


def test_a_printed_draft_is_a_policy_file(cli, visits, tmp_path):
    (tmp_path / "policy.toml").write_text(cli("policy", "draft", "--table", "visits").stdout)
    assert cli("policy", "apply", tmp_path / "policy.toml").exit_code == 0
    assert "already approved" in cli("policy", "draft", "--table", "visits").stderr


def test_a_preview_never_replaces_a_release(db, cli, visits):
    publish(db, {"sex": QUASI, "patient_id": {"role": "person"}}, table="visits")
    cli("policy", "drop", "visits")
    assert "would replace" in cli("publish", "--table", "visits").stderr


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["publish", "--table", "vists"], 2, "Did you mean public.visits?"),
        (["publish", "--table", "a b c"], 2, "no table"),
        (["publish"], 2, "Give --table"),
        (["publish", "--query", "SELECT 1"], 2, "--name"),
        (["publish", "--name", "nothing"], 2, "no policy"),
        (["publish", "--table", "visits", "--k", 500], 1, "fewer than k"),
        (["publish", "--table", "visits", "--k", 0], 2, "Bad k"),
        (["publish", "--table", "visits", "--memory", "lots"], 2, "4GB"),
        (["publish", "--table", "visits", "--memory", "1MB"], 2, "budget"),
        (["publish", "--table", "visits", "--dsn", "password=hunter2 hunter2"], 2, "not a connection string"),
        (["verify", "nothing"], 2, "no release"),
        (["verify", "--table", "visits", "--quasi", "agee", "--k", 2], 2, 'Did you mean "age"?'),
        (["policy", "apply", "absent.toml"], 2, "Cannot read"),
    ],
)
def test_bad_input_gets_one_message(db, cli, visits, arguments, code, message):
    result = cli(*arguments, "--json")
    assert (result.exit_code, json.loads(result.stdout)["exit_code"]) == (code, code)
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
    assert "hunter2" not in result.output
    assert not is_published(db, "visits")


def test_a_server_that_is_down(cli, tmp_path):
    result = cli("--dsn", f"host={tmp_path}", "releases")
    assert (result.exit_code, "Cannot connect" in result.stderr) == (3, True)


def test_any_role_can_verify_a_table_without_a_catalog(db, cli, visits):
    auditor = db.role("auditor")
    db.sql(f'GRANT SELECT ON visits TO "{auditor.name}"')
    result = cli(
        "verify", "--table", "visits", "--quasi", "sex", "--sensitive", "diagnosis", "--k", 200, "--json", login=auditor
    )
    assert [json.loads(result.stdout)[key] for key in ("passed", "k", "l")] == [True, 200, 7]
    assert db.value("SELECT to_regnamespace('pganon')") is None


def test_a_sqlalchemy_engine_in_place_of_a_dsn(db):
    create(db, "x int", range(4))
    engine = sqlalchemy.create_engine("postgresql+psycopg://", creator=lambda: psycopg.connect(db.dsn))
    pg_anon.apply_policy(engine, {"table": "source", "k": 2, "columns": {"x": QUASI}})
    assert pg_anon.publish(engine, table="source").classes == 2
    with engine.connect() as conn:
        assert conn.exec_driver_sql("SHOW row_security").scalar() == "on"
    engine.dispose()
