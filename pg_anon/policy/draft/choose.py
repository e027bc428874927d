"""Gives each column a role, or a reason for leaving it out. Whatever is not recognised is left out."""

import math
from datetime import date
from typing import Any

from msgspec import Struct

from pg_anon import limits
from pg_anon.columns import ORDERED
from pg_anon.errors import PrivacyError, UsageError
from pg_anon.hierarchy.kinds import Hierarchy, Prefixes
from pg_anon.policy.draft import vocabulary as names
from pg_anon.policy.draft.profiles import COMPOUND_TYPE, TEXT_KINDS, ColumnProfile
from pg_anon.policy.draft.vocabulary import Concept, ends_in, words
from pg_anon.policy.model import DEFAULT_L

OLDEST_AGE = 90
MOST_SENSITIVE = 2
FEWEST_QUASI, MOST_QUASI = 3, 8
BAND_BITS = 2
LEAST_FILLED = 0.25
NEAR_UNIQUE = 0.5  # different values per filled row
ENOUGH_TO_JUDGE = 20  # in fewer rows, any column can look unique
PROSE_WORDS = 8
LARGEST_CLASS = 4  # times k: how far a sensitive column may force the average class to grow


class Draft(Struct):
    columns: dict[str, dict[str, Any]] = {}  # as in the TOML form
    left_out: dict[str, str] = {}
    hierarchies: dict[str, Hierarchy] = {}
    possible_keys: list[str] = []  # best first; the sample cannot prove them


def draft(profiles: list[ColumnProfile], k: int, l: int | None = None) -> Draft:
    rows = max((column.rows for column in profiles), default=0)
    if rows < k:
        raise PrivacyError(f"The source has {rows} rows, fewer than k = {k}.", "Load more rows, or lower k.")
    result = Draft()
    person = _person(profiles)
    if person:
        note = "identifies a person, who may have several rows: counted for k, never released"
        result.columns[person.name] = {"role": "person", **_missing(person), "note": note}

    recognised = []
    for column in profiles:
        if column is not person:
            concept = names.concept_of(column.name, column.kind)
            reason = _unsafe(column, concept)
            if concept and not reason:
                recognised.append((concept, column))
            else:
                result.left_out[column.name] = reason or _unrecognised(column)

    costs: dict[str, list[float]] = {"quasi": [], "sensitive": []}
    taken: dict[str, str] = {}
    for concept, column in sorted(recognised, key=lambda pair: names.CONCEPTS.index(pair[0])):
        if reason := _useless(column, concept, k, l or DEFAULT_L):
            result.left_out[column.name] = f"{concept.meaning}, but {reason}"
        elif concept.topic in taken:
            result.left_out[column.name] = f'{concept.meaning}, but "{taken[concept.topic]}" covers the same ground'
        elif not _fit(concept.role, [*costs[concept.role], _bits(column, concept)], rows / k):
            result.left_out[column.name] = f"{concept.meaning}, but one more such column would blur the others"
        else:
            costs[concept.role].append(_bits(column, concept))
            taken[concept.topic] = column.name
            result.columns[column.name] = _settings(column, concept, result.hierarchies)

    _check(result, [column.name for concept, column in recognised if concept.role == "sensitive"], l)
    in_order = [column.name for column in profiles]
    return Draft(
        {name: result.columns[name] for name in in_order if name in result.columns},
        {name: result.left_out[name] for name in in_order if name in result.left_out},
        result.hierarchies,
        [column.name for column in sorted(profiles, key=lambda column: not column.unique) if _may_be_key(column)],
    )


def _may_be_key(column: ColumnProfile) -> bool:
    is_named_so = ends_in(names.KEY, words(column.name))
    return (column.unique or is_named_so) and column.distinct == column.sampled


def _check(result: Draft, sensitive: list[str], l: int | None) -> None:
    roles = {settings["role"] for settings in result.columns.values()}
    if "quasi" not in roles:
        raise UsageError(
            "No column was recognised as a usable quasi-identifier, so no policy can be drafted.",
            "Name the columns that an outsider could know in a policy file, under [columns], with lines such as "
            'age = { role = "quasi" }. Then run `pg-anon policy apply FILE.toml`.',
        )
    if (l or 1) > 1 and sensitive and "sensitive" not in roles:
        raise PrivacyError(f'Column "{sensitive[0]}" is {result.left_out[sensitive[0]]}.', "Lower --l, or drop it.")


def _person(profiles: list[ColumnProfile]) -> ColumnProfile | None:
    """The column to count people by, unless each row is known to be a person of its own."""
    usable = [
        (column, words(column.name))
        for column in profiles
        if column.filled and column.type != "boolean" and not names.BOOKKEEPING.search(words(column.name))
    ]
    for pattern in names.PERSON_KEYS:
        for column, phrase in usable:
            if ends_in(pattern, phrase) and (column.in_key or _varied(column) or phrase.endswith(names.KEY_ENDINGS)):
                known_unique = not column.repeats and (column.unique or column.sampled == column.rows)
                return None if known_unique else column
    for column, phrase in usable:
        if ends_in(names.PERSONAL_NUMBER, phrase) and column.repeats and column.filled == column.sampled:
            return column if _varied(column) else None
    return None


