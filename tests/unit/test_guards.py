"""What the guards refuse, and what they must let through."""

import hashlib
import random
import uuid
from contextlib import suppress
from datetime import date, datetime, timedelta

import pytest

from pg_anon.errors import UsageError
from pg_anon.policy.draft import draft
from pg_anon.policy.guards import refuse_unsafe
from pg_anon.policy.guards.identifiers import why_identifying
from pg_anon.policy.validation import parse_policy
from tests.support.samples import column, sample

KINDS = {int: "integer", float: "float", str: "text", date: "date", datetime: "timestamp"}
GIVEN = ["Mary", "John", "Ana", "Pierre", "Klaus", "Linda", "Orsolya", "Tiago", "Ngozi", "Haruto", "Ilse", "Bram"]


def word(rng):
    return "".join(rng.choice("bdfgklmnprst") + rng.choice("aeiou") for _ in range(3)).title()


def people(count, seed=0):
    rng = random.Random(seed)
    return [
        {
            "age": rng.randrange(18, 90),
            "sex": rng.choice("FM"),
            "zip": f"{rng.randrange(10_000, 10_300)}",
            "admitted": date(2020, 1, 1) + timedelta(rng.randrange(1500)),
        }
        for _ in range(count)
    ]


def with_columns(rows, seed=1, **makers):
    """Each maker gets the random numbers, the row's number and the row so far."""
    rng = random.Random(seed)
    rows = [dict(row) for row in rows]
    for number, row in enumerate(rows):
        for name, make in makers.items():
            row[name] = make(rng, number, row)
    return rng.sample(rows, len(rows))


def refusal(rows, accept=None, **roles):
    """The message, or an empty one. The columns of `people` are quasi-identifiers unless a role says otherwise."""
    roles = {name: "quasi" for name in ("age", "sex", "zip", "admitted") if name in rows[0]} | roles
    lines = {name: {"role": role} if isinstance(role, str) else role for name, role in roles.items() if role}
    policy = parse_policy({"k": 10, "accept": accept, "columns": lines})
    values = {name: [row[name] for row in rows] for name in rows[0]}
    columns = [column(name, cells, KINDS[type(next(filter(None, cells)))]) for name, cells in values.items()]
    try:
        refuse_unsafe(policy, sample(*columns), policy.person)
    except UsageError as error:
        return str(error)
    return ""


