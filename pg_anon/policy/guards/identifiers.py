"""Telling names, contact details, keys and tokens from measurements, amounts, codes and flags."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from pg_anon.columns import TIMES
from pg_anon.policy import vocabulary
from pg_anon.policy.sample import MANY_VALUES, Sample, SampledColumn
from pg_anon.policy.vocabulary import WORDS, plain_words

CONTACT = re.compile(
    r"""\w@[\w-]+\.[^\W\d]                                    # An e-mail address.
    | \(\d{2,4}\)\ ?\d{3,5}[ -]?\d{4} | \+\d{1,3}[ -]\d([ -]?\d){7}  # A telephone number.
    | (?<![\d-])\d{3}[-.]\d{2,3}[-.]\d{4}(?![\d-])             # The same, or a US social security number.
    | \b\d{3}\.\d{3}\.\d{3}-\d\d\b                             # A Brazilian taxpayer's number.""",
    re.VERBOSE,
)
# A hash or a UUID, or any long run of letters and digits that changes often between the two.
TOKEN = re.compile(r"(?=[\d-]*[a-f])[\da-f-]{16}|(?=[^\W_]{16})(\d+[a-z]+){3}", re.IGNORECASE)
WHOLE_NUMBER = re.compile(r"-?\d+")
MEASUREMENT = re.compile(
    r"""[-+<>=$€£¥ ]* (\d{1,3}([,. ]\d{3}){1,2}|\d+) ([.,]\d+)? (e[-+]?\d+)? (/\d{1,3})? (\ ?[%€]|\ [^\W\d][\w/]{0,6})?
    | (\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}) ([ T][\d:.+Z-]+)? | (-?\d+\ (year|mon|day)s?\ ?)* (-?\d+:[\d:.+-]+)?""",
    re.VERBOSE,
)
CODE = re.compile(r"\S*\d\S*")
PACKED_DATE = re.compile(r"(19|20)\d\d[01]\d[0-3]\d")
ADDRESS_TYPES = ("inet", "macaddr", "macaddr8")

FEWEST_ROWS = 20  # In fewer, any column can look unique.
MANY_ROWS = 100
SURPRISING_PAIRS = 10  # Where chance gives this many equal pairs, it gives none once in 22,000 times.
FEW_COMPANIONS = 5
LONGEST_CODE = 8
MOST_CODES = 10**7
LONGEST_AMOUNT = 13  # digits
SHORTEST_PERSONAL_NUMBER = 8  # digits


def why_identifying(
    people: Sample, name: str, *, keys: Iterable[str] = (), person: str | None = None, trust_name: bool = True
) -> str | None:
    """What the column holds that could lead back to a person, or None.

    Args:
        people: A sample with one row for each person.
        name: The column to judge.
        keys: The columns that are known to identify a row or a person.
        person: The column by which the sample was cut to one row for each person.
        trust_name: False where the values are coarsened, and so are no longer what the name says.
    """
    column = people.columns[name]
    if not column.filled or column.type == "boolean":
        return None
    if trust_name and (reason := _by_name(column, people)):
        return reason
    if any(_is_copy(column, people.columns[key]) for key in keys if key != name):
        return "a copy of a key"
    if column.kind in (*TIMES, "float"):
        return None
    if column.kind == "integer" or column.share(WHOLE_NUMBER.fullmatch) == 1:
        return _among_whole_numbers(people, column, person)
    return None if column.kind == "decimal" else _among_texts(people, column, person)


def _by_name(column: SampledColumn, people: Sample) -> str | None:
    concept = column.concept
    if not column.is_varied:
        return None
    if concept and (concept.role == "identifier" or concept.name == "birth_date"):
        return concept.meaning
    if column.kind in (*TIMES, "float"):
        return None
    if vocabulary.person_rank(column.name) is not None:
        return "a person's key"
    # A key such as `ward_id` is a code, since many people share each value.
    is_key = (vocabulary.is_key_name(column.name) or column.foreign) and _companions(column, people) < FEW_COMPANIONS
    return "a key" if is_key and not concept and column.filled >= FEWEST_ROWS else None


def _is_copy(column: SampledColumn, key: SampledColumn) -> bool:
    """A part of a key that has few values, such as a year, identifies nothing by itself."""
    if not key.is_varied or key.distinct <= key.filled / 2:
        return False
    return sum(one == other and one is not None for one, other in zip(column.cells, key.cells, strict=True)) > (
        0.9 * column.filled
    )


