"""Class means and survey weights in a published release, and through a series."""

import pandas as pd
import pytest

import pg_anon
from pg_anon.errors import PrivacyError, SeriesError, UsageError

K = 5
MEAN = {"role": "quasi", "mean": True}
COLUMNS = {
    "income": MEAN | {"step": "exact"},
    "site": {"role": "quasi", "level": 0},
    "illness": {"role": "sensitive"},
    "pweight": {"role": "survey_weight"},
}
ROWS = """INSERT INTO survey SELECT n, 1000 + n * 7919 %% 1009, chr(97 + n %% 3), 'illness ' || n %% 7, 10 + n * n %% 97
          FROM generate_series(%s::int, %s::int) n"""


def apply(db, columns=COLUMNS, **policy):
    settings = {"table": "survey", "k": K, "columns": columns, "max_drift": 1, "accept": "Tests count rows"}
    pg_anon.apply_policy(db.dsn, settings | policy)


def publish(db, **flags):
    return pg_anon.publish(db.dsn, table="survey", jobs=1, **flags)


@pytest.fixture
def survey(db):
    db.sql("CREATE TABLE survey (id int PRIMARY KEY, income int, site text, illness text, pweight int)")
    db.sql(ROWS, [1, 120])
    return db


def total(db, column, relation="anonymized.survey"):
    return float(db.value(f"SELECT sum({column}) FROM {relation}"))


def means(db, relation="anonymized.survey"):
    return set(db.sql(f"SELECT income_mean, pweight FROM {relation}"))


def test_means_and_weights_reach_every_relation_and_file(survey, tmp_path):
    apply(survey, spare=2, estimates=True, audiences={"public": {"k": 20}})
    publish(survey)
    for relation in ("survey", "survey_estimated", "survey_public", "survey_public_estimated"):
        assert total(survey, "pweight", f"anonymized.{relation}") == pytest.approx(total(survey, "pweight", "survey"))
    assert total(survey, "income_mean", "anonymized.survey_public") == pytest.approx(total(survey, "income_mean"))
    assert survey.value("SELECT min(n) FROM (SELECT count(*) n FROM anonymized.survey_public GROUP BY pweight) c") >= 20
    inner = """SELECT bool_and(abs(income_mean - (
                   SELECT avg(income) FROM survey WHERE site = r.site AND income BETWEEN income_low AND income_high
               )) < 1e-9) FROM anonymized.survey r WHERE income_low IS NOT NULL AND income_high IS NOT NULL"""
    assert survey.value(inner)
    assert "mean of income" in survey.value("SELECT col_description('anonymized.survey'::regclass, 4)")
    pg_anon.export(survey.dsn, "survey", tmp_path / "survey.parquet")
    exported = pd.read_parquet(tmp_path / "survey.parquet")
    assert float(exported.income_mean.sum()) == pytest.approx(total(survey, "income_mean"))

    before = {relation: means(survey, f"anonymized.{relation}") for relation in ("survey", "survey_public")}
    pg_anon.erase(survey.dsn, "survey", key=middle_row(survey)[0])
    assert pg_anon.verify(survey.dsn, "survey").passed
    assert total(survey, "pweight", "anonymized.survey_estimated") == pytest.approx(total(survey, "pweight"))
    for relation, earlier in before.items():
        assert len(means(survey, f"anonymized.{relation}") - earlier) <= 1  # Its class may have merged.


def middle_row(db):
    """The key, income and weight of a row whose class has a row to spare, and no open bound."""
    return db.sql(
        """SELECT id, s.income, s.pweight FROM survey s JOIN (
               SELECT site, income_low, income_high FROM anonymized.survey GROUP BY 1, 2, 3 HAVING count(*) > %s
           ) c ON c.site = s.site AND s.income > income_low AND s.income < income_high ORDER BY id""",
        [K],
    )[0]


@pytest.mark.parametrize("recomputed", [False, True], ids=["carried", "negative control"])
def test_subtracting_sums_does_not_name_a_leaver(survey, monkeypatch, recomputed):
    apply(survey, spare=2)
    publish(survey)
    key, income, weight = middle_row(survey)
    before, sums = means(survey), [total(survey, "income_mean"), total(survey, "pweight")]
    if recomputed:
        monkeypatch.setattr("pg_anon.db.release.labels.load_means", lambda *_: {})
    survey.sql("DELETE FROM survey WHERE id = %s", [key])
    assert publish(survey).rows_published == 119
    guess = sums[0] - total(survey, "income_mean"), sums[1] - total(survey, "pweight")
    assert [guess[0] == pytest.approx(income), guess[1] == pytest.approx(weight)] == [recomputed] * 2
    assert (means(survey) == before) != recomputed


