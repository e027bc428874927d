"""Real releases of many small classes, read by someone who tries every possible world."""

import random
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import pytest

from tests.privacy.judge.requirement import Requirement
from tests.privacy.judge.rule import Column, Rule, Status
from tests.privacy.judge.series import TAG, Month, Series
from tests.privacy.judge.worlds import News, Reader

CLASSES = 80
MONTHS = 4
# Each change multiplies the number of worlds, so a ward of each size sees only so many.
MOST_CHANGES = {2: 5, 3: 3, 4: 2}
N_IS_HARMLESS = Requirement(harmless=("n",))
TABLES = {
    "three values and a kept column": (
        Column("diagnosis", tuple("abc"), Requirement()),
        Column("room", tuple("xyz"), None),
    ),
    "four values": (Column("diagnosis", tuple("abcd"), Requirement()),),
    "two values": (Column("diagnosis", tuple("ab"), Requirement()),),
    "two values and a harmless one": (Column("diagnosis", tuple("abn"), N_IS_HARMLESS),),
    "two columns": (Column("diagnosis", tuple("abcdn"), N_IS_HARMLESS), Column("test", tuple("wxyz"), Requirement())),
}


class SmallClasses:
    """A series in which each ward is a class of two to four people, to whom a lot happens."""

    def __init__(self, db, rule):
        self.rule = rule
        self.random = random.Random(0)
        self.series = Series(
            db,
            {"ward": "text"} | {column.name: "text" for column in rule.columns},
            {"ward": {"role": "quasi"}}
            | {column.name: column.requirement.settings() if column.requirement else TAG for column in rule.columns},
            k=2,
            outdated=rule.outdated,
        )
        self.wards = []
        self.changes = Counter()
        self.first_rows = {}
        for _ in range(CLASSES):
            self.wards.append(self._add_ward(self._diverse_rows(self.random.choice([2, 2, 2, 3, 3, 4]))))
        # Nothing happens in this ward, so every release shows every value, as the reader's model assumes.
        self._add_ward([[column.values[row % len(column.values)] for column in rule.columns] for row in range(6)])
        self.latest_rows = dict(self.first_rows)

    def live(self):
        self.series.publish()
        for month in range(MONTHS):
            for tags in self.wards:
                self._change(tags)
            self.series.publish()
            if month == 1:
                for tags in self.random.sample(self.wards, 4):
                    self.series.erase(tags[:1], key=tags[0])
        assert self.series.verify().passed
        return self.series.months

    def _diverse_rows(self, size):
        while True:
            rows = [[self.random.choice(column.values) for column in self.rule.columns] for _ in range(size)]
            if self.rule.is_cohort(rows):
                return rows

    def _add_ward(self, rows):
        tags = list(range(len(self.first_rows), len(self.first_rows) + len(rows)))
        for tag, row in zip(tags, rows, strict=True):
            values = {column.name: value for column, value in zip(self.rule.columns, row, strict=True)}
            self.first_rows[tag] = self.series.rows[tag] = {"ward": f"ward {tags[0]}"} | values
        return tags

    def _change(self, ward):
        event = self.random.choice(["one changes", "all change", "all change", "leave", "return", "restore"])
        column = self.random.choice(self.rule.columns)
        tags = [tag for tag in ward if tag not in self.series.erased]
        present = [tag for tag in tags if tag in self.series.rows]
        rows = {}
        match event:
            case "one changes" | "all change":
                for tag in self._some(present, most=1 if event == "one changes" else 3):
                    others = [value for value in column.values if value != self.latest_rows[tag][column.name]]
                    rows[tag] = self.latest_rows[tag] | {column.name: self.random.choice(others)}
            case "leave":
                for tag in self._some(present, most=self.random.choice([1, 1, 2])):
                    del self.series.rows[tag]
            case "return":
                rows = {tag: self.latest_rows[tag] for tag in self._some(tags, most=3)}
            case "restore":
                rows = {tag: self.first_rows[tag] for tag in tags}
        changes = sum(row[name] != self.latest_rows[tag][name] for tag, row in rows.items() for name in row)
        if self.changes[ward[0]] + changes <= MOST_CHANGES[len(ward)]:
            self.changes[ward[0]] += changes
            self.series.rows |= rows
            self.latest_rows |= rows

    def _some(self, tags, most):
        return self.random.sample(tags, min(most, len(tags)))


