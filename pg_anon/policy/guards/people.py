"""Finding the column that shows several rows to be one person's, from its name or from the data."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from pg_anon.columns import TIMES
from pg_anon.policy import vocabulary
from pg_anon.policy.guards.agreement import disagreement, neighbours
from pg_anon.policy.guards.identifiers import has_tokens
from pg_anon.policy.sample import MANY_VALUES, MISSING, Sample, SampledColumn

PERSONAL_TOPICS = ("age", "sex")  # The members of a household or a ward differ in these, and one person's rows do not.
UNRELATED_TO_BIRTHDAY = ("sex", "place", "race")
MOST_DISAGREEMENT = 0.25  # This is a share of what chance gives. It leaves room for birthdays and slips.
ENOUGH_PAIRS = 100
MOST_REDRAWN = 3
LEAST_REPEATED = 0.01  # With a smaller share of rows, the repeats are strays, and a sample would only see them by luck.


def could_be_person_key(name: str, kind: str, type: str) -> bool:
    """Rules out what needs no look at the values."""
    return kind not in (*TIMES, "float") and type != "boolean" and not vocabulary.is_bookkeeping(name)


def is_personal_trait(name: str, kind: str) -> bool:
    """Is the column named like a person's age, date of birth or sex?"""
    found = vocabulary.match(name, kind)
    return found is not None and found.concept.topic in PERSONAL_TOPICS and found.other_words <= 1


def named_person_keys(columns: Iterable[SampledColumn]) -> list[SampledColumn]:
    """The columns that are named like the key of whom the rows are most likely about."""
    ranked = [
        (rank, column)
        for column in columns
        if (rank := vocabulary.person_rank(column.name)) is not None
        and could_be_person_key(column.name, column.kind, column.type)
        and column.filled
        and (column.is_varied or column.in_key or column.foreign or vocabulary.is_key_name(column.name))
    ]
    best = min((rank for rank, _ in ranked), default=None)
    return [column for rank, column in ranked if rank == best]


def repeating_people(sample: Sample, suspects: Sequence[str], quasi: Sequence[str]) -> list[str]:
    """The columns that identify a person who has several rows, with the best one to count people by first.

    Args:
        sample: The suspects and the quasi-identifiers, and any column that gives a person's age or sex.
        suspects: The columns to consider.
        quasi: The columns that an outsider could know, most of which stay the same over one person's rows.
    """
    named = [column.name for column in named_person_keys(sample.columns.values())]
    others = [name for name in suspects if name not in named and _may_group_people(sample.columns[name], sample)]
    others.sort(key=lambda name: not _looks_like_key(sample.columns[name]))

    found = {}
    redraws_left = MOST_REDRAWN
    for name in [*(name for name in named if name in suspects), *others]:
        if sample.columns[name].unique:
            continue
        seen = sample
        if sample.columns[name].filled - sample.columns[name].distinct < ENOUGH_PAIRS and redraws_left:
            seen = sample.by_value(name)
            redraws_left -= 1
        column = seen.columns[name]
        if _repeats(column) and (name in named or _rows_share_traits(seen, column, quasi)):
            # A person has more rows than one of their visits has, so the key with fewer values is the person's.
            is_sparse = column.filled < len(column.cells) / 2
            found[name] = (is_sparse, name not in named, not _looks_like_key(column), sample.columns[name].distinct)
    return sorted(found, key=found.__getitem__)


def rival_keys(names: Iterable[str], person: str) -> list[str]:
    """The columns that are named like a person's key, where the policy's own person column is not."""
    if vocabulary.person_rank(person) is not None:
        return []
    return [name for name in names if vocabulary.person_rank(name) is not None]


def truer_person(sample: Sample, person: str, quasi: Sequence[str]) -> str | None:
    """A person's key that has several values of `person`, as a patient has several visits, or None."""
    for name in rival_keys(sample.columns, person)[:MOST_REDRAWN]:
        seen = sample.by_value(name).one_row_each(person)
        if _repeats(seen.columns[name]) and _rows_share_traits(seen, seen.columns[name], quasi):
            return name
    return None


