"""A sensitive column as the models count it: its bands, its harmless values, and the value that may fill a class."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pg_anon.columns import NUMBERS, TIMES, Array, Column
from pg_anon.engine.privacy.bins import kmeans_edges
from pg_anon.engine.rows import class_sizes, renumber
from pg_anon.errors import UsageError
from pg_anon.policy.model import ColumnPolicy
from pg_anon.policy.privacy import BandFacts, MaxShare, PrivacyModel, models_of
from pg_anon.policy.requirement import SensitiveDecision

MANY_VALUES = 20  # A numeric column with more is counted in bands.
DEFAULT_BANDS = 10
NO_BAND = -1


@dataclass(frozen=True)
class SensitiveColumn:
    """One sensitive column.

    A band is what counts as one value toward l. Without edges, every value is a band of its own. With edges,
    a band is a range of numbers, and the harmless numbers together are one more band.
    """

    name: str
    rule: ColumnPolicy  # as from `Policy.sensitive`
    codes: Array  # [row]: its place in values, or -1
    values: Array  # sorted
    harmless_values: Array  # bool [value]
    ordered: bool  # Does t-closeness use the ordered distance?
    released: Array  # [value]: its rows in the table that classes are compared with
    decision: SensitiveDecision
    exempt_band: int  # the band that max_share does not limit, or NO_BAND

    @property
    def l(self) -> int:
        return self.rule.l or 1

    @property
    def edges(self) -> list[float] | None:
        return self.decision.edges

    @property
    def models(self) -> list[PrivacyModel]:
        return models_of(self.rule)

    @property
    def band_count(self) -> int:
        if self.edges is None:
            return len(self.values)
        return len(self.edges) + 1 + bool(self.harmless_values.any())

    @cached_property
    def band_of_value(self) -> Array:
        return _band_of_value(self.values, self.harmless_values, self.edges)

    @cached_property
    def bands(self) -> Array:
        """[row]: its band, or -1."""
        return self.codes if self.edges is None else renumber(self.codes, self.band_of_value)

    @cached_property
    def harmless(self) -> Array:
        """bool [row]: is its value harmless? NULL is not."""
        return np.append(self.harmless_values, False)[self.codes]

    @cached_property
    def band_facts(self) -> BandFacts:
        rows = np.bincount(self.band_of_value, self.released, self.band_count)
        harmless = np.zeros(self.band_count, bool)
        harmless[self.band_of_value[self.harmless_values]] = True
        exempt = np.arange(self.band_count) == self.exempt_band
        return BandFacts(share=rows / max(rows.sum(), 1), harmless=harmless, exempt=exempt)


def sensitive_column(
    name: str, column: Column, rule: ColumnPolicy, earlier: SensitiveDecision | None
) -> SensitiveColumn:
    """Count a source column.

    Args:
        name: Its name in the policy.
        column: Its values, with the missing ones as NULL.
        rule: Its settings, as from `Policy.sensitive`.
        earlier: What the series has decided for it so far, if anything.
    """
    is_number = column.kind in NUMBERS
    if not is_number and (rule.bands not in (None, "exact") or rule.distance == "ordered"):
        raise UsageError(f'Column "{name}" is not a number, so it has no bands or ordered distance.', "Drop the key.")
    if is_number:  # The SQL checks compare numbers as floats too.
        column = Column.sorting(column.codes, column.values.astype(np.float64), "float")
    codes = column.codes.astype(np.int32)
    counts = class_sizes(codes, len(column.values))
    harmless = _harmless_values(name, column, rule.harmless)
    edges = _band_edges(column.values, np.where(harmless, 0, counts), rule, earlier) if is_number else None

    # A band's name is its value, or its number where there are edges.
    names = column if edges is None else Column(codes, np.arange(len(edges) + 1), "text")
    exempt = earlier.exempt if earlier and earlier.edges == edges else None
    if exempt is None and MaxShare(rule).is_asked_for:
        exempt = _majority(names, np.bincount(_band_of_value(column.values, harmless, edges), counts))
    exempt_bands = np.flatnonzero(_is_listed(names, exempt or []))

    return SensitiveColumn(
        name=name,
        rule=rule,
        codes=codes,
        values=column.values,
        harmless_values=harmless,
        ordered=is_number and rule.distance != "equal",
        released=counts,
        decision=SensitiveDecision(edges=edges, exempt=exempt),
        exempt_band=int(exempt_bands[0]) if len(exempt_bands) else NO_BAND,
    )


def _band_of_value(values: Array, harmless: Array, edges: list[float] | None) -> Array:
    if edges is None:
        return np.arange(len(values))
    return np.where(harmless, len(edges) + 1, np.searchsorted(edges, values, side="right"))


def _band_edges(
    values: Array, counts: Array, rule: ColumnPolicy, earlier: SensitiveDecision | None
) -> list[float] | None:
    """Unless the policy says otherwise, the first release decides for good whether there are bands, and which."""
    if isinstance(rule.bands, list):
        return rule.bands
    if rule.bands == "exact":
        return None
    if isinstance(rule.bands, int):
        if earlier and earlier.edges is not None and len(earlier.edges) + 1 == rule.bands:
            return earlier.edges
        return kmeans_edges(values, counts, rule.bands)
    if earlier:
        return earlier.edges
    if len(values) > MANY_VALUES:
        return kmeans_edges(values, counts, max(DEFAULT_BANDS, 2 * (rule.l or 1)))
    return None


def _majority(names: Column, band_rows: Array) -> list[str]:
    """The name of the band that has over half of the rows, in a list that is empty if there is none."""
    named_rows = band_rows[: len(names.values)]  # The band of harmless numbers has no name, and needs no exemption.
    return [str(names.values[band]) for band in np.flatnonzero(2 * named_rows > band_rows.sum())]


def _harmless_values(name: str, column: Column, listed: list[str]) -> Array:
    try:
        if column.kind in TIMES:  # Only a DataFrame's dates come as numbers. A table's come as text.
            unit = "datetime64[D]" if column.kind == "date" else "datetime64[us]"
            return np.isin(column.values, np.array(listed, unit).view(np.int64))
        return _is_listed(column, listed)
    except ValueError:
        kind = "dates" if column.kind in TIMES else "numbers"
        raise UsageError(
            f'Column "{name}" holds {kind}, and its "harmless" list does not.', f"List {kind} only."
        ) from None


def _is_listed(column: Column, listed: list[str]) -> Array:
    """bool [value], matched as `pganon._is_listed` does."""
    if not listed:
        return np.zeros(len(column.values), bool)
    if column.kind == "float":
        numbers = np.array(listed, np.float64)
        found = np.isin(column.values, numbers) | (np.isnan(column.values) & np.isnan(numbers).any())
        if _holds_reals(column.values):  # 0.1 in a column of type real arrives as 0.10000000149.
            found |= np.isin(column.values, numbers.astype(np.float32))
        return found
    spell = str.lower if column.kind == "citext" else str
    wanted = set(map(spell, listed))
    return np.array([spell(str(value)) in wanted for value in column.values.tolist()], bool)


def _holds_reals(values: Array) -> bool:
    """Do these floats have fractions, and all fit in 32 bits?"""
    with np.errstate(over="ignore"):
        fit = np.array_equal(values, values.astype(np.float32), equal_nan=True)
    return fit and not np.array_equal(values, values.round(), equal_nan=True)
