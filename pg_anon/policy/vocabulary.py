"""What a column's name says about it. The words themselves are in vocabulary.toml."""

import re
import tomllib
import unicodedata
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from pg_anon.columns import NUMBERS, TIMES

TEXT_KINDS = ("text", "citext")
KINDS = {
    "times": TIMES,
    "numbers": NUMBERS,
    "text": TEXT_KINDS,
    "categories": (*TEXT_KINDS, "integer", "other"),
    "anything": (*TEXT_KINDS, *NUMBERS, "other"),
}
SHORTEST_PREFIX = 3  # Anything shorter would find "age" in "stage".
SHORTEST_COMPOUND_HEAD = 7  # A term this long is unlikely to end another word by chance.
WORD = re.compile(r"[\u3400-\u9fff]|[^\W\d_\u3400-\u9fff]+|\d+")  # Each Chinese character is a word.
CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")

Words = tuple[str, ...]


class Concept(NamedTuple):
    """Something that a column can hold, such as an age or a diagnosis."""

    name: str
    meaning: str
    role: Literal["quasi", "sensitive", "survey_weight", "identifier", "free_text"]
    topic: str  # Concepts of one topic, such as an age and a date of birth, say much the same.
    holds: str  # A key of KINDS.
    no_is_harmless: bool


class Match(NamedTuple):
    """The concept that a name stands for, and how many of the name's words that leaves unexplained."""

    concept: Concept
    other_words: int


