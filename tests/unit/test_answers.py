"""The measures of a dashboard's answers."""

import numpy as np
import pandas as pd
import pytest

from pg_anon.columns import NO_CLASS, Column
from pg_anon.engine.estimates import estimate
from pg_anon.engine.metrics.answers import answers_of_outcome, answers_of_release
from tests.support.estimates import HIERARCHIES, KINDS, QUASI, every_kind, release

SENSITIVE = {"role": "sensitive"}


def answers(frame, columns, **settings):
    return answers_of_outcome(*release(frame, columns, **settings), HIERARCHIES)


def test_a_release_that_hides_nothing_scores_1000():
    frame = pd.DataFrame({"a": np.arange(1200) % 3, "b": np.arange(1200) % 4, "illness": np.arange(1200) % 5})
    found = answers(frame, {"a": QUASI, "b": QUASI, "illness": SENSITIVE})
    assert found.k_marginal == 1000
    assert [(bar.label, bar.source, bar.release) for bar in found.charts[0].bars] == [(a, 400, 400) for a in "012"]
    assert {(group.labelled, group.count_error, group.error) for group in found.subgroups} == {(1, 0, 0)}


def test_a_link_that_the_labels_hide_costs_what_it_should():
    """Each half of the table has its own illness, and every class mixes the halves: half of the rows are misplaced."""
    frame = pd.DataFrame({"half": ["x", "y"] * 2000, "illness": ["flu", "gout"] * 2000})
    found = answers(frame, {"half": QUASI, "illness": SENSITIVE}, l=2, method="full-domain")
    assert found.k_marginal == pytest.approx(500, abs=30)
    assert found.worst.error == pytest.approx(0.5, abs=0.03)


def test_a_minority_that_is_mostly_hidden_is_named():
    rng = np.random.default_rng(0)
    race = rng.permutation(["minority"] * 60 + ["majority"] * 2940)
    illness = np.where(race == "minority", "rare", rng.choice(["flu", "gout"], 3000))
    frame = pd.DataFrame({"race": race, "month": rng.integers(40, size=3000), "illness": illness})
    found = answers(frame, {"race": QUASI, "month": QUASI | {"weight": 1000}, "illness": SENSITIVE}, k=10)
    assert found.k_marginal > 950
    assert found.worst.label == found.most_hidden.label == "minority"
    assert found.most_hidden.labelled < 0.2 and found.worst.error >= 0.5


def test_no_small_count_or_rare_value_leaves():
    towns = ["Leeds"] * 203 + ["York"] * 58 + ["MARKER"] * 9 + ["Visited"] * 30
    frame = pd.DataFrame(
        {"town": towns, "age": [*range(20, 60)] * 7 + [30] * 19 + [7351], "person": [*range(270)] + [-1] * 30}
    )
    found = answers(frame, {"town": QUASI, "age": QUASI, "person": {"role": "person"}}, k=10, max_suppression=0.2)
    bars = [bar for chart in found.charts for bar in chart.bars]
    assert [(bar.label, bar.source) for bar in found.charts[0].bars] == [("Leeds", 200), ("York", 60)]
    assert all(bar.source >= 10 and bar.source % 10 == bar.release % 10 == 0 for bar in bars)
    assert all(group.precision * group.rows >= 10 for group in found.subgroups)
    assert "735" not in repr(found)


@pytest.mark.parametrize("kind", KINDS)
def test_a_release_that_is_read_back_is_judged_alike(kind):
    name, rule = KINDS[kind]
    source, outcome, policy = release(every_kind(0, 600), {name: QUASI | rule, "other": QUASI})
    in_memory = answers_of_outcome(source, outcome, policy, HIERARCHIES)
    classes = np.sort(outcome.classes[outcome.classes != NO_CLASS])
    texts = {}
    for column, labels in outcome.labels.items():
        codes, distinct = pd.factorize(labels.text[classes])
        texts[column] = Column.sorting(codes, distinct, "text")
    read_back = source, texts, outcome.labels, outcome.decisions, policy, HIERARCHIES
    assert answers_of_release(*read_back, estimate(source, outcome, policy, HIERARCHIES)) == in_memory
    assert answers_of_release(*read_back).k_marginal == pytest.approx(in_memory.k_marginal, abs=30)
    assert all(abs(bar.release - bar.source) <= 15 for chart in in_memory.charts for bar in chart.bars)
