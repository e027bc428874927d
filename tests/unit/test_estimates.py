"""Estimates lie inside their labels, and add up to the source's totals."""

from collections import Counter
from dataclasses import replace
from decimal import Decimal

import msgspec
import numpy as np
import pandas as pd
import pytest

import pg_anon
from pg_anon.engine.estimates import estimate
from tests.support.estimates import HIERARCHIES, KINDS, QUASI, every_kind, release, values


def estimated(frame, columns, values_only=(), **settings):
    source, outcome, policy = release(frame, columns, **settings)
    found = estimate(source, outcome, policy, HIERARCHIES, values_only=values_only)
    return {name: values(column) for name, column in found.items()}


def is_inside(value, labels, number, may_be_null):
    text = labels.text[number]
    if text in (None, "*"):
        return text == "*" or value is None
    if value is None:
        return may_be_null
    if labels.low is not None:
        return Decimal(labels.low[number]) <= Decimal(str(value)) <= Decimal(labels.high[number])
    is_narrower_prefix = value.endswith("*") and value.startswith(text.rstrip("*"))
    return value == text or value in labels.leaves[text] or is_narrower_prefix


@pytest.mark.parametrize("settings", [{}, {"labels": "fixed"}, {"method": "full-domain"}], ids=str)
@pytest.mark.parametrize("kind", KINDS)
def test_every_estimate_is_inside_its_label(kind, settings):
    name, rule = KINDS[kind]
    for seed, rows in enumerate((12, 400)):
        source, outcome, policy = release(every_kind(seed, rows), {name: QUASI | rule, "other": QUASI}, **settings)
        drawn = values(estimate(source, outcome, policy, HIERARCHIES)[name])
        classes = np.sort(outcome.classes[outcome.classes >= 0])
        for value, number in zip(drawn, classes, strict=True):
            assert is_inside(value, outcome.labels[name], number, may_be_null=kind == "listed codes")
        assert rows < 100 or kind == "bigint" or len(set(drawn)) > 1


@pytest.mark.parametrize("method", ["kam-rct", "full-domain"])
def test_large_counts_are_right_however_wide_the_labels(method):
    frame = every_kind(0, 6000)
    columns = dict.fromkeys(("age", "ward", "job", "other"), QUASI) | {"zip": QUASI | {"hierarchy": "zip"}}
    for name, drawn in estimated(frame, columns, k=10, method=method).items():
        true, counts = frame[name].value_counts(), Counter(drawn)
        large = true[true >= 100]
        assert len(large) and all(abs(counts[value] / rows - 1) <= 0.1 for value, rows in large.items())


@pytest.mark.parametrize("method", ["weighted-buckets", "personalized-buckets"])
def test_bucket_methods_get_estimates(method):
    frame = every_kind(0, 600)
    columns = {"other": QUASI, "ward": QUASI, "illness": {"role": "sensitive"}}
    drawn = Counter(estimated(frame, columns, l=2, method=method, max_suppression=0.05)["other"])
    assert drawn == pytest.approx(Counter(frame["other"]), abs=8)


def test_estimates_are_no_finer_than_the_policy_allows():
    columns = {
        "age": QUASI | {"step": 5, "top": 70, "bottom": 20},
        "day": QUASI | {"step": "quarter"},
        "zip": QUASI | {"hierarchy": "zip", "min_level": 2},
    }
    drawn = estimated(every_kind(0, 1000), columns)
    assert set(drawn["age"]) == {None, 19, *range(22, 70, 5), 70}
    assert len(set(drawn["day"])) == 6
    assert {"021**"} <= set(drawn["zip"]) <= {"021**", "022**", "02***"}


def test_rare_values_are_stood_in_for_by_their_pool():
    towns = ["Leeds"] * 100 + [f"hamlet {number}" for number in range(50)]
    frame = pd.DataFrame({"town": towns, "other": np.arange(150) % 30})
    columns = {"town": QUASI, "other": QUASI | {"weight": 100}}
    assert Counter(estimated(frame, columns)["town"]) == pytest.approx({"Leeds": 100, "*": 50}, abs=1)
    without_labels = estimated(frame, columns, values_only={"town"})
    assert Counter(without_labels["town"]) == pytest.approx({"Leeds": 100, None: 50}, abs=1)


def test_the_seed_alone_changes_the_draws():
    source, outcome, policy = release(every_kind(0, 400), dict.fromkeys(("age", "pay"), QUASI))
    first, again, other = (
        values(estimate(source, outcome, msgspec.structs.replace(policy, seed=seed), {})["age"]) for seed in (0, 0, 1)
    )
    assert first == again != other


def test_rows_that_left_the_source_get_estimates_too():
    source, outcome, policy = release(every_kind(0, 400), dict.fromkeys(("age", "pay"), QUASI))
    stayed = replace(outcome, classes=np.where(np.arange(400) < 100, -1, outcome.classes))
    drawn = values(estimate(source, stayed, policy, {})["age"])
    classes = np.sort(outcome.classes[outcome.classes >= 0])
    assert all(is_inside(value, outcome.labels["age"], c, False) for value, c in zip(drawn, classes, strict=True))


def test_anonymize_gives_the_release_with_the_sources_names_and_types():
    frame = every_kind(0, 400).assign(
        flag=np.arange(400) % 3 == 0, moment=lambda frame: frame["moment"].dt.tz_localize("Asia/Tokyo")
    )
    quasi = ["age", "pay", "long", "day", "moment", "job", "flag"]
    policy = {"k": 5, "columns": dict.fromkeys(quasi, QUASI) | {"illness": {"role": "sensitive"}}}
    labelled, drawn = pg_anon.anonymize(frame, policy), pg_anon.anonymize(frame, policy, estimated=True)
    assert list(drawn) == [*quasi, "illness"] and drawn["illness"].equals(labelled["illness"])
    for name in drawn:
        assert pd.api.types.infer_dtype(drawn[name]) == pd.api.types.infer_dtype(frame[name])
    for name in ("age", "pay", "moment"):
        assert not ((drawn[name] < labelled[f"{name}_low"]) | (drawn[name] > labelled[f"{name}_high"])).any()
    assert drawn["flag"].mean() == pytest.approx(1 / 3, abs=0.02)
