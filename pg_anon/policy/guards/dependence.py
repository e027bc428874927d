"""Finding released columns that give a quasi-identifier back, and so tell the people of one class apart."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np

from pg_anon.columns import ORDERED, TIMES, Array
from pg_anon.policy.guards.agreement import disagreement, neighbours
from pg_anon.policy.sample import MANY_VALUES, Sample

MOST_DISAGREEMENT = 0.1  # This is a share of what chance gives.
COMBINED = {2: 10, 3: 5}  # Pairs are tried among the first 10 quasi-identifiers, and triples among the first 5.
MOST_ERROR = 0.1  # A formula gives a column back if it leaves this share of its standard deviation.
FEWEST_ROWS = 30
ROWS_FOR_EACH_TERM = 5
MOST_NULL_PATTERNS = 6


def giving_back(
    people: Sample, *, quasi: Sequence[str], judged: Mapping[str, str], accepted: Sequence[str] = ()
) -> dict[str, str]:
    """The judged columns that give a quasi-identifier back, each with a clause that says how.

    Args:
        people: A sample with one row for each person.
        quasi: The quasi-identifiers.
        judged: The role of each column that would be released as it is.
        accepted: Further columns that would be released, and that are not judged.
    """
    if not judged or not quasi:
        return {}
    found: dict[str, str] = {}
    for name, how in (
        *_following(people, quasi, judged),
        *_determining(people, quasi, list(judged)),
        *_in_formula(people, quasi, list(judged), accepted),
    ):
        found.setdefault(name, how)
    return {name: found[name] for name in judged if name in found}


def _codes(people: Sample, names: Sequence[str]) -> Array:
    return np.column_stack([people.columns[name].codes for name in names])


def _following(people: Sample, quasi: Sequence[str], judged: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Columns that follow from one quasi-identifier or a few, as a town does from a postcode."""
    known = _codes(people, quasi)
    released = _codes(people, list(judged))
    places = range(len(quasi))
    several = [subset for size, first in COMBINED.items() for subset in combinations(places[:first], size)]
    for subset in [*combinations(places, 1), *several]:
        columns = [known[:, place] for place in subset]
        rest = np.delete(known, subset, axis=1)
        for column in _dependent(columns, released, rest):
            name = list(judged)[column]
            # Several columns together often foretell an outcome. That is for l and max_share to deal with.
            is_outcome = judged[name] == "sensitive" and people.columns[name].distinct < MANY_VALUES
            if len(subset) == 1 or not is_outcome:
                yield name, "follows from " + " and ".join(f'"{quasi[place]}"' for place in subset)


def _determining(people: Sample, quasi: Sequence[str], judged: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Columns that a quasi-identifier follows from, as a postcode does from a street."""
    known = _codes(people, quasi)
    for name in judged:
        codes = people.columns[name].codes
        # One test of all quasi-identifiers at once rules out nearly every column.
        for place in _dependent([codes], known, known[:, :0]):
            if len(_dependent([codes], known[:, [place]], np.delete(known, place, axis=1))):
                yield name, f'gives "{quasi[place]}" away'


def _dependent(columns: list[Array], targets: Array, rest: Array) -> Array:
    """The places of the targets that follow from the columns.

    Pairs must differ in the rest of the quasi-identifiers, if there are any: two copies of a row agree in everything.
    """
    follows = np.zeros(targets.shape[1], bool)
    # Where no two values are equal, as with exact incomes, a band that is cut from them still shows in their order.
    for equal_only in (True, False) if len(columns) == 1 else (True,):
        left, right = neighbours(columns, equal_only=equal_only)
        differ = (rest[left] != rest[right]).any(axis=1) | (rest.shape[1] == 0)
        follows |= disagreement(targets, left[differ], right[differ]) <= MOST_DISAGREEMENT
    return np.flatnonzero(follows)


def _in_formula(
    people: Sample, quasi: Sequence[str], judged: Sequence[str], accepted: Sequence[str]
) -> Iterator[tuple[str, str]]:
    """Columns with which a sum or a product gives a quasi-identifier, as a discharge date less a stay does."""
    is_ordered = {name: column.kind in ORDERED for name, column in people.columns.items()}
    if not any(is_ordered[name] for name in quasi) or not any(is_ordered[name] for name in judged):
        return
    terms = {
        name: _without_strays(people.columns[name].numbers) for name in (*quasi, *judged, *accepted) if is_ordered[name]
    }
    logarithms = {
        name: np.log(numbers)
        for name, numbers in terms.items()
        if people.columns[name].kind not in TIMES and not (numbers <= 0).any()
    }
    for scale in (terms, logarithms):
        for names, table in _complete_tables(scale):
            yield from _solve(names, table, quasi, judged)


def _without_strays(numbers: Array) -> Array:
    """One date in the year 9999 would outweigh all the other rows of a regression."""
    if np.isnan(numbers).all():
        return numbers
    low, high = np.nanquantile(numbers, [0.1, 0.9])
    margin = 10 * (high - low)
    return np.where((numbers >= low - margin) & (numbers <= high + margin), numbers, np.nan)


def _complete_tables(terms: dict[str, Array]) -> Iterator[tuple[list[str], Array]]:
    """Sets of columns, each on the rows where all of them are known. A regression can use no others."""
    known = {name: np.isfinite(numbers) for name, numbers in terms.items()}
    tried: list[list[str]] = []
    for anchor in sorted(known, key=lambda name: -known[name].sum()):
        rows = known[anchor]
        if rows.sum() < FEWEST_ROWS or len(tried) == MOST_NULL_PATTERNS:
            return
        if any(anchor in names for names in tried):
            continue
        names = [name for name in terms if known[name][rows].mean() >= 0.95][: rows.sum() // ROWS_FOR_EACH_TERM]
        tried.append(names)
        table = np.column_stack([terms[name] for name in names])
        table = table[np.isfinite(table).all(axis=1)]
        if len(table) >= max(FEWEST_ROWS, ROWS_FOR_EACH_TERM * len(names)):
            varies = table.min(axis=0) < table.max(axis=0)
            yield [name for name, keep in zip(names, varies, strict=True) if keep], table[:, varies]


def _solve(names: list[str], table: Array, quasi: Sequence[str], judged: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Regress each quasi-identifier on the other columns, with the judged ones and without them.

    The inverse of the correlation matrix holds every such regression: its diagonal is 1 over the variance that is left.
    """
    is_judged = np.array([name in judged for name in names], bool)
    if not is_judged.any() or is_judged.all():
        return
    # The small addition keeps an exact formula from making the matrix singular.
    correlation = np.corrcoef(table, rowvar=False) + 1e-9 * np.eye(len(names))
    inverse = np.linalg.inv(correlation)
    others = np.flatnonzero(~is_judged)
    errors_without = np.diag(np.linalg.inv(correlation[np.ix_(others, others)])) ** -0.5
    for place, error_without in zip(others, errors_without, strict=True):
        error = inverse[place, place] ** -0.5
        if names[place] in quasi and error <= min(MOST_ERROR, error_without / 2):
            culprit = np.argmax(np.abs(inverse[place]) * is_judged)
            yield names[culprit], f'lets a reader work out "{names[place]}"'
