import random
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pg_anon.db.connection import connect
from pg_anon.db.source.profile import SAMPLE_ROWS
from pg_anon.db.source.profile import profile as profile_source
from pg_anon.db.source.relation import open_source
from pg_anon.errors import PrivacyError, UsageError
from pg_anon.hierarchy.kinds import Prefixes
from pg_anon.policy.draft import draft, summarize
from pg_anon.policy.validation import parse_policy

ROWS = 1000
SERIAL = list(range(ROWS))
FEW = [f"kind {n % 5}" for n in SERIAL]
DAYS = [f"19{n % 80 + 20}-01-{n % 28 + 1:02}" for n in SERIAL]


def column(name, values=FEW, kind="text", rows=None, type=None, **constraints):
    sample = [None if value is None else str(value) for value in values]
    return summarize(name, sample, kind=kind, type=type or kind, rows=rows or len(sample), **constraints)


def drafted(*columns, l=None):
    return draft([column("sex", ["F", "M"] * (ROWS // 2)), *columns], 10, l)


def settings(profile):
    return {key: value for key, value in drafted(profile).columns[profile.name].items() if key != "note"}


@pytest.mark.parametrize("name", ["birth_date", "BirthDate", "Date of Birth", "date-of-birth", "DOB", "BIRTHDATE"])
def test_a_birth_date_shows_the_year_and_hides_the_very_old(name):
    assert settings(column(name, DAYS, "date")) == {
        "role": "quasi",
        "step": "year",
        "bottom": f"{date.today().year - 89}-01-01",
    }


def test_ages_and_dates_are_coarsened():
    assert settings(column("age_at_admission", [n % 99 for n in SERIAL], "integer"))["top"] == 90
    assert settings(column("admitted_at", DAYS, "timestamp"))["step"] == "month"


@pytest.mark.parametrize(
    ("profile", "digits", "shown"),
    [
        (column("zip", [f"{n:05}-4307" for n in SERIAL]), 5, 3),
        (column("ZipCode", [2000 + n for n in SERIAL], "integer"), 5, 3),
        (column("postcode", [f"SW{n % 20} {n % 9}AA" for n in SERIAL]), None, 3),
        (column("postal_code", [2000 + n for n in SERIAL], "integer"), 4, 2),
    ],
)
def test_a_postcode_shows_only_a_prefix(profile, digits, shown):
    chosen = settings(profile)
    rule = drafted(profile).hierarchies[chosen["hierarchy"]]
    assert isinstance(rule, Prefixes)
    assert (rule.digits, rule.lengths[chosen["min_level"] - 1]) == (digits, shown)


def test_marks_for_missing_values_are_listed():
    assert settings(column("race", ["?", "N/A", "NA", "a", "b"] * 200))["missing"] == ["?", "N/A"]


@pytest.mark.parametrize(
    ("profile", "reason"),
    [
        (column("id", SERIAL, "integer", unique=True), "key"),
        (column("encounter_id", SERIAL, "integer"), "key"),
        (column("city", in_key=True), "key"),
        (column("lastName"), "name"),
        (column("diagnosis_notes"), "free text"),
        (column("diagnosis_doctor_name"), "name"),
        (column("number_diagnoses", [n % 9 for n in SERIAL], "integer"), "not recognised"),
        (column("updated_at", DAYS, "timestamp"), "bookkeeping"),
        (column("zip", [-1, *SERIAL[1:]], "integer"), "negative"),
        (column("page"), "not recognised"),
        (column("city", [*FEW[1:], "someone@example.org"]), "contact"),
        (column("condition", [*FEW[1:], "call (617) 555-0100"]), "contact"),
        (
            column("diagnosis", [f"seen on day {n % 9} with a cough that has lasted a week" for n in SERIAL]),
            "free text",
        ),
        (column("occupation", [f"job{n}" for n in SERIAL]), "unique"),
        (column("diagnosis", SERIAL, "integer"), "unique"),
        (column("diagnosis", [None] * ROWS, "other", type="jsonb"), "document"),
        (column("race", ["?"] * 990 + FEW[:10]), "mostly empty"),
        (column("diagnosis", ["flu"] * ROWS), "l = 2"),
        (column("diagnosis", ["flu"] * 998 + ["gout"] * 2), "l = 2"),
        (column("gender"), '"sex" covers'),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_a_column_is_left_out_with_its_reason(profile, reason):
    result = drafted(profile)
    assert list(result.columns) == ["sex"]
    assert reason in result.left_out[profile.name]


def test_a_repeating_patient_key_is_the_person():
    visits = [n // 3 for n in SERIAL]
    result = drafted(column("user_id", visits, "integer"), column("patientNo", visits, "integer", in_key=True))
    assert result.columns["patientNo"]["role"] == "person"
    assert "user_id" in result.left_out


def test_a_patient_key_is_left_out_only_when_known_to_be_unique():
    assert "patient_id" in drafted(column("patient_id", SERIAL, "integer")).left_out
    assert "patient_id" in drafted(column("patient_id", SERIAL, "integer", rows=10**6, unique=True)).left_out
    assert settings(column("patient_id", SERIAL, "integer", rows=10**6)) == {"role": "person"}


def test_one_patient_with_many_visits_is_still_one_person():
    assert settings(column("patient_id", [7] * ROWS, "integer")) == {"role": "person"}


def test_a_repeating_email_counts_people_where_nothing_else_does():
    assert settings(column("email", [f"p{n // 2}@example.org" for n in SERIAL])) == {"role": "person"}


def test_a_small_table_gets_few_columns():
    names = ["race", "city", "education", "occupation", "language", "religion", "drug", "diagnosis"]
    roles = {name: chosen["role"] for name, chosen in drafted(*map(column, names)).columns.items()}
    assert [name for name in roles if roles[name] == "quasi"] == ["sex", "race", "city"]
    assert [name for name in roles if roles[name] == "sensitive"] == ["religion", "diagnosis"]


def test_what_cannot_be_drafted_is_refused():
    with pytest.raises(UsageError, match=r'role = "quasi".*pg-anon policy apply'):
        draft([column("colour")], 10, None)
    with pytest.raises(PrivacyError, match="9 rows"):
        draft([column("sex", FEW[:9])], 10, None)
    with pytest.raises(PrivacyError, match=r'"diagnosis".*l = 6'):
        drafted(column("diagnosis"), l=6)


NAMES = ["age", "dob", "zip", "city", "diagnosis", "income", "patient_id", "mrn", "email", "lat", "birth_year", "x"]
KINDS = ["integer", "float", "decimal", "date", "timestamp", "text", "citext", "other"]


@given(st.dictionaries(st.sampled_from(NAMES), st.tuples(st.sampled_from(KINDS), st.integers(1, 2000))))
def test_every_draft_is_a_valid_policy_that_accounts_for_each_column_and_holds_no_value(shapes):
    rng = random.Random(0)
    profiles = [
        column(name, [f"secret{rng.randrange(distinct)}" for _ in SERIAL], kind)
        for name, (kind, distinct) in shapes.items()
    ]
    result = drafted(*profiles)
    policy = parse_policy({"k": 10, "columns": result.columns})
    assert sorted([*policy.columns, *result.left_out]) == sorted(["sex", *shapes])
    assert not policy.having("keep")
    assert all(chosen.note for chosen in policy.columns.values())
    assert "secret" not in repr((result, profiles))


def profiled(db, **source):
    with connect(db.dsn) as conn, conn.transaction():
        return {profile.name: profile for profile in profile_source(conn, open_source(conn, **source))}


def test_the_sample_is_bounded_repeatable_and_spread_over_a_sorted_table(db):
    db.sql("""CREATE TABLE t AS SELECT n > 50000 AS "50%", '{}'::json AS doc FROM generate_series(1, 60000) n""")
    profiles = profiled(db, table="t")
    assert (profiles["50%"].rows, profiles["50%"].distinct) == (60000, 2)
    assert profiles["50%"].sampled == pytest.approx(SAMPLE_ROWS, rel=0.05)
    assert profiled(db, table="t") == profiles


def test_a_key_is_unique_only_in_its_own_table(db):
    db.sql("CREATE TABLE p (patient_id int PRIMARY KEY)")
    db.sql("CREATE TABLE v (patient_id int, n int, PRIMARY KEY (patient_id, n))")
    assert profiled(db, table="p")["patient_id"].unique
    for source in ({"table": "v"}, {"query": "SELECT * FROM p JOIN v USING (patient_id)"}):
        assert not profiled(db, **source)["patient_id"].unique
