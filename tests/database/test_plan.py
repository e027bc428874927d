import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pg_anon
from pg_anon.columns import Column
from pg_anon.demo import data
from pg_anon.engine.metrics.risk import source_risk
from pg_anon.policy.model import METHODS
from pg_anon.policy.validation import parse_policy
from tests.support.browser import text_of, visit

SAME_FIGURES = ("rows_published", "rows_suppressed", "rows_waiting", "classes", "k", "loss", "loss_by_column")
SAME_FIGURES += ("rows_withheld", "rows_outdated", "advice")
POLICY = {
    "table": "visits",
    "k": 5,
    "columns": {
        "person": {"role": "person"},
        "age": {"role": "quasi"},
        "sex": {"role": "quasi"},
        "diagnosis": {"role": "sensitive"},
        "ward": {"role": "keep"},
    },
}


def add_visits(db, first, last):
    db.sql(
        """INSERT INTO visits SELECT n, n / 2, 20 + n * 37 %% 61, (ARRAY['F', 'M', NULL])[1 + n %% 7 %% 3],
                  'illness ' || n * 13 %% 11, 'ward ' || n %% 4, 'secret ' || n
           FROM generate_series(%s::int, %s::int) n""",
        [first, last],
    )


@pytest.fixture
def table(db):
    db.sql(
        "CREATE TABLE visits (id int PRIMARY KEY, person int, age int, sex text, diagnosis text, ward text, name text)"
    )
    add_visits(db, 1, 400)
    return db


@pytest.fixture
def visits(table):
    pg_anon.apply_policy(table.dsn, POLICY)
    return table


def assert_forecast_holds(db, option, **flags):
    release = pg_anon.publish(db.dsn, table="visits", k=option.k, method=option.method, **flags)
    for figure in SAME_FIGURES:
        assert getattr(option.forecast, figure) == getattr(release, figure), figure
    cells = ", ".join(f"{name}::text" for name in option.forecast.sample[0])
    released = Counter(db.sql(f"SELECT {cells} FROM anonymized.visits"))
    assert Counter(tuple(row.values()) for row in option.forecast.sample) <= released


def test_figures_and_samples_are_what_publish_gives(visits):
    plan = pg_anon.plan(visits.dsn, table="visits", k=[12, 5], l=3, method="all")
    assert [(option.method, option.k) for option in plan.options] == [(m, k) for m in METHODS for k in (5, 12)]
    for option in plan.options:
        assert_forecast_holds(visits, option, l=3, fresh=True)


def test_with_no_catalog_it_drafts_a_policy_and_writes_nothing(table, cli):
    objects = "SELECT count(*) FROM pg_class WHERE relpersistence <> 't'"
    before = table.value(objects)
    plan = pg_anon.plan(table.dsn, table="visits", k=5)
    assert "A drafted policy" in cli("plan", "--table", "visits").stdout
    assert table.value(objects) == before and table.value("SELECT to_regnamespace('pganon')") is None
    assert plan.draft and not plan.approved
    assert_forecast_holds(table, plan.options[0])


def test_it_leaves_the_catalog_as_it_was(table):
    pg_anon.init(table.dsn)
    pg_anon.plan(table.dsn, query="SELECT age, sex FROM visits", name="ages")
    assert pg_anon.list_policies(table.dsn) == [] and pg_anon.releases(table.dsn) == []


def test_more_choices_read_the_source_no_more_often(visits):
    visits.sql("CREATE SEQUENCE readings")
    visits.sql("CREATE VIEW counted AS SELECT * FROM visits WHERE (SELECT nextval('readings')) > 0")
    pg_anon.apply_policy(visits.dsn, POLICY | {"table": "counted"})
    readings = []
    for choices in ({}, {"k": [5, 10, 20], "method": ["kam-rct", "full-domain"]}):
        visits.sql("SELECT setval('readings', 1, false)")
        pg_anon.plan(visits.dsn, table="counted", **choices)
        readings.append(visits.value("SELECT last_value FROM readings"))
    assert readings[0] == readings[1]


def test_a_series_is_continued_and_other_methods_need_fresh(visits):
    pg_anon.publish(visits.dsn, table="visits")
    visits.sql("DELETE FROM visits WHERE id % 40 = 0")
    add_visits(visits, 401, 403)
    continued, other = pg_anon.plan(visits.dsn, table="visits", k=8, method=["kam-rct", "full-domain"]).options
    [anew] = pg_anon.plan(visits.dsn, table="visits", k=8, fresh=True).options
    assert (continued.continues, continued.needs_fresh, continued.forecast.rows_waiting) == (True, False, 3)
    assert (other.continues, other.needs_fresh, anew.continues) == (False, True, False)
    assert_forecast_holds(visits, continued)
    assert_forecast_holds(visits, other, fresh=True)
    assert_forecast_holds(visits, anew, fresh=True)


def test_outdated_rows_are_forecast(table):
    pg_anon.apply_policy(table.dsn, POLICY | {"outdated": "keep"})
    pg_anon.publish(table.dsn, table="visits")
    table.sql("DELETE FROM visits WHERE id % 40 = 0")
    [option] = pg_anon.plan(table.dsn, table="visits").options
    assert option.forecast.rows_outdated > 0
    assert_forecast_holds(table, option)


