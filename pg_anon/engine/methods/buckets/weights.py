"""How much the owner of the data cares that each row is published."""

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.privacy.sensitive import SensitiveColumn
from pg_anon.engine.rows import renumber
from pg_anon.errors import UsageError


def row_weights(sensitive_columns: list[SensitiveColumn], weigh_columns: bool) -> Array:
    """[row]: the mean of its value weights, in which NULL weighs nothing.

    With `weigh_columns`, that mean is weighted by each column's `weight`.
    """
    columns = [(sensitive.rule.weight or 1) if weigh_columns else 1 for sensitive in sensitive_columns]
    return np.sum(
        [
            np.append(_value_weights(sensitive) * column / sum(columns), 0)[_ranges(sensitive)]
            for sensitive, column in zip(sensitive_columns, columns, strict=True)
        ],
        axis=0,
    )


def _ranges(sensitive: SensitiveColumn) -> Array:
    """[row]: its band, but for a harmless number, which weighs as much as the range that it lies in."""
    if sensitive.edges is None:
        return sensitive.codes
    return renumber(sensitive.codes, np.searchsorted(sensitive.edges, sensitive.values, side="right"))


def _value_weights(sensitive: SensitiveColumn) -> Array:
    """[band]. By default a higher number matters more, and all categories matter alike."""
    given = sensitive.rule.value_weights
    count = len(sensitive.values) if sensitive.edges is None else len(sensitive.edges) + 1
    numeric = sensitive.values.dtype.kind == "f"
    if given is None:
        return np.arange(1, count + 1) / count if numeric else np.ones(count)
    if isinstance(given, list) != numeric:
        raise UsageError(
            f'The value_weights of column "{sensitive.name}" must be a '
            + ("list, because it holds numbers." if numeric else "table, because it holds categories."),
            "Give one weight for each band, lowest band first, such as [1, 2, 4]."
            if numeric
            else "Name the values, such as { flu = 1, cancer = 5 }.",
        )
    if isinstance(given, list):
        if len(given) != count:
            raise UsageError(
                f'Column "{sensitive.name}" has {count} bands and {len(given)} value_weights.',
                "Give one weight for each band, lowest band first, or set `bands`.",
            )
        return np.array(given, np.float64)
    values = sensitive.values.tolist()
    spellings = {value.strip().casefold() for value in values}
    for key in sorted(given.keys() - set(values)):
        if key.strip().casefold() in spellings:  # Any other value may just be absent this month.
            raise UsageError(
                f'The value_weights of column "{sensitive.name}" name "{key}", which no row holds.',
                "Check its case and spaces.",
            )
    return np.array([given.get(value, 1) for value in values], np.float64)
