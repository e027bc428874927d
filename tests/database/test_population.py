"""k-map and δ-presence on real tables: the engine, the SQL and a plain definition are set against each other."""

import numpy as np
import pandas as pd
import pytest

import pg_anon
from pg_anon.engine import pipeline
from pg_anon.engine.series import advance
from pg_anon.errors import PrivacyError, SeriesError, UsageError
from tests.support.clinic import DIAGNOSES, JOBS
from tests.support.population import Roll

QUASI = ["age", "job", "zip", "sex"]
COLUMNS = {
    "age": {"role": "quasi"},
    "job": {"role": "quasi", "hierarchy": "job"},
    "zip": {"role": "quasi", "hierarchy": "zip"},
    "sex": {"role": "quasi"},
    "diagnosis": {"role": "sensitive"},
}
HIERARCHIES = {"job": pg_anon.Tree(list(JOBS.items())), "zip": pg_anon.Prefixes(lengths=[3, 2], digits=4)}
ZIPS = [f"0{area}{district}{street}" for area in "12" for district in "012" for street in "01234567"]
PATHS = {
    "job": {job: (group,) for job, group in JOBS.items()},
    "zip": {code: (code[:3] + "*", code[:2] + "**") for code in ZIPS},
}
BANDED = """
    SELECT age / 10 * 10 AS age_low, nullif(age / 10 * 10 + 9, 79) AS age_high, left(zip, 3) || '*' AS zip, sex,
           CASE WHEN job IN ('baker', 'cook') THEN 'food' ELSE job END AS job, count(*) AS people
    FROM town GROUP BY 1, 2, 3, 4, 5"""


class Town:
    """The table `town` lists everyone, and `visits` the first of them."""

    def __init__(self, db, seed=0, people=3000, rows=150):
        self.db = db
        random = np.random.default_rng(seed)
        ages = pd.array(random.integers(20, 80, people), "Int64")
        ages[random.random(people) < 0.02] = None
        choices = {"job": list(JOBS), "zip": ZIPS, "sex": ["F", "F", "M", "M", "M", None], "diagnosis": DIAGNOSES}
        self.people = pd.DataFrame({"age": ages} | {name: random.choice(it, people) for name, it in choices.items()})
        db.sql("CREATE TABLE town (id int PRIMARY KEY, age int, job text, zip text, sex text, diagnosis text)")
        with db.connect() as conn, conn.cursor().copy("COPY town FROM STDIN") as copy:
            for row in self.people.astype(object).where(self.people.notna(), None).itertuples():
                copy.write_row(row)
        db.sql(
            f"CREATE TABLE visits (LIKE town INCLUDING ALL); INSERT INTO visits SELECT * FROM town WHERE id < {rows}"
        )
        for name, hierarchy in HIERARCHIES.items():
            pg_anon.save_hierarchy(db.dsn, name, hierarchy)

    def apply(self, asked, **policy):
        usual = {"table": "visits", "k": 2, "columns": COLUMNS, "max_drift": 1, "max_suppression": 0.1}
        population = {"population": {"table": "town"} | asked} if asked else {}
        pg_anon.apply_policy(self.db.dsn, usual | population | policy)

    def publish(self, **flags):
        return pg_anon.publish(self.db.dsn, name="visits", jobs=1, **flags)

    def release(self):
        return pd.DataFrame([row for (row,) in self.db.sql("SELECT to_jsonb(r) FROM anonymized.visits r")])

    def roll(self, known=QUASI):
        return Roll(self.people[known], PATHS)

    def checks(self):
        return {check.check_name: check for check in pg_anon.verify(self.db.dsn, "visits").checks}

    def assert_agree(self, asked, known=QUASI):
        """The release meets the definition, and SQL finds the definition's figures."""
        fewest, chance = self.roll(known).figures(self.release(), QUASI)
        checks = self.checks()
        assert all(check.passed for check in checks.values())
        assert checks["k-map"].achieved == fewest >= asked["k"]
        assert checks["delta-presence"].achieved == pytest.approx(chance)
        assert chance <= asked["max_presence"] + 1e-9


