import pytest
from hypothesis import given
from hypothesis import strategies as st

from pg_anon.errors import UsageError
from pg_anon.hierarchy.building import RARE_COUNT, tree_by_frequency, tree_from_levels, tree_from_parents
from pg_anon.hierarchy.drawing import draw
from pg_anon.hierarchy.kinds import Bands, Dates, Prefixes, Tree


def test_levels_skip_nulls_repeats_and_the_root():
    rows = [(1, "A", "X", "All"), (2, None, "Y", "All"), (None, "B", "Y", "All"), (1, "A", "X", "All")]
    assert tree_from_levels(rows).paths == [("1", "A", "X"), ("2", "Y")]


def test_an_inner_node_gets_a_leaf_under_itself():
    tree = tree_from_parents([("J45", "J"), ("J45.1", "J45"), ("J", None), ("K", "K")])
    assert sorted(tree.paths) == [("J", "J"), ("J45", "J45", "J"), ("J45.1", "J45", "J"), ("K",)]


def test_a_lone_top_node_is_the_root_and_still_matches():
    assert sorted(tree_from_parents([("a", "All"), ("b", "All")]).paths) == [("All",), ("a",), ("b",)]
    assert tree_from_parents([("a", "*"), ("b", "*")]).paths == [("a",), ("b",)]


@pytest.mark.parametrize(
    ("build", "rows", "message"),
    [
        (tree_from_levels, [("a", "X"), ("a", "Y")], '"a" has two parents'),
        (tree_from_parents, [("a", "X"), ("a", "Y")], '"a" has two parents'),
        (tree_from_parents, [("a", "b"), ("b", "c"), ("c", "b")], 'cycle: "b" > "c" > "b"'),
        (tree_from_parents, [(n, n + 1) for n in range(100)], "ancestors"),
        (tree_from_parents, [("a", "b", "c")], "3 columns"),
        (tree_from_parents, [], "no values"),
        (tree_from_levels, [], "no values"),
        (tree_by_frequency, {}, "no values"),
    ],
)
def test_a_faulty_lookup_is_refused(build, rows, message):
    with pytest.raises(UsageError, match=message):
        build(rows)


def test_frequency_groups_values_that_are_about_as_common():
    tree = tree_by_frequency({"car": 900, "bus": 80, "bike": 60, "canoe": 2})
    assert tree == Tree([("car",), ("bus", "bus or bike"), ("bike", "bus or bike"), ("canoe", "(other)")], "(other)")


@given(st.lists(st.integers(1, 500), min_size=1, max_size=40))
def test_frequency_lists_every_value_and_names_no_rare_one_in_a_group(sizes):
    counts = {f"<{n}>": size for n, size in enumerate(sizes)}
    tree = tree_by_frequency(counts)
    assert sorted(path[0] for path in tree.paths) == sorted(counts)
    groups = "".join(label for path in tree.paths for label in path[1:])
    assert not [value for value, count in counts.items() if count < RARE_COUNT and value in groups]


def test_a_tree_is_drawn_with_control_characters_escaped():
    assert draw(Tree([("a", "X"), ("b\n", "X"), ("c",)], other="Y"), 50).splitlines() == [
        "*",
        "├── X",
        "│   ├── a",
        "│   └── 'b\\n'",
        "├── c",
        "└── Y",
        "    └── (any other value)",
    ]


@pytest.mark.parametrize("limit", [1, 3, 20])
def test_a_large_tree_is_cut_to_the_limit(limit):
    tree = Tree([(str(n), f"group {n % 30}") for n in range(900)])
    assert len(draw(tree, limit).splitlines()) <= limit
    assert "…" in draw(tree, limit)
    assert len(draw(tree, None).splitlines()) == 931


@pytest.mark.parametrize(
    ("rule", "line"),
    [
        (Bands([5, 10], [18, 65]), "level 3: bands cut at 18, 65"),
        (Dates(["month", "year"]), "level 2: the year"),
        (Prefixes([3, 1], digits=5), "level 1: the first 3 of 5 digits"),
    ],
)
def test_a_rule_is_drawn_level_by_level(rule, line):
    assert line in draw(rule, 20)