IDENTIFIERS = {
    "full name": lambda rng, n, row: f"{word(rng)} {word(rng)}",
    "given name": lambda rng, n, row: rng.choice(GIVEN),
    "chinese name": lambda rng, n, row: rng.choice("王李张刘陈杨") + rng.choice("伟芳娜敏静"),
    "e-mail": lambda rng, n, row: f"p{n}@example.org",
    "one e-mail in notes": lambda rng, n, row: "ask p@example.org" if n == 7 else rng.choice(["fine", "late"]),
    "telephone": lambda rng, n, row: f"({rng.randrange(200, 999)}) 555-{rng.randrange(10_000):04}",
    "french telephone": lambda rng, n, row: "06" + "".join(f" {rng.randrange(100):02}" for _ in range(4)),
    "telephone as a number": lambda rng, n, row: rng.randrange(2 * 10**9, 10**10),
    "padded number": lambda rng, n, row: f"{rng.randrange(10**9):09}",
    "street": lambda rng, n, row: f"{rng.randrange(200)} {word(rng)} Road",
    "ip address": lambda rng, n, row: ".".join(str(rng.randrange(256)) for _ in range(4)),
    "md5": lambda rng, n, row: hashlib.md5(str(n).encode()).hexdigest(),
    "uuid": lambda rng, n, row: str(uuid.UUID(int=rng.getrandbits(128))),
    "short token": lambda rng, n, row: "".join(rng.choices("abcdefghjkmnpqrstuvwxyz23456789", k=8)),
    "hash as a number": lambda rng, n, row: rng.getrandbits(63) - 2**62,
    "serial": lambda rng, n, row: n,
    "serial with repeats": lambda rng, n, row: n - (n % 20 == 1),
    "scaled serial": lambda rng, n, row: 7 * n + 1000,
    "prefixed serial": lambda rng, n, row: f"P{n:04}",
}
ORDINARY = {
    "measurement": lambda rng, n, row: rng.gauss(5, 1),
    "amount in cents": lambda rng, n, row: int(rng.lognormvariate(15, 1)),
    "even amount": lambda rng, n, row: rng.randrange(20_000, 120_000),
    "amount as text": lambda rng, n, row: f"${rng.uniform(0, 10**5):,.2f}",
    "dose": lambda rng, n, row: f"{rng.uniform(0, 500):.2f} mg",
    "blood pressure": lambda rng, n, row: f"{rng.randrange(90, 190)}/{rng.randrange(50, 120)}",
    "time of day": lambda rng, n, row: f"{rng.randrange(24):02}:{rng.randrange(60):02}:{rng.randrange(60):02}",
    "icd code": lambda rng, n, row: f"{rng.choice('ABCDEFGHIJKLMN')}{rng.randrange(100):02}.{rng.randrange(10)}",
    "snomed code": lambda rng, n, row: str(444_814_009 + 1000 * rng.randrange(30)),
    "drug code": lambda rng, n, row: f"0002-{1400 + rng.randrange(30)}-80",
    "saints' towns": lambda rng, n, row: f"San {rng.choice(GIVEN)}",
    "date as a number": lambda rng, n, row: int(f"{date(2020, 1, 1) + timedelta(rng.randrange(1500)):%Y%m%d}"),
    "count": lambda rng, n, row: rng.randrange(500),
    "flag": lambda rng, n, row: rng.choice(["yes", "no"]),
    "rare flag": lambda rng, n, row: "yes" if rng.random() < 0.02 else "no",
    "linked to age": lambda rng, n, row: row["age"] + rng.gauss(0, 8),
    "linked to sex": lambda rng, n, row: "yes" if row["sex"] == "F" and rng.random() < 0.6 else "no",
    "unrelated date": lambda rng, n, row: date(2020, 1, 1) + timedelta(rng.randrange(1500)),
}


@pytest.mark.parametrize("role", ["keep", "sensitive"])
@pytest.mark.parametrize("what", IDENTIFIERS)
def test_an_identifier_is_refused_under_any_name_unless_it_is_accepted(what, role):
    rows = with_columns(people(400), x=IDENTIFIERS[what])
    message = refusal(rows, x=role)
    assert f'"x" ({role}) holds' in message
    assert not any(str(row["x"]) in message for row in rows if len(str(row["x"])) > 3)
    assert not refusal(rows, x={"role": role, "accept": "Made up"})


@pytest.mark.parametrize("count", [15, 60, 400, 2000])
@pytest.mark.parametrize("what", ORDINARY)
def test_measurements_amounts_codes_and_flags_pass(what, count):
    assert not refusal(with_columns(people(count, seed=count), x=ORDINARY[what]), x="keep")


@pytest.mark.parametrize("name", ["full_name", "Nachname", "telefono", "患者姓名", "patient_id", "dob"])
def test_a_name_is_enough_in_a_table_too_small_to_judge(name):
    assert f'"{name}" (keep) holds' in refusal(
        with_columns(people(8), **{name: lambda *_: word(_[0])}), **{name: "keep"}
    )


@pytest.mark.parametrize("name", ["drug_name", "ward_id", "admission_type_id", "visit_number", "condition_concept_id"])
def test_a_code_passes_although_it_is_named_like_a_key(name):
    rows = with_columns(people(400), **{name: lambda rng, n, row: str(rng.randrange(25))})
    assert not refusal(rows, **{name: "keep"})