def test_it_recommends_the_highest_k_that_costs_little(db, cli):
    db.sql("CREATE TABLE ages AS SELECT n AS id, n % 40 AS age, n % 40 < 20 AS young FROM generate_series(1, 1200) n")
    columns = {"age": {"role": "quasi", "step": 1}, "young": {"role": "quasi"}}
    pg_anon.apply_policy(db.dsn, {"table": "ages", "k": 5, "columns": columns, "accept": "One row each"})
    # Thirty rows have each age, so k = 30 costs nothing.
    plan = pg_anon.plan(db.dsn, table="ages", k=[2, 5, 30, 600])
    assert (plan.recommendation.k, plan.recommended.forecast.answers.k_marginal) == (30, 1000)
    printed = cli("plan", "--table", "ages", "--k", "2,600").stdout
    assert "Recommended: kam-rct at k = 600" in printed, "k = 2 is looser than approved"
    assert "Set estimates = true" in printed


def test_a_second_release_of_the_same_rows_needs_fresh(visits):
    pg_anon.publish(visits.dsn, table="visits")
    pg_anon.apply_policy(visits.dsn, POLICY | {"name": "second"})
    assert pg_anon.plan(visits.dsn, name="second").options[0].needs_fresh


def test_a_series_that_cannot_go_on_is_a_row_with_the_reason(visits):
    pg_anon.publish(visits.dsn, table="visits")
    visits.sql("DELETE FROM visits WHERE id > 100")
    assert "failed load" in pg_anon.plan(visits.dsn, table="visits").options[0].refusal


def test_a_looser_k_is_marked_and_an_impossible_one_explained(visits, cli):
    result = cli("plan", "--table", "visits", "--k", "2, 5", "--k", 500, "--json")
    looser, approved, impossible = json.loads(result.stdout)["options"]
    assert result.exit_code == 0
    assert looser["looser"] and looser["forecast"]["k"] >= 2 and not approved["looser"]
    assert impossible["forecast"] is None and "fewer than k = 500" in impossible["refusal"]
    printed = cli("plan", "--table", "visits", "--k", "2,500").stdout
    assert "looser than approved" in printed and "fewer than k = 500" in printed
    assert "secret" not in printed + result.stdout


def test_an_empty_table_has_a_plan_with_no_choice(visits, tmp_path):
    visits.sql("TRUNCATE visits")
    pg_anon.plan(visits.dsn, table="visits", output=tmp_path / "plan.html")
    assert "Cannot be met" in text_of(tmp_path / "plan.html")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "Give --table"),
        (["--table", "visit"], "Did you mean public.visits"),
        (["--table", "visits", "--k", "1,5"], "k"),
        (["--table", "visits", "--method", "mondrian"], "is no method"),
        (["--table", "visits", "--output", "."], "not an ordinary file"),
        (["--table", "visits", "--deletions", "0.1"], "Add --months"),
        (["--table", "visits", "--months", "0"], "Use 1 to 120"),
        (["--table", "visits", "--months", "3"], "Give --arrivals"),
        (["--table", "visits", "--months", "3", "--changes", "2"], "2% a month is 0.02"),
        (["--table", "visits", "--months", "3", "--changes", "nan"], "is no share"),
        (["--table", "visits", "--months", "60", "--arrivals", "0.5"], "too much to simulate"),
        (["--query", "TABLE visits"], "Add --name"),
    ],
)
def test_bad_usage_is_refused(visits, cli, flags, message):
    result = cli("plan", *flags)
    assert result.exit_code == 2 and message in result.stderr


def test_a_repeated_key_is_refused_as_publish_would(table):
    pg_anon.apply_policy(table.dsn, POLICY | {"key": ["age"]})
    with pytest.raises(pg_anon.UsageError, match="is repeated"):
        pg_anon.plan(table.dsn, table="visits")


@given(st.lists(st.tuples(*[st.integers(-1, 2)] * 3), min_size=1, max_size=40), st.booleans())
def test_risk_is_that_of_a_plain_count(rows, by_person):
    columns = {
        name: Column(codes, np.arange(3), "integer") for name, codes in zip("abp", np.array(rows).T, strict=True)
    }
    roles = {"a": {"role": "quasi"}, "b": {"role": "quasi"}} | ({"p": {"role": "person"}} if by_person else {})
    found = source_risk(columns, parse_policy({"k": 2, "columns": roles}))

    def expected(known):
        alike = [[other for other in rows if all(other[i] == row[i] for i in known)] for row in rows]
        people = [max(len({row[2] for row in each} - {-1}) if by_person else len(each), 1) for each in alike]
        return people.count(1), 1 / min(people), pytest.approx(np.mean([1 / n for n in people]))

    first = "ab".index(found.causes[0].column)
    for risk, known in (
        (found.whole, [0, 1]),
        (found.causes[0].so_far, [first]),
        (found.causes[0].without, [1 - first]),
    ):
        assert (risk.unique_rows, risk.highest, risk.average) == expected(known)


def test_the_page_opens_with_no_request_or_console_message(db, cli, tmp_path):
    data.load(db.dsn)
    db.sql("UPDATE patients SET ward = '<script>console.log(1)</script>'")
    page = tmp_path / "plan.html"
    cli("plan", "--table", "patients", "--k", "5,10,9999", "--method", "kam-rct,full-domain", "--output", page)
    dom, messages, requests = visit(page)
    assert (messages, requests) == ([], [])
    assert dom.count("<polyline") == 2 and "<script" not in dom and "&lt;script&gt;" in dom
