import random
import re
from datetime import date

import pytest
from hypothesis import given
from hypothesis import settings as settings_of_hypothesis
from hypothesis import strategies as st

from pg_anon.errors import PrivacyError, UsageError
from pg_anon.hierarchy.kinds import Prefixes
from pg_anon.policy.draft import draft, refuse_if_useless
from pg_anon.policy.guards import refuse_unsafe
from pg_anon.policy.validation import parse_policy
from tests.support import samples
from tests.support.samples import sample

ROWS = 1000
SERIAL = list(range(ROWS))
FEW = [f"kind {n % 5}" for n in SERIAL]
DAYS = [f"19{n % 80 + 20}-01-{n % 28 + 1:02}" for n in SERIAL]
RECENT_DAYS = [f"{date.today().year - n % 3}-01-{n % 28 + 1:02}" for n in SERIAL]
BIRTH_DATES = (
    "birth_date,BirthDate,Date of Birth,date-of-birth,DOB,BIRTHDATE,birth_datetime,patientbirthdate,geburtsdatum,"
    "Geb.-Datum,date_de_naissance,FECHA_NACIMIENTO,dt_nascimento,出生日期"
)


def column(name, values=FEW, kind="text", **details):
    """Each column is shuffled in its own way, so that none follows from another."""
    return samples.column(name, random.Random(name).sample(values, len(values)), kind, **details)


