"""Class means and survey weights in a DataFrame, and the search that lowers their squared error."""

from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import pg_anon
from pg_anon.errors import UsageError

MEAN = {"role": "quasi", "mean": True}
EXACT = MEAN | {"step": "exact"}
QUASI = {"role": "quasi"}


def release(frame, columns, **policy):
    """In the order of the source."""
    settings = {"k": 3, "max_suppression": 0, "columns": columns | {"row": {"role": "keep"}}} | policy
    return pg_anon.anonymize(frame.assign(row=range(len(frame))), settings, jobs=1).set_index("row").sort_index()


def means_by_site(sites, rule, dtype=object):
    """The mean of each list of values. A second column keeps the lists apart."""
    values = pd.Series([value for site in sites for value in site], dtype=dtype)
    frame = pd.DataFrame({"x": values, "site": np.repeat(list("abcdef")[: len(sites)], list(map(len, sites)))})
    released = release(frame, {"x": rule, "site": QUASI | {"level": 0}})
    return [None if pd.isna(mean) else mean for mean in released.drop_duplicates("site").x_mean]


@pytest.mark.parametrize(
    ("values", "rule", "mean"),
    [
        ([20, 21, 23, 23], EXACT, 21.75),
        ([20, 21, 23, 23], MEAN | {"step": 1}, 22),
        ([21, 22, 33], MEAN | {"step": 10}, 30),
        ([26, 28, 29], MEAN | {"step": 10}, 29),  # 30 would lie outside the label 20-29.
        ([20, 50, 80], EXACT | {"top": 50}, 40),
        ([10, 40, 50], EXACT | {"bottom": 30}, 40),
        ([20, 30, 40, None], EXACT, 30),
        ([20, 30, 40, np.inf], EXACT, 30),
        ([20, 30, None], EXACT, None),
        ([None, None, None], EXACT, None),
    ],
)
def test_a_mean_is_of_k_capped_values_and_rounded_inside_the_label(values, rule, mean):
    assert means_by_site([[0, 0, 0], values, [99, 99, 99]], rule, "float64")[1] == mean


def test_an_extreme_person_does_not_move_a_mean():
    usual, extreme = (means_by_site([[1, 2, 3], [10, 20, top], [30, 40, 50]], EXACT, "int64") for top in (60, 10**9))
    assert usual == extreme
    assert usual[1] == pytest.approx((10 + 20 + 40) / 3)


def test_dates_and_long_numbers_keep_their_type_and_stay_inside_their_labels():
    days = [[date(2000, 1, 1)] * 3, [date(2020, 1, 5), date(2020, 2, 10), date(2020, 3, 1)], [date(2030, 1, 1)] * 3]
    assert means_by_site(days, MEAN | {"step": "month"})[1] == date(2020, 2, 1)
    long = Decimal("12345678901234567890.000000001")
    assert means_by_site([[Decimal(0)] * 3, [long] * 3, [long * 2] * 3], EXACT)[1] == long


@pytest.fixture(scope="module")
def people():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "x": random.normal(size=600),
            "y": random.normal(size=600),
            "sex": random.choice(["F", "M"], 600),
            "illness": random.choice(list("abcd"), 600),
            "person": random.integers(400, size=600),
            "weight": random.uniform(1, 500, 600),
        }
    )


@pytest.mark.parametrize("estimated", [False, True])
def test_weights_keep_their_totals_and_show_no_row(people, estimated):
    columns = {"x": QUASI, "sex": QUASI | {"level": 0}, "weight": {"role": "survey_weight"}}
    released = pg_anon.anonymize(people, {"k": 5, "columns": columns}, estimated=estimated)
    assert list(released.groupby("sex").weight.sum()) == pytest.approx(list(people.groupby("sex").weight.sum()))
    assert released.weight.value_counts().min() >= 5


def test_the_search_lowers_the_error_and_keeps_the_requirement_and_the_other_labels(people):
    others = {"sex": QUASI, "illness": {"role": "sensitive"}}
    exact = QUASI | {"step": "exact"}
    settings = {"k": 6, "l": 3, "t": 0.3}
    plain = release(people, {"x": exact, "y": exact} | others, **settings)
    searched = release(people, {"x": EXACT, "y": EXACT} | others, **settings)

    def by_class(released):
        return people.groupby([released.x, released.y, released.sex])

    def error(released):
        return ((people[["x", "y"]] - by_class(released)[["x", "y"]].transform("mean")) ** 2).sum().sum()

    assert error(searched) < error(plain)
    assert by_class(searched).size().min() >= 6
    assert by_class(searched).illness.nunique().min() >= 3
    shares = by_class(searched).illness.value_counts(normalize=True).unstack(fill_value=0)
    assert (shares - people.illness.value_counts(normalize=True)).abs().sum(axis=1).max() / 2 <= 0.3 + 1e-9
    assert searched.drop_duplicates(["x", "y", "sex"]).sex.eq("*").sum() <= (
        plain.drop_duplicates(["x", "y", "sex"]).sex.eq("*").sum()
    )


def test_k_counts_people(people):
    released = release(people, {"x": EXACT, "y": EXACT, "person": {"role": "person"}}, k=4)
    assert people.groupby([released.x_mean, released.y_mean]).person.nunique().min() >= 4


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"sex": MEAN}, "neither numbers nor dates, so it has no mean"),
        ({"x": MEAN, "x_mean": {"role": "keep"}}, 'The mean of column "x" needs the name "x_mean"'),
        ({"sex": QUASI, "x": {"role": "survey_weight"}}, "finite numbers that are not negative"),
    ],
)
def test_what_cannot_be_averaged_is_refused(people, columns, message):
    with pytest.raises(UsageError, match=message):
        release(people.assign(x_mean=1), columns)
