"""weighted-buckets and personalized-buckets: groups that are diverse in several sensitive columns at once."""

from typing import Any

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.grouping.repair import repair
from pg_anon.engine.grouping.task import Grouping, Task
from pg_anon.engine.methods.buckets import nearest, thesis
from pg_anon.engine.methods.buckets.weights import row_weights
from pg_anon.engine.privacy.requirement import Requirement
from pg_anon.engine.rows import class_count, compact

IMPORTANT = 0.75  # A row is important if its weight is at or above this quantile.


def group(task: Task) -> Grouping:
    """Group a task's rows. The repair runs here too, because the thesis's measures describe its result."""
    requirement = task.requirement
    weights = row_weights(requirement.sensitive_columns, task.policy.method == "personalized-buckets")
    if requirement.rows < requirement.k:
        return Grouping(np.full(requirement.rows, NO_CLASS, np.int32))
    classes = (thesis if task.policy.effort == "paper" else nearest).draw_groups(task, weights)
    classes = compact(repair(task.table, requirement, compact(classes), task.may_suppress))
    task.advance(1.0)
    return Grouping(classes, details=_measures(requirement, classes, weights))


def _measures(requirement: Requirement, classes: Array, weights: Array) -> dict[str, Any]:
    """The three figures by which the thesis compares its methods."""
    shown = classes != NO_CLASS
    needed = class_count(classes) * max(requirement.k, *(sensitive.l for sensitive in requirement.sensitive_columns))
    return {
        "suppression_ratio": float((~shown).mean()),
        "additional_loss": float(shown.sum() / needed - 1) if needed else 0.0,
        "important_published": float(shown[weights >= np.quantile(weights, IMPORTANT)].mean()),
    }
