"""Newcomers form classes among themselves, so that subtracting the last release leaves classes that stand alone."""

from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine import methods
from pg_anon.engine.encode.table import Table
from pg_anon.engine.grouping.cohorts import Cohorts, form_cohorts
from pg_anon.engine.grouping.recoding import recoding_for
from pg_anon.engine.grouping.repeats import EarlierRows
from pg_anon.engine.pipeline import Job, find_too_alike
from pg_anon.engine.privacy.requirement import Requirement
from pg_anon.engine.rows import class_count, offset
from pg_anon.ledger import Ledger


@dataclass(frozen=True)
class Admission:
    """Each array has an item for each newcomer."""

    dealt: Cohorts
    is_too_alike: Array  # Must it wait although enough people arrived with it?


def admit(
    table: Table, requirement: Requirement, earlier: EarlierRows | None, random: np.random.Generator, job: Job
) -> Admission:
    """Group the newcomers, which are all the rows of `table`, and deal them into cohorts."""
    requirement = replace(requirement, k=job.policy.class_size)
    recoding = recoding_for(job.policy)
    classes = recoding.new_classes(methods.group, job.task(table, requirement), job.part_rows)
    is_too_alike = find_too_alike(table, requirement, classes, recoding)
    if (classes == NO_CLASS).all():
        return Admission(Cohorts(classes, classes, classes), is_too_alike)
    return Admission(form_cohorts(table, requirement, classes, random, earlier, recoding=recoding), is_too_alike)


def admit_without_values(table: Table, requirement: Requirement, job: Job) -> Cohorts:
    """Group rows whose values will be withheld. Only k binds them, and each class is one cohort."""
    policy = structs.replace(job.policy, method="kam-rct") if job.policy.uses_buckets else job.policy
    task = replace(job, policy=policy).task(table, replace(requirement, sensitive_columns=[]))
    classes = recoding_for(policy).new_classes(methods.group, task, job.part_rows)
    return Cohorts(classes, classes, classes)


def append_groups(ledger: Ledger, table: Table, entries: Array, dealt: Cohorts, spans: Array) -> Array:
    """Enter the newcomers' groups and cohorts in the ledger, in place. Returns the spans with theirs added."""
    placed = dealt.classes != NO_CLASS
    if not placed.any():
        return spans
    ledger.groups[entries] = offset(dealt.groups, len(spans))
    ledger.cohorts[entries] = offset(dealt.cohorts, class_count(ledger.cohorts))
    ledger.shown[entries] = placed
    class_of_group = np.zeros(class_count(dealt.groups), np.int32)
    class_of_group[dealt.groups[placed]] = dealt.classes[placed]
    return np.concatenate([spans, table.take(entries).spans(dealt.classes)[class_of_group]])
