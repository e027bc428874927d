import json
import re
import socket

import pytest

import pg_anon
from pg_anon.demo import data
from tests.support.browser import text_of, visit

COLUMNS = {"age": {"role": "quasi"}, "town": {"role": "quasi"}, "diagnosis": {"role": "sensitive"}}
COUNTS_ROWS = {"accept": "The tests that count people name the person column"}


def publish(db, columns=COLUMNS, **settings):
    pg_anon.apply_policy(db.dsn, {"table": "people", "k": 10, "columns": columns} | COUNTS_ROWS | settings)
    return pg_anon.publish(db.dsn, name="people")


@pytest.fixture
def people(db):
    db.sql(
        """CREATE TABLE people AS
           SELECT n AS id, n / 2 AS person, 20 + n * 37 % 61 AS age, 'town ' || n % 3 AS town,
                  'illness ' || n * 13 % 7 AS diagnosis, 10007 + n * n * 31 % 89003 AS pay
           FROM generate_series(1, 1200) n;
           ALTER TABLE people ADD PRIMARY KEY (id)"""
    )
    return db


@pytest.fixture
def page(tmp_path):
    return tmp_path / "report.html"


def test_figures_agree_with_the_tables(people, page):
    release = publish(people, COLUMNS | {"person": {"role": "person"}}, k=11)
    pg_anon.export(people.dsn, "people", page.with_suffix(".csv"))
    report = pg_anon.report(people.dsn, "people", page)
    average = """SELECT sum(n::float8 / p) / sum(n)
                 FROM (SELECT count(*) n, count(DISTINCT person) p FROM people GROUP BY age, town) classes"""
    assert report.verdict == "verified" and not report.comparison.changed
    assert report.comparison.risk.average == pytest.approx(people.value(average))
    assert (report.risk.highest, report.risk.unique_rows) == (1 / release.k, 0)
    assert sum(band.classes for band in report.class_sizes) == release.classes
    assert sum(band.rows for band in report.class_sizes) == release.rows_published
    assert report.history[-1].exports == 1
    assert f"each person looks like at least {release.k - 1} others" in text_of(page)


@pytest.mark.parametrize(
    ("size", "words"), [(10, ["Not reached"] * 2), (11, ["Reached", "Not reached"]), (12, ["Reached"] * 2)]
)
def test_thresholds_follow_the_achieved_k(people, page, size, words):
    people.sql("DELETE FROM people WHERE id > %s", [size])
    publish(people)
    pg_anon.report(people.dsn, "people", page)
    assert re.findall("Not reached|Reached", text_of(page)) == words


def test_any_reader_can_run_the_plain_check(people):
    people.sql("""ALTER TABLE people RENAME diagnosis TO "Order"; UPDATE people SET "Order" = '?' WHERE id % 5 = 0""")
    reader = people.role()
    columns = {"age": {"role": "quasi"}, "Order": {"role": "sensitive", "missing": ["?"]}}
    release = publish(people, columns, grant=[reader.name])
    report = pg_anon.report(people.dsn, "people")
    assert reader.sql(report.plain_check) == [(release.k, release.l)]
    assert len(people.sql(report.full_check)) == len(report.verification.checks)


def test_a_release_that_loses_nothing_gives_the_sources_answers(people):
    assert publish(people, k=2, l=1).loss == 0
    answers = pg_anon.report(people.dsn, "people").comparison.answers
    assert answers.k_marginal == 1000 and (answers.worst.error, answers.most_hidden.labelled) == (0, 1)
    assert [chart.column for chart in answers.charts] == ["age", "town"]
    assert all(bar.source == bar.release for chart in answers.charts for bar in chart.bars)


def test_a_value_that_every_label_hides_is_not_named(people, cli, page):
    people.sql("UPDATE people SET town = 'MARKER' WHERE id % 20 = 0; UPDATE people SET pay = 7351 * (id % 20 = 1)::int")
    columns = {"age": {"role": "quasi", "level": 0}, "town": {"role": "quasi"}, "pay": {"role": "quasi", "step": 1}}
    publish(people, columns)
    assert not people.sql("SELECT FROM anonymized.people WHERE town = 'MARKER' OR pay = '7351'")
    printed = cli("report", "people", "--output", page, "--json").stdout
    assert "(not released)" in text_of(page)
    assert not re.search(r'MARKER|[">]7351[":<]', page.read_text() + printed)


