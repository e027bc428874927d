"""Encode, group and label: from source columns to a class for every row, owing nothing to an earlier release."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pg_anon.columns import NO_CLASS, Array, Column, Labels
from pg_anon.engine import methods
from pg_anon.engine.encode.axis import QuasiDecision
from pg_anon.engine.encode.labels import print_classes
from pg_anon.engine.encode.quasi import encode
from pg_anon.engine.encode.table import Table
from pg_anon.engine.grouping.cohorts import Cohorts, form_cohorts
from pg_anon.engine.grouping.pools import is_capped
from pg_anon.engine.grouping.recoding import Recoding, recoding_for
from pg_anon.engine.grouping.repair import drop_short
from pg_anon.engine.grouping.task import Task
from pg_anon.engine.population.census import Census, known_bounds, refuse_unfit
from pg_anon.engine.population.suppression import leave_out
from pg_anon.engine.population.widening import widen
from pg_anon.engine.privacy.feasibility import refuse_if_impossible
from pg_anon.engine.privacy.requirement import Requirement, build_requirement
from pg_anon.engine.rows import class_count, class_sizes, compact, distinct_counts, offset, renumber
from pg_anon.errors import PrivacyError
from pg_anon.hierarchy.kinds import Hierarchy
from pg_anon.policy.model import Policy
from pg_anon.policy.population import PopulationTable
from pg_anon.progress import Progress


@dataclass(frozen=True)
class Job:
    """What to do with the rows, and with which resources."""

    policy: Policy
    hierarchies: Mapping[str, Hierarchy]
    executor: Executor
    progress: Progress
    part_rows: int | None = None  # the most rows that a method may see at a time
    population: PopulationTable | None = None  # where the policy asks for k-map or δ-presence

    def census(self, table: Table) -> Census | None:
        return Census(table, self.population, self.policy, self.hierarchies) if self.population else None

    def task(self, table: Table, requirement: Requirement, may_suppress: int = 0) -> Task:
        return Task(table, requirement, self.policy, may_suppress, self.executor, self.progress.advance)


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """A release, as the engine sees it. `classes` and `requirement` describe the source's rows."""

    classes: Array  # [row]: its printed class, numbered in the order of the labels, or NO_CLASS
    labels: dict[str, Labels]  # by printed class
    sizes: Array  # [printed class]: its rows, with any that linger on after leaving the source
    loss: float
    loss_by_column: dict[str, float]
    requirement: Requirement
    decisions: dict[str, QuasiDecision]
    details: dict[str, Any] = field(default_factory=dict)
    dealt: Cohorts | None = None  # of a first release
    is_too_alike: Array | None = None  # [row] of a first release: see `find_too_alike`


def anonymize(
    columns: Mapping[str, Column],
    policy: Policy,
    hierarchies: Mapping[str, Hierarchy],
    executor: Executor,
    progress: Progress,
    part_rows: int | None = None,
    seed: int | None = None,
    population: PopulationTable | None = None,
) -> Outcome:
    """Make a first release.

    Args:
        columns: The source's quasi-identifiers, sensitive columns and person column.
        policy: What to release.
        hierarchies: Those that the policy names.
        executor: Runs the methods' blocks.
        progress: Is told of each stage.
        part_rows: The most rows that a method may see at a time, or None for no limit.
        seed: A secret for dealing the rows into cohorts. Without one they are dealt only where people have several
            rows, since that rule also binds a release that stands alone.
        population: The table that the policy's `[population]` asks for.
    """
    job = Job(policy, hierarchies, executor, progress, part_rows, population)
    recoding = recoding_for(policy)
    with progress.stage("encode"):
        requirement = replace(build_requirement(columns, policy, {}), k=policy.class_size)
        may_suppress = int(policy.max_suppression * requirement.rows + 1e-9)
        refuse_if_impossible(requirement, may_suppress, policy)
        refuse_unfit(population, columns, policy)
        bounds = known_bounds({}, population, columns)
        table = encode(columns, policy, hierarchies, {}, bounds, narrow=part_rows is not None)
        census = job.census(table)
    with progress.stage("group"):
        task = replace(job.task(table, requirement, may_suppress), screen=census.admits if census else None)
        table, classes, details = recoding.first_classes(methods.group, task, part_rows)
        is_too_alike = find_too_alike(table, requirement, classes, recoding)
        classes = leave_out(table, census, requirement, classes, is_tight=not policy.is_full_domain)
        _refuse_too_much_suppression(table, classes, may_suppress, policy)
        dealt = None
        if seed is not None or policy.person:
            random = np.random.default_rng(policy.seed if seed is None else seed)
            dealt = _deal(table, requirement, classes, random, recoding)
            classes = dealt.classes
    with progress.stage("label"):
        spans = widen(recoding.series_table(table), census, classes, table.spans(classes), not policy.is_full_domain)
        outcome, _ = label(table, requirement, classes, spans)
    return replace(outcome, details=details, dealt=dealt, is_too_alike=is_too_alike)


