"""Risk in a population, risk with survey weights, and the smallest sets of columns that make rows unique."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pg_anon.columns import Column
from pg_anon.engine.metrics.population import individual_risks, population_uniqueness
from pg_anon.engine.metrics.risk import source_risk
from pg_anon.errors import UsageError
from pg_anon.policy.validation import parse_policy

# The class sizes of the Adult table (Becker and Kohavi, UCI) over all nine columns of ARX's copy.
ADULT = {1: 15512, 2: 2098, 3: 754, 4: 375, 5: 189, 6: 155, 7: 97, 8: 73, 9: 39, 10: 37, 11: 29, 12: 18, 13: 23}
ADULT |= {14: 14, 15: 15, 16: 9, 17: 11, 18: 10, 19: 10, 20: 5, 21: 3, 22: 4, 23: 3, 24: 2, 25: 1, 26: 3, 27: 5}
ADULT |= {29: 1, 30: 2, 32: 1, 34: 1, 35: 1, 36: 1, 45: 1}
ADULT_ROWS = 30162


def numbers(values):
    """A column of numbers, in which None is NULL."""
    known = sorted({value for value in values if value is not None})
    codes = [-1 if value is None else known.index(value) for value in values]
    return Column(np.array(codes, np.int32), np.array(known, float), "float")


def risk_of(quasi, person=None, weight=None, **policy):
    columns = {name: numbers(values) for name, values in quasi.items()}
    roles = {name: {"role": "quasi"} for name in quasi}
    for role, values in (("person", person), ("survey_weight", weight)):
        if values is not None:
            columns[role] = values if isinstance(values, Column) else numbers(values)
            roles[role] = {"role": role}
    return source_risk(columns, parse_policy({"k": 2, "columns": roles} | policy))


@pytest.mark.parametrize(
    ("times", "pitman", "zayatz", "estimator"),
    [(100, 0.1446084, 0.2717127, "Pitman"), (10, 0.2768499, 0.3207402, "Pitman"), (5, 0.3366280, 0.3577099, "Zayatz")],
)
def test_population_uniqueness_of_adult_is_what_arx_gives(times, pitman, zayatz, estimator):
    found = population_uniqueness(ADULT, ADULT_ROWS * times)
    assert (found.pitman, found.zayatz) == pytest.approx((pitman, zayatz), abs=1e-7)
    assert found.estimator == estimator
    assert found.unique_share == getattr(found, estimator.lower())


@given(st.dictionaries(st.integers(1, 3000), st.integers(1, 10**5), min_size=1, max_size=4), st.integers(0, 10**9))
def test_the_estimates_are_shares_for_any_sample(histogram, others):
    found = population_uniqueness(histogram, sum(size * count for size, count in histogram.items()) + others)
    assert 0 <= found.pitman <= 1 and 0 <= found.zayatz <= 1


def test_a_census_has_the_uniques_that_it_shows():
    assert population_uniqueness(ADULT, ADULT_ROWS).unique_share == pytest.approx(ADULT[1] / ADULT_ROWS)


def test_a_person_with_several_rows_is_sampled_once():
    found = risk_of({"a": [1, 1, 1, 2, 2, 3]}, person=[1, 1, 1, 2, 3, 4], population={"size": 40})
    assert found.population == population_uniqueness({1: 2, 2: 1}, 40)


def test_a_population_smaller_than_the_source_is_refused():
    with pytest.raises(UsageError, match="3 people, more than size = 2"):
        risk_of({"a": [1, 2, 3]}, population={"size": 2})


@pytest.mark.parametrize(
    ("rows", "weights", "risk"),
    [
        (1, 45.5, 0.08579129),
        (1, 17, 0.17707583),
        (2, 100, 0.01877883),
        (3, 108, 0.01369863),
        (1, 1, 1),
        (2, 2 + 1e-12, 0.5),
        (4, 0, 0.25),
    ],
)
def test_individual_risk_is_what_sdcmicro_gives(rows, weights, risk):
    assert individual_risks(np.array([rows]), np.array([weights])) == pytest.approx([risk], abs=1e-8)


def test_the_risks_of_the_rows_add_up_to_the_expected_reidentifications():
    survey = risk_of({"a": [1, 2, 3, 3]}, weight=[45.5, 17, 99, None]).survey
    assert survey.expected == pytest.approx(0.08579129 + 0.17707583 + 2 * 0.01877883)
    assert (survey.population, survey.highest, survey.rows_above) == pytest.approx((162.5, 0.17707583, 1))


@pytest.mark.parametrize("weight", [[1, -1], [1, np.inf], Column(np.array([0, 0]), np.array(["7"], object), "text")])
def test_a_weight_that_is_no_count_of_people_is_refused(weight):
    with pytest.raises(UsageError, match="is a survey weight"):
        risk_of({"a": [1, 2]}, weight=weight)


@given(st.lists(st.tuples(*[st.sampled_from([None, 0, 1])] * 4), min_size=1, max_size=20), st.booleans())
def test_the_smallest_unique_sets_are_those_of_a_plain_count(rows, by_person):
    *quasi, person = zip(*rows, strict=True)
    found = risk_of(dict(zip("abc", quasi, strict=True)), person=person if by_person else None)
    people = person if by_person else range(len(rows))

    def unique_on(names):
        keys = [tuple(row["abc".index(name)] for name in names) for row in rows]
        alike = [{who for who, other in zip(people, keys, strict=True) if other == key} - {None} for key in keys]
        return {place for place, each in enumerate(alike) if names and len(each) <= 1}

    for level in found.unique_sets:
        unique = {names: unique_on(names) for names in combinations("abc", level.size)}
        minimal = {
            names: len(each.difference(*map(unique_on, combinations(names, level.size - 1))))
            for names, each in unique.items()
        }
        assert level.unique_rows == len(set().union(*unique.values()))
        assert {each.columns: each.rows for each in level.sets} == {names: n for names, n in minimal.items() if n}
    assert max((level.unique_rows for level in found.unique_sets), default=0) == found.whole.unique_rows
