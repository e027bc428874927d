"""Splitting classes into cohorts and groups."""

from collections import Counter
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pg_anon.columns import NO_CLASS
from pg_anon.engine.grouping.cohorts import form_cohorts
from pg_anon.engine.grouping.recoding import LocalRecoding
from pg_anon.engine.rows import class_sizes, distinct_counts
from tests.support.tasks import QUASI, REQUIREMENTS, SENSITIVE, people, task_for


def one_class(illnesses, illness=SENSITIVE, **policy):
    frame = pd.DataFrame({"x": range(len(illnesses)), "illness": [None if each == "-" else each for each in illnesses]})
    return task_for(frame, {"x": QUASI, "illness": illness}, **{"k": 2, "l": 2} | policy)


def form(task, classes=None, random=None):
    classes = np.zeros(len(task.table), np.int32) if classes is None else classes
    random = random or np.random.default_rng(0)
    return form_cohorts(task.table, task.requirement, classes, random, recoding=LocalRecoding())


def spelled(illnesses, cohorts):
    return sorted("".join(sorted(np.array(list(illnesses))[cohorts == each])) for each in set(cohorts.tolist()))


def nests(inner, outer):
    return len(set(zip(inner, outer, strict=True))) == len(set(inner))


@pytest.mark.parametrize("requirement", REQUIREMENTS, ids=str)
@settings(max_examples=15)
@given(seed=st.integers(0, 10**6), rows=st.integers(10, 900), size=st.sampled_from([8, 30, 1000]))
def test_cohorts_nest_in_groups_in_classes_and_each_satisfies_the_requirement(requirement, seed, rows, size):
    frame, columns = people(seed, rows)
    columns = {name: rule for name, rule in columns.items() if rule["role"] != "person"}
    task = task_for(frame, columns, **requirement)
    classes = np.arange(rows, dtype=np.int32) // size
    classes[~task.requirement.met(classes)[classes]] = NO_CLASS

    formed = form(task, classes, np.random.default_rng(seed))

    assert nests(formed.cohorts, formed.groups) and nests(formed.groups, formed.classes)
    assert nests(formed.classes, classes) and nests(classes, formed.classes)
    for numbers in (formed.classes, formed.groups, formed.cohorts):
        assert numbers.dtype == np.int32 and class_sizes(numbers).all()
        assert ((numbers == NO_CLASS) == (classes == NO_CLASS)).all()
    assert task.requirement.met(formed.groups).all()
    assert replace(task.requirement, k=2).met(formed.cohorts).all()


@pytest.mark.parametrize(
    ("illnesses", "policy", "sizes"),
    [
        ("aabbccdd", {}, [2, 2, 2, 2]),
        ("abbbbbbbcd", {}, [3, 3, 4]),
        ("aaabbbccc", {"l": 3, "diversity": "entropy"}, [3, 3, 3]),
        ("aaaabb", {"l": 1, "t": 0.01}, [3, 3]),
        ("aaaaa", {"l": 1}, [2, 3]),
    ],
)
def test_cohorts_are_as_small_and_even_as_can_be(illnesses, policy, sizes):
    assert sorted(class_sizes(form(one_class(illnesses, **policy)).cohorts)) == sizes


def test_a_null_joins_a_cohort_that_is_sufficient_without_it():
    assert spelled("aabb--", form(one_class("aabb--")).cohorts) == ["-ab", "-ab"]


def test_several_sensitive_columns_still_give_small_cohorts():
    random = np.random.default_rng(1)
    frame = pd.DataFrame({name: random.choice(list("abcdefgh"), 3000) for name in "xyz"})
    task = task_for(frame, {"x": QUASI, "y": SENSITIVE, "z": SENSITIVE}, l=2)
    cohorts = form(task).cohorts
    assert replace(task.requirement, k=2).met(cohorts).all()
    assert class_sizes(cohorts).mean() < 2.2


def test_a_cohort_has_two_people_and_enough_other_rows_for_each():
    frame = pd.DataFrame({"x": 0, "illness": list("abab" + "aabb"), "who": [0, 0, 1, 1, 2, 3, 4, 5]})
    task = task_for(frame, {"x": QUASI, "illness": SENSITIVE, "who": {"role": "person"}}, k=2, l=2)
    for seed in range(20):
        cohorts = form(task, random=np.random.default_rng(seed)).cohorts
        assert distinct_counts(cohorts, task.requirement.person, 4).tolist() == [2, 2, 2, 2]


def test_a_large_class_is_cut_into_groups_of_about_twice_k():
    sizes = class_sizes(form(one_class("abcd" * 500, k=10)).groups)
    assert sizes.min() >= 20 and sizes.mean() < 22


def pairing_bias(split, draws=600):
    """How unevenly pairs of rows share a cohort, in standard deviations, when "aaabbc" falls on the rows at random.

    If the rows are exchangeable, seeing who shares a cohort says nothing about who has which value.
    """
    random = np.random.default_rng(0)
    task = one_class("aaabbc")
    (illness,) = task.requirement.sensitive_columns
    together = Counter()
    first_has_a = 0
    for _ in range(draws):
        codes = random.permutation(illness.codes)
        requirement = replace(task.requirement, sensitive_columns=[replace(illness, codes=codes)])
        cohorts = split(replace(task, requirement=requirement), random)
        together.update(pair for pair in combinations(range(6), 2) if cohorts[pair[0]] == cohorts[pair[1]])
        first_has_a += codes[np.flatnonzero(cohorts == cohorts[-1])[0]] == 0
    counts = np.array([together[pair] for pair in combinations(range(6), 2)])
    return max(
        np.abs(counts - draws / 5).max() / np.sqrt(draws * 0.16), abs(first_has_a - draws / 2) / np.sqrt(draws / 4)
    )


def test_the_rows_of_a_class_are_exchangeable():
    assert pairing_bias(lambda task, random: form(task, random=random).cohorts) < 4


def test_a_split_that_follows_the_row_order_is_caught():
    class Unshuffled:
        permutation = staticmethod(np.arange)
        integers = np.random.default_rng(0).integers

    assert pairing_bias(lambda task, _: form(task, random=Unshuffled()).cohorts) > 4
