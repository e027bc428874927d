"""No bound tells how far the k - 1 most extreme people lie."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

import pg_anon
from pg_anon import Bands, Tree
from pg_anon.columns import Labels
from pg_anon.engine.encode import quasi
from pg_anon.engine.encode.axis import QuasiDecision
from tests.support.labels import relabel
from tests.support.tables import KEEP, PERSON, QUASI

K = 5
AGE_TREE = Tree([(str(age), f"{age // 10 * 10}-{age // 10 * 10 + 9}", f"part {age // 40}") for age in range(120)])
HIERARCHIES = {"none": None, "bands": Bands([5, 10, 40]), "tree": AGE_TREE}


def release(values, hierarchy=None, people=None, **settings):
    frame = pd.DataFrame({"x": values, "true": values, "who": people})
    columns = {"x": QUASI | ({"hierarchy": "h"} if hierarchy else {}), "true": KEEP}
    columns |= {"who": PERSON} if people else {}
    return pg_anon.anonymize(frame, {"k": K, "columns": columns} | settings, {"h": hierarchy}, jobs=1)


def telling_bounds(released, values):
    """How many rows have a bound that says more than "at least the k-th most extreme value"."""
    low, high = sorted(values)[K - 1], sorted(values)[-K]
    beyond = [released["x_low"] < low, released["x_high"] > high, released["x_low"] > high, released["x_high"] < low]
    return sum(int(rows.sum()) for rows in beyond)


def ages(seed):
    return [1, *np.random.default_rng(seed).integers(18, 88, 80).tolist(), 109]


@pytest.mark.parametrize(
    "settings", [{}, {"method": "full-domain", "max_suppression": 0.1}, {"labels": "fixed"}], ids=str
)
@pytest.mark.parametrize("hierarchy", HIERARCHIES)
def test_bounds_are_open_beyond_the_kth_value_and_true(hierarchy, settings, monkeypatch):
    for seed in range(4):
        released = release(ages(seed), HIERARCHIES[hierarchy], **settings)
        assert telling_bounds(released, ages(seed)) == 0
        assert not ((released["true"] < released["x_low"]) | (released["true"] > released["x_high"])).any()
        assert released["x_low"].notna().any()
    monkeypatch.setattr(quasi, "find_tails", lambda *_: None)
    assert any(telling_bounds(release(ages(n), HIERARCHIES[hierarchy], **settings), ages(n)) for n in range(4))


@pytest.mark.parametrize("settings", [{}, {"labels": "fixed"}], ids=str)
def test_no_label_depends_on_the_size_of_one_income(settings):
    incomes = np.random.default_rng(0).integers(20_000, 90_000, 60).tolist()
    for richest in (9_876_543, 987_654_321):
        released = release([*incomes, richest], **settings)
        assert released["x_high"].max() < 90_000
        assert released["x"].nunique() > 2  # A step chosen from the whole range would leave a single band.


def test_a_value_that_k_people_share_shows_exactly():
    assert set(release([17] * K + [40] * K + [90] * K)["x"]) == {"17", "40", "90"}


def test_people_are_counted_and_not_rows():
    values = [30] * K + [60] * (K - 1) + [109] * K
    assert release(values)["x_high"].max() == 109
    assert set(release(values, people=[*range(2 * K - 1), *[99] * K])["x"]) == {"30", "60+"}


def test_infinity_does_not_hide_the_finite_extreme():
    values = np.array([1.0] * K + [2.0] * (K - 1) + [109.0] + [np.inf] * K)
    for side in (values, -values):
        assert not release(side)["x"].str.contains("109").any()


def texts(labelled):
    return labelled.labels.text.tolist()


@pytest.mark.parametrize(
    ("hierarchy", "first", "later"),
    [
        (None, ["<=22", "81+"], ["95-98", "110+"]),
        (Bands([10]), ["<=29", "80+"], ["90-99", "110+"]),
        (AGE_TREE, ["<=29", "80+"], ["90-99", "110+"]),
    ],
)
def test_released_labels_stay_while_later_rows_move_the_tail(hierarchy, first, later):
    classes = [[21, 22], [81, 85]]
    before = relabel(classes, hierarchy=hierarchy)
    assert texts(before) == texts(relabel(classes, *before, hierarchy=hierarchy)) == first
    classes += [[95, 98], [110, 115]]
    after = relabel(classes, *before, hierarchy=hierarchy)
    assert texts(after) == first + later
    assert texts(relabel(classes, *after, hierarchy=hierarchy)) == first + later
    # When the oldest leave, the closed label of 95 and 98 comes to lie in the tail.
    assert texts(relabel([*classes[:3], []], *after, hierarchy=hierarchy)) == first + later


@pytest.mark.parametrize("hierarchy", [None, Bands([10, 40]), AGE_TREE])
def test_closed_labels_of_an_older_series_stay_until_they_widen(hierarchy):
    text, low, high = (np.array(each, object) for each in (["20-29", "80-89"], ["20", "80"], ["29", "89"]))
    leaves = {label: [str(int(label[:2]) + n) for n in range(10)] for label in text} if hierarchy == AGE_TREE else {}
    earlier = Labels(text, low, high, leaves)
    assert texts(relabel([[20, 29], [80, 89]], earlier, hierarchy=hierarchy)) == ["20-29", "80-89"]
    widened = relabel([[20, 29], [80, 109]], earlier, hierarchy=hierarchy).labels
    assert (widened.low.tolist(), widened.high.tolist()) == (["20", "80"], ["29", "Infinity"])


def test_new_months_keep_their_own_labels():
    classes = [[date(2025, 10, 1), date(2025, 10, 9)], [date(2025, 11, 3), date(2025, 12, 1)]]
    labelled = relabel(classes)
    months = pd.period_range("2026-01", periods=24, freq="M")
    for month in months:
        classes.append([date(month.year, month.month, day) for day in (2, 20)])
        labelled = relabel(classes, *labelled)
    assert texts(labelled) == ["2025-10", "2025-11 or later", *map(str, months)]


def test_one_set_of_bands_keeps_its_open_band_until_the_numbers_move_on():
    options = {"hierarchy": Bands([10]), "labels": "fixed"}
    classes = [[41, 41] * 20, [81, 85]]
    labelled = relabel(classes, None, QuasiDecision(level=1), **options)
    classes += [[95, 98]]
    labelled = relabel(classes, *labelled, **options)
    assert texts(labelled) == ["40-49", "80+", "80+"]
    classes += [[101, 101] * 5]
    assert texts(relabel(classes, *labelled, **options)) == ["40-49", "80+", "80+", "100-109"]


def test_one_set_of_periods_moves_on_with_time():
    classes = [[date(2024, 3, 1)] * 40, [date(2025, 3, 1), date(2025, 4, 1)]]
    labelled = relabel(classes, None, QuasiDecision(step="month", level=2), labels="fixed")
    later = relabel([*classes, [date(2026, 1, 5), date(2026, 1, 6)]], *labelled, labels="fixed")
    assert texts(later) == ["2024", "2025 or later", "2026"]


@pytest.mark.parametrize("unit", [1, 0.25])
@pytest.mark.parametrize("settings", [{}, {"labels": "fixed"}], ids=str)
@pytest.mark.parametrize("hierarchy", HIERARCHIES)
def test_no_label_changes_as_other_classes_come_and_go(hierarchy, settings, unit):
    options = settings | {"hierarchy": HIERARCHIES[hierarchy], "k": 3}
    unit = 1 if hierarchy == "tree" else unit
    if hierarchy == "none" and not settings:
        options["rule"] = {"step": unit}  # A default step that the values outgrow widens every label, by design.
    for seed in range(6):
        random = np.random.default_rng(seed)
        classes, labelled, before = [], (), []
        for _ in range(6):
            classes = [[] if random.random() < 0.2 else values for values in classes]
            classes += [((start + random.integers(0, 9, 3)) * unit).tolist() for start in random.integers(0, 110, 3)]
            labelled = relabel(classes, *labelled, **options)
            now = list(zip(labelled.labels.text, labelled.labels.low, labelled.labels.high, strict=True))
            assert now[: len(before)] == before
            for (_, low, high), values in zip(now, classes, strict=True):
                assert all(float(low) <= value <= float(high) for value in values)
            before = now