def test_a_change_moves_no_mean_and_newcomers_bring_their_own(survey):
    apply(survey)
    publish(survey)
    before, weights = means(survey), total(survey, "pweight")
    survey.sql("UPDATE survey SET pweight = 5000 WHERE id = 1; UPDATE survey SET income = 1500 WHERE id = 2")
    publish(survey)
    assert means(survey) == before
    survey.sql(ROWS, [121, 180])
    assert publish(survey).rows_new == 60
    assert total(survey, "pweight") == pytest.approx(weights + total(survey, "pweight", "survey WHERE id > 120"))


def test_means_follow_a_rename_and_cannot_join_a_series(survey):
    apply(survey, audiences={"public": {"k": 20}})
    publish(survey)
    before, public = means(survey), means(survey, "anonymized.survey_public")
    survey.sql("ALTER TABLE survey RENAME income TO wage; ALTER TABLE survey RENAME pweight TO factor")
    renamed = {
        "wage": COLUMNS["income"] | {"renamed_from": "income"},
        "site": COLUMNS["site"],
        "illness": COLUMNS["illness"],
        "factor": COLUMNS["pweight"] | {"renamed_from": "pweight"},
    }
    apply(survey, renamed, audiences={"public": {"k": 20}})
    publish(survey)
    assert set(survey.sql("SELECT wage_mean, factor FROM anonymized.survey")) == before
    assert set(survey.sql("SELECT wage_mean, factor FROM anonymized.survey_public")) == public

    plain = {"wage": {"role": "quasi", "step": "exact"}, "site": COLUMNS["site"], "illness": COLUMNS["illness"]}
    apply(survey, plain)
    publish(survey)
    for name in ("wage", "factor"):
        with pytest.raises(SeriesError, match=f'no class means of "{name}"'):
            apply(survey, plain | {name: renamed[name]})


def test_every_type_has_a_mean(db):
    db.sql(
        """CREATE TABLE survey AS SELECT n AS id, (32767 - n % 20)::int2 AS small, (n / 7.0)::real AS single,
               CASE n WHEN 1 THEN 'NaN' ELSE n / 3.0 END::numeric(30, 20) AS long,
               CASE n WHEN 2 THEN 'infinity' ELSE date '2020-01-01' + n * 9 END AS day,
               timestamptz '2024-03-30 12:00+00' + n * interval '31 minutes' AS moment
           FROM generate_series(1, 60) n"""
    )
    steps = {"small": 10, "single": "exact", "long": 0.1, "day": "month", "moment": "hour"}
    apply(db, {name: MEAN | {"step": step} for name, step in steps.items()}, key=["id"], time_zone="Europe/Berlin")
    publish(db)
    pg_anon.erase(db.dsn, "survey", key=30)
    found = [
        db.sql(f"SELECT pg_typeof({name}_mean)::text, count({name}_mean) > 40 FROM anonymized.survey GROUP BY 1")
        for name in steps
    ]
    assert found == [[(name, True)] for name in ("numeric", "real", "numeric", "date", "timestamp with time zone")]


def test_sql_refuses_a_mean_outside_its_label(survey, monkeypatch):
    apply(survey)
    monkeypatch.setattr("pg_anon.engine.means._inside", lambda means, labels: (means + 500).astype(str))
    with pytest.raises(PrivacyError, match="means are inside their labels"):
        publish(survey)


@pytest.mark.parametrize(
    ("relation", "change"),
    [("survey", "income_mean = income_high"), ("survey", "pweight = 1"), ("survey_estimated", "pweight = 1")],
)
def test_verify_finds_a_row_with_a_mean_of_its_own(survey, relation, change):
    apply(survey, estimates=True, **{"as": "table"})
    publish(survey)
    survey.sql(f"UPDATE anonymized.{relation} SET {change} WHERE ctid = '(0,8)'")
    assert not pg_anon.verify(survey.dsn, "survey").passed


def test_verify_finds_a_class_with_two_means(survey):
    survey.sql("UPDATE survey SET income = 1000")  # Each site is then one large class of several groups.
    apply(survey)
    labels = f"pganon.release_{publish(survey).id}_labels"
    assert survey.value(f"SELECT count(*) FROM {labels} WHERE site = 'a'") > 1
    survey.sql(f"UPDATE {labels} SET pweight = 1 WHERE pganon_group = (SELECT min(pganon_group) FROM {labels})")
    assert not pg_anon.verify(survey.dsn, "survey").passed


def test_a_mean_is_refused_beside_a_population_table(survey):
    survey.sql("CREATE TABLE census AS SELECT site, 1000 AS people FROM survey GROUP BY site")
    with pytest.raises(UsageError, match="which of the population are in a class"):
        apply(survey, population={"table": "census", "count": "people", "k": 20})
