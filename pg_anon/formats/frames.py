"""pandas DataFrames: their columns as the engine reads them, and a release as a DataFrame."""

from collections.abc import Mapping
from datetime import tzinfo
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd

from pg_anon.columns import NO_CLASS, ORDERED, TIMES, Array, Column, Kind, Labels, Means, decimal_column
from pg_anon.errors import UsageError
from pg_anon.policy.model import Policy
from pg_anon.policy.output import output_columns, require_columns

# The kind of column for each result of pandas' `infer_dtype`. Everything else is read as text.
KINDS: dict[str, Kind] = {
    "integer": "integer",
    "floating": "float",
    "mixed-integer-float": "float",
    "decimal": "decimal",
    "date": "date",
    "datetime": "timestamp",
    "datetime64": "timestamp",
}
# pandas prints a whole float, or a timestamp at midnight, with an ending that nobody types under `missing`.
PRINTED_ENDINGS = ("", ".0", " 00:00:00", " 00:00:00+00:00")


def read_frame(frame: pd.DataFrame, policy: Policy) -> dict[str, Column]:
    """The columns that the grouping needs.

    Args:
        frame: The source. Its column names must be strings.
        policy: Names the columns, the values that stand for NULL, and the time zone of days and months.
    """
    require_columns(policy, [str(name) for name in frame.columns], "the DataFrame")
    for name in frame.columns[frame.columns.duplicated()].intersection(list(policy.columns)):
        raise UsageError(f'The DataFrame has two columns named "{name}".', "Rename one.")
    zone = _time_zone(policy)
    return {
        name: _column(frame[name], rule.missing, zone if rule.role == "quasi" else ZoneInfo("UTC"))
        for name, rule in policy.having("quasi", "sensitive", "person", "survey_weight").items()
    }


def release_frame(
    frame: pd.DataFrame,
    policy: Policy,
    kinds: Mapping[str, Kind],
    classes: Array,
    labels: Mapping[str, Labels],
    means: Means,
) -> pd.DataFrame:
    """The released rows and columns, under a new index.

    Args:
        frame: The source, which supplies the sensitive and kept values.
        policy: Names the columns to release.
        kinds: The kind of each quasi-identifier, as `read_frame` found it.
        classes: The class of each source row, or NO_CLASS to leave it out.
        labels: What each quasi-identifier shows for each class.
        means: Each class's means.
    """
    rows = _release_order(frame, policy, classes)
    arrays = {}
    for name, source, part in output_columns(policy, kinds):
        if part == "value":
            arrays[name] = frame[source].array.take(rows)
        elif part == "label":
            arrays[name] = pd.array(labels[source].text, dtype="string").take(classes[rows])
        elif part == "weight":
            arrays[name] = means[source].astype(np.float64)[classes[rows]]
        elif part == "mean":
            arrays[name] = _means(means[source], frame[source], kinds[source], _time_zone(policy)).take(classes[rows])
        else:
            bounds = _bounds(labels[source], frame[source], kinds[source], _time_zone(policy), is_low=part == "low")
            arrays[name] = bounds.take(classes[rows])
    return _as_frame(arrays)


def estimated_frame(
    frame: pd.DataFrame, policy: Policy, classes: Array, estimates: Mapping[str, Column], means: Means
) -> pd.DataFrame:
    """The rows of `release_frame`, with an estimate of the source's type in place of each label.

    Args:
        frame: The source, which supplies the types, and the sensitive and kept values.
        policy: Names the columns to release.
        classes: The class of each source row, or NO_CLASS to leave it out.
        estimates: Each quasi-identifier's, in the order of the release's rows.
        means: Each class's means, of which only the survey weight's is shown here.
    """
    rows = _release_order(frame, policy, classes)
    arrays = {}
    for name, _, part in output_columns(policy, {name: column.kind for name, column in estimates.items()}):
        if part == "value":
            arrays[name] = frame[name].array.take(rows)
        elif part == "weight":
            arrays[name] = means[name].astype(np.float64)[classes[rows]]
        elif part == "label":
            values = _typed_values(estimates[name], frame[name], _time_zone(policy))
            arrays[name] = values.take(estimates[name].codes, allow_fill=True)
    return _as_frame(arrays)


def holds_labels(series: pd.Series) -> bool:
    """Can such a column hold a label like `021**` beside its values?"""
    return pd.api.types.infer_dtype(_distinct(series)[1]) == "string"


def _typed_values(column: Column, source: pd.Series, zone: ZoneInfo) -> Any:
    """A column's distinct values, as a pandas array of the source's type that can hold NULL."""
    if column.kind in ORDERED:
        # `_bounds` would take -Infinity, spelt out, for an open side.
        texts = np.array([str(value).replace("Infinity", "inf") for value in column.values.tolist()], object)
        return _bounds(Labels(texts, texts, texts), source, column.kind, zone, is_low=True)
    if holds_labels(source):
        return pd.array(column.values, dtype="string")
    originals = _distinct(source)[1]
    original = dict(zip(_texts(originals), originals.tolist(), strict=True))
    return pd.Series([original.get(text) for text in column.values], dtype=object).convert_dtypes().array


def _means(texts: Array, source: pd.Series, kind: Kind, zone: ZoneInfo) -> Any:
    """Each class's mean, in the source's type, except that a mean of whole numbers need not be whole."""
    return _bounds(Labels(texts, texts, texts), source, "float" if kind == "integer" else kind, zone, is_low=True)