def plain_words(text: str) -> Words:
    """`Año de nacimiento`, `anoDeNacimiento` and `ANO_DE_NACIMIENTO` all give the same three words."""
    if not text.isascii():
        text = "".join(letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    return tuple(WORD.findall(CAMEL_HUMP.sub(" ", text).casefold()))


def _terms(listed: str) -> frozenset[str]:
    return frozenset("".join(listed.split()).split(",")) - {""}


_FILE = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_PEOPLE = [_terms(listed) for listed in _FILE["words"].pop("people")]
WORDS = {name: _terms(listed) for name, listed in _FILE["words"].items()}
CONCEPTS = {
    name: Concept(
        name, entry["meaning"], entry["role"], entry.get("topic", name), entry["holds"], "no_is_harmless" in entry
    )
    for name, entry in _FILE["concepts"].items()
}
_TERMS = {name: _terms(entry.get("terms", "")) for name, entry in _FILE["concepts"].items()}
_TERMS["contact"] |= WORDS["personal_numbers"]
_ALONE = {name: _terms(entry.get("alone", "")) for name, entry in _FILE["concepts"].items()}
_KEY_MARKS = WORDS["keys"] | WORDS["numbers"] | WORDS["codes"]
_FILLERS = WORDS["fillers"].union(_KEY_MARKS, *_PEOPLE)
_CONCEPT_TERMS = frozenset().union(*_TERMS.values(), *_ALONE.values())
_KNOWN = _CONCEPT_TERMS | _FILLERS | WORDS["person_keys"] | WORDS["bookkeeping"] | WORDS["measures"]


@cache
def words(name: str) -> Words:
    """The words of a column's name, with those that are written together, as in `patientgender`, taken apart."""
    return tuple(part for word in plain_words(name) for part in _known_parts(word) or _compound_parts(word))


def _known_parts(word: str) -> Words:
    """The known words that make up this one, or none."""
    if word in _KNOWN:
        return (word,)
    for cut in range(len(word) - 2, SHORTEST_PREFIX - 1, -1):
        if word[:cut] in _KNOWN and (rest := _known_parts(word[cut:])):
            return (word[:cut], *rest)
    return ()


def _compound_parts(word: str) -> Words:
    """A compound such as `Hauptdiagnose` is about its last part, whatever the first is."""
    for cut in range(1, len(word) - SHORTEST_COMPOUND_HEAD + 1):
        if word[cut:] in _KNOWN:
            return word[:cut], word[cut:]
    return (word,)


def _runs(phrase: Words) -> Iterator[tuple[Words, str, Words]]:
    """Each run of neighbouring words, joined, between the words before it and those after it."""
    for start in range(len(phrase)):
        for end in range(len(phrase), start, -1):
            yield phrase[:start], "".join(phrase[start:end]), phrase[end:]


def _without(terms: frozenset[str], phrase: Words) -> Words:
    for before, run, after in _runs(phrase):
        if run in terms or run.isdigit():
            return before + _without(terms, after)
    return phrase


def _ends_in(terms: frozenset[str], phrase: Words) -> bool:
    return any("".join(phrase[start:]) in terms for start in range(len(phrase)))


def _has(terms: frozenset[str], phrase: Words) -> bool:
    return any(run in terms for _, run, _ in _runs(phrase))


@cache
def match(name: str, kind: str) -> Match | None:
    """Go by the noun that the name is about: `home_city_name` is a city, and `city_mayor_name` is not.

    Args:
        name: The column's name.
        kind: The kind of its values, which tells an age from an age group.
    """
    phrase = words(name)
    if kind in TIMES and is_bookkeeping(name):
        return None
    is_tally = len(phrase) > 1 and phrase[0] in WORDS["tallies"] and kind in NUMBERS
    possible = [
        concept
        for concept in CONCEPTS.values()
        if kind in KINDS[concept.holds] and not (is_tally and concept.role == "sensitive")
    ]
    found = []
    for before, run, after in _runs(phrase):
        if run not in _CONCEPT_TERMS:
            continue
        rest = _without(_FILLERS, after)
        if rest and after[0] not in WORDS["prepositions"] and rest[0] not in WORDS["prepositions"]:
            continue
        other_words = len(_without(_FILLERS, before)) + len(rest)
        for concept in possible:
            if run in _TERMS[concept.name] or (run in _ALONE[concept.name] and not other_words):
                found.append((Match(concept, other_words), run))
    if found:
        return min(found, key=lambda each: (each[0].other_words, _is_bare_name(each[1]), -len(each[1])))[0]
    return Match(CONCEPTS["event_date"], 0) if kind in TIMES else None


def _is_bare_name(term: str) -> bool:
    """A term that is also a filler, such as `address` in `address_city`, yields to any other."""
    return term in _FILLERS


def person_rank(name: str) -> int | None:
    """Where the name is that of a person's key, how likely the rows are to be about that person: 0 is likeliest."""
    phrase = words(name)
    if is_bookkeeping(name):
        return None
    if _ends_in(WORDS["person_keys"], phrase):
        return 0
    core = _without(_KEY_MARKS | {"de", "del", "du", "do", "da", "unique"}, phrase)
    is_marked = _has(_KEY_MARKS, phrase)
    for rank, people in enumerate(_PEOPLE):
        if "".join(core) in people or (is_marked and _ends_in(people, core) and not _has(people, phrase[-1:])):
            return rank
    return len(_PEOPLE) if _ends_in(WORDS["personal_numbers"], phrase) else None


def is_key_name(name: str) -> bool:
    """Is it named like `claim_id`, `id_visita` or `case_no`? OMOP's `concept_id` is a code, and no key."""
    phrase = words(name)
    if not phrase or "concept" in phrase:
        return False
    return _ends_in(WORDS["keys"] | WORDS["numbers"], phrase) or phrase[0] in WORDS["keys"]


def is_bookkeeping(name: str) -> bool:
    """Does it say when or by whom the row was written, and nothing about a person?"""
    return _has(WORDS["bookkeeping"], words(name))


def is_measure(name: str, kind: str) -> bool:
    """Is it named like an amount or a measurement?"""
    found = match(name, kind)
    if is_key_name(name):
        return False
    return _has(WORDS["measures"], words(name)) or (found is not None and found.concept.holds == "numbers")
