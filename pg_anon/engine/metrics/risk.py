"""The chance that someone who knows a person's quasi-identifiers picks that person out of the source."""

from collections.abc import Mapping

import numpy as np

from pg_anon.columns import Array, Column
from pg_anon.engine.means import survey_weights
from pg_anon.engine.metrics.population import individual_risks, population_uniqueness
from pg_anon.engine.metrics.uniques import NOBODY, smallest_unique_sets
from pg_anon.engine.rows import class_sizes, distinct_counts
from pg_anon.errors import UsageError
from pg_anon.policy.model import Policy
from pg_anon.results.risk import Cause, PopulationUniqueness, Risk, SourceRisk, SurveyRisk, UniqueSets

HIGH_RISK = 0.1


def count_classes(classes: Array, person: Column | None) -> tuple[Array, Array]:
    """The rows and the people of each class. Without a person column, each row is a person."""
    rows = class_sizes(classes)
    return rows, rows if person is None else distinct_counts(classes, person.codes, len(rows))


def source_risk(columns: Mapping[str, Column], policy: Policy, causes: bool = True) -> SourceRisk:
    """Measure the source as it is, before any label widens.

    Args:
        columns: The source's quasi-identifiers, with its person and survey weight if the policy names them.
        policy: Gives the roles, and the size of the population.
        causes: Also find which columns the risk comes from, which takes several passes over the rows.

    Raises:
        UsageError: The population is smaller than the source, or a survey weight is not a number from 0 up.
    """
    source = _TaggedRows(columns, policy)
    _, firsts, classes = np.unique(source.tags, return_index=True, return_inverse=True)
    rows, people = count_classes(classes, source.person)
    size = policy.population.size if policy.population else None
    weight = next(iter(policy.having("survey_weight")), None)
    return SourceRisk(
        whole=Risk.of(rows, people),
        causes=source.causes() if causes else [],
        unique_sets=source.unique_sets(classes, firsts, rows) if causes else [],
        population=_uniqueness(classes, source.person, size) if size else None,
        survey=_survey_risk(classes, rows, weight, columns[weight]) if weight and len(rows) else None,
    )


class _TaggedRows:
    """Rows are compared by the XOR of a random 63-bit tag for each value, so leaving a column out is one more XOR."""

    def __init__(self, columns: Mapping[str, Column], policy: Policy) -> None:
        random = np.random.default_rng(0)
        self._columns = {name: columns[name] for name in policy.having("quasi")}
        self._value_tags = {
            name: random.integers(2**63, size=len(column.values) + 1) for name, column in self._columns.items()
        }
        self.person = columns[policy.person] if policy.person else None
        self.tags = np.zeros(len(next(iter(self._columns.values())).codes), np.int64)
        for name in self._columns:
            self.tags ^= self._column_tags(name)

    def causes(self) -> list[Cause]:
        without = {name: self._risk(self.tags ^ self._column_tags(name)) for name in self._columns}
        causes = []
        so_far = np.zeros_like(self.tags)
        for name in sorted(without, key=lambda name: (without[name].average, -len(self._value_tags[name]))):
            so_far ^= self._column_tags(name)
            causes.append(Cause(name, self._risk(so_far), without[name]))
        return causes

    def unique_sets(self, classes: Array, firsts: Array, rows: Array) -> list[UniqueSets]:
        """`firsts` has one row of each class, and `rows` its size."""
        person = np.arange(len(classes)) if self.person is None else self.person.codes.astype(np.int64)
        lowest = np.full(len(rows), NOBODY)
        highest = np.full(len(rows), -1)
        np.minimum.at(lowest, classes, np.where(person < 0, NOBODY, person))
        np.maximum.at(highest, classes, person)
        tags = {name: self._value_tags[name][column.codes[firsts]] for name, column in self._columns.items()}
        return smallest_unique_sets(tags, rows, lowest, highest)

    def _column_tags(self, name: str) -> Array:
        return self._value_tags[name][self._columns[name].codes]

    def _risk(self, tags: Array) -> Risk:
        if self.person is None:
            rows = np.unique(tags, return_counts=True)[1]
            return Risk.of(rows, rows)
        return Risk.of(*count_classes(np.unique(tags, return_inverse=True)[1], self.person))


def _uniqueness(classes: Array, person: Column | None, population: int) -> PopulationUniqueness:
    if person is not None:
        # The estimators take a sample of people, so one row stands for each, drawn at random.
        rows = np.random.default_rng(0).permutation(np.lexsort((classes, person.codes)))
        codes, firsts = np.unique(person.codes[rows], return_index=True)
        classes = classes[rows[firsts[codes >= 0]]]
    if len(classes) > population:
        raise UsageError(
            f"The source has {len(classes):,} people, more than size = {population:,} under [population].",
            "Set it to the number of people that the source's are drawn from.",
        )
    sizes = class_sizes(classes)
    distinct, counts = np.unique(sizes[sizes > 0], return_counts=True)
    return population_uniqueness(dict(zip(distinct.tolist(), counts.tolist(), strict=True)), population)


def _survey_risk(classes: Array, rows: Array, name: str, column: Column) -> SurveyRisk:
    weights = np.bincount(classes, survey_weights(name, column))
    risks = individual_risks(rows, weights)
    return SurveyRisk(
        column=name,
        rows=len(classes),
        population=float(weights.sum()),
        expected=float(rows @ risks),
        highest=float(risks.max()),
        threshold=HIGH_RISK,
        rows_above=int(rows[risks > HIGH_RISK].sum()),
    )
