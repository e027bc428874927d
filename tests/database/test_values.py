"""Every label is true of its row, whatever the row holds."""

from datetime import date

import pytest

import pg_anon
from pg_anon import Bands, Dates, PgAnonError, Prefixes, Tree, UsageError
from tests.support.tables import KEEP, QUASI, SENSITIVE, create, false_bounds, labels, publish

EXTREMES = {
    "smallint": [-32768, 32767, 0, -1, None],
    "bigint": [-(2**63), 2**63 - 1, 2**53 + 1, 2**53 + 2, -5, None],
    "real": ["0.1", "-0", "3.4028235e38", "-3.4028235e38", "1e-45", "NaN", "Infinity", "-Infinity", None],
    "float8": ["0.1", "0.30000000000000004", "1.7976931348623157e308", "-1e308", "5e-324", "NaN", "Infinity", None],
    "numeric": ["999.99999999999999999999", "1e40", "-0.000000000000000000001", "1000", "NaN", "-Infinity", None],
    "numeric(500)": ["1e400", "-1e400", "7", "8", "9"],
    "numeric(5, 2)": ["999.99", "-999.99", "0.01", "NaN", None],
    "date": ["infinity", "-infinity", "0044-03-15 BC", "10000-01-01", "2024-02-29", "1969-12-31", None],
    "timestamp(0)": ["infinity", "0001-12-31 23:59:59 BC", "2024-03-31 23:59:59", "20000-01-01", None],
    "timestamptz": ["-infinity", "2024-03-31 23:30:00.000001-05", "1969-12-31 23:59:59.999999+00", None],
}


def released(db, type_, values, rule=None, k=2, **settings):
    """The label of each value, when every value is there k times."""
    create(db, f"x {type_}", [value for value in values for _ in range(k)])
    publish(db, {"x": QUASI | (rule or {}), "tag": KEEP}, k=k, **settings)
    by_tag = labels(db)
    return [by_tag[tag] for tag in range(1, len(values) * k + 1, k)]


@pytest.mark.parametrize("type_", EXTREMES)
def test_extreme_values(db, type_):
    create(db, f"x {type_}", EXTREMES[type_] * 2)
    db.sql("ALTER TABLE source ADD id serial PRIMARY KEY")
    for rule in ({}, {"step": "exact"}):
        for method, k in (("kam-rct", 2), ("kam-rct", 3), ("full-domain", 2), ("full-domain", 3)):
            first = publish(db, {"x": QUASI | rule, "tag": KEEP}, k=k, method=method)
            before = labels(db)
            assert (false_bounds(db), first.rows_suppressed) == (0, 0)
            assert 0 <= first.loss <= 1
            pg_anon.publish(db.dsn, table="source")
            assert labels(db) == before


@pytest.mark.parametrize(
    ("type_", "rule", "expected"),
    [
        ("bigint", {"step": "exact"}, {2**53 + 1: "9007199254740993", 2**53 + 2: "9007199254740994"}),
        ("int", {"step": 5}, {-7: "-10 to -6", -1: "-5 to -1", 33: "30-34"}),
        ("int", {"top": 90, "bottom": 18, "step": 4}, {2: "<=17", 18: "18-19", 89: "88-89", 90: "90+", 104: "90+"}),
        ("int", {}, {20_100: "20000-20499", 123_456: "123000-123499"}),
        ("int", {}, {18: "18", 97: "97"}),
        ("float8", {}, {36.6: "36.6"}),
        ("float8", {"step": 0.1}, {0.3: "0.3-0.4", 0.69: "0.6-0.7", "NaN": "NaN", "Infinity": "infinity"}),
        ("numeric", {}, {"30.0": "30", "41.00": "41"}),
        ("date", {}, {"2024-03-15": "2024-03", "0044-03-15 BC": "0044-03 BC", "infinity": "infinity"}),
        ("date", {"step": "quarter"}, {"2024-05-15": "2024-Q2"}),
        ("date", {"step": "year", "bottom": date(1937, 1, 1)}, {"1901-01-05": "1936 or earlier", "1980-06-01": "1980"}),
        ("timestamptz", {}, {"2024-03-31 23:30-05": "2024-04", "2024-01-01 00:00+00": "2024-01"}),
        ("timestamp", {"step": "hour"}, {"2024-03-01 09:15": "2024-03-01 09:00 to 2024-03-01 09:59"}),
    ],
)
def test_readable_labels(db, type_, rule, expected):
    assert released(db, type_, list(expected), rule) == list(expected.values())
    assert false_bounds(db) == 0