DERIVED = {
    "town": (lambda rng, n, row: f"town {int(row['zip']) * 7 % 31}", 'follows from "zip"'),
    "town with slips": (lambda rng, n, row: f"town {int(row['zip']) % 31 if n % 50 else 0}", 'follows from "zip"'),
    "town with gaps": (lambda rng, n, row: f"town {int(row['zip']) % 31}" if n % 3 else None, 'follows from "zip"'),
    "pensioner": (lambda rng, n, row: "yes" if row["age"] >= 65 else "no", 'follows from "age"'),
    "quarter": (lambda rng, n, row: f"{row['admitted'].year} {row['admitted'].month // 3}", 'follows from "admitted"'),
    "stratum": (lambda rng, n, row: f"{row['sex']} {row['age'] // 10}", 'follows from "age" and "sex"'),
    "title": (lambda rng, n, row: rng.choice({"F": ["Ms", "Mrs"], "M": ["Mr", "Sir"]}[row["sex"]]), 'gives "sex" away'),
    "discharged": (lambda rng, n, row: row["admitted"] + timedelta(rng.randrange(20)), 'work out "admitted"'),
}


@pytest.mark.parametrize("what", DERIVED)
def test_a_column_that_gives_a_quasi_identifier_back_is_refused_unless_it_is_accepted(what):
    make, reason = DERIVED[what]
    rows = with_columns(people(1000), x=make)
    assert reason in refusal(rows, x="keep")
    assert not refusal(rows, x={"role": "keep", "accept": "Made up"})


@pytest.mark.parametrize("stay", ["quasi", "keep"])
@pytest.mark.parametrize("still_there", [None, date(9999, 12, 31)])
def test_a_discharge_date_is_refused_beside_a_long_stay(stay, still_there):
    rows = with_columns(
        people(1000),
        stay=lambda rng, n, row: rng.randrange(2000),
        left=lambda rng, n, row: row["admitted"] + timedelta(row["stay"]) if n % 15 else still_there,
    )
    assert 'work out "admitted"' in refusal(rows, stay=stay, left="keep")
    assert not refusal(rows, left="keep")


def test_a_product_of_quasi_identifiers_is_refused():
    rows = with_columns(
        people(500),
        height=lambda rng, n, row: rng.uniform(1, 2),
        mass=lambda rng, n, row: rng.uniform(20, 150),
        x=lambda rng, n, row: row["mass"] / row["height"] ** 2,
    )
    assert "work out" in refusal(rows, height="quasi", mass="quasi", x="sensitive")


def claims(key, spell=str, persons=20, each=12):
    """Each person has a key, an income and a blood group of their own, and may have a birthday between claims."""
    rng = random.Random(2)
    rows = [
        person
        | {key: spell(1000 + 37 * n), "income": 20_000.5 + 13 * (n * 7 % persons), "blood": "ABO"[n * n % 7 % 3]}
        | {"age": person["age"] + rng.randrange(2), "admitted": date(2020, 1, 1) + timedelta(rng.randrange(700))}
        for n, person in enumerate(people(persons))
        for _ in range(each)
    ]
    return rng.sample(rows, len(rows))


@pytest.mark.parametrize("spell", [int, "{:X}Q".format], ids=["number", "text"])
@pytest.mark.parametrize("key", ["desynpuf_id", "usubjid", "bene_id", "pid", "Patientennummer", "id_paciente", "c1"])
def test_rows_that_repeat_people_need_a_person_column_or_a_reason(key, spell):
    rows = claims(key, spell)
    assert f'Give "{key}" role = "person"' in refusal(rows)
    assert not refusal(rows, **{key: "person"})
    assert not refusal(rows, accept="Made up")
    assert f'"{key}" (keep)' in refusal(rows, accept="Made up", **{key: "keep"})


def test_what_stays_the_same_for_a_person_passes():
    rows = claims("pid", persons=200, each=5)
    assert not refusal(rows, pid="person", income="keep", blood="sensitive")