def test_the_subgroup_that_loses_its_label_is_named(people, page):
    people.sql("UPDATE people SET town = CASE WHEN id % 20 = 0 THEN 'few' ELSE 'many' END")
    people.sql("UPDATE people SET town = 'few' WHERE age = 40")
    publish(people, {"age": {"role": "quasi", "step": 1, "level": 0}, "town": {"role": "quasi"}})
    answers = pg_anon.report(people.dsn, "people", page).comparison.answers
    assert (answers.most_hidden.label, answers.most_hidden.labelled) == ("few", 0.25)  # 20 of about 80 rows
    assert "Only 25% of the rows with town = few" in text_of(page)


def test_it_holds_no_value_that_the_release_lacks(people, cli, page):
    people.sql("UPDATE people SET town = 'MARKER rare', diagnosis = 'MARKER missing', age = 7351 WHERE id = 1")
    tree = [(f"town {n}", "north") for n in range(3)] + [("MARKER rare", "MARKER group"), ("MARKER absent", "north")]
    pg_anon.save_hierarchy(people.dsn, "towns", pg_anon.Tree(tree))
    columns = {
        "age": {"role": "quasi", "note": "MARKER note", "level": 0},
        "town": {"role": "quasi", "hierarchy": "towns", "level": 0},
        "diagnosis": {"role": "sensitive", "missing": ["MARKER missing"]},
        "pay": {"role": "sensitive", "bands": [31415.5, 62831.5]},
    }
    query = "SELECT * FROM people WHERE town <> 'MARKER erased'"
    release = publish(
        people, columns, table=None, query=query, name="people", k=3, method="full-domain", max_suppression=0.5
    )
    assert release.rows_suppressed and not people.sql("SELECT FROM anonymized.people r WHERE r::text ~ 'MARKER|7351'")
    result = cli("report", "people", "--output", page, "--json")
    assert json.loads(result.stdout)["comparison"]["answers"]
    assert not re.search(r"MARKER|(?<![.\d])(7,?351|31,?415|62,?831)", page.read_text() + result.stdout)


def test_one_new_row_does_not_show_in_the_distances(people):
    publish(people, k=2, l=1)
    people.sql("INSERT INTO people VALUES (0, 0, 30, 'town 1', 'illness 1', 0)")
    comparison = pg_anon.report(people.dsn, "people").comparison
    assert comparison.changed and comparison.answers.k_marginal == 1000


@pytest.mark.parametrize(
    ("change", "words", "has_risk", "has_answers"),
    [
        ("UPDATE people SET age = 150, town = 'new', diagnosis = NULL WHERE id = 1", "has changed", True, True),
        ("ALTER TABLE people ALTER age TYPE text", "no longer fit the release", True, False),
        ("ALTER TABLE people ALTER diagnosis TYPE int USING id % 3", "no longer fit the release", True, False),
        ("ALTER TABLE people DROP age", "no longer fits the policy", False, False),
        ("DROP TABLE people", "is gone", False, False),
        ("TRUNCATE people", "is empty", False, False),
        ("REVOKE SELECT ON people FROM CURRENT_USER", "cannot be read", False, False),
    ],
)
def test_a_source_that_changed_or_went(people, page, change, words, has_risk, has_answers):
    publish(people)
    people.sql(change)
    report = pg_anon.report(people.dsn, "people", page)
    assert report.verdict == "verified" and words in text_of(page)
    assert (bool(report.comparison.risk), bool(report.comparison.answers)) == (has_risk, has_answers)


def test_a_tampered_release_fails_and_gets_no_figures(people, cli, page):
    publish(people)
    people.sql("DELETE FROM pganon.release_1_rows WHERE diagnosis = 'illness 1'")
    assert cli("report", "people", "--output", page).exit_code == 1
    assert "Failed: do not share" in text_of(page) and "Risk before" not in text_of(page)


def test_a_reader_of_the_source_fails_the_verdict(people, page):
    reader = people.role()
    publish(people, grant=[reader.name])
    people.sql(f"GRANT SELECT ON people TO {reader.name}")
    assert pg_anon.report(people.dsn, "people", page).verdict == "failed"
    assert f"{reader.name} can read public.people" in text_of(page)


