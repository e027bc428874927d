"""The rule itself, with no product: no short history of a tiny class names anyone, and each clause is needed."""

from dataclasses import replace

import pytest

from tests.privacy.judge.requirement import Requirement
from tests.privacy.judge.rule import Column, Rule, Shown, Status
from tests.privacy.judge.worlds import Named, News, Reader, every_history

N_IS_HARMLESS = Requirement(harmless=("n",))
KEPT = Column("ward", tuple("xy"), requirement=None)


def diagnosis(values, requirement=N_IS_HARMLESS):
    return Column("diagnosis", tuple(values), requirement)


def first_leak(rule, rows, months):
    """The shortest history that names someone, and what it names. Each row is a string with a letter per column."""
    for story, reader in every_history(rule, [tuple(row) for row in rows], months):
        assert reader.worlds
        if named := reader.named():
            return story, named
    return None


# Each case has its columns, the rows of the first release, and the number of months that follow.
CASES = {
    "two values": ([diagnosis("ab")], ["a", "b"], 4),
    "two values, three rows": ([diagnosis("ab")], ["a", "a", "b"], 2),
    "two values, two cohorts": ([diagnosis("ab")], ["a", "a", "b", "b"], 1),
    "three values": ([diagnosis("abc")], ["a", "b"], 3),
    "four values": ([diagnosis("abcd")], ["a", "b"], 3),
    "five values, three rows": ([diagnosis("abcde")], ["a", "b", "c"], 1),
    "l = 3": ([diagnosis("abcde", Requirement(l=3))], ["a", "b", "c"], 1),
    "yes or no": ([diagnosis("an")], ["a", "n", "n"], 2),
    "harmless, alone": ([diagnosis("abcn")], ["n"], 4),
    "harmless among three": ([diagnosis("abn")], ["a", "n"], 3),
    "harmless among five": ([diagnosis("abcdn")], ["a", "n"], 2),
    "two harmless values": ([diagnosis("abcmn", Requirement(harmless=("m", "n")))], ["n"], 4),
    "two sensitive columns": ([diagnosis("abcd"), Column("test", tuple("xy"), Requirement())], ["ax", "by"], 2),
    "a kept column": ([diagnosis("abcd"), KEPT], ["ax", "by"], 2),
}


@pytest.mark.parametrize("outdated", ["hide", "keep"])
@pytest.mark.parametrize(("columns", "rows", "months"), CASES.values(), ids=CASES)
def test_no_history_names_anyone(columns, rows, months, outdated):
    assert first_leak(Rule(tuple(columns), outdated), rows, months) is None


class EditsSingleRows(Rule):
    def is_cohort(self, rows):
        return len(rows) == 1


class ShowsWhichRowStayed(Rule):
    def after_loss(self, tags, statuses):
        stayed = [tag for tag, status in zip(tags, statuses, strict=True) if status is Status.PRESENT]
        return Shown(frozenset((tag, (None,) * len(self.columns)) for tag in stayed))


class ShowsPartialChanges(Rule):
    def is_wholly_changed(self, last_shown, values):
        return last_shown != values


class ShowsAlikeValues(Rule):
    def accepts(self, column, values, refused_before):
        return True


class IgnoresHowManyValuesThereAre(Rule):
    def refusal_leaves_doubt(self, column, size):
        return True


class ReconsidersRefusals(Rule):
    def accepts(self, column, values, refused_before):
        return super().accepts(column, values, refused_before=False)


@pytest.mark.parametrize("outdated", ["hide", "keep"])
@pytest.mark.parametrize(
    ("leaky", "case", "months_needed"),
    [
        (EditsSingleRows, "two values", 1),
        (ShowsWhichRowStayed, "two values", 1),
        (ShowsPartialChanges, "a kept column", 1),
        (ShowsAlikeValues, "four values", 1),
        (IgnoresHowManyValuesThereAre, "three values", 1),
        (ReconsidersRefusals, "four values", 2),
    ],
)
def test_a_rule_without_one_of_its_clauses_names_someone(leaky, case, months_needed, outdated):
    columns, rows, months = CASES[case]
    story, _ = first_leak(leaky(tuple(columns), outdated), rows, months)
    assert len(story) == months_needed


def test_the_stated_limit_is_real_a_harmless_value_of_two_that_changes_is_known():
    rule = Rule((diagnosis("an"),))
    reader = Reader.of_first_release(rule, {0: ("n",), 1: ("n",)})
    for after in reader.outcomes([News(changed=("diagnosis",)), News()]).values():
        assert not after.named()
        strict = replace(after, rule=Rule((diagnosis("an", Requirement()),)))
        assert Named(person=0, month=1, column="diagnosis", value="a") in strict.named()
