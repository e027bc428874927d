"""What a column holds, going by its name and its values, and whether it must never be released."""

import re
from datetime import date

import numpy as np

from pg_anon.policy import vocabulary
from pg_anon.policy.guards.identifiers import why_identifying
from pg_anon.policy.sample import Sample, SampledColumn
from pg_anon.policy.vocabulary import CONCEPTS, Concept

COMPOUND_TYPE = re.compile(r"jsonb?|xml|bytea|tsvector|hstore|point|geometry.*|geography.*|vector.*|.*\[\]")
YEAR = re.compile(r"(19|2[01])\d\d")
LONGEST_POSTCODE = len("00000-0000")
PROSE_WORDS = 8
DAYS_IN_A_YEAR = 365.25
FEWEST_DATES = 20
# Adults' dates of birth lie further back, and further apart, than the dates of nearly any event.
YEARS_BACK = 20
YEARS_APART = 15
SAME_AS_AGE = 0.9  # A date that correlates this well with an age or a year of birth is a date of birth.


def concept_of(column: SampledColumn, sample: Sample) -> Concept | None:
    """What the name says, unless the values show a date to be one of birth, or a "year" to be none."""
    if column.concept is CONCEPTS["event_year"] and column.share(YEAR.fullmatch) < 0.9:
        return None
    if column.concept is CONCEPTS["event_date"] and _are_births(column, sample):
        return CONCEPTS["birth_date"]
    return column.concept


def _are_births(column: SampledColumn, sample: Sample) -> bool:
    days = column.numbers
    known = np.isfinite(days)
    if known.sum() < FEWEST_DATES:
        return False
    ages = [each for each in sample.columns.values() if each.concept and each.concept.name in ("age", "birth_year")]
    if ages:
        return any(_correlation(days, age.numbers) >= SAME_AS_AGE for age in ages)
    early, middle, late = np.quantile(days[known], [0.1, 0.5, 0.9]) / DAYS_IN_A_YEAR + 1970
    return date.today().year - middle >= YEARS_BACK and late - early >= YEARS_APART


def _correlation(one: np.ndarray, other: np.ndarray) -> float:
    known = np.isfinite(one + other)
    if known.sum() < FEWEST_DATES or not (np.ptp(one[known]) and np.ptp(other[known])):
        return 0
    return abs(np.corrcoef(one[known], other[known])[0, 1])


def why_never(column: SampledColumn, concept: Concept | None, people: Sample, person: str | None) -> str | None:
    """Why a draft suggests no role at all for the column, or None.

    Args:
        column: The column to judge.
        concept: What it holds, if that is known.
        people: A sample with one row for each person.
        person: The column that people are counted by.
    """
    if column.unique or column.in_key:
        return "a key, which leads back to a source row"
    if COMPOUND_TYPE.fullmatch(column.type):
        return "a document or list, which could hold anything"
    if concept and concept.role in ("identifier", "free_text") and column.distinct != 2:
        return concept.meaning
    if concept is CONCEPTS["postcode"] and max(map(len, column.counts), default=0) <= LONGEST_POSTCODE:
        return None  # Only a prefix is released.
    if concept and concept.role == "quasi" and concept.holds in ("numbers", "times"):
        return None  # Only ranges are released.
    keys = [name for name, each in people.columns.items() if each.in_key or name == person]
    if reason := why_identifying(people, column.name, keys=keys, person=person):
        return reason
    if column.share(lambda text: text.count(" ") >= PROSE_WORDS) > 0.5:
        return CONCEPTS["free_text"].meaning
    if not concept and vocabulary.is_bookkeeping(column.name):
        return "bookkeeping"
    if not concept and vocabulary.person_rank(column.name) is not None and vocabulary.is_key_name(column.name):
        return "a person's key"
    return None
