"""Chooses the columns of a draft. Each of the others gets a reason and, unless it identifies, a suggested role."""

import math

from msgspec import Struct

from pg_anon import limits
from pg_anon.columns import ORDERED
from pg_anon.errors import PrivacyError, UsageError
from pg_anon.hierarchy.kinds import Hierarchy
from pg_anon.policy import vocabulary
from pg_anon.policy.draft.recognise import concept_of, why_never
from pg_anon.policy.draft.settings import Settings, drafted_hierarchies, harmless_values, missing_of, settings_for
from pg_anon.policy.guards.dependence import giving_back
from pg_anon.policy.guards.people import named_person_keys, repeating_people
from pg_anon.policy.model import DEFAULT_K, DEFAULT_L
from pg_anon.policy.sample import Sample, SampledColumn
from pg_anon.policy.vocabulary import CONCEPTS, Concept

MOST_SENSITIVE = 2
FEWEST_QUASI = 3
MOST_QUASI = 8
BAND_BITS = 2
LEAST_FILLED = 0.25
LARGEST_CLASS = 4 * DEFAULT_K  # A sensitive column may force the average class to grow this far.


class Draft(Struct):
    """Each column of the source is either in `columns` or in `left_out`."""

    columns: dict[str, Settings] = {}
    left_out: dict[str, str] = {}  # The reason for each.
    suggested: dict[str, Settings] = {}  # For the columns that are left out, and that a reviewer may want.
    possible_keys: list[str] = []  # The best comes first. A sample cannot prove them.

    @property
    def hierarchies(self) -> dict[str, Hierarchy]:
        """Those that the chosen columns name."""
        return drafted_hierarchies(settings.get("hierarchy") for settings in self.columns.values())

    def having(self, role: str) -> list[str]:
        return [name for name, settings in self.columns.items() if settings["role"] == role]

    def suggest(self, name: str, settings: Settings, reason: str) -> None:
        self.columns.pop(name, None)
        self.left_out[name] = reason
        self.suggested[name] = {key: value for key, value in settings.items() if key != "note"}


def draft(sample: Sample, l: int | None = None) -> Draft:
    """The draft does not depend on k, so that every k of a plan is tried on the draft that `publish` would make.

    Args:
        sample: All columns of the source.
        l: The l that the sensitive columns must allow, where the user has asked for one.
    """
    concepts = {name: concept_of(column, sample) for name, column in sample.columns.items()}
    result = _draft_with(sample, concepts, None, l)
    # The guards look for people among the columns that are not quasi-identifiers, so those are chosen first.
    if person := _person(sample, result.having("quasi")):
        result = _draft_with(sample, concepts, person, l)

    by_constraint = sorted(sample.columns.values(), key=lambda column: not column.unique)
    return Draft(
        columns={name: result.columns[name] for name in sample.columns if name in result.columns},
        left_out={name: result.left_out[name] for name in sample.columns if name in result.left_out},
        suggested=result.suggested,
        possible_keys=[column.name for column in by_constraint if _may_be_key(column)],
    )


def _draft_with(sample: Sample, concepts: dict[str, Concept | None], person: str | None, l: int | None) -> Draft:
    result = Draft()
    people = sample.one_row_each(person)
    recognised = []
    for name, column in sample.columns.items():
        concept = concepts[name]
        if name == person:
            note = "identifies a person, who may have several rows: counted for k, never released"
            result.columns[name] = {"role": "person", **missing_of(column), "note": note}
        elif reason := why_never(column, concept, people, person):
            result.left_out[name] = reason
        elif concept and concept.role == "survey_weight":
            result.suggest(name, settings_for(column, concept), concept.meaning)
        elif concept and concept.role in ("quasi", "sensitive"):
            recognised.append((concept, column))
        else:
            result.suggest(name, {"role": "keep"}, "not recognised" if column.distinct > 1 else "it hardly varies")

    recognised.sort(key=lambda pair: _preference(*pair))
    _choose(result, [pair for pair in recognised if pair[0].role == "quasi"], people, l)
    _choose(result, [pair for pair in recognised if pair[0].role == "sensitive"], people, l)
    _make_suggestions_safe(result, people)
    return result


def _preference(concept: Concept, column: SampledColumn) -> tuple[int, bool, int, bool]:
    """Among the columns of one concept, a name beats a guess, a plain name a long one, and text a numeric code."""
    named = vocabulary.match(column.name, column.kind)
    assert named
    is_code = column.kind == "integer" and concept.holds == "categories"
    return list(CONCEPTS).index(concept.name), named.concept is not concept, named.other_words, is_code


