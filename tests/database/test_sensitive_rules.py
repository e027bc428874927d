"""`harmless` and `max_share` on real tables, and checks that do not trust the engine."""

from collections import Counter, defaultdict
from dataclasses import replace

import pytest
from psycopg.types.json import Jsonb

import pg_anon
from pg_anon import PrivacyError
from pg_anon.engine.privacy import requirement, sensitive
from pg_anon.engine.privacy.sensitive import sensitive_column
from tests.support.tables import QUASI, SENSITIVE, create, is_published, publish


def values_by_class(db):
    classes = defaultdict(Counter)
    for label, value in db.sql("SELECT x, s::text FROM anonymized.source"):
        classes[label][value] += 1
    return classes


def clustered(db):
    """The commonest value has 40% of the rows, and nine in ten of those with x = 0."""
    values = (
        ["gout"] * 9 + ["flu"] + ["gout", "flu", "cold", "cold", "cold"] * 2 + ["gout"] + ["flu", "cold", "mumps"] * 3
    )
    create(db, "x int, s text", [(row // 10, value) for row, value in enumerate(values)])


@pytest.mark.parametrize(
    ("kind", "harmless", "spellings", "harmful"),
    [
        ("text", "no", ["no"], "yes"),
        ("boolean", "no", ["false"], "true"),
        ("boolean", False, ["false"], "true"),
        ("int", 0, ["0"], "7"),
        ("numeric", "0.10", ["0.1", "0.100"], "7"),
        ("real", 0.1, ["0.1"], "7"),
        ("date", "2020-1-1", ["2020-01-01"], "2021-01-01"),
        ("timestamptz", "2020-01-01", ["2020-01-01 00:00+00"], "2021-01-01 00:00+00"),
        ("citext", "no", ["No", "NO"], "yes"),
    ],
)
def test_a_class_may_have_only_harmless_values(db, kind, harmless, spellings, harmful):
    if kind == "citext":
        db.sql("CREATE EXTENSION citext")
    rows = [(x, spellings[row % len(spellings)]) for x in (1, 2, 9) for row in range(4)]
    create(db, f"x int, s {kind}", [*rows, (9, harmful)])
    assert publish(db, {"x": QUASI, "s": SENSITIVE | {"harmless": [harmless]}}).classes == 3
    assert pg_anon.verify(db.dsn, "source").passed
    assert publish(db, {"x": QUASI, "s": SENSITIVE}, max_suppression=0).classes == 1


def test_a_harmful_value_still_needs_company(db):
    create(db, "x int, s text", [(1, "yes")] * 3 + [(x, "no") for x in range(2, 30)])
    publish(db, {"x": QUASI, "s": SENSITIVE | {"harmless": ["no"]}}, max_suppression=0)
    assert all(counts["yes"] <= 0.75 * counts.total() for counts in values_by_class(db).values())


def test_a_harmless_number_does_not_excuse_the_rest_of_its_band(db):
    create(db, "x int, s int", [(1, 0), (1, 0), (5, 1), (5, 2), (9, 50), (9, 3)])
    publish(db, {"x": QUASI, "s": SENSITIVE | {"harmless": [0], "bands": [10]}}, max_suppression=0)
    assert "5" not in values_by_class(db)


def test_the_report_says_that_harmless_values_can_be_learnt(db, tmp_path):
    create(db, "x int, s text", [(1, "no"), (1, "no"), (9, "no"), (9, "yes")])
    publish(db, {"x": QUASI, "s": SENSITIVE | {"harmless": ["no"]}})
    pg_anon.report(db.dsn, "source", tmp_path / "report.html")
    assert "a reader may then learn them" in (tmp_path / "report.html").read_text()


def test_no_minority_value_fills_over_three_quarters_of_a_class(db):
    clustered(db)
    for max_share, is_kept in (None, True), (1, False):
        publish(db, {"x": QUASI, "s": SENSITIVE}, k=5, max_share=max_share)
        shares = [max(counts.values()) / counts.total() for counts in values_by_class(db).values()]
        assert (max(shares) <= 0.75) == is_kept


@pytest.mark.parametrize(("kind", "settings"), [("text", {}), ("real", {}), ("int", {"bands": [5]})])
def test_the_majority_value_may_fill_more(db, kind, settings):
    create(db, f"x int, s {kind}", [(row // 10, "0" if row % 10 else "9") for row in range(30)])
    release = publish(db, {"x": QUASI, "s": SENSITIVE | settings}, k=10)
    assert release.classes == 3
    assert {check.check_name: check.achieved for check in release.checks}["largest share"] == 0.1


def test_an_impossible_share_is_refused_with_the_ways_out(db):
    clustered(db)
    with pytest.raises(PrivacyError, match=r"max_share = 0.3: one value fills 40%.*max_share = 0.4.*harmless") as error:
        publish(db, {"x": QUASI, "s": SENSITIVE}, max_share=0.3)
    assert "gout" not in str(error.value)


@pytest.mark.parametrize(
    ("asked", "check"),
    [({}, "largest share"), ({"l": 1, "beta": 0.9}, "beta-likeness"), ({"l": 1, "disclosure": 3}, "delta-disclosure")],
)
def test_an_engine_that_forgets_a_model_is_rolled_back(db, monkeypatch, asked, check):
    monkeypatch.setattr(sensitive, "models_of", lambda rule: [])
    clustered(db)
    with pytest.raises(PrivacyError, match=f"failed their check.*{check} of s"):
        publish(db, {"x": QUASI, "s": SENSITIVE | asked}, k=10)
    assert not is_published(db)


def test_an_engine_that_takes_a_value_for_harmless_is_rolled_back(db, monkeypatch):
    def trusting(*arguments):
        column = sensitive_column(*arguments)
        return replace(column, harmless_values=column.values == "gout")

    monkeypatch.setattr(requirement, "sensitive_column", trusting)
    clustered(db)
    with pytest.raises(PrivacyError, match=r"failed their check.*largest share of s"):
        publish(db, {"x": QUASI, "s": SENSITIVE}, k=10)


def test_an_engine_that_exempts_a_minority_value_is_rolled_back(db, monkeypatch):
    monkeypatch.setattr(sensitive, "_majority", lambda names, rows: ["gout"])
    clustered(db)
    with pytest.raises(PrivacyError, match=r"failed their check.*exempt value is the majority"):
        publish(db, {"x": QUASI, "s": SENSITIVE}, k=10)
    assert not is_published(db)


def test_the_exempt_value_does_not_change_in_a_series(db):
    create(db, "x int, s text", [(row // 10, "no" if row % 10 else "yes") for row in range(20)])
    db.sql("ALTER TABLE source ADD PRIMARY KEY (tag)")
    publish(db, {"x": QUASI, "s": SENSITIVE}, k=10)
    db.sql("""INSERT INTO source OVERRIDING SYSTEM VALUE
              SELECT 100 + n, 5 + n / 10, CASE WHEN n % 10 = 0 THEN 'no' ELSE 'yes' END
              FROM generate_series(0, 59) n""")
    assert pg_anon.publish(db.dsn, table="source").rows_waiting > 0
    classes = values_by_class(db)
    assert classes["0"] == {"no": 9, "yes": 1}
    assert all(counts["yes"] <= 0.75 * counts.total() for counts in classes.values())


def test_a_rule_that_the_first_versions_logged_is_still_read(db):
    clustered(db)
    pg_anon.init(db.dsn)
    logged = {
        "column": "s",
        "ordered": False,
        "edges": None,
        "l": 2,
        "diversity": "distinct",
        "c": 3.0,
        "t": None,
        "missing": [],
    }
    found = db.sql(
        "SELECT check_name, achieved, passed FROM pganon._check_sensitive('source', '{x}', %s)", [Jsonb([logged])]
    )
    assert found == [("distinct l-diversity", 2, True)]
