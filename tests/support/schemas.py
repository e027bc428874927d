"""Invented rows for the real column names in schemas.toml, and the score of a draft on them.

Run `python -m tests.support.schemas` to print the scores.
"""

import hashlib
import random
import re
import tomllib
import uuid
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

from pg_anon.errors import UsageError
from pg_anon.policy.draft import draft
from pg_anon.policy.guards import refuse_unsafe
from pg_anon.policy.validation import parse_policy
from tests.support.samples import column, sample

SCHEMAS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
GROUPS = ("person", "identifiers", "quasi", "sensitive", "ordinary", "others")
KINDS = {int: "integer", float: "float", Decimal: "decimal", str: "text", date: "date", datetime: "timestamp"}
PEOPLE = 400
TODAY = date(2025, 1, 1)


@dataclass(frozen=True)
class Person:
    number: int
    born: date
    sex: int
    zip: int

    @property
    def age(self):
        return (TODAY - self.born).days // 366


def word(rng):
    return "".join(rng.choice("bdfgklmnprst") + rng.choice("aeiou") for _ in range(3)).title()


def digest(number):
    return hashlib.sha256(str(number).encode()).hexdigest()


# Each takes random numbers and the person, and gives the same for all that person's rows.
OF_PERSON = {
    "serial": lambda rng, person: 10_000 + 3 * person.number,
    "hash": lambda rng, person: digest(person.number),
    "hex": lambda rng, person: digest(person.number)[:16].upper(),
    "short_hex": lambda rng, person: digest(person.number)[:6],
    "dashed": lambda rng, person: f"{person.number % 30:03}-{1000 + 7 * person.number}",
    "uuid": lambda rng, person: str(uuid.UUID(digest(person.number)[:32])),
    "ssn": lambda rng, person: f"999-{rng.randrange(100):02}-{rng.randrange(10_000):04}",
    "licence": lambda rng, person: f"S999{rng.randrange(10**5):05}",
    "word": lambda rng, person: word(rng),
    "name": lambda rng, person: f"{word(rng)} {word(rng)}",
    "street": lambda rng, person: f"{rng.randrange(999)} {word(rng)} Road",
    "title": lambda rng, person: ("Mr.", "Ms.")[person.sex],
    "sex": lambda rng, person: "MF"[person.sex],
    "sex_code": lambda rng, person: person.sex + 1,
    "birth": lambda rng, person: person.born,
    "birth_year": lambda rng, person: person.born.year,
    "age": lambda rng, person: person.age,
    "age_text": lambda rng, person: str(person.age) if person.age < 90 else "> 89",
    "age_band": lambda rng, person: f"{person.age // 20 * 20}-{person.age // 20 * 20 + 19}",
    "zip": lambda rng, person: str(person.zip),
    "zip3": lambda rng, person: str(person.zip // 100),
    "town": lambda rng, person: f"town {person.zip // 100}",
    "region": lambda rng, person: f"region {person.zip // 1000}",
}
# Each takes random numbers and the row's number.
OF_ROW = {
    "row": lambda rng, n: n + 1,
    "visit": lambda rng, n: 500_000 + n - (n % 9 == 8),
    "accident": lambda rng, n: 201_600_000_000 + n // 2,
    "row_uuid": lambda rng, n: str(uuid.UUID(int=rng.getrandbits(128))),
    "case": lambda rng, n: f"13{rng.randrange(10**6):06}CF10A",
    "date": lambda rng, n: TODAY - timedelta(rng.randrange(900)),
    "rare_date": lambda rng, n: TODAY - timedelta(rng.randrange(900)) if rng.random() < 0.1 else None,
    "one_date": lambda rng, n: TODAY,
    "moment": lambda rng, n: datetime(2022, 1, 1) + timedelta(minutes=rng.randrange(10**6)),
    "year": lambda rng, n: 2014 + rng.randrange(2),
    "clock": lambda rng, n: f"{rng.randrange(24):02}:{rng.randrange(60):02}:00",
    "float": lambda rng, n: rng.uniform(41, 43),
    "decimal": lambda rng, n: Decimal(f"{rng.lognormvariate(6, 1):.2f}"),
    "amount": lambda rng, n: int(rng.lognormvariate(8, 1)),
    "yes_no": lambda rng, n: "Yes" if rng.random() < 0.2 else "No",
    "bit": lambda rng, n: int(rng.random() < 0.2),
    "constant": lambda rng, n: "Y",
    "null": lambda rng, n: None,
}


def listed(schema, group):
    """The generator of each column in the group."""
    found = {}
    for entry in filter(None, map(str.strip, schema.get(group, "").split(","))):
        name, _, generator = entry.partition("=")
        found[name] = generator or [*found.values()][-1]
    return found


def invent(schema):
    """The values of each column. A table with a person column has one to three rows for each person."""
    rng = random.Random(0)
    people = [
        Person(n, TODAY - timedelta(rng.randrange(6600, 35_000)), rng.randrange(2), rng.randrange(10_000, 14_000, 20))
        for n in range(PEOPLE)
    ]
    rows = [person for person in people for _ in range(rng.randint(1, 3) if "person" in schema else 1)]
    order = rng.sample(range(len(rows)), len(rows))
    table = {}
    for group in GROUPS:
        for name, generator in listed(schema, group).items():
            if generator in OF_ROW:
                values = [OF_ROW[generator](rng, n) for n in range(len(rows))]
            elif generator in OF_PERSON or group == "quasi":
                own = [OF_PERSON.get(generator, _category(generator))(rng, person) for person in people]
                values = [own[person.number] for person in rows]
            else:
                values = [_category(generator)(rng, person) for person in rows]
            table[name] = [values[n] for n in order]
    return table


def _category(generator):
    """`int5` is one of five numbers, and `text5` one of five texts."""

    def make(rng, person):
        kind, count = re.fullmatch(r"(int|text)(\d+)", generator).groups()
        number = 1 + rng.randrange(int(count))
        return number if kind == "int" else f"kind {number}"

    return make


def kind_of(values):
    return KINDS[type(next((value for value in values if value is not None), ""))]


@dataclass(frozen=True)
class Score:
    identifiers_offered: list[str]  # These are in the draft, or on a line to uncomment.
    person: str | None
    quasi_chosen: list[str]
    quasi_suggested: list[str]
    quasi_missed: list[str]
    sensitive_chosen: list[str]
    refusals: list[str]  # Those of the draft and of the sensible policy.


def score(schema):
    rows = sample(*(column(name, values, kind_of(values)) for name, values in invent(schema).items()))
    drafted = draft(rows)
    roles = {"person": "person", "quasi": "quasi", "sensitive": "sensitive", "ordinary": "keep"}
    sensible = {name: {"role": role} for group, role in roles.items() for name in listed(schema, group)}
    refusals = []
    for columns in (drafted.columns, sensible):
        try:
            policy = parse_policy({"k": 10, "columns": columns})
            refuse_unsafe(policy, rows, policy.person)
        except UsageError as error:
            refusals.append(error.cause)
    offered = {name: settings["role"] for name, settings in (drafted.suggested | drafted.columns).items()}
    quasi = listed(schema, "quasi")
    return Score(
        identifiers_offered=[
            name
            for name in listed(schema, "identifiers") | listed(schema, "person")
            if offered.get(name, "person") != "person"
        ],
        person=next(iter(drafted.having("person")), None),
        quasi_chosen=[name for name in quasi if name in drafted.having("quasi")],
        quasi_suggested=[name for name in quasi if name in drafted.suggested and offered[name] == "quasi"],
        quasi_missed=[name for name in quasi if offered.get(name) != "quasi"],
        sensitive_chosen=drafted.having("sensitive"),
        refusals=refusals,
    )


if __name__ == "__main__":
    for held_out in (False, True):
        scores = {name: score(each) for name, each in SCHEMAS.items() if each.get("held_out", False) == held_out}
        for name, each in scores.items():
            print(name, {key: value for key, value in vars(each).items() if value and "quasi_" not in key})
            print("  missed:", *each.quasi_missed)
        for key in ("quasi_chosen", "quasi_suggested", "quasi_missed"):
            print("Held out:" if held_out else "Seen:", key, sum(len(getattr(each, key)) for each in scores.values()))