def _as_frame(arrays: Mapping[str, Any]) -> pd.DataFrame:
    released = pd.DataFrame(arrays)
    # A category that no released row has would tell of the rows that were left out.
    for name in released.select_dtypes("category").columns:
        released[name] = released[name].cat.remove_unused_categories()
    return released


def _time_zone(policy: Policy) -> ZoneInfo:
    try:
        return ZoneInfo(policy.time_zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise UsageError(
            f'"{policy.time_zone}" is no time zone.', 'Set time_zone to a name such as "Europe/Berlin".'
        ) from None


def _is_float32(series: pd.Series) -> bool:
    """Such floats are labelled by the digits that they print, so their bounds must be float32 too."""
    return str(series.dtype).lower() in ("float32", "float[pyarrow]")


def _distinct(series: pd.Series) -> tuple[Array, pd.Index]:
    """Each row's place among the distinct values, or -1 for NULL, and those values."""
    try:
        codes, values = series.factorize()
    except (TypeError, NotImplementedError):  # Lists and dicts cannot be hashed.
        codes, values = series.astype(object).map(str, na_action="ignore").factorize()
    if isinstance(values, pd.CategoricalIndex):
        return codes, values.astype(values.categories.dtype)
    return codes, pd.Index(values)


def _without_missing(codes: Array, values: pd.Index, missing: list[str]) -> tuple[Array, pd.Index]:
    spellings = {text + ending for text in missing for ending in PRINTED_ENDINGS}
    is_present = np.array([text not in spellings for text in _texts(values)], bool)
    new_codes = np.where(is_present, np.cumsum(is_present) - 1, -1)
    return np.append(new_codes, -1)[codes], values[is_present]


def _column(series: pd.Series, missing: list[str], zone: ZoneInfo) -> Column:
    codes, values = _distinct(series)
    if missing:
        codes, values = _without_missing(codes, values, missing)
    kind = KINDS.get(pd.api.types.infer_dtype(values), "text")
    if kind == "decimal":
        return decimal_column(codes, np.array([format(value, "f") for value in values], object))
    if kind == "integer":
        if len(values) and not -(2**63) <= values.min() <= values.max() < 2**63:
            raise UsageError(f'Column "{series.name}" holds integers past 64 bits.', "Convert it to Decimal or text.")
        return Column.sorting(codes, values.to_numpy(np.int64), kind)
    if kind == "float":
        numbers = values.to_numpy(np.float32).astype(str) if _is_float32(series) else values.to_numpy()
        return Column.sorting(codes, numbers.astype(np.float64), kind)
    if kind == "date":
        return Column.sorting(codes, values.to_numpy().astype("datetime64[D]").view(np.int64), kind)
    if kind == "timestamp":
        # A timestamp with no zone is already a reading of some clock, and stays as it is.
        moments = pd.to_datetime(values, utc=True)
        on_clock = moments.tz_convert(zone if _own_zone(series) else "UTC").tz_localize(None)
        return Column.sorting(codes, on_clock.to_numpy().astype("datetime64[us]").view(np.int64), kind)
    return Column.sorting(codes, _texts(values), kind)


def _own_zone(series: pd.Series) -> tzinfo | None:
    """The zone of a column of timestamps. One of objects may also hold markers of missing values, which have none."""
    values = series.dropna()
    if values.dtype.kind == "M":
        values = values.head(1)
    return next((value.tzinfo for value in values if getattr(value, "tzinfo", None)), None)


def _texts(values: pd.Index) -> Array:
    """The values as PostgreSQL would print them, which for booleans is in lower case."""
    return np.array([str(it).lower() if isinstance(it, bool | np.bool_) else str(it) for it in values.tolist()], object)


def _release_order(frame: pd.DataFrame, policy: Policy, classes: Array) -> Array:
    """The released rows, by class and then by their other values, so that the order says nothing of the source's."""
    keys = [classes]
    for name in policy.having("sensitive", "keep"):
        codes, values = _distinct(frame[name])
        keys.append(Column.sorting(codes, _texts(values), "text").codes)
    rows = np.lexsort(keys[::-1])
    return rows[classes[rows] != NO_CLASS]


def _bounds(labels: Labels, source: pd.Series, kind: Kind, zone: ZoneInfo, *, is_low: bool) -> Any:
    """One bound of each class, as a pandas array of the source's type. An open bound is NULL."""
    bounds = labels.low if is_low else labels.high
    assert bounds is not None
    open_end = "-Infinity" if is_low else "Infinity"
    texts = [None if text == open_end else text for text in bounds]
    if kind == "decimal":
        return pd.array([text and Decimal(text) for text in texts], dtype=object)
    if kind == "float":
        dtype = "Float32" if _is_float32(source) else "Float64"
        return pd.Series([text and float(text) for text in texts], dtype=dtype).array
    numbers = [text and int(text) for text in texts]
    if kind not in TIMES:
        return pd.array(numbers, dtype="Int64")
    if kind == "date":
        return pd.Series(np.array(numbers, "datetime64[D]").astype(object), dtype=object).array
    on_clock = pd.array(np.array(numbers, "datetime64[us]"))
    own_zone = _own_zone(source)
    if own_zone is None:
        return on_clock
    # Where the clocks go back, a reading occurs twice. The low bound is its first time, and the high bound its second.
    moments = on_clock.tz_localize(
        zone, ambiguous=np.full(len(on_clock), is_low), nonexistent="shift_forward" if is_low else "shift_backward"
    )
    return moments.tz_convert(own_zone)
