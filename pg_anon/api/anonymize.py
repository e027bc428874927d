"""The same engine for a pandas DataFrame, with no database."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pg_anon.columns import NO_CLASS, Array, Column, Kind, Labels, decimal_column
from pg_anon.engine import pipeline
from pg_anon.engine.encode.line import NOT_FINITE, TICKS
from pg_anon.engine.grouping.executor import open_executor
from pg_anon.engine.jit import on_compile
from pg_anon.errors import UsageError
from pg_anon.hierarchy.files import read_tree
from pg_anon.hierarchy.kinds import Hierarchy
from pg_anon.policy.model import Policy
from pg_anon.policy.output import output_columns, require_columns
from pg_anon.policy.toml import PolicyLike, as_policy
from pg_anon.progress import Listener, Progress

KINDS: dict[str, Kind] = {
    "integer": "integer",
    "floating": "float",
    "mixed-integer-float": "float",
    "decimal": "decimal",
    "date": "date",
    "datetime": "timestamp",
    "datetime64": "timestamp",
}


@dataclass(frozen=True)
class FrameSummary:
    """Found in `frame.attrs["pg_anon"]`."""

    rows_published: int
    rows_suppressed: int
    classes: int
    loss: float
    loss_by_column: dict[str, float]
    details: dict[str, Any]
    seconds: dict[str, float]


def anonymize(
    frame: pd.DataFrame,
    policy: PolicyLike,
    hierarchies: Mapping[str, Hierarchy | str | Path] | None = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Listener | None = None,
) -> pd.DataFrame:
    """The columns and rows that `publish` would release, under a new index. Each call stands alone: no ledger.

    `hierarchies` maps the names in the policy to hierarchies or to CSV files.
    """
    policy, stages, frame = as_policy(policy), Progress(progress), frame.rename(columns=str)
    trees = {
        name: read_tree(Path(source)) if isinstance(source, str | Path) else source
        for name, source in (hierarchies or {}).items()
    }
    with stages.stage("read"):
        columns = read_frame(frame, policy)
        shape = output_columns(policy, {name: column.kind for name, column in columns.items()})
    with on_compile(stages.compiling), open_executor(jobs, scheduler) as executor:
        outcome = pipeline.anonymize(columns, policy, trees, executor, stages)
    with stages.stage("write"):
        rows = _release_order(frame, policy, outcome.classes)
        classes = outcome.classes[rows]
        released = pd.DataFrame(
            {
                out.name: frame[out.source].array.take(rows)
                if out.part == "value"
                else _label_array(outcome.labels[out.source], out.part, frame[out.source]).take(classes)
                for out in shape
            }
        )
    summary = FrameSummary(
        rows_published=len(rows),
        rows_suppressed=len(frame) - len(rows),
        classes=int(classes.max()) + 1,
        loss=outcome.loss,
        loss_by_column=outcome.loss_by_column,
        details=outcome.details,
        seconds=stages.seconds,
    )
    released.attrs["pg_anon"] = vars(summary)
    for name in released.select_dtypes("category"):  # unused categories would tell of rows that are left out
        released[name] = released[name].cat.remove_unused_categories()
    return released


def read_frame(frame: pd.DataFrame, policy: Policy) -> dict[str, Column]:
    """The columns that the grouping needs."""
    require_columns(policy, [str(name) for name in frame.columns], "the DataFrame")
    for name in frame.columns[frame.columns.duplicated()].intersection(list(policy.columns)):
        raise UsageError(f'The DataFrame has two columns named "{name}".', "Rename one.")
    return {
        name: _column(frame[name], rule.missing) for name, rule in policy.having("quasi", "sensitive", "person").items()
    }


def _kind(values: pd.Index) -> Kind:
    return KINDS.get(pd.api.types.infer_dtype(values), "text")


def _is_narrow(series: pd.Series) -> bool:
    """Such floats are labelled by the digits that they print, and their bounds must be as narrow."""
    return str(series.dtype).lower() in ("float32", "float[pyarrow]")


def _distinct(series: pd.Series) -> tuple[Array, pd.Index]:
    try:
        codes, values = series.factorize()
    except (TypeError, NotImplementedError):  # lists and dicts
        codes, values = series.astype(object).map(str, na_action="ignore").factorize()
    if isinstance(values, pd.CategoricalIndex):
        return codes, values.astype(values.categories.dtype)
    return codes, pd.Index(values)


def _column(series: pd.Series, missing: list[str]) -> Column:
    codes, values = _distinct(series)
    if missing:
        spellings = {text + ending for text in missing for ending in ("", ".0", " 00:00:00", " 00:00:00+00:00")}
        present = np.array([word not in spellings for word in _words(values)], bool)
        codes, values = np.append(np.where(present, np.cumsum(present) - 1, -1), -1)[codes], values[present]
    kind = _kind(values)
    if kind == "decimal":
        return decimal_column(codes, np.array([format(value, "f") for value in values], object))
    if kind == "integer":
        if len(values) and not -(2**63) <= values.min() <= values.max() < 2**63:
            raise UsageError(f'Column "{series.name}" holds integers past 64 bits.', "Convert it to Decimal or text.")
        numbers = values.to_numpy(np.int64)
        return Column.sorting(codes, numbers, kind)
    if kind == "float":
        numbers = values.to_numpy(np.float32).astype(str) if _is_narrow(series) else values.to_numpy()
        return Column.sorting(codes, numbers.astype(np.float64), kind)
    if kind in TICKS:
        moments = values.to_numpy() if kind == "date" else pd.to_datetime(values, utc=True).tz_localize(None).to_numpy()
        return Column.sorting(codes, moments.astype(TICKS[kind]).view(np.int64), kind)
    return Column.sorting(codes, _words(values), kind)


def _words(values: pd.Index) -> Array:
    return np.array([str(it).lower() if isinstance(it, bool | np.bool_) else str(it) for it in values.tolist()], object)


def _release_order(frame: pd.DataFrame, policy: Policy, classes: Array) -> Array:
    """By class and then by the other released values, so that the order says nothing of the source's."""
    keys = [classes]
    for name in policy.having("sensitive", "keep"):
        codes, values = _distinct(frame[name])
        keys.append(Column.sorting(codes, _words(values), "text").codes)
    rows = np.lexsort(keys[::-1])
    return rows[classes[rows] != NO_CLASS]


def _label_array(labels: Labels, part: str, source: pd.Series) -> Any:
    if part == "label":
        return pd.array(labels.text, dtype="string")
    texts = labels.low if part == "low" else labels.high
    assert texts is not None
    known = [None if text == NOT_FINITE[part == "high"] else text for text in texts]
    kind = _kind(_distinct(source.dropna().head(1000))[1])
    if kind == "decimal":
        return pd.array([text and Decimal(text) for text in known], dtype=object)
    if kind not in TICKS:
        parse, dtype = (int, "Int64") if kind == "integer" else (float, "Float32" if _is_narrow(source) else "Float64")
        return pd.Series([text and parse(text) for text in known], dtype=dtype).array
    moments = np.array([text and int(text) for text in known], TICKS[kind])
    if kind == "date":
        return pd.Series(moments.astype(object), dtype=object).array
    zone = getattr(source.dropna().iloc[0], "tzinfo", None)
    return pd.array(moments).tz_localize("UTC").tz_convert(zone) if zone else pd.array(moments)