def _among_whole_numbers(people: Sample, column: SampledColumn, person: str | None) -> str | None:
    """Amounts vary in length, and two are equal as often as chance has it. Numbers that were handed out do neither."""
    numbers = column.numbers[np.isfinite(column.numbers)]
    if len(numbers) < FEWEST_ROWS or column.distinct < column.filled / FEW_COMPANIONS:
        return None
    # The middle of the range is used, so that one stray value does not hide how closely the rest are packed.
    low, high = np.quantile(numbers, [0.1, 0.9])
    possible = (high - low + 1) / 0.8
    is_measure = vocabulary.is_measure(column.name, "integer")
    is_packed = possible <= 2 * column.filled / people.fraction
    if (is_packed or not is_measure) and _repeats_too_seldom(people, column, person, possible):
        return "a serial number"
    if is_measure or _companions(column, people) >= FEW_COMPANIONS or column.share(PACKED_DATE.fullmatch) > 0.9:
        return None
    shortest, longest = (len(str(int(abs(number)))) for number in np.quantile(numbers, [0.02, 0.98]))
    is_long = max(shortest, longest) > LONGEST_AMOUNT or shortest == longest >= SHORTEST_PERSONAL_NUMBER
    is_padded = column.share(lambda text: text.startswith("0")) > 0.05 and longest > 5
    # A short list can have few rows for each of its long codes, so there nearly all values must differ.
    differ = column.distinct >= 0.98 * column.filled or column.distinct >= MANY_ROWS
    return "long numbers that few people share" if (is_long or is_padded) and differ else None


def _companions(column: SampledColumn, people: Sample) -> float:
    """How many others in the whole source share the average person's value."""
    return 2 * column.equal_pairs / column.filled / people.fraction


def _repeats_too_seldom(people: Sample, column: SampledColumn, person: str | None, possible: float) -> bool:
    """Are far fewer values equal than chance would make among so few possible ones?"""
    if _are_too_few(column, possible):
        return True
    # A thin sample of a large table has few equal pairs anyway. It is worth another only if the values lie close.
    is_thin = people.fraction < 1 and column.equal_pairs < SURPRISING_PAIRS / 2
    if not is_thin or possible > 10 * column.filled / people.fraction:
        return False
    closer = people.by_value(column.name).one_row_each(person)
    return _are_too_few(closer.columns[column.name], possible * closer.fraction)


def _are_too_few(column: SampledColumn, possible: float) -> bool:
    """Values that are drawn evenly give the fewest equal pairs that chance can, so any other spread passes too."""
    by_chance = column.filled**2 / 2 / possible
    return column.equal_pairs <= (by_chance - SURPRISING_PAIRS) / 4


def _among_texts(people: Sample, column: SampledColumn, person: str | None) -> str | None:
    if any(map(CONTACT.search, column.counts)) or (column.type in ADDRESS_TYPES and column.is_varied):
        return "contact details or personal numbers"
    if has_tokens(column):
        return "keys or tokens"
    if _has_personal_names(column):
        return "people's names"
    unique_share = column.distinct / column.filled
    if column.filled < FEWEST_ROWS or unique_share <= (0.5 if column.filled >= MANY_ROWS else 0.9):
        return None
    if column.share(MEASUREMENT.fullmatch) > 0.9:
        return None
    if column.share(CODE.fullmatch) < 0.9:
        return "text that differs for most people, as names and notes do"
    possible = _possible_codes(column.counts)
    is_long = possible > MOST_CODES or column.share(lambda text: len(text) > LONGEST_CODE) > 0.5
    if (is_long and unique_share >= 0.98) or _repeats_too_seldom(people, column, person, possible):
        return "keys or tokens"
    return None


def has_tokens(column: SampledColumn) -> bool:
    """Are its values hashes, UUIDs or the like?"""
    return column.is_varied and column.share(TOKEN.search) > 0.5


def _has_personal_names(column: SampledColumn) -> bool:
    """A tenth of any list of people has one of the commonest names, and hardly any other list does."""
    if column.distinct < MANY_VALUES:
        return False
    common = {text: found for text in column.counts if (found := _common_name(text))}
    return len(set(common.values())) >= 5 and column.share(common.get) >= 0.1


def _common_name(text: str) -> str | None:
    parts = plain_words(text)
    if not 0 < len(parts) <= 4 or WORDS["saints"].intersection(parts):
        return None
    if parts[0] in WORDS["chinese_surnames"] and len(parts) <= 3:
        return parts[0]
    return next((part for part in parts if part in WORDS["given_names"]), None)


def _possible_codes(codes: Iterable[str]) -> float:
    """How many codes could be spelt with the characters that occur at each position."""
    by_length = defaultdict(list)
    for code in codes:
        by_length[len(code)].append(code)
    return sum(
        math.prod(float(len(set(characters))) for characters in zip(*alike, strict=True))
        for alike in by_length.values()
    )
