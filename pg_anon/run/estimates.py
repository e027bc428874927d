"""What the engine gives to a release's estimates: new ones in `publish`, and which earlier ones to use in `erase`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from pg_anon.columns import Array, Column, Labels
from pg_anon.db.release.estimates import holds_labels
from pg_anon.db.source.relation import Source
from pg_anon.hierarchy.kinds import Hierarchy
from pg_anon.ledger import Ledger
from pg_anon.results.estimates import Estimates

if TYPE_CHECKING:
    from pg_anon.engine.series.record import Step


def draw_estimates(
    source: Source, columns: Mapping[str, Column], step: "Step", hierarchies: Mapping[str, Hierarchy]
) -> dict[str, Estimates]:
    """The estimates of each quasi-identifier, in values that its type in the source can hold."""
    from pg_anon.engine.estimates import estimate

    values_only = [name for name in step.outcome.labels if not holds_labels(source.columns[name])]
    estimates = estimate(columns, step.outcome, step.series.policy, hierarchies, values_only=values_only)
    remember_groups(step, estimates)
    return estimates


def remember_groups(step: "Step", shown: Mapping[str, Estimates] | Mapping[str, Labels]) -> None:
    """Put the groups that the estimates name beside those of the labels, where the ledger and SQL will find them."""
    for name, column in shown.items():
        for group, leaves in column.leaves.items():
            step.series.labels[name].leaves.setdefault(group, leaves)


def donor_classes(before: Ledger, after: Ledger) -> tuple[Array, Array]:
    """For each class after an erasure, the first earlier class that it has rows of; and the earlier classes' sizes.

    Labels only widen, so the donor's estimates lie inside the class's labels.
    """
    donors = np.full(int(after.classes.max()) + 1, np.iinfo(np.int32).max)
    stayed = after.shown & before.shown
    np.minimum.at(donors, after.classes[stayed], before.classes[stayed])
    return donors, np.bincount(before.classes[before.shown])
