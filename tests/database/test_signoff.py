"""What the report says of a series, of the risk that is left, and of who decided what."""

import re
from pathlib import Path

import pytest

import pg_anon
from pg_anon.db.catalog import policies
from pg_anon.db.catalog.install import editing_catalog
from pg_anon.policy.hipaa import screen
from pg_anon.policy.validation import parse_policy
from pg_anon.render import wording
from tests.support.browser import text_of
from tests.support.clinic import COLUMNS, Clinic, K


@pytest.fixture
def page(tmp_path):
    return tmp_path / "report.html"


def report_on(db, page, **options):
    return pg_anon.report(db.dsn, "visits", page, **options), text_of(page)


def test_every_check_in_sql_has_a_claim():
    scripts = "".join(path.read_text() for path in (Path(__file__).parents[2] / "sql").glob("[23]*.sql"))
    quoted = re.findall(r"(?:check_name :=|_verdict\()\s*'((?:[^']|'')+)'", scripts)
    names = {name.replace("''", "'") for name in quoted}
    assert {"ledger is whole", "release is in place"} <= names and names - wording.CLAIMS.keys() == set()


def test_withheld_rows_are_counted_and_remarked_on(db, page):
    clinic = Clinic(db)
    clinic.publish()
    clinic.delete(range(1, 121, 6))
    release = clinic.publish()
    report, text = report_on(db, page)
    assert report.history[-1].rows_withheld == db.value("SELECT count(*) - count(tag) FROM anonymized.visits") > K
    assert f"{release.rows_withheld} rows have withheld values" in text and "as wrong answers" in text
    assert release.advice and all(advice in text for advice in release.advice)
    assert "varies enough in every new cohort" in report_on(db, page, release=1)[1]


def test_one_outdated_row_is_not_counted_exactly(db, page):
    clinic = Clinic(db, outdated="keep")
    clinic.publish()
    clinic.delete([7])
    assert clinic.publish().rows_outdated == 1
    report, text = report_on(db, page)
    assert report.history[-1].rows_outdated == K and f"Up to {K} rows are outdated" in text


def test_an_overlapping_series_is_named_under_the_verdict(db, page):
    clinic = Clinic(db)
    clinic.publish()
    assert "Overlapping" not in report_on(db, page)[1]
    clinic.apply(name="second")
    pg_anon.publish(db.dsn, name="second", fresh=True)
    top = report_on(db, page)[1].partition("What to weigh")[0]
    assert "Verified alone" in top and 'Overlapping series: a reader of both this and "second"' in top


def test_what_is_left_is_measured_on_the_release(db, page):
    db.sql(
        """CREATE TABLE visits AS SELECT row_number() OVER () AS id, * FROM (VALUES
               (1, 'flu', 'a'), (1, 'flu', 'a'), (1, 'flu', 'b'), (1, 'gout', 'b'), (1, 'no', 'c'),
               (2, 'no', 'a'), (2, 'no', 'a'), (2, 'no', 'a'), (2, 'no', 'a'), (2, 'gout', 'b')
           ) listed (age, diagnosis, ward)"""
    )
    columns = {
        "age": {"role": "quasi"},
        "diagnosis": {"role": "sensitive", "harmless": ["no"]},
        "ward": {"role": "keep", "accept": "Unknown <outside> the hospital"},
    }
    pg_anon.apply_policy(db.dsn, {"table": "visits", "k": 5, "columns": columns, "accept": "One row each"})
    assert pg_anon.publish(db.dsn, table="visits").classes == 2
    report, text = report_on(db, page)
    [exposure] = report.exposures
    assert exposure.confidence == 0.6  # The harmless "no" fills 80% of the other class.
    assert [(each.kept, each.share) for each in exposure.narrowings] == [(("ward",), 0.3)]
    first_page = text.partition("Risk before and after")[0]
    for words in ("at most 60% sure", "for 30% of the rows", "Unknown <outside> the hospital", "One row each"):
        assert words in first_page


def test_it_records_who_decided_what(db, page):
    team, member, officer = db.role("team"), db.role("member"), db.role("officer")
    db.admin(f"GRANT {team.name} TO {member.name}; GRANT {db.name} TO {officer.name}")
    review = {"purpose": "Bed <planning>", "reason_for_job": "Colleagues know it", "next_review": "2031-05-01"}
    clinic = Clinic(db, review=review, grant=[team.name])
    clinic.publish()
    officer.sql("UPDATE pganon.policy SET k = 6, approved_by = 'someone else'")
    clinic.publish()
    report, text = report_on(db, page)
    signoff = report.signoff
    assert signoff.approved_by == officer.name and signoff.approved_at == db.value(
        "SELECT changed_at FROM pganon.policy"
    )
    assert [(reader.role, reader.members) for reader in signoff.readers] == [(team.name, [member.name])]
    assert "an age" in signoff.reasons["age"] and signoff.statements == {"purpose": "Bed <planning>"}
    for words in ("Bed <planning>", "Recipients Not stated", "Colleagues know it", "2031-05-01", "Signature"):
        assert words in text

    db.sql("UPDATE pganon.policy SET approved = false")
    assert db.sql("SELECT approved_by, approved_at FROM pganon.policy") == [(None, None)]
    pg_anon.erase(db.dsn, "visits", key=3)
    assert [entry.approved_by for entry in pg_anon.releases(db.dsn)] == [db.name, officer.name, officer.name]