def news_of(tag, months, columns):
    """What the reader knows of a person in the last of these months."""
    if tag not in months[-1].source:
        return News(Status.ERASED if tag in months[-1].erased else Status.ABSENT)
    *_, before, now = (month.source[tag] for month in months if tag in month.source)
    return News(changed=tuple(column.name for column in columns if before[column.name] != now[column.name]))


def read_class(rule, tags, months):
    """What the reader believes after the last release, or None if the rule cannot have produced the releases.

    Rows that are NULL in every column cannot be told from those of other wards once classes merge, so the reader
    allows any number of them. The simulations count them.
    """
    seen = [
        {tag: tuple(row[column.name] for column in rule.columns) for tag, row in month.tagged.items() if tag in tags}
        for month in months
    ]
    if seen[0].keys() != set(tags):
        return None
    reader = Reader.of_first_release(rule, seen[0])
    for month in range(1, len(months)):
        outcomes = reader.outcomes([news_of(tag, months[: month + 1], rule.columns) for tag in tags])
        fitting = [after for shown, after in outcomes.items() if dict(shown.rows) == seen[month]]
        reader = Reader(rule, [world for after in fitting for world in after.worlds])
    truth = [{tag: month.source[tag] for tag in tags if tag in month.source} for month in months]
    return reader if any(is_real(world, rule, tags, truth) for world in reader.worlds) else None


def is_real(world, rule, tags, truth):
    return all(
        values == tuple(source[tag][column.name] for column in rule.columns)
        for people, source in zip(world.history, truth, strict=True)
        for tag, values in zip(tags, people, strict=True)
        if tag in source
    )


def transitions(months, column):
    """How often a row's value was withheld, shown again and replaced."""
    found = Counter()
    for tag in months[0].tagged:
        shown = [month.tagged.get(tag, {}).get(column) for month in months]
        last = shown[0]
        for before, now in pairwise(shown):
            found["withheld"] += before is not None and now is None
            found["shown again"] += before is None and now == last
            found["replaced"] += now not in (None, last)
            last = now or last
    return +found


@pytest.mark.parametrize(
    ("columns", "outdated"),
    [
        *(
            pytest.param(TABLES[name], outdated, id=f"{name}-{outdated}")
            for name in TABLES
            for outdated in ("hide", "keep")
        ),
        pytest.param((Column("diagnosis", tuple("an"), N_IS_HARMLESS),), "keep", id="yes or no-keep"),
    ],
)
def test_releases_follow_the_rule_and_leave_everyone_two_possible_values(db, columns, outdated):
    rule = Rule(columns, outdated)
    table = SmallClasses(db, rule)
    months = table.live()
    for tags in table.wards:
        story = "\n".join(str([(month.source.get(tag), month.tagged.get(tag)) for tag in tags]) for month in months)
        reader = read_class(rule, tags, months)
        assert reader, f"The rule cannot produce these (source, release) rows:\n{story}"
        assert not reader.named(), story
    expected = {"withheld"}
    if outdated == "hide":
        expected.add("shown again")
    if len(columns[0].values) >= 4:
        expected.add("replaced")
    assert transitions(months, "diagnosis").keys() >= expected


def test_the_reader_rejects_releases_that_break_the_rule():
    rule = Rule((Column("diagnosis", tuple("abc"), Requirement()),))
    rows = {1: {"tag": 1, "diagnosis": "a"}, 2: {"tag": 2, "diagnosis": "b"}}
    first = Month(rows, list(rows.values()))
    changed = {"diagnosis": "c"}
    withheld = {"diagnosis": None}

    def fits(source, release, rule=rule):
        return read_class(rule, [1, 2], [first, first.edited(source, release)]) is not None

    assert fits({1: changed}, {1: withheld, 2: withheld})
    assert not fits({1: changed}, {1: changed})
    assert not fits({1: changed}, {1: withheld})
    assert not fits({1: changed}, {})
    assert fits({1: changed}, {}, replace(rule, outdated="keep"))
    assert not fits({1: changed, 2: changed}, {1: changed, 2: changed})
    assert fits({1: None}, {1: None, 2: None})
    assert not fits({1: None}, {1: None})
    assert not fits({1: None}, {1: None, 2: withheld})