@pytest.mark.parametrize(
    ("seed", "known", "policy"),
    [
        (1, QUASI, {}),
        (2, ["age", "zip"], {}),
        (3, ["job"], {"k": 3}),
        (4, QUASI, {"method": "full-domain"}),
        (5, ["age", "sex", "zip"], {"method": "full-domain"}),
        (6, QUASI, {"labels": "fixed"}),
        (7, QUASI, {"method": "weighted-buckets"}),
        (8, QUASI, {"estimates": True, "audiences": {"public": {"k": 10}}}),
    ],
)
def test_engine_sql_and_definition_agree(db, seed, known, policy):
    town = Town(db, seed)
    db.sql(f"CREATE TABLE census AS SELECT {', '.join(known)}, count(*) AS n FROM town GROUP BY {', '.join(known)}")
    asked = {"table": "census", "count": "n", "k": 20 + 5 * seed, "max_presence": 0.1 + 0.02 * seed}
    town.apply(asked, **policy)
    assert town.publish().loss < 0.9
    town.assert_agree(asked, known)


def test_coarse_cells_count_only_when_whole(db):
    town = Town(db)
    db.sql(f"CREATE VIEW census AS {BANDED}")
    town.apply({"table": "census", "count": "people", "k": 30, "max_presence": 0.3})
    assert town.publish().loss < 0.7
    release, checks = town.release(), town.checks()
    fewest, chance = town.roll().figures(release, QUASI)
    assert fewest == checks["k-map"].achieved >= 30
    assert chance == pytest.approx(checks["delta-presence"].achieved)
    assert set(release.age_low.dropna() % 10) == {0}
    assert set(release.age_high.dropna() % 10) == {9}
    assert not {"baker", "cook"} & set(release.job)
    assert not set(ZIPS) & set(release.zip)

    for row, fault in (("20, 39, '010*', 'F', 'food', 1", "overlap"), ("20, 29, '010*', 'F', 'food', -1", "negative")):
        db.sql(f"CREATE OR REPLACE VIEW census AS {BANDED} UNION ALL SELECT {row}")
        check = town.checks()["k-map"]
        assert not check.passed
        assert fault in check.detail


@pytest.mark.parametrize(
    ("value", "rule"),
    [
        ("id / 4.0::float4", {"step": 5}),
        ("round(id / 7.0, 2)", {"step": "exact"}),
        ("date '1969-01-01' + id", {"step": "month"}),
        ("timestamptz '2020-01-01' + id * interval '5 hours'", {"step": "day"}),
        ("id % 2 = 0", {}),
        ("100 + id % 900", {"hierarchy": "zip"}),
    ],
)
def test_a_column_of_any_type(db, value, rule):
    town = Town(db, people=1000, rows=0)
    db.sql(f"CREATE TABLE census AS SELECT id, {value} AS x FROM town")
    db.sql("DROP TABLE visits; CREATE TABLE visits AS SELECT * FROM census WHERE id % 13 = 0")
    # An exact value that only one person has is no bound under max_presence.
    asked = {"table": "census", "k": 120} | ({} if rule.get("step") == "exact" else {"max_presence": 0.3})
    town.apply(asked, columns={"x": {"role": "quasi"} | rule}, key="id", time_zone="Asia/Tokyo")
    published = town.publish()
    assert published.classes > 1
    inside = "x::text = r.x" if "=" in value else "(x >= x_low) IS NOT FALSE AND (x <= x_high) IS NOT FALSE"
    matches = f"SELECT min((SELECT count(*) FROM census WHERE {inside})) FROM anonymized.visits r"
    assert db.value(matches) >= town.checks()["k-map"].achieved >= 120


def test_bands_of_fractions_end_where_the_next_starts(db):
    town = Town(db, people=1000, rows=0)
    db.sql("CREATE TABLE census AS SELECT id, (id % 40) / 2.0::float8 AS x FROM town")
    db.sql("DROP TABLE visits; CREATE TABLE visits AS SELECT * FROM census WHERE id % 7 = 0")
    town.apply({"table": "census", "k": 60}, columns={"x": {"role": "quasi", "step": 1}}, key="id")
    assert town.publish().classes > 1
    inside = "(x >= x_low) IS NOT FALSE AND (x < x_high) IS NOT FALSE"
    matches = f"SELECT min((SELECT count(*) FROM census WHERE {inside})) FROM anonymized.visits"
    assert db.value(matches) == town.checks()["k-map"].achieved >= 60