def test_a_number_that_means_missing_shows_as_null(db):
    assert released(db, "numeric", ["-1.0", 5], {"missing": [-1]}) == [None, "5"]


@pytest.mark.parametrize(
    ("type_", "values", "missing"),
    [("timestamptz", ["1900-01-01", "2020-01-01"], "1900-01-01"), ("bool", [False, True], False)],
)
def test_missing_values_match_however_they_are_spelt(db, type_, values, missing):
    create(db, f"x int, s {type_}", [(1, value) for value in values])
    with pytest.raises(PgAnonError, match="only 1 different"):
        publish(db, {"x": QUASI, "s": SENSITIVE | {"missing": [missing]}})


@pytest.mark.parametrize("first", [[None, None], [0, 0], [0, 1]])
def test_a_step_from_an_empty_column_does_not_echo_later_values(db, first):
    create(db, "x int", first * 5)
    db.sql("ALTER TABLE source ADD id serial PRIMARY KEY")
    publish(db, {"x": QUASI, "tag": KEEP})
    db.sql(
        "INSERT INTO source (tag, x) OVERRIDING SYSTEM VALUE SELECT -n, n * n * 170 + 3 FROM generate_series(9, 40) n"
    )
    pg_anon.publish(db.dsn, table="source")
    assert db.value("SELECT count(*) FROM anonymized.source r JOIN source s ON s.x IN (x_low, x_high) AND s.x > 1") == 0
    assert false_bounds(db) == 0


def test_band_edges_hold_their_values_month_after_month(db):
    pg_anon.save_hierarchy(db.dsn, "ages", Bands(edges=[18, 65]))
    create(db, "x int", [2, 3, 4, 17])
    db.sql("ALTER TABLE source ADD id serial PRIMARY KEY")
    publish(db, {"x": QUASI | {"hierarchy": "ages", "min_level": 1}, "tag": KEEP})
    db.sql("INSERT INTO source (tag, x) OVERRIDING SYSTEM VALUE VALUES (5, 18), (6, 64), (7, 65), (8, 70)")
    pg_anon.publish(db.dsn, table="source")
    assert [label for _, label in sorted(labels(db).items())] == ["<=17"] * 4 + ["18-64"] * 2 + ["65+"] * 2
    assert false_bounds(db) == 0


@pytest.mark.parametrize(
    ("type_", "hierarchy", "level", "expected"),
    [
        ("text", Prefixes([4, 3], digits=5), 2, dict.fromkeys(["02139", "02139-4307", "2139", "021394307"], "021**")),
        ("text", Prefixes([4, 3], digits=5), 0, {"02139-4307": "02139"}),
        ("int", Prefixes([4, 3], digits=5), 2, {2139: "021**", 94110: "941**"}),
        ("text", Prefixes([3, 1]), 1, {"250.83": "250*", "V57": "V57*", "8": "8"}),
        ("int", Bands([5, 10], [18]), 2, {3: "0-9", 17: "10-17", 18: "18-19"}),
        ("date", Dates(["month", "decade"]), 2, {"1987-06-05": "1980 to 1989"}),
        ("int", Tree([("9", "low"), ("010", "low"), ("100", "high")]), 1, {9: "low", 10: "low", 100: "high"}),
        ("int", Tree([("21", "20-24"), ("25", "20-24"), ("26", "25-29")]), 1, {25: "21-25", 26: "26"}),
        ("text", Tree([("a", "A"), ("b", "A")], other="rest"), 1, {"a": "A", "new": "rest"}),
        ("citext", Tree([("Ann", "A"), ("Bob", "B")]), 0, {"ANN": "Ann", "bob": "Bob"}),
    ],
)
def test_hierarchies(db, type_, hierarchy, level, expected):
    db.admin("CREATE EXTENSION citext")
    pg_anon.save_hierarchy(db.dsn, "h", hierarchy)
    assert released(db, type_, list(expected), {"hierarchy": "h", "min_level": level}) == list(expected.values())
    assert type_ in ("text", "citext") or false_bounds(db) == 0


