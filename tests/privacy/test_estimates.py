"""Estimates say nothing of which row had which value, nor that a rare value exists."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from pg_anon.columns import NO_CLASS
from pg_anon.engine import estimates
from pg_anon.engine.estimates import estimate, totals
from pg_anon.formats.frames import read_frame
from tests.support.estimates import HIERARCHIES, KINDS, QUASI, every_kind, release, values


def drawn(estimator, source, outcome, policy):
    return {name: values(column) for name, column in estimator(source, outcome, policy, HIERARCHIES).items()}


def shuffled_within_classes(source, classes, rng):
    """Each column is shuffled by itself, so the rows' combinations of values change too."""
    shuffled = {}
    for name, column in source.items():
        codes = column.codes.copy()
        codes[np.argsort(classes, kind="stable")] = column.codes[np.lexsort([rng.random(len(classes)), classes])]
        shuffled[name] = replace(column, codes=codes)
    return shuffled


def survives_a_shuffle(estimator, kind, method):
    name, rule = KINDS[kind]
    columns = {name: QUASI | rule, "other": QUASI | {"weight": 5}}
    source, outcome, policy = release(every_kind(len(kind), 300), columns, method=method)
    shuffled = shuffled_within_classes(source, outcome.classes, np.random.default_rng(0))
    return drawn(estimator, source, outcome, policy) == drawn(estimator, shuffled, outcome, policy)


@pytest.mark.parametrize("method", ["kam-rct", "full-domain"])
@pytest.mark.parametrize("kind", KINDS)
def test_shuffling_the_true_values_within_classes_changes_no_estimate(kind, method):
    assert survives_a_shuffle(estimate, kind, method)


def test_the_shuffle_catches_estimates_that_follow_the_true_order():
    def rank_matched(source, outcome, policy, hierarchies):
        """Gives the lowest estimate of a class to the row with the lowest true value, and so on."""
        rows = np.argsort(outcome.classes, kind="stable")[np.sum(outcome.classes == NO_CLASS) :]
        classes, matched = outcome.classes[rows], {}
        for name, column in estimate(source, outcome, policy, hierarchies).items():
            codes = column.codes.copy()
            codes[np.lexsort([source[name].codes[rows], classes])] = codes[np.lexsort([codes, classes])]
            matched[name] = replace(column, codes=codes)
        return matched

    assert not survives_a_shuffle(rank_matched, "integer", "kam-rct")


def towns_and_ages(town, age, person=None):
    """Four rows have the given town and age, which nobody else has."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "town": [*rng.choice(["Bath", "Leeds", "York"], 296), *[town] * 4],
            "age": [*rng.choice([20, 30, 40, 50], 296), *[age] * 4],
            "other": np.arange(300) % 50,
            "person": np.arange(300),
        }
    )
    return frame if person is None else pd.concat([frame, *[frame[-4:]] * person], ignore_index=True)


def tells_rare_values_apart(repeats=None):
    columns = {"town": QUASI, "age": QUASI, "other": QUASI | {"weight": 1000}}
    columns |= {"person": {"role": "person"}} if repeats else {}
    source, outcome, policy = release(towns_and_ages("Ely", 33, repeats), columns)
    other_source = read_frame(towns_and_ages("Wells", 37, repeats), policy)
    return drawn(estimate, source, outcome, policy) != drawn(estimate, other_source, outcome, policy)


@pytest.mark.parametrize("repeats", [None, 2])
def test_a_value_of_fewer_than_k_people_leaves_no_trace(repeats):
    assert not tells_rare_values_apart(repeats)


def test_a_rare_value_would_leave_a_trace_in_exact_totals(monkeypatch):
    monkeypatch.setattr(estimates, "round_totals", lambda *given: totals.round_totals(*given[:-1], 1))
    assert tells_rare_values_apart()


def test_the_values_of_suppressed_rows_leave_no_trace():
    frame = every_kind(0, 400)
    names = ["age", "pay", "job", "day"]
    source, outcome, policy = release(frame, dict.fromkeys(names, QUASI))
    outcome = replace(outcome, classes=np.where(np.arange(400) < 40, NO_CLASS, outcome.classes))
    frame.loc[:39, names] = [5_000, 1e9, "astronaut", frame["day"][0].replace(year=1900)]
    assert drawn(estimate, source, outcome, policy) == drawn(estimate, read_frame(frame, policy), outcome, policy)