def test_numbers_on_a_tree_people_with_several_rows_and_odd_names(db):
    town = Town(db)
    decades = pg_anon.Tree([(str(age), f"decade {age // 10}") for age in range(20, 80)])
    pg_anon.save_hierarchy(db.dsn, "decades", decades)
    db.sql("CREATE EXTENSION citext")
    db.sql("""CREATE VIEW "100% Census" AS SELECT 'decade ' || age / 10 AS age, upper(job) AS "Job's %s" FROM town""")
    db.sql("""ALTER TABLE visits ALTER job TYPE citext; ALTER TABLE visits RENAME job TO "Job's %s" """)
    db.sql("ALTER TABLE visits ADD person int; UPDATE visits SET person = id / 2")
    columns = {"age": {"role": "quasi", "hierarchy": "decades"}, "Job's %s": COLUMNS["job"]}
    town.apply({"table": '"100% Census"', "k": 100}, columns=columns | {"person": {"role": "person"}})
    assert town.publish().loss < 0.5
    release = town.release().rename(columns={"Job's %s": "job"})
    assert town.roll(["age", "job"]).figures(release, ["age", "job"])[0] == town.checks()["k-map"].achieved >= 100


def test_the_roll_singles_out_nobody(db):
    town = Town(db, rows=400)
    town.apply({})
    town.publish()
    exposed = town.roll().singled_out(town.release(), QUASI)
    assert len(exposed & set(range(400))) > 50

    town.apply({"max_presence": 0.5})
    town.publish(fresh=True)
    assert town.roll().singled_out(town.release(), QUASI) == set()


@pytest.mark.parametrize("method", ["kam-rct", "full-domain"])
def test_it_holds_through_a_series(db, method):
    town = Town(db)
    town.apply({}, method=method)
    town.publish()
    asked = {"k": 40, "max_presence": 0.25}
    town.apply(asked, method=method, max_drift=0.001)  # Asking more is no drift.
    town.publish()
    town.assert_agree(asked)
    town.apply(asked, method=method)
    for month in range(3):
        db.sql(f"DELETE FROM visits WHERE id % 31 = {month}")
        db.sql(f"INSERT INTO visits SELECT * FROM town WHERE id / 60 = {month + 5}")
        assert town.publish().rows_new > 0
        town.assert_agree(asked)


@pytest.mark.parametrize("policy", [{"estimates": True}, {"method": "full-domain"}, {"outdated": "keep"}])
def test_a_series_against_bands(db, policy):
    town = Town(db, rows=60)
    db.sql(f"CREATE VIEW census AS {BANDED}")
    town.apply({"table": "census", "count": "people", "k": 30, "max_presence": 0.3}, **policy)
    town.publish()
    pg_anon.erase(db.dsn, "visits", key=3)
    db.sql("DELETE FROM visits WHERE id % 11 = 0; INSERT INTO visits SELECT * FROM town WHERE id >= 2950")
    assert town.publish().rows_new > 0
    fewest, chance = town.roll().figures(town.release(), QUASI)
    assert fewest >= town.checks()["k-map"].achieved >= 30
    assert chance <= 0.3 + 1e-9


def test_verify_judges_by_todays_population(db):
    town = Town(db)
    town.apply({"k": 40}, max_drift=0.01)
    town.publish()
    db.sql("DELETE FROM town WHERE id >= 600")
    assert not town.checks()["k-map"].passed
    with pytest.raises(SeriesError, match="max_drift"):
        town.publish()
    town.apply({"k": 40})
    town.publish()
    assert town.checks()["k-map"].passed

    db.sql("ALTER TABLE town DROP zip")
    assert "columns have changed" in town.checks()["k-map"].detail
    with pytest.raises(UsageError, match='no longer has "zip"'):
        town.publish()
    db.sql("DROP TABLE town")
    assert (town.checks()["k-map"].passed, town.checks()["k-map"].detail) == (
        False,
        "population public.town: it is gone",
    )
    assert pg_anon.erase(db.dsn, "visits", key=3).rows_erased == 1


def test_rows_that_a_level_holds_to_too_few_are_left_out(db):
    town = Town(db)
    db.sql("DELETE FROM town WHERE zip LIKE '010%' AND id >= 300")
    town.apply({"k": 100}, columns=COLUMNS | {"zip": COLUMNS["zip"] | {"level": 1}})
    with pytest.raises(PrivacyError, match="max_suppression"):
        town.publish()
    town.apply({"k": 100}, columns=COLUMNS | {"zip": COLUMNS["zip"] | {"level": 1}}, max_suppression=0.3)
    for newcomers in (10, 11):
        db.sql(f"INSERT INTO visits SELECT * FROM town WHERE id / 100 = {newcomers}")
        town.publish()
        assert set(town.release().zip) == {"011*", "012*", "020*", "021*", "022*"}


