"""`labels = "fixed"`: each column shows one set of bands, or `*`."""

import numpy as np
import pandas as pd
import pytest

import pg_anon
from pg_anon import Prefixes
from tests.support.labels import relabel
from tests.support.tables import KEEP, QUASI, SENSITIVE

ROWS = 600


@pytest.fixture(scope="module")
def stays():
    random = np.random.default_rng(0)
    ages = random.integers(0, 100, ROWS)
    return pd.DataFrame(
        {
            "age": ages,
            "true_age": ages,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 366, ROWS), "D"),
            "zip": random.integers(10_000, 40_000, ROWS).astype(str),
            "illness": random.choice(list("abcdef"), ROWS),
        }
    )


def release(stays, rules, **settings):
    columns = {"age": QUASI, "day": QUASI, "zip": QUASI | {"hierarchy": "zip"}}
    columns = {name: rule | rules.get(name, {}) for name, rule in columns.items()}
    policy = {"k": 5, "labels": "fixed", "columns": columns | {"illness": SENSITIVE, "true_age": KEEP}} | settings
    return pg_anon.anonymize(stays, policy, {"zip": Prefixes([3, 2, 1], 5)}, jobs=1)


def overlaps(released, column):
    bands = released[released[column] != "*"].drop_duplicates(column).sort_values(f"{column}_low", na_position="first")
    low, high = bands[f"{column}_low"][1:].reset_index(drop=True), bands[f"{column}_high"][:-1].reset_index(drop=True)
    return int((low.isna() | high.isna() | (low <= high)).sum())


@pytest.mark.parametrize("method", ["kam-rct", "weighted-buckets", "personalized-buckets"])
def test_the_policys_steps_and_levels_are_the_bands(stays, method):
    rules = {"age": {"step": 25}, "day": {"step": "quarter"}, "zip": {"min_level": 3}}
    released = release(stays, rules, method=method, max_suppression=0.2)
    assert set(released["age"]) - {"*"} == {"0-24", "25-49", "50-74", "75-99"}
    assert set(released["day"]) - {"*"} == {f"2024-Q{quarter}" for quarter in range(1, 5)}
    assert set(released["zip"]) - {"*"} == {"1****", "2****", "3****"}
    assert not ((released["true_age"] < released["age_low"]) | (released["true_age"] > released["age_high"])).any()


def test_chosen_levels_never_overlap_and_wipe_out_no_column(stays):
    released = release(stays, {})
    assert overlaps(released, "age") == overlaps(released, "day") == 0
    for column in ("age", "day", "zip"):
        assert (released[column] == "*").mean() < 0.25
        assert released[column].nunique() >= 3
    assert overlaps(release(stays, {}, labels="tight"), "age") > 0


def test_the_choice_does_not_depend_on_the_order_of_the_rows(stays):
    assert set(release(stays, {})["age"]) == set(release(stays[::-1], {})["age"])


def test_a_level_forbids_the_star(stays):
    assert "*" not in set(release(stays, {"age": {"step": 10, "level": 0}})["age"])


def test_a_series_keeps_the_level_that_was_chosen():
    classes = [list(range(start, start + 10)) for start in range(0, 100, 10)]
    first = relabel(classes, labels="fixed", k=10)
    many = [[age] * 50 for age in range(100)]
    assert relabel(many, labels="fixed", k=10).labels.text[42] == "42"
    later = relabel(classes + many, *first, labels="fixed", k=10)
    assert later.decision == first.decision
    assert set(later.labels.text) == set(first.labels.text)
    assert "42" not in later.labels.text


def test_a_single_number_decides_nothing():
    first = relabel([[2024] * 4], labels="fixed")
    assert (first.labels.text.tolist(), first.decision.step, first.decision.level) == (["2024"], None, None)
