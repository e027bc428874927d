"""One plausible value inside each label, so that a dashboard built on the source runs on the release.

For each quasi-identifier: count the released rows by value (`totals`), list the values that may be drawn (`numbers`,
`nodes`), weight them until the labels are expected to give those totals, and deal them to the rows (`dealing`).

Estimates are a function of the labels, the sizes of the classes, the rounded totals, the policy and its seed. They
belong to places in a class, never to source rows. A reader who is told the totals could work them out, so they say
nothing of which row had which value, nor of which row of an earlier release a row once was.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from pg_anon.columns import NO_CLASS, Array, Column, Labels
from pg_anon.engine.encode.line import Line
from pg_anon.engine.estimates.dealing import deal
from pg_anon.engine.estimates.levels import Levels, build_levels
from pg_anon.engine.estimates.nodes import node_candidates
from pg_anon.engine.estimates.numbers import number_candidates
from pg_anon.engine.estimates.totals import Totals, round_totals
from pg_anon.engine.pipeline import Outcome
from pg_anon.hierarchy.kinds import Hierarchy
from pg_anon.policy.model import Policy
from pg_anon.results.estimates import Estimates


def estimate(
    columns: Mapping[str, Column],
    outcome: Outcome,
    policy: Policy,
    hierarchies: Mapping[str, Hierarchy],
    *,
    values_only: Collection[str] = (),
) -> dict[str, Estimates]:
    """Each quasi-identifier's estimates, for the released rows in the order of their classes.

    Within a class, the caller must hand them to the rows in the order of the rows' printed values. In any order that
    came from the source or the ledger, a reader could follow a row from one release to the next.

    Args:
        columns: The source's columns. Only the rounded totals of the released rows are taken from them.
        outcome: The release.
        policy: Gives k, the seed, and how fine each column may be.
        hierarchies: The hierarchies that the policy names.
        values_only: Columns whose type cannot hold a label such as `021**`. They get NULL in its place.
    """
    released = outcome.classes != NO_CLASS
    people = columns[policy.person].codes[released] if policy.person else None
    estimates = {}
    for position, name in enumerate(policy.having("quasi")):
        labels = outcome.labels[name]
        levels = build_levels(name, columns, policy, hierarchies, outcome.decisions.get(name), labels)
        totals = round_totals(levels.axis, levels.cells[released], people, policy.k)
        rng = np.random.default_rng([policy.seed, position])
        estimates[name] = draw(levels, totals, labels, outcome.sizes, rng, holds_labels=name not in values_only)
    return estimates


def draw(
    levels: Levels, totals: Totals, labels: Labels, sizes: Array, rng: np.random.Generator, holds_labels: bool = True
) -> Estimates:
    """One column's estimates, where the label `labels.text[c]` has the next `sizes[c]` rows."""
    # A series remembers the labels of classes that have no row now. Readers of this release do not see those.
    shown = sizes > 0
    low, high = (None if bounds is None else bounds[shown] for bounds in (labels.low, labels.high))
    labels = Labels(labels.text[shown], low, high, labels.leaves)
    if isinstance(levels.axis.scale, Line):
        candidates = number_candidates(levels, totals, labels)
    else:
        candidates = node_candidates(levels, totals, labels, holds_labels)
    drawn = deal(candidates, totals.rows, sizes[shown], rng)
    return replace(candidates.values, codes=candidates.values.codes[drawn])
