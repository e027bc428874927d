"""The same engine for a pandas DataFrame, with no database."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from pg_anon.engine import pipeline
from pg_anon.engine.estimates import estimate
from pg_anon.engine.grouping.executor import open_executor
from pg_anon.engine.jit import on_compile
from pg_anon.engine.means import first_means
from pg_anon.formats.coarsening import coarsen_frame
from pg_anon.formats.frames import estimated_frame, holds_labels, read_frame, release_frame
from pg_anon.formats.population import read_population
from pg_anon.hierarchy.files import read_tree
from pg_anon.hierarchy.kinds import Hierarchy
from pg_anon.policy.output import output_columns
from pg_anon.policy.toml import PolicyLike, as_policy
from pg_anon.progress import Listener, Progress


@dataclass(frozen=True)
class FrameSummary:
    """The keys of the result's `attrs["pg_anon"]`."""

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
    population: pd.DataFrame | None = None,
    estimated: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Listener | None = None,
) -> pd.DataFrame:
    """The columns and rows that `publish` would release, under a new index.

    No call knows of an earlier one, so two results from overlapping rows can be intersected.

    Args:
        frame: The source. NaN, NaT and None are NULL.
        policy: A `Policy`, a mapping with the keys of the TOML form, or the path of a TOML file.
        hierarchies: For each name in the policy, a hierarchy or the path of its CSV file.
        population: The table for `k` and `max_presence` under the policy's `[population]`.
        estimated: Return the estimates in place of the labels: the source's columns, with one plausible value inside
            each label. Grouping by them proves nothing about k.
        jobs: How many threads to use. The default is one for each core.
        scheduler: The address of a Dask scheduler, to group the rows on a cluster.
        progress: Is called with a stage's name and the share of it that is done.
    """
    policy = as_policy(policy)
    stages = Progress(progress)
    frame = frame.rename(columns=str)
    loaded = {
        name: read_tree(source) if isinstance(source, str | Path) else source
        for name, source in (hierarchies or {}).items()
    }
    with stages.stage("read"):
        frame = coarsen_frame(frame, policy, loaded)
        columns = read_frame(frame, policy)
        kinds = {name: column.kind for name, column in columns.items()}
        output_columns(policy, kinds)  # This refuses names that clash, before the long work.
        reference = read_population(population, policy, kinds, loaded)
    with on_compile(stages.compiling), open_executor(jobs, scheduler) as executor:
        outcome = pipeline.anonymize(columns, policy, loaded, executor, stages, population=reference)
    with stages.stage("write"):
        means = first_means(columns, outcome, policy)
        if estimated:
            values_only = [name for name in outcome.labels if kinds[name] == "text" and not holds_labels(frame[name])]
            estimates = estimate(columns, outcome, policy, loaded, values_only=values_only)
            released = estimated_frame(frame, policy, outcome.classes, estimates, means)
        else:
            released = release_frame(frame, policy, kinds, outcome.classes, outcome.labels, means)
    summary = FrameSummary(
        rows_published=len(released),
        rows_suppressed=len(frame) - len(released),
        classes=int(outcome.classes.max()) + 1,
        loss=outcome.loss,
        loss_by_column=outcome.loss_by_column,
        details=outcome.details,
        seconds=stages.seconds,
    )
    released.attrs["pg_anon"] = vars(summary)
    return released