def label(table: Table, requirement: Requirement, groups: Array, spans: Array) -> tuple[Outcome, Array]:
    """The outcome of showing each group's span, and the printed class of each group."""
    printed, labels = print_classes(table, spans)
    losses = table.column_losses(groups, spans)
    classes = renumber(groups, printed)
    outcome = Outcome(
        classes=classes,
        sizes=class_sizes(classes, class_count(printed)),
        labels=labels,
        loss=float(losses.mean()),
        loss_by_column=dict(zip(labels, losses.tolist(), strict=True)),
        decisions=table.decisions,
        requirement=requirement,
    )
    return outcome, printed


def find_too_alike(table: Table, requirement: Requirement, classes: Array, recoding: Recoding) -> Array:
    """[row]: was it left out although there were enough people for a class, so that its values must be the cause?"""
    is_left_out = classes == NO_CLASS
    if not is_left_out.any() or not requirement.sensitive_columns:
        return np.zeros(len(classes), bool)
    pools = recoding.pools(table).astype(np.int32)
    if requirement.person is None:
        people = class_sizes(pools)
    else:
        people = distinct_counts(pools, requirement.person, class_count(pools))
    return is_left_out & (renumber(pools, people) >= requirement.k)


def hold_to(requirement: Requirement, dealt: Cohorts) -> Cohorts:
    """Mend new classes once the table that they are compared with has changed.

    A class that now falls short is left out. A group that does becomes its whole class, and a cohort its whole group.
    """
    classes = compact(drop_short(requirement, dealt.classes, rebase=False))
    groups = _parts_or_whole(requirement, dealt.groups, classes)
    cohorts = _parts_or_whole(replace(requirement, k=1), dealt.cohorts, groups)
    return Cohorts(classes, groups, cohorts)


def _parts_or_whole(requirement: Requirement, parts: Array, wholes: Array) -> Array:
    """Each row's part, or its whole where any part of that falls short."""
    parts = np.where(wholes == NO_CLASS, NO_CLASS, parts)
    is_in_short_part = np.append(~requirement.met(parts), False)[parts]
    is_joined = np.isin(wholes, wholes[is_in_short_part])
    return compact(np.where(is_joined, offset(wholes, class_count(parts)), parts))


def _deal(
    table: Table, requirement: Requirement, classes: Array, random: np.random.Generator, recoding: Recoding
) -> Cohorts:
    placed = classes != NO_CLASS
    dealt = form_cohorts(table, requirement.against(placed), classes, random, recoding=recoding)
    # Rows that the deal holds back shift the distribution that some models compare each class with.
    while requirement.depends_on_table and (placed != (dealt.classes != NO_CLASS)).any():
        placed = dealt.classes != NO_CLASS
        dealt = hold_to(requirement.against(placed), dealt)
    return dealt


def _refuse_too_much_suppression(table: Table, classes: Array, may_suppress: int, policy: Policy) -> None:
    capped = ", ".join(f'"{axis.name}"' for axis in table.axes if is_capped(axis))
    levels = (
        f" Or raise level or max_level on {capped}: rows in different bands cannot share a class." if capped else ""
    )
    suppressed = int((classes == NO_CLASS).sum())
    if suppressed == len(classes):
        raise PrivacyError(
            f"{policy.method} found no class that meets the requirement.",
            f"Lower k or l, raise t, or try another method.{levels}",
        )
    if suppressed > may_suppress:
        raise PrivacyError(
            f"{policy.method} would leave out {suppressed:,} of {len(classes):,} rows, "
            f"more than max_suppression = {policy.max_suppression:g} allows.",
            f"Raise it to {-(-suppressed * 1000 // len(classes)) / 1000:g}, lower l, or try another method.{levels}",
        )