@pytest.mark.parametrize(("asked", "check"), [({"k": 60}, "k-map"), ({"max_presence": 0.15}, "delta-presence")])
def test_sql_alone_stops_an_engine_that_does_not_widen(db, monkeypatch, asked, check):
    town = Town(db)
    town.apply(asked)
    for module in (pipeline, advance):
        with monkeypatch.context() as patch:
            patch.setattr(module, "widen", lambda table, census, groups, spans, *_, **__: spans)
            with pytest.raises(PrivacyError, match=f"failed their check.*{check}"):
                town.publish()
        town.publish()
        db.sql("INSERT INTO visits SELECT * FROM town WHERE id >= 2900 ON CONFLICT DO NOTHING")
    assert db.value("SELECT count(*) FROM pganon.release") == 2


def test_bad_tables_are_refused(db):
    town = Town(db)
    db.admin("CREATE TABLE closed (age int)")

    def apply_and_publish(asked):
        town.apply(asked)
        town.publish()

    refused = [
        ("SELECT 1", {"table": "nowhere"}, "There is no table or view nowhere"),
        ("SELECT 1", {"table": None}, "need a table"),
        ("SELECT 1", {"k": None}, "asks nothing"),
        ("SELECT 1", {"table": "closed"}, "may not read the population table public.closed"),
        ("SELECT diagnosis FROM town", {}, "none of the quasi-identifiers"),
        ("SELECT age FROM town", {"count": "n"}, 'no column "n"'),
        ("SELECT age, job AS n FROM town", {"count": "n"}, "holds no numbers"),
        ("SELECT age, id - 1 AS n FROM town", {"count": "n"}, "NULL, negative"),
        ("SELECT age, nullif(id, 7) AS n FROM town", {"count": "n"}, "NULL, negative"),
        ("SELECT '20-29' AS age", {}, 'two columns, "age_low" and "age_high"'),
        ("SELECT age AS age_low FROM town", {}, 'has only "age_low"'),
        ("SELECT age FROM town WHERE id < 100", {}, "100 people, fewer than the source's 150"),
        ("SELECT age FROM town WHERE false", {}, "0 people, fewer than"),
        ("SELECT age FROM town", {"k": 5000}, "fewer than k = 5,000"),
        ("SELECT age FROM town", {"max_presence": 0.01}, "no labels meet max_presence"),
        ("SELECT lower(sex) AS sex FROM town", {}, 'No value in the population\'s column "sex"'),
        ("SELECT age AS age_low, age + 1 AS age_high FROM town", {}, "overlap"),
        ("SELECT job FROM town UNION ALL SELECT 'food'", {}, "overlap"),
        ("SELECT ltrim(zip, '0') AS zip FROM town", {}, "may have lost their leading zeros"),
        ("SELECT zip FROM town UNION ALL SELECT '*'", {}, "rows of totals"),
    ]
    for query, asked, message in refused:
        db.sql(f"DROP VIEW IF EXISTS census; CREATE VIEW census AS {query}")
        with pytest.raises(UsageError, match=message):
            apply_and_publish({"table": "census", "k": 5} | asked)
    assert db.value("SELECT count(*) FROM pganon.release") == 0


def test_the_report_says_what_was_matched(db, tmp_path):
    town = Town(db)
    db.sql("CREATE VIEW census AS SELECT age, sex FROM town")
    town.apply({"table": "census", "max_presence": 0.5})
    town.publish()
    pg_anon.report(db.dsn, "visits", output=tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "population public.census: matched on age, sex" in page
    assert "binds this release alone" in page
    outlook = pg_anon.plan(db.dsn, name="visits", months=2, arrivals=0.1, jobs=1).outlook
    assert "A forecast cannot apply" in outlook.courses["hide"].refusal


def test_plan_and_a_dataframe_give_what_publish_does(db):
    town = Town(db)
    town.apply({"k": 50})
    read_only = db.dsn + " options='-c default_transaction_read_only=on'"
    planned = [pg_anon.plan(dsn, name="visits", jobs=1).options[0].forecast.loss for dsn in (db.dsn, read_only)]
    policy = {"k": 2, "columns": COLUMNS, "population": {"k": 50}}
    frame = pg_anon.anonymize(town.people[:150], policy, HIERARCHIES, population=town.people, jobs=1)
    assert town.roll().figures(frame, QUASI)[0] >= 50
    assert [*planned, frame.attrs["pg_anon"]["loss"]] == pytest.approx([town.publish().loss] * 3, abs=0.01)
    with pytest.raises(UsageError, match="Pass a DataFrame"):
        pg_anon.anonymize(town.people[:150], policy, HIERARCHIES)
