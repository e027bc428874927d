"""Encode, group, repair and label: from source columns to a class for every row."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

from pg_anon.columns import NO_CLASS, Array, Column, Labels
from pg_anon.engine import methods
from pg_anon.engine.encode.axis import QuasiDecision
from pg_anon.engine.encode.labels import print_classes
from pg_anon.engine.encode.quasi import encode
from pg_anon.engine.encode.table import Table
from pg_anon.engine.grouping.recoding import recoding_for
from pg_anon.engine.grouping.task import Task
from pg_anon.engine.privacy.feasibility import refuse_if_impossible
from pg_anon.engine.privacy.requirement import Requirement, build_requirement
from pg_anon.engine.rows import renumber
from pg_anon.errors import PrivacyError
from pg_anon.hierarchy.kinds import Hierarchy
from pg_anon.policy.model import Policy
from pg_anon.progress import Progress


@dataclass(frozen=True)
class Outcome:
    classes: Array  # [row]: its printed class, numbered in the order of the labels, or NO_CLASS
    labels: dict[str, Labels]
    loss: float
    loss_by_column: dict[str, float]
    requirement: Requirement
    decisions: dict[str, QuasiDecision]
    details: dict[str, Any]


def anonymize(
    columns: Mapping[str, Column],
    policy: Policy,
    hierarchies: Mapping[str, Hierarchy],
    executor: Executor,
    progress: Progress,
    part_rows: int | None = None,
) -> Outcome:
    """A first release, which owes nothing to an earlier one. A method sees at most `part_rows` rows at a time."""
    with progress.stage("encode"):
        requirement = replace(build_requirement(columns, policy, {}), k=policy.class_size)
        may_suppress = int(policy.max_suppression * requirement.rows + 1e-9)
        refuse_if_impossible(requirement, may_suppress, policy)
        table = encode(columns, policy, hierarchies, {}, narrow=part_rows is not None)
    with progress.stage("group"):
        task = Task(table, requirement, policy, may_suppress, executor, progress.advance)
        table, classes, details = recoding_for(policy).first_classes(methods.group, task, part_rows)
        _refuse_too_much_suppression(classes, may_suppress, policy)
    with progress.stage("label"):
        return label(table, requirement, classes, table.spans(classes), details)[0]


def label(
    table: Table,
    requirement: Requirement,
    groups: Array,
    spans: Array,
    details: dict[str, Any],
) -> tuple[Outcome, Array]:
    """The outcome of showing each group's span, and the printed class of each group."""
    printed, labels = print_classes(table, spans)
    losses = table.column_losses(groups, spans)
    by_column = dict(zip(labels, losses.tolist(), strict=True))
    outcome = Outcome(
        renumber(groups, printed), labels, table.mean(losses), by_column, requirement, table.decisions, details
    )
    return outcome, printed


def _refuse_too_much_suppression(classes: Array, may_suppress: int, policy: Policy) -> None:
    suppressed = int((classes == NO_CLASS).sum())
    if suppressed == len(classes):
        raise PrivacyError(
            f"{policy.method} found no class that meets the requirement.",
            "Lower k or l, raise t, or try another method.",
        )
    if suppressed > may_suppress:
        raise PrivacyError(
            f"{policy.method} would leave out {suppressed:,} of {len(classes):,} rows, "
            f"more than max_suppression = {policy.max_suppression:g} allows.",
            f"Raise it to {-(-suppressed * 1000 // len(classes)) / 1000:g}, lower l, or try another method.",
        )
