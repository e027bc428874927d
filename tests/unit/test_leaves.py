"""A column's values find their leaves, and groups get labels that can be read."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

import pg_anon
from pg_anon import Prefixes, Tree, UsageError
from pg_anon.columns import Labels
from pg_anon.engine.encode.quasi import unknown_rows
from pg_anon.formats.frames import read_frame
from pg_anon.policy.toml import as_policy
from tests.support.labels import relabel
from tests.support.tables import KEEP, QUASI


def shown(values, hierarchy, level=1):
    """The label of each value, when every value is there twice."""
    frame = pd.DataFrame({"x": values * 2, "tag": [*range(len(values))] * 2})
    columns = {"x": QUASI | {"hierarchy": "h", "min_level": level}, "tag": KEEP}
    released = pg_anon.anonymize(frame, {"k": 2, "columns": columns}, {"h": hierarchy})
    return released.drop_duplicates().sort_values("tag")["x"].tolist()


@pytest.mark.parametrize("other", [None, "rest"])
def test_spaces_and_the_encoding_of_accents_do_not_matter(other):
    tree = Tree([("BA", "degree"), ("Caf\u00e9", "place"), (" MA", "spaced"), ("MA", "plain")], other)
    assert shown([" BA", "BA\t", "Cafe\u0301", " MA", "MA"], tree) == ["degree", "degree", "place", "spaced", "plain"]


@pytest.mark.parametrize(("true", "false"), [("TRUE", "FALSE"), ("t", "f"), ("1", "0"), ("WAHR", "FALSCH")])
def test_booleans_match_in_any_spelling(true, false):
    assert shown([True, False], Tree([(true, "in"), (false, "out")])) == ["in", "out"]


@pytest.mark.parametrize("other", [None, "rest"])
@pytest.mark.parametrize(
    ("leaf", "value"),
    [("1,5", 1.5), ("1,200", 1200), ("1.000", 1000), ("1\u00a0200,5", 1200.5), ("2/1/2020", date(2020, 1, 2))],
)
def test_an_ambiguous_spelling_is_named(leaf, value, other):
    with pytest.raises(UsageError, match=f'"{leaf}", whose spelling is ambiguous'):
        shown([value], Tree([(leaf, "some")], other))


def test_a_leaf_that_no_value_needs_may_be_spelt_in_any_way():
    assert shown([1, 2], Tree([("1", "low"), ("2", "low"), ("1,5", "low"), ("?", "unknown")])) == ["low", "low"]


@pytest.mark.parametrize(
    ("code", "digits", "whole", "prefix"),
    [
        ("114 55", 5, "11455", "114**"),
        ("00-950", 5, "00950", "009**"),
        ("100-0001", 7, "1000001", "100****"),
        ("2139-4307", 5, "02139", "021**"),
        ("11 45", 5, "11 45", "11 **"),
    ],
)
def test_codes_in_several_groups(code, digits, whole, prefix):
    assert [shown([code], Prefixes([3], digits), level)[0] for level in (0, 1)] == [whole, prefix]


JOBS = Tree([("clerk", "Employee", "Employee"), ("cook", "Employee", "Employee"), ("judge", "Official", "Employee")])


def test_a_group_named_like_its_parent_shows_that_name():
    assert shown(["clerk", "judge"], JOBS) == ["Employee", "Official"]
    assert shown(["clerk", "judge"], JOBS, level=2) == ["Employee", "Employee"]


@pytest.mark.parametrize(
    ("tree", "value", "label", "leaves"),
    [
        (JOBS, "clerk", "Employee (Employee (all))", ["clerk", "cook"]),
        (JOBS, "clerk", "Employee", ["clerk", "cook", "judge"]),
        (Tree([("BA", "degree")], "rest"), " BA", "rest", [" BA"]),
    ],
)
def test_a_series_keeps_the_labels_that_it_has_released(tree, value, label, leaves):
    earlier = Labels(np.array([label], object), leaves={label: leaves})
    assert relabel([[value] * 2], earlier, rule={"min_level": 1}, hierarchy=tree).labels.text.tolist() == [label]


@pytest.mark.parametrize(
    ("hierarchy", "values"),
    [(Tree([("a", "A")]), ["a", "b", None]), (Tree([("1", "A")]), [1, 2, None]), (Prefixes([1], 2), [12, 123, None])],
)
def test_the_rows_that_a_hierarchy_lacks_can_be_found(hierarchy, values):
    policy = as_policy({"k": 2, "columns": {"x": QUASI | {"hierarchy": "h"}}})
    columns = read_frame(pd.DataFrame({"x": pd.array(values)}), policy)
    assert unknown_rows(columns, policy, {"h": hierarchy})["x"].tolist() == [False, True, False]