def repeating_birth_date(sample: Sample, quasi: Sequence[str]) -> str | None:
    """A date of birth whose rows also share a sex and a place far too often to be different people, or None.

    This sees repeated people where a view has left their key out.
    """
    concepts = {name: concept for name in quasi if (concept := sample.columns[name].concept)}
    born = next((name for name, concept in concepts.items() if concept.name == "birth_date"), None)
    traits = [name for name, concept in concepts.items() if concept.topic in UNRELATED_TO_BIRTHDAY]
    if not born or not traits or len({text[5:10] for text in sample.columns[born].counts}) < MANY_VALUES:
        return None
    seen = sample.by_value(born)
    known = seen.columns[born].codes != MISSING
    days = seen.columns[born].codes[known]
    others = [seen.columns[name].codes[known].tolist() for name in traits]
    combinations = len(set(zip(days.tolist(), *others, strict=True)))
    by_chance = len(set(zip(np.random.default_rng(0).permutation(days).tolist(), *others, strict=True)))
    return born if combinations <= 0.75 * by_chance - MANY_VALUES / 2 else None


def _repeats(key: SampledColumn) -> bool:
    return key.filled - key.distinct >= max(1, LEAST_REPEATED * key.filled)


def _looks_like_key(column: SampledColumn) -> bool:
    return (
        column.in_key
        or column.foreign
        or vocabulary.is_key_name(column.name)
        or vocabulary.person_rank(column.name) is not None
        or (column.concept is not None and column.concept.role == "identifier")
        or has_tokens(column)
    )


def _may_group_people(column: SampledColumn, sample: Sample) -> bool:
    if not could_be_person_key(column.name, column.kind, column.type) or column.distinct < MANY_VALUES:
        return False
    if column.concept and column.concept.name not in ("personal_name", "contact"):
        return False
    if _looks_like_key(column):
        return True
    # A code for a stratum of age and sex has few values for the size of its table.
    has_many_values = column.distinct >= min(math.sqrt(sample.source_rows), column.filled / 2)
    return has_many_values and column.kind != "decimal" and not vocabulary.is_measure(column.name, column.kind)


def _rows_share_traits(sample: Sample, key: SampledColumn, quasi: Sequence[str]) -> bool:
    """Do the rows that have the same key also have the same age, sex and so on, far more often than by chance?"""
    pairs = neighbours([key.codes], equal_only=True)
    topics: dict[str, bool] = {}
    for name, trait in sample.columns.items():
        if trait is key or not (name in quasi or is_personal_trait(name, trait.kind)):
            continue
        is_age = trait.concept is not None and trait.concept.name == "age"
        ratio = _distance(trait, *pairs) if is_age else disagreement(trait.codes[:, None], *pairs)[0]
        topic = trait.concept.topic if trait.concept else name
        if not np.isnan(ratio):
            topics[topic] = topics.get(topic, False) or bool(ratio <= MOST_DISAGREEMENT)
    personal = [topics[topic] for topic in PERSONAL_TOPICS if topic in topics]
    agreeing = sum(topics.values())
    if not all(personal):
        return False
    if not _looks_like_key(key):
        return agreeing >= 2 and bool(personal)
    return "age" in topics or (agreeing >= 2 and agreeing >= len(topics) / 2)


def _distance(age: SampledColumn, left: np.ndarray, right: np.ndarray) -> float:
    """How far apart the ages of the pairs are, as a share of what chance gives. People age between their rows."""
    known = np.isfinite(age.numbers[left] + age.numbers[right])
    one, other = age.numbers[left[known]], age.numbers[right[known]]
    by_chance = np.abs(one - np.random.default_rng(0).permutation(other)).sum()
    return np.abs(one - other).sum() / by_chance if len(one) >= 2 * MANY_VALUES and by_chance else math.nan
