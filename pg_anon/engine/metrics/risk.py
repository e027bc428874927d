"""The chance that someone who knows a person's quasi-identifiers, and that they are in the table, picks them out."""

from collections.abc import Mapping

import numpy as np

from pg_anon.columns import Array, Column
from pg_anon.engine.rows import class_sizes, distinct_counts
from pg_anon.policy.model import Policy
from pg_anon.results.risk import Cause, Risk, SourceRisk


def count_classes(classes: Array, person: Column | None) -> tuple[Array, Array]:
    """The rows and the people of each class."""
    rows = class_sizes(classes)
    return rows, rows if person is None else distinct_counts(classes, person.codes, len(rows))


def source_risk(columns: Mapping[str, Column], policy: Policy, causes: bool = True) -> SourceRisk:
    """Rows are compared by the XOR of a random 64-bit tag for each value, so leaving a column out is one more XOR."""
    random, person = np.random.default_rng(0), columns[policy.person] if policy.person else None
    tags = {name: random.integers(2**63, size=len(columns[name].values) + 1) for name in policy.having("quasi")}
    tagged = np.zeros(len(columns[next(iter(tags))].codes), np.int64)
    for name, tag in tags.items():
        tagged ^= tag[columns[name].codes]

    def risk(row_tags: Array) -> Risk:
        if person is None:
            rows = np.unique(row_tags, return_counts=True)[1]
            return Risk.of(rows, rows)
        return Risk.of(*count_classes(np.unique(row_tags, return_inverse=True)[1], person))

    without = {name: risk(tagged ^ tag[columns[name].codes]) for name, tag in tags.items() if causes}
    found, so_far = [], np.zeros_like(tagged)
    for name in sorted(without, key=lambda name: (without[name].average, -len(tags[name]))):
        so_far ^= tags[name][columns[name].codes]
        found.append(Cause(name, risk(so_far), without[name]))
    return SourceRisk(risk(tagged), found)