def _choose(result: Draft, candidates: list[tuple[Concept, SampledColumn]], people: Sample, l: int | None) -> None:
    """Take one column for each topic, for as long as there is room. The candidates have one role."""
    sensitive = {column.name: concept.role for concept, column in candidates if concept.role == "sensitive"}
    revealing = giving_back(people, quasi=result.having("quasi"), judged=sensitive)
    taken: dict[str, str] = {}
    bits: list[float] = []
    for concept, column in candidates:
        settings = settings_for(column, concept)
        reason = _why_useless(column, concept, l or DEFAULT_L)
        if not reason and column.name in revealing:
            reason = f"it {revealing[column.name]}"
        if not reason and concept.topic in taken:
            reason = f'"{taken[concept.topic]}" covers the same ground'
        if not reason and not _has_room(concept.role, [*bits, _bits(column, concept)], people.source_rows):
            reason = "one more such column would blur the others"
        if reason:
            result.suggest(column.name, settings, f"{concept.meaning}, but {reason}")
        else:
            bits.append(_bits(column, concept))
            taken[concept.topic] = column.name
            result.columns[column.name] = settings


def _make_suggestions_safe(result: Draft, people: Sample) -> None:
    """A column that would give a quasi-identifier back is suggested as one, so that the guards accept the lines."""
    while True:
        roles = {name: settings["role"] for name, settings in result.suggested.items()}
        quasi = result.having("quasi") + [name for name, role in roles.items() if role == "quasi"]
        judged = {name: role for name, role in roles.items() if role in ("keep", "sensitive")}
        revealing = giving_back(people, quasi=quasi, judged=judged, accepted=result.having("sensitive"))
        if not revealing:
            return
        for name, how in revealing.items():
            result.suggest(name, {"role": "quasi", **missing_of(people.columns[name])}, f"it {how}")


def _person(sample: Sample, quasi: list[str]) -> str | None:
    """The column to count people by, unless each row is known to be a person of its own."""
    if repeating := repeating_people(sample, [name for name in sample.columns if name not in quasi], quasi):
        return repeating[0]
    for column in named_person_keys(sample.columns.values()):
        # Counting by a key that never repeats costs nothing, and a sample cannot show that it never does.
        may_repeat = column.equal_pairs or (sample.fraction < 1 and not column.unique)
        if may_repeat and column.filled == len(column.cells):
            return column.name
    return None


def _may_be_key(column: SampledColumn) -> bool:
    return (column.unique or vocabulary.is_key_name(column.name)) and column.distinct == len(column.cells)


def refuse_if_useless(result: Draft, sample: Sample, k: int, l: int | None) -> None:
    """Raise an error if the draft of this sample cannot be published at the k and l that the user asked for."""
    if sample.source_rows < k:
        raise PrivacyError(
            f"The source has {sample.source_rows} rows, fewer than k = {k}.", "Load more rows, or lower k."
        )
    if not result.having("quasi"):
        raise UsageError(
            "No column was recognised as a usable quasi-identifier, so no policy can be drafted.",
            "Name the columns that an outsider could know in a policy file, under [columns], with lines such as "
            'age = { role = "quasi" }. Then run `pg-anon policy apply FILE.toml`.',
        )
    sensitive = [name for name, settings in result.suggested.items() if settings["role"] == "sensitive"]
    if (l or 1) > 1 and sensitive and not result.having("sensitive"):
        raise PrivacyError(f'Column "{sensitive[0]}" is {result.left_out[sensitive[0]]}.', "Lower --l, or drop it.")


def _why_useless(column: SampledColumn, concept: Concept, l: int) -> str | None:
    if not column.filled or column.filled < LEAST_FILLED * len(column.cells):
        return "mostly empty"
    if concept.role == "sensitive":
        # Every class needs a row from outside the l - 1 commonest values, unless it holds only harmless ones.
        uncommon = sum(sorted(column.counts.values(), reverse=True)[l - 1 :])
        if not uncommon or (uncommon * LARGEST_CLASS < len(column.cells) and not harmless_values(column, concept)):
            return f"too few of its rows differ to give every class l = {l} values"
    if column.distinct < 2:
        return "it hardly varies"
    if concept.name == "postcode" and column.kind == "integer" and (column.numbers < 0).any():
        return "it holds negative numbers, which have no prefixes"
    if concept.role == "quasi" and len(f"{column.name}_high".encode()) > limits.NAME_BYTES:
        return "its name is too long to take _low and _high"
    return None


def _bits(column: SampledColumn, concept: Concept) -> float:
    """What it takes to show the column: a category is shown whole or as *, and anything else in a few bands."""
    entropy = -sum(count * math.log2(count / column.filled) for count in column.counts.values()) / column.filled
    has_bands = concept.name == "postcode" or column.kind in ORDERED
    return min(entropy, BAND_BITS) if has_bands else entropy


def _has_room(role: str, bits: list[float], rows: int) -> bool:
    """Whether there are classes enough to tell apart the combinations of these columns."""
    if role == "sensitive":
        return len(bits) <= MOST_SENSITIVE
    return len(bits) <= FEWEST_QUASI or (len(bits) <= MOST_QUASI and sum(bits) <= math.log2(rows / DEFAULT_K))