def test_a_copy_of_the_person_column_is_refused():
    rows = with_columns(claims("pid"), x=lambda rng, n, row: row["pid"])
    assert "a copy of a key" in refusal(rows, pid="person", x="keep")


@pytest.mark.parametrize(
    "group",
    [
        {"household_id": lambda rng, n, row: n // 3, "zip": lambda rng, n, row: f"{10_000 + n // 3}"},
        {"doctor_id": lambda rng, n, row: rng.randrange(200)},
        {"stratum": lambda rng, n, row: f"{row['sex']}{row['age'] // 10}"},
        {"patient_id": lambda rng, n, row: n, "user_id": lambda rng, n, row: rng.randrange(30)},
    ],
    ids=lambda group: next(iter(group)),
)
def test_other_groups_are_not_taken_for_people(group):
    assert not refusal(with_columns(people(2000), **group))


@pytest.mark.parametrize("is_serial", [True, False])
def test_a_second_sample_tells_a_serial_number_from_an_amount_in_a_very_large_table(is_serial):
    rng = random.Random(0)
    rows, fraction = 10**7, 10**-4
    first = column("x", rng.sample(range(rows), 1000), "integer")
    drawn_values = rng.sample(range(rows), 1000)
    second = column("x", drawn_values if is_serial else rng.choices(drawn_values, k=1000), "integer")
    large = {"source_rows": rows, "fraction": fraction}
    reason = why_identifying(sample(first, draw_by=lambda _: sample(second, **large), **large), "x")
    assert reason == ("a serial number" if is_serial else None)


def test_a_visit_does_not_pass_for_a_person():
    rows = with_columns(claims("patient_id"), visit=lambda rng, n, row: n, user_id=lambda rng, n, row: n % 15)
    assert 'Give "patient_id" role = "person"' in refusal(rows, visit="person")
    assert not refusal([row | {"patient_id": 1 + row["visit"]} for row in rows], visit="person")


@pytest.mark.parametrize("persons", [40, 2000])
def test_repeated_people_show_in_their_dates_of_birth_where_there_is_no_key(persons):
    rows = with_columns(people(persons), dob=lambda rng, n, row: date(2020 - row["age"], 1, 1) + timedelta(n % 365))
    assert not refusal(rows, dob="quasi")
    assert "Add the key of each person" in refusal(rows * 2, dob="quasi")
    assert not refusal(rows * 2, dob="quasi", accept="Made up")


ODD = {
    "integer": ["0", "-1", "9223372036854775807", "-9223372036854775808", "7"],
    "float": ["NaN", "Infinity", "-Infinity", "1e308", "-1e308", "5e-324", "0", "2.5"],
    "decimal": ["NaN", "Infinity", "9" * 200, "0.00", "-3.5"],
    "date": ["infinity", "-infinity", "0044-03-15 BC", "12000-01-01", "0001-01-01", "9999-12-31", "2020-02-29"],
    "timestamp": ["infinity", "2020-01-01 00:00:00+00", "1883-01-01 00:00:00+00:53:28", "0001-01-01 00:00:00"],
    "text": ["", "?", "٣", "²", "9" * 200, "nan", "\n", "a"],
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(30))
def test_odd_values_give_a_verdict_and_a_draft_without_a_warning(seed):
    rng = random.Random(seed)
    count = rng.choice([0, 1, 40, 200])
    columns = []
    for name in ("age", "dob", "zip", "a", "b", "c_id", "d"):
        kind = rng.choice(list(ODD))
        values = rng.sample([*ODD[kind], None], rng.randint(1, len(ODD[kind])))
        columns.append(column(name, rng.choices(values, k=count), kind))
    lines = {each.name: {"role": "quasi" if place < 3 else "keep"} for place, each in enumerate(columns)}
    with suppress(UsageError):
        refuse_unsafe(parse_policy({"k": 2, "columns": lines}), sample(*columns), None)
    drafted = draft(sample(*columns))
    assert drafted.columns.keys() | drafted.left_out.keys() == lines.keys()