def test_an_audience_has_a_report_of_its_own(db, page):
    website = db.role("website")
    audience = {"k": 15, "columns": ["age", "sex", "diagnosis"], "steps": {"age": 10}, "grant": [website.name]}
    clinic = Clinic(db, audiences={"public": audience}, estimates=True)
    clinic.publish()
    main, text = report_on(db, page)
    [listed] = main.signoff.audiences
    assert main.signoff.readers == [] and [reader.role for reader in listed.readers] == [website.name]
    assert website.name in text and "visits_public: It only merges whole classes" in text

    for name in ("visits_public", "visits_public_estimated"):
        report = pg_anon.report(db.dsn, name, page)
        assert (report.verdict, report.made_from, report.verification.k) == ("verified", "visits", listed.k)
    assert listed.k >= 15 and report.signoff.approved_by == db.name and not report.comparison.changed
    assert [chart.column for chart in report.comparison.answers.charts] == ["age", "sex"]
    assert "20-29" in [bar.label for bar in report.comparison.answers.charts[0].bars]
    assert "merges whole classes of the release visits" in text_of(page)

    clinic.apply(name="second")
    pg_anon.publish(db.dsn, name="second", fresh=True)
    pg_anon.report(db.dsn, "visits_public", page)
    assert "Overlapping series" in text_of(page)
    db.sql("DELETE FROM pganon.series WHERE name = 'visits'")
    assert pg_anon.report(db.dsn, "visits_public").verdict == "failed"


def test_an_earlier_release_comes_from_the_log(db, cli, page):
    clinic = Clinic(db)
    first = clinic.publish()
    clinic.add_diverse(30)
    clinic.publish(k=8)
    report, text = report_on(db, page, release=1)
    assert (report.verdict, report.policy.k, report.verification.checks) == ("replaced", K, first.checks)
    assert [entry.rows_published for entry in report.history] == [120] and report.comparison is None
    assert "A later release has taken its place" in text and "Verified" not in text
    assert report_on(db, page, release=2)[0].verdict == "verified"
    assert cli("report", "visits", "--release", 1, "--output", page).exit_code == 0
    missing = cli("report", "visits", "--release", 3, "--output", page)
    assert missing.exit_code == 2 and "has no release 3" in missing.stderr


@pytest.mark.parametrize("revision", ["0001", "0002"])
def test_it_opens_what_earlier_versions_logged(db, page, revision):
    db.load(f"catalog_{revision}.sql")
    for entry in pg_anon.releases(db.dsn):
        report, text = report_on(db, page, release=entry.number)
        assert report.verification.passed and report.history[-1].rows_withheld is None
        assert "does not say by whom" in text and "max_share" not in text and "by comparing releases" not in text
        assert all(wording.claim(check) != check.check_name.capitalize() for check in report.verification.checks)
    assert "An earlier version of pg-anon updated this series" in text
    with editing_catalog(db.dsn) as conn:
        policies.save(conn, policies.load(conn, "visits").policy, approved=True)
    assert db.value("SELECT approved_by FROM pganon.policy") == db.name


def test_population_risk_is_given_without_a_single_weight(db, cli, page):
    clinic = Clinic(db)
    db.sql("ALTER TABLE visits ADD pweight float8; UPDATE visits SET pweight = 31.4159 + id")
    clinic.apply(columns=COLUMNS | {"pweight": {"role": "survey_weight"}}, population={"size": 50_000})
    clinic.publish()
    report, text = report_on(db, page)
    survey = report.comparison.survey
    assert (survey.population, survey.highest) == (11_000, round(survey.highest, 2))
    planned = cli("plan", "--table", "visits").stdout
    for shown in (text, planned):
        assert "of the population of 50,000 is unique" in shown and "By the weights in pweight" in shown
    assert "age + job" in text and "age + job" in planned


def test_coarsened_columns_are_described_truly(db, page):
    clinic = Clinic(db)
    db.sql("ALTER TABLE visits ADD wage int; UPDATE visits SET wage = id * 7919 % 9000")
    clinic.apply(columns={"age": {"role": "quasi"}, "wage": {"role": "sensitive", "step": 1000, "top": 7000}})
    clinic.publish()
    report, text = report_on(db, page)
    pg_anon.plan(db.dsn, table="visits", output=page)
    assert report.comparison.answers.k_marginal > 700
    for shown in (text, text_of(page)):
        assert "rounded to the nearest 1000" in shown and "unchanged" not in shown


def test_columns_are_set_against_hipaas_kinds():
    kinds = dict.fromkeys(("Nachname", "zip", "email_address", "ip_address", "license_plate", "ward", "ssn"), "text")
    kinds |= {"admitted_on": "date", "patient_nbr": "integer", "time_in_hospital": "integer"}
    released = {name: {"role": "quasi"} for name in ("zip", "admitted_on", "ward", "time_in_hospital")}
    found = screen(parse_policy({"k": 2, "columns": released | {"patient_nbr": {"role": "person"}}}), kinds)
    assert len(found) == 18
    assert {place: each.released for place, each in enumerate(found, 1) if each.released} == {
        2: ["zip"],
        3: ["admitted_on"],
    }
    assert {place: each.left_out for place, each in enumerate(found, 1) if each.left_out} == {
        1: ["Nachname"],
        6: ["email_address"],
        7: ["ssn"],
        12: ["license_plate"],
        15: ["ip_address"],
        18: ["patient_nbr"],
    }