def test_a_preview_and_a_withdrawal_say_so(people, cli, page):
    pg_anon.publish(people.dsn, table="people")
    assert cli("report", "people", "--output", page).exit_code == 0
    assert "Preview, not approved" in text_of(page) and "of 1,000" in text_of(page)
    pg_anon.withdraw(people.dsn, "people")
    assert cli("report", "people", "--output", page).exit_code == 1
    assert "Withdrawn" in text_of(page) and "Verified" not in text_of(page)


def test_starting_afresh_is_pointed_out(people, page):
    publish(people)
    for fresh in (False, True):
        pg_anon.publish(people.dsn, table="people", fresh=fresh)
        pg_anon.report(people.dsn, "people", page)
        assert ("started afresh" in text_of(page)) == fresh


@pytest.mark.parametrize("method", ["kam-rct", "full-domain", "weighted-buckets"])
def test_odd_values_and_types(people, page, method):
    people.sql(
        """ALTER TABLE people ADD born date, ADD score numeric, ADD ratio float8, ADD void int, ADD same int DEFAULT 1;
           UPDATE people SET born = CASE WHEN id % 9 = 0 THEN 'infinity' WHEN id % 9 > 1 THEN date 'epoch' + id END,
                             score = CASE id % 8 WHEN 0 THEN 'NaN' ELSE id % 50 + 0.12345678901234567890 END,
                             ratio = CASE id % 7 WHEN 0 THEN 'NaN' WHEN 1 THEN '-Infinity' ELSE id / 7.0::float8 END"""
    )
    columns = {name: {"role": "quasi"} for name in ("born", "score", "void", "same")}
    publish(people, columns | {"ratio": {"role": "sensitive"}}, method=method)
    answers = pg_anon.report(people.dsn, "people", page).comparison.answers
    assert 0 < answers.k_marginal <= 1000 and {"born", "score"} <= {chart.column for chart in answers.charts}


def test_the_page_opens_with_no_request_or_console_message(db, page):
    data.load(db.dsn)
    db.sql('ALTER TABLE patients ADD "<script>console.log(1)</script>" int')
    pg_anon.publish(db.dsn, table="patients")
    pg_anon.report(db.dsn, "patients", page)
    dom, messages, requests = visit(page)
    assert (messages, requests) == ([], [])
    assert "Verified" in dom and "<svg" in dom and "<script" not in dom and "&lt;script&gt;" in dom


def test_the_browser_would_notice_a_request_and_a_message(page):
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))  # it never listens, so the request fails at once
        address = f"http://127.0.0.1:{own.getsockname()[1]}/x.png"
        page.write_text(f'<img src="{address}"><script>console.error("noticed")</script>')
        _, messages, requests = visit(page)
    assert any("noticed" in message for message in messages) and set(requests) == {address}


def test_a_minority_is_named_before_a_band_that_labels_straddle(people):
    people.sql("UPDATE people SET town = CASE WHEN id % 20 = 0 OR age = 40 THEN 'few' ELSE 'many' END")
    columns = {"age": {"role": "quasi", "step": 1, "level": 0}, "town": {"role": "quasi"}}
    publish(people, columns | {"pay": {"role": "quasi", "weight": 0.001}})
    answers = pg_anon.report(people.dsn, "people").comparison.answers
    assert any(group.labelled == 0 for group in answers.subgroups if group.column == "pay")
    assert answers.most_hidden.label == "few"


def test_published_estimates_are_the_ones_judged(people, page):
    people.sql("ALTER TABLE people ADD seen timestamptz; UPDATE people SET seen = date '2024-01-01' + id % 300")
    columns = COLUMNS | {"seen": {"role": "quasi", "step": "month"}}
    publish(people, columns, estimates=True, time_zone="Europe/Berlin")
    report = pg_anon.report(people.dsn, "people_estimated", page)
    counts = dict(people.sql("SELECT town, round(count(*), -1) FROM anonymized.people_estimated GROUP BY 1"))
    charts = {chart.column: chart.bars for chart in report.comparison.answers.charts}
    assert report.name == "people" and {bar.label: bar.release for bar in charts["town"]} == counts
    assert all(abs(bar.release - bar.source) <= 20 for bar in charts["seen"])
    assert "The estimates score" in text_of(page)