def drafted(*columns, l=None, **details):
    rows = sample(column("sex", ["F", "M"] * (ROWS // 2)), *columns, **details)
    result = draft(rows, l)
    refuse_if_useless(result, rows, 10, l)
    return result


def settings(sampled, **details):
    return {key: value for key, value in drafted(sampled, **details).columns[sampled.name].items() if key != "note"}


@pytest.mark.parametrize("name", BIRTH_DATES.split(","))
def test_a_birth_date_shows_the_year_and_hides_the_very_old(name):
    assert settings(column(name, RECENT_DAYS, "date")) == {
        "role": "quasi",
        "step": "year",
        "bottom": f"{date.today().year - 89}-01-01",
    }


def test_ages_and_dates_are_coarsened():
    assert settings(column("age_at_admission", [n % 99 for n in SERIAL], "integer"))["top"] == 90
    assert settings(column("admitted_at", RECENT_DAYS, "timestamp"))["step"] == "month"


@pytest.mark.parametrize(
    ("sampled", "digits", "shown"),
    [
        (column("zip", [f"{n:05}-4307" for n in SERIAL]), 5, 3),
        (column("ZipCode", [2000 + n for n in SERIAL], "integer"), 5, 3),
        (column("postcode", [f"SW{n % 20} {n % 9}AA" for n in SERIAL]), None, 3),
        (column("postal_code", [2000 + n for n in SERIAL], "integer"), 4, 2),
    ],
)
def test_a_postcode_shows_only_a_prefix(sampled, digits, shown):
    chosen = settings(sampled)
    rule = drafted(sampled).hierarchies[chosen["hierarchy"]]
    assert isinstance(rule, Prefixes)
    assert (rule.digits, rule.lengths[chosen["min_level"] - 1]) == (digits, shown)


def test_marks_for_missing_values_are_listed():
    assert settings(column("race", ["?", "N/A", "NA", "a", "b"] * 200))["missing"] == ["?", "N/A"]


@pytest.mark.parametrize(
    ("sampled", "reason"),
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
        (column("occupation", [f"job{n}" for n in SERIAL]), "keys"),
        (column("diagnosis", SERIAL, "integer"), "serial"),
        (column("diagnosis", [None] * ROWS, "other", type="jsonb"), "document"),
        (column("race", ["?"] * 990 + FEW[:10]), "mostly empty"),
        (column("diagnosis", ["flu"] * ROWS), "l = 2"),
        (column("diagnosis", ["flu"] * 998 + ["gout"] * 2), "l = 2"),
        (column("race", ["white"] * ROWS), "hardly varies"),
        (column("WorkLifeBalance", [n % 4 for n in SERIAL], "integer"), "not recognised"),
        (column("month_of_birth", [n % 12 for n in SERIAL], "integer"), "date of birth"),
        (column("gender"), '"sex" covers'),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_a_column_is_left_out_with_its_reason(sampled, reason):
    result = drafted(sampled)
    assert list(result.columns) == ["sex"]
    assert reason in result.left_out[sampled.name]


def test_a_repeating_patient_key_is_the_person():
    visits = [n // 3 for n in SERIAL]
    result = drafted(column("user_id", visits, "integer"), column("patientNo", visits, "integer", in_key=True))
    assert result.columns["patientNo"]["role"] == "person"
    assert "user_id" in result.left_out


def test_a_patient_key_is_left_out_only_when_known_to_be_unique():
    assert "patient_id" in drafted(column("patient_id", SERIAL, "integer")).left_out
    large = {"source_rows": 10**6, "fraction": 0.001}
    assert "patient_id" in drafted(column("patient_id", SERIAL, "integer", unique=True), **large).left_out
    assert settings(column("patient_id", SERIAL, "integer"), **large) == {"role": "person"}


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
        refuse_if_useless(draft(rows := sample(column("colour"))), rows, 10, None)
    with pytest.raises(PrivacyError, match="9 rows"):
        refuse_if_useless(draft(rows := sample(column("sex", FEW[:9]))), rows, 10, None)
    with pytest.raises(PrivacyError, match=r'"diagnosis".*l = 6'):
        drafted(column("diagnosis"), l=6)


@pytest.mark.parametrize(
    ("name", "meaning"),
    [
        *((name, "sex") for name in ("gender_concept_id", "Geschlecht", "sexe", "SEXO_PACIENTE", "性别", "patientsex")),
        *((name, "race") for name in ("race_source_value", "etnia", "民族")),
        *((name, "marital") for name in ("maritalStatus.coding.code", "Familienstand", "estado_civil", "婚姻状况")),
        *((name, "town") for name in ("address.city", "Wohnort", "ciudad_de_residencia", "nome_municipio")),
        *((name, "diagnosis") for name in ("Hauptdiagnose", "diagnóstico_principal", "condition_concept_id", "诊断")),
        ("c_charge_degree", "offence"),
    ],
)
def test_names_are_known_in_six_languages_and_in_omop_and_fhir(name, meaning):
    assert meaning in draft(sample(column(name))).columns[name]["note"]


def test_a_birth_date_is_found_from_its_values():
    assert settings(column("d1", DAYS, "date"))["step"] == "year"
    ages = [n % 15 for n in SERIAL]
    children = [f"{date.today().year - age}-01-01" for age in ages]
    result = draft(sample(samples.column("age", ages, "integer"), samples.column("d1", children, "date")))
    assert list(result.columns) == ["d1"]
    assert result.columns["d1"]["step"] == "year"


def test_a_second_birth_column_is_suggested_no_finer_than_the_first():
    result = drafted(column("year_of_birth", [1920 + n % 80 for n in SERIAL], "integer"), column("dob", DAYS, "date"))
    assert list(result.columns) == ["sex", "dob"]
    assert result.suggested["year_of_birth"]["bottom"] == date.today().year - 89


@pytest.mark.parametrize(
    ("name", "values", "harmless"),
    [
        ("readmitted", ["NO", "<30", ">30", "NO"], ["NO"]),
        ("hiv", ["false"] * 99 + ["true"], ["false"]),
        ("hospital_expire_flag", [0, 0, 0, 1], ["0"]),
        ("verstorben", ["ja", "nein"], ["nein"]),
        ("death_code", [0, 1, 2, 3], None),
        ("survived", ["yes", "no"], None),
    ],
)
def test_an_outcome_is_sensitive_and_a_plain_no_is_harmless(name, values, harmless):
    chosen = settings(column(name, values * (ROWS // len(values))))
    assert (chosen["role"], chosen.get("harmless")) == ("sensitive", harmless)


def test_a_column_that_would_give_a_quasi_identifier_back_is_never_suggested_as_it_is():
    jobs = samples.column("job", [f"job {n % 40}" for n in SERIAL])
    result = drafted(jobs, samples.column("grade", [n % 40 // 8 for n in SERIAL], "integer"), column("colour"))
    assert result.suggested == {"grade": {"role": "quasi"}, "colour": {"role": "keep"}}


NAMES = ["age", "dob", "zip", "city", "diagnosis", "income", "patient_id", "mrn", "email", "lat", "birth_year", "x"]
SPELLINGS = {
    **dict.fromkeys(["integer", "float", "decimal"], lambda n: 77_700_000 + n),
    **dict.fromkeys(["date", "timestamp"], lambda n: date.fromordinal(650_000 + n)),
    **dict.fromkeys(["text", "citext", "other"], lambda n: f"secret{n}"),
}


@settings_of_hypothesis(max_examples=15)
@given(st.dictionaries(st.sampled_from(NAMES), st.tuples(st.sampled_from(list(SPELLINGS)), st.integers(1, 2000))))
def test_every_draft_passes_the_guards_accounts_for_each_column_and_holds_no_value(shapes):
    rng = random.Random(0)
    columns = [
        column(name, [SPELLINGS[kind](rng.randrange(distinct)) for _ in SERIAL], kind)
        for name, (kind, distinct) in shapes.items()
    ]
    result = drafted(*columns)
    for lines in (result.columns, result.columns | result.suggested):
        policy = parse_policy({"k": 10, "columns": lines})
        refuse_unsafe(policy, sample(column("sex", ["F", "M"] * (ROWS // 2)), *columns), policy.person)
    assert sorted([*result.columns, *result.left_out]) == sorted(["sex", *shapes])
    assert all(chosen["note"] and chosen["role"] != "keep" for chosen in result.columns.values())
    assert not re.search("secret|7770", repr((result, columns)))
