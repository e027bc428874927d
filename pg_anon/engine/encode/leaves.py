"""Matching a column's values to the leaves of a hierarchy, however either side spells them."""

import re
import unicodedata
from collections.abc import Callable, Sequence

from pg_anon.columns import TIMES, Kind
from pg_anon.engine.encode.numeric import parse_number
from pg_anon.hierarchy.spelling import BOOLEANS

# 1,5 and 1 200 and 1.200 are different numbers in different countries.
LOCAL_NUMBER = re.compile(
    r"[-+\u2212]?\d+([.,\s'\u2019]\d+)*[,\s'\u2019]\d+(\.\d+)?|[-+]?[1-9]\d{0,2}(\.\d{3})+|\u2212\d.*"
)


def match_texts(values: Sequence[str], leaves: Sequence[str], fold: Callable[[str], str]) -> list[int | None]:
    """The place of each value's leaf, or None.

    A value takes the leaf that is spelt as it is. Failing that, it takes one that differs only in the spaces around it
    or in how its accents are encoded, or that is another spelling of the same boolean.

    Args:
        values: The column's distinct values.
        leaves: The hierarchy's.
        fold: Makes the texts equal that the column's type takes for equal.
    """
    exact = {fold(leaf): place for place, leaf in enumerate(leaves)}
    places = [exact.get(fold(value)) for value in values]
    if None not in places:
        return places
    is_boolean = set(values) <= BOOLEANS.keys()

    def plain(text: str) -> str:
        text = unicodedata.normalize("NFC", text.strip())
        if is_boolean:
            return next((value for value, words in BOOLEANS.items() if text.lower() in words), text)
        return fold(text)

    loose = {plain(leaf): place for place, leaf in reversed(list(enumerate(leaves)))}
    return [loose.get(plain(value)) if place is None else place for value, place in zip(values, places, strict=True)]


def ambiguous_leaf(leaves: Sequence[str], kind: Kind) -> str | None:
    """A leaf that is a number or a date in some country's spelling, which is no safe guide to its value."""
    if kind in TIMES:
        return next((leaf for leaf in leaves if re.search(r"\d", leaf) and parse_number(leaf, kind) is None), None)
    # Only a column of integers shows that 1.200 may not be meant as a fraction.
    suspects = (leaf for leaf in leaves if LOCAL_NUMBER.fullmatch(leaf))
    return next((leaf for leaf in suspects if kind == "integer" or parse_number(leaf, kind) is None), None)