def test_top_coding_on_a_listed_hierarchy(db):
    pg_anon.save_hierarchy(db.dsn, "h", Tree([(str(age), f"{age // 20 * 20}-") for age in range(100)]))
    assert released(db, "int", [85, 95, 120], {"hierarchy": "h", "top": 90, "min_level": 1}) == ["80-89", "90+", "90+"]
    assert false_bounds(db) == 0


def test_text_arrives_intact_and_a_real_star_is_no_generalization(db):
    values = ["", " ", "a\tb", "a\nb", "\\N", 'say "{x}",', "NULL", "a\x1fb", "=1+1", "😀"]
    assert released(db, "text", [*values, "*", '"*"']) == [*values, '"*"\'', '"*"']
    before = labels(db)
    pg_anon.publish(db.dsn, table="source")
    assert labels(db) == before


def test_unknown_values_are_refused_with_a_query_that_lists_them(db):
    pg_anon.save_hierarchy(db.dsn, "h", Tree([("a", "A"), ("007", "A")]))
    create(db, "x text, n int", [("a", 7), ("MARKER", 8), ("MARKER", 8), ("?", None)])
    for column, rule, listed in (("x", {"missing": ["?"]}, "MARKER"), ("n", {}, 8)):
        with pytest.raises(UsageError, match=rf'"{column}" has 1 value\(s\), in 2 row\(s\)') as refusal:
            publish(db, {column: QUASI | {"hierarchy": "h"} | rule})
        assert "MARKER" not in str(refusal.value)
        assert db.sql(str(refusal.value).splitlines()[-1]) == [(listed,)]


@pytest.mark.parametrize("approved", [True, False])
def test_a_value_that_causes_an_error_is_never_repeated(own_server, approved):
    with own_server.database() as db:
        create(db, "x text", ["1", "2", "MARKER"] * 10)
        db.sql("CREATE VIEW ages AS SELECT x::int AS age FROM source")
        with pytest.raises(PgAnonError, match="withheld") as refusal:
            publish(db, {"age": QUASI}, table="ages") if approved else pg_anon.publish(db.dsn, table="ages")
        assert "MARKER" not in str(refusal.value)
        assert pg_anon.releases(db.dsn) == []
    assert "MARKER" not in own_server.log.read_text()


@pytest.mark.parametrize(
    ("type_", "rule", "message"),
    [
        ("text", QUASI | {"step": 5}, "neither numbers nor dates"),
        ("int", QUASI | {"step": 0.5}, "whole number"),
        ("int", QUASI | {"step": "month"}, "whole number"),
        ("int", QUASI | {"step": "fortnight"}, "step"),
        ("int", QUASI | {"top": "old"}, "Use a number"),
        ("int", QUASI | {"top": 5, "bottom": 9}, "not below"),
        ("int", QUASI | {"missing": ["?"]}, "numbers only"),
        ("text", SENSITIVE | {"bands": 3}, "not a number"),
    ],
)
def test_settings_that_do_not_fit_the_type(db, type_, rule, message):
    create(db, f"x {type_}, q int", [("1", 1), ("2", 1)])
    with pytest.raises(UsageError, match=message):
        publish(db, {"x": rule, "q": QUASI})
