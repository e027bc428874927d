"""From a table with no policy to an approved one, as a user does it."""

import json
import re
import shlex
import sys
import tomllib
from datetime import date
from pathlib import Path

import pytest

import pg_anon

STAYS = """
    SELECT setseed(0);
    CREATE TABLE stays AS
    SELECT id, 'Nemo ' || id AS full_name, 18 + floor(70 * random())::int AS age, random() < 0.5 AS is_male,
           (10000 + floor(900 * random()))::text AS zip, floor(4 * random())::int AS race,
           floor(2 * random())::int AS marital_status, floor(9 * random())::int AS education,
           CASE WHEN random() < 0.2 THEN 'yes' ELSE 'no' END AS readmitted,
           floor(5 * random())::int AS U&"odd\\000Aname", round((100 * random())::numeric, 1) AS glucose
    FROM generate_series(1, 600) id;
    ALTER TABLE stays ADD PRIMARY KEY (id)"""


@pytest.fixture
def stays(db):
    db.sql(STAYS)


@pytest.fixture
def editor(monkeypatch):
    """Makes $EDITOR a program that replaces one text by another."""
    script = "import pathlib, sys; f = pathlib.Path(sys.argv[3]); f.write_text(f.read_text().replace(*sys.argv[1:3]))"
    monkeypatch.delenv("VISUAL", raising=False)
    return lambda old, new: monkeypatch.setenv("EDITOR", shlex.join([sys.executable, "-c", script, old, new]))


@pytest.mark.parametrize("key", ["desynpuf_id", "usubjid", "bene_id", "pid"])
def test_twenty_people_with_twelve_claims_each_are_counted_as_twenty(db, key):
    db.sql(
        f"""CREATE TABLE claims AS SELECT md5(p::text) AS {key}, 30 + 2 * p AS age, (ARRAY['F', 'M'])[1 + p % 2] AS sex
            FROM generate_series(1, 20) p, generate_series(1, 12)"""
    )
    release = pg_anon.publish(db.dsn, table="claims", jobs=1)
    assert release.draft.policy.person == key
    assert db.value("SELECT min(n) FROM (SELECT count(*) n FROM anonymized.claims GROUP BY age, sex) c") >= 10 * 12


@pytest.mark.parametrize("name", ["birth_datetime", "geburtsdatum", "出生日期", "d1"])
def test_a_birth_date_shows_its_year_at_most_and_one_band_for_the_oldest(db, name):
    db.sql(
        f"""CREATE TABLE t AS SELECT born AS "{name}", extract(year FROM born)::int AS year_of_birth FROM (
                SELECT date_trunc('year', localtimestamp) - (6600 + 50 * n) * interval '1 day' AS born
                FROM generate_series(1, 600) n) drawn"""
    )
    assert list(pg_anon.publish(db.dsn, table="t", jobs=1).draft.policy.columns) == [name]
    labels = [label for (label,) in db.sql(f'SELECT DISTINCT "{name}" FROM anonymized.t')]
    assert not any(re.search(r"\d{4}-(\d\d\b|Q)", label) for label in labels)
    assert min(int(year) for label in labels for year in re.findall(r"\d{4}", label)) >= date.today().year - 90


def test_plan_tries_the_draft_that_publish_makes(db, stays):
    planned = pg_anon.plan(db.dsn, table="stays", k=[5, 10, 20], jobs=1)
    published = pg_anon.publish(db.dsn, table="stays", k=10, jobs=1)
    assert planned.draft.policy.columns == published.draft.policy.columns
    assert planned.draft.suggested == published.draft.suggested != {}
    assert planned.options[1].forecast.loss == pytest.approx(published.loss)
    assert published.draft.policy.estimates
    assert published.draft.policy.columns["readmitted"].harmless == ["no"]
    assert pg_anon.approve_policy(db.dsn, "stays").approved


def test_reviewing_a_draft_is_uncommenting(db, cli, stays, tmp_path):
    printed = cli("policy", "draft", "--table", "stays").stdout
    assert "Nemo" not in printed
    assert "glucose" not in tomllib.loads(printed)["columns"]
    file = tmp_path / "policy.toml"
    file.write_text(re.sub("(?m)^# ", "", printed))
    assert cli("policy", "apply", file).exit_code == 0
    columns = pg_anon.get_policy(db.dsn, "stays").policy.columns
    assert (columns["glucose"].role, columns["odd\nname"].role, columns["education"].role) == ("keep", "keep", "quasi")
    assert not columns.keys() & {"id", "full_name"}


def test_edit_approves_what_was_saved_and_nothing_else(db, cli, stays, editor):
    cli("policy", "draft", "--table", "stays")
    editor("absent", "")
    assert "Nothing was changed" in cli("policy", "edit", "stays").stdout
    assert not pg_anon.get_policy(db.dsn, "stays").approved
    editor("# glucose", "glucose")
    assert json.loads(cli("policy", "edit", "stays", "--json").stdout)["approved"]
    assert pg_anon.get_policy(db.dsn, "stays").policy.columns["glucose"].role == "keep"


def test_a_refused_edit_is_kept_in_a_file(db, cli, stays, editor):
    cli("policy", "draft", "--table", "stays")
    before = pg_anon.get_policy(db.dsn, "stays")
    editor("## full_name:", 'full_name = { role = "keep" } #')
    result = cli("policy", "edit", "stays")
    kept = Path(re.search(r"policy apply\s+(\S+)`", result.stderr)[1])
    assert result.exit_code == 2
    assert tomllib.loads(kept.read_text())["columns"]["full_name"] == {"role": "keep"}
    assert pg_anon.get_policy(db.dsn, "stays") == before
    kept.unlink()


def test_publish_and_plan_refuse_a_kept_column_that_has_come_to_identify(db, stays):
    db.sql("ALTER TABLE stays ADD remark text DEFAULT 'none'")
    columns = {"age": {"role": "quasi"}, "remark": {"role": "keep"}}
    pg_anon.apply_policy(db.dsn, {"table": "stays", "k": 10, "columns": columns})
    db.sql("UPDATE stays SET remark = full_name")
    for run in (pg_anon.publish, pg_anon.plan):
        with pytest.raises(pg_anon.UsageError, match=r'"remark" \(keep\) holds'):
            run(db.dsn, table="stays", jobs=1)
    assert db.value("SELECT to_regclass('anonymized.stays')") is None
