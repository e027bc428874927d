"""A table of admissions that lives for months."""

import random
from dataclasses import dataclass
from datetime import date

import pg_anon
from tests.privacy.judge.requirement import Requirement
from tests.privacy.judge.series import TAG, Series

K = 5
WARDS = {"north": "main", "south": "main", "east": "annex", "west": "annex"}
DIAGNOSES = {"flu": 5, "asthma": 4, "gout": 4, "ulcer": 3, "stroke": 3, "migraine": 3, "anaemia": 2, "lupus": 1}
QUASI = ("age", "ward", "admitted")
KEPT = ("room", "tag")
TYPES = {
    "patient": "int",
    "age": "int",
    "ward": "text",
    "admitted": "date",
    "diagnosis": "text",
    "hiv": "text",
    "room": "text",
}
# A column that is not released says no more than one that is withheld, or labelled "*".
UNRELEASED = dict.fromkeys([*TYPES, "age_low", "age_high", "admitted_low", "admitted_high"]) | dict.fromkeys(QUASI, "*")


@dataclass(frozen=True)
class Terms:
    """What the reader knows of the policy. `sensitive` maps columns to their Requirement."""

    sensitive: dict
    k: int = K
    outdated: str = "hide"
    labels_may_widen: bool = True


class Hospital(Series):
    """`sensitive` maps "diagnosis", "hiv" or both to a Requirement.

    `settings` adds to the policy of some columns, and `without` names those that the first policy leaves out.
    """

    def __init__(self, db, sensitive=None, *, people=False, hiv_share=0.15, settings=None, without=(), **policy):
        self.terms = Terms(
            sensitive or {"diagnosis": Requirement()},
            k=policy.setdefault("k", K),
            outdated=policy.get("outdated", "hide"),
            labels_may_widen=policy.get("method") != "full-domain",
        )
        self.people = people
        self.hiv_share = hiv_share
        self.random = random.Random(0)
        self.month = 0
        self.last_tag = 0
        self.departed = {}

        columns = {name: {"role": "quasi"} for name in QUASI} | {"room": TAG}
        columns["ward"]["hierarchy"] = "wards"
        columns |= {name: requirement.settings() for name, requirement in self.terms.sensitive.items()}
        if people:
            columns["patient"] = {"role": "person"}
        for name, more in (settings or {}).items():
            columns[name] |= more
        pg_anon.save_hierarchy(db.dsn, "wards", pg_anon.Tree(list(WARDS.items())))
        self.columns = columns
        super().__init__(db, TYPES, {name: rule for name, rule in columns.items() if name not in without}, **policy)

    def as_first_named(self, row):
        renamed = {
            rule["renamed_from"]: row[name]
            for name, rule in self.policy["columns"].items()
            if "renamed_from" in rule and name in row
        }
        return UNRELEASED | row | renamed

    def draw(self, column):
        match column:
            case "age":
                return self.random.randrange(20, 80)
            case "ward":
                return self.random.choice(list(WARDS))
            case "admitted":
                return date(2024 + self.month // 12, 1 + self.month % 12, self.random.randint(1, 28))
            case "diagnosis":
                return self.random.choices(list(DIAGNOSES), list(DIAGNOSES.values()))[0]
            case "hiv":
                return "yes" if self.random.random() < self.hiv_share else "no"
            case "room":
                return self.random.choice("ABC")
        raise ValueError(column)

    def admit(self, count=1, **fixed):
        """Add rows, each of a new patient unless `fixed` names one."""
        for _ in range(count):
            self.last_tag += 1
            drawn = {column: self.draw(column) for column in TYPES if column != "patient"}
            self.rows[self.last_tag] = {"patient": self.last_tag} | drawn | fixed

    def readmit(self, tag, *, chronic):
        """Add another row of this row's patient. A chronic patient has the same diagnosis again."""
        same = ("patient", "age", "diagnosis") if chronic else ("patient", "age")
        self.admit(**{column: self.rows[tag][column] for column in same})

    def some(self, count):
        return self.random.sample(sorted(self.rows), count)

    def change(self, tag, *columns):
        for column in columns:
            old = self.rows[tag][column]
            while self.rows[tag][column] == old:
                self.rows[tag][column] = self.draw(column)

    def delete(self, tags):
        for tag in tags:
            self.departed[tag] = self.rows.pop(tag)

    def bring_back(self, tag):
        self.rows[tag] = self.departed.pop(tag)

    def rows_of(self, patient):
        return [tag for tag, row in self.rows.items() if row["patient"] == patient]


def labels(shown):
    return tuple(shown[column] for column in QUASI)


def fits(shown, row):
    """Whether a released row's labels are true of a source row."""
    return (
        shown["ward"] in (row["ward"], WARDS[row["ward"]], "*")
        and within_bounds(shown, row, "age")
        and within_bounds(shown, row, "admitted")
    )


def within_bounds(shown, row, column):
    low, high = shown[f"{column}_low"], shown[f"{column}_high"]
    return (low is None or low <= row[column]) and (high is None or row[column] <= high)