def _varied(column: ColumnProfile) -> bool:
    """Tells a key named `member` from a yes/no column of that name."""
    return column.distinct >= min(ENOUGH_TO_JUDGE, column.filled / 2)


def _unsafe(column: ColumnProfile, concept: Concept | None) -> str | None:
    """Why the column could lead back to a person, whatever its name says."""
    if column.unique or column.in_key or ends_in(names.KEY, words(column.name)):
        return "a key, which leads back to a source row"
    if COMPOUND_TYPE.fullmatch(column.type):
        return "a document or list, which could hold anything"
    if concept is names.POSTCODE and column.longest <= len("00000-0000"):
        return None  # only a prefix is released
    if column.has_contacts:
        return "holds what look like contact details or personal numbers"
    if column.mean_words >= PROSE_WORDS:
        return "free text, which could hold anything"
    released_as_is = column.kind in (*TEXT_KINDS, "other") or (concept and concept.role == "sensitive")
    if released_as_is and column.filled >= ENOUGH_TO_JUDGE and column.distinct > NEAR_UNIQUE * column.filled:
        return "most of its values are unique, like an identifier's"
    return None


def _unrecognised(column: ColumnProfile) -> str:
    phrase = words(column.name)
    if ends_in(names.IDENTIFIER, phrase) or any(ends_in(key, phrase) for key in names.PERSON_KEYS):
        return "a name, contact detail or personal number"
    if ends_in(names.FREE_TEXT, phrase):
        return "free text, which could hold anything"
    return "bookkeeping" if names.BOOKKEEPING.search(phrase) else "not recognised"


def _useless(column: ColumnProfile, concept: Concept, k: int, l: int) -> str | None:
    if column.filled < LEAST_FILLED * column.sampled:
        return "mostly empty"
    if concept.role == "sensitive":
        # Every class needs a row from outside the l - 1 commonest values.
        if sum(column.counts[l - 1 :]) * LARGEST_CLASS * k < column.sampled:
            return f"too few of its rows differ to give every class l = {l} values"
    elif concept is names.POSTCODE and column.kind == "integer" and column.has_negatives:
        return "it holds negative numbers, which have no prefixes"
    elif len(f"{column.name}_high".encode()) > limits.NAME_BYTES:
        return "its name is too long to take _low and _high"
    return None


def _bits(column: ColumnProfile, concept: Concept) -> float:
    """What it takes to show the column: a category is shown whole or as *, and anything else in a few bands."""
    entropy = -sum(count * math.log2(count / column.filled) for count in column.counts) / column.filled
    has_bands = concept is names.POSTCODE or column.kind in ORDERED
    return min(entropy, BAND_BITS) if has_bands else entropy


def _fit(role: str, bits: list[float], classes: float) -> bool:
    """Whether there are classes enough to tell apart the combinations of these columns."""
    if role == "sensitive":
        return len(bits) <= MOST_SENSITIVE
    return len(bits) <= FEWEST_QUASI or (len(bits) <= MOST_QUASI and sum(bits) <= math.log2(classes))


def _missing(column: ColumnProfile) -> dict[str, list[str]]:
    return {"missing": column.missing} if column.missing else {}


def _settings(column: ColumnProfile, concept: Concept, hierarchies: dict[str, Hierarchy]) -> dict[str, Any]:
    first_year = date.today().year - OLDEST_AGE + 1  # the first in which nobody born is that old yet
    settings: dict[str, Any] = {}
    match concept:
        case names.BIRTH_DATE:
            settings = {"step": "year", "bottom": date(first_year, 1, 1).isoformat()}
            treatment = f"the year at most, and one band for {OLDEST_AGE} and over"
        case names.BIRTH_YEAR:
            settings, treatment = {"step": 1, "bottom": first_year}, f"one band for {OLDEST_AGE} and over"
        case names.AGE:
            settings, treatment = {"step": 1, "top": OLDEST_AGE}, f"one band for {OLDEST_AGE} and over"
        case names.EVENT_DATE:
            settings, treatment = {"step": "month"}, "the month at most"
        case names.LATITUDE | names.LONGITUDE:
            settings, treatment = {"step": 0.1}, "a tenth of a degree at most"
        case names.POSTCODE:
            name, rule, shown = _postcode_rule(column)
            hierarchies[name] = rule
            settings = {"hierarchy": name, "min_level": rule.lengths.index(shown) + 1}
            treatment = f"the first {shown} characters at most"
        case _:
            treatment = "an outsider could know it" if concept.role == "quasi" else "varied within every class"
    return {"role": concept.role, **settings, **_missing(column), "note": f"{concept.meaning}: {treatment}"}


def _postcode_rule(column: ColumnProfile) -> tuple[str, Prefixes, int]:
    """A name that stands for this rule alone, the rule, and the longest prefix to show."""
    lost_its_zero = column.longest == 4 and "zip" in column.name.lower()
    if column.all_zip_codes and (column.longest >= 5 or lost_its_zero):
        digits: int | None = 5
    else:
        digits = max(column.longest, 3) if column.kind == "integer" else None
    name = f"prefixes_3_2_1_of_{digits}_digits" if digits else "prefixes_3_2_1"
    return name, Prefixes([3, 2, 1], digits), 3 if (digits or column.longest) > 4 else 2
