"""The DataFrame API."""

from datetime import date
from decimal import Decimal

import pandas as pd
import pytest

import pg_anon
from pg_anon import UsageError
from tests.support.tables import KEEP, QUASI, SENSITIVE


def one_class(values, rule=None):
    """The label and bounds over two values. Two rows share each, so the bounds are closed; l joins them."""
    frame = pd.DataFrame({"x": values, "s": ["a", "b"]}).iloc[[0, 0, 1, 1]]
    return (
        pg_anon.anonymize(frame, {"k": 2, "columns": {"x": QUASI | (rule or {}), "s": SENSITIVE}}).iloc[0, :-1].tolist()
    )


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (pd.array([2**62 + 1, 2**62 + 2], "Int64"), [f"{2**62 + 1}-{2**62 + 2}", 2**62 + 1, 2**62 + 2]),
        (pd.array([1, 9], "uint8"), ["1-9", 1, 9]),
        (pd.Categorical([30, 40]), ["30-40", 30, 40]),
        ([1.0, 3.0], ["1-3", 1, 3]),
        ([Decimal("1.50"), Decimal("2.5")], ["1.5-2.505", Decimal("1.5"), Decimal("2.505")]),
        ([date(2024, 1, 5), date(2024, 3, 1)], ["2024-Q1", date(2024, 1, 1), date(2024, 3, 31)]),
        ([True, True], ["true"]),
        (pd.array(["a", "b"], "string[pyarrow]"), ["*"]),
        ([1, "one"], ["*"]),
    ],
)
def test_types(values, expected):
    assert one_class(values) == expected


@pytest.mark.parametrize("dtype", ["float32", "float64", "Float32"])
def test_bounds_hold_in_the_columns_own_type(dtype):
    values = pd.Series([0.1, 0.7], dtype=dtype)
    label, *bounds = one_class(values, {"step": "exact"})
    assert label == "0.1-0.7"
    assert list(map(float, bounds)) == list(map(float, values))


def test_timestamps_keep_their_zone():
    moments = pd.to_datetime(["2024-03-05 10:00", "2024-03-20 10:00"]).tz_localize("Europe/Paris")
    label, low, high = one_class(moments)
    assert (label, str(low.tz)) == ("2024-03", "Europe/Paris")
    assert low <= moments[0] < moments[1] <= high


def pairs(values, rule=None, **settings):
    """The label and bounds of each value, when every value is there twice."""
    frame = pd.DataFrame({"x": values}).iloc[[*range(len(values))] * 2]
    policy = {"k": 2, "columns": {"x": QUASI | (rule or {"step": "month"})}} | settings
    return [tuple(row) for row in pg_anon.anonymize(frame, policy).drop_duplicates().to_numpy()]


def test_months_begin_at_midnight_in_the_policys_time_zone():
    new_year = pd.to_datetime(["2023-12-31 23:30"], utc=True)
    assert pairs(new_year)[0][0] == "2023-12"
    first, last = pd.to_datetime(["2023-12-31 23:00:00.0", "2024-01-31 22:59:59.999999"], utc=True)
    assert pairs(new_year, time_zone="Europe/Berlin") == [("2024-01", first, last)]
    assert pairs(new_year.tz_localize(None), time_zone="Europe/Berlin")[0][0] == "2023-12"
    with pytest.raises(UsageError, match="no time zone"):
        pairs(new_year, time_zone="Berlin")


def test_an_hour_that_occurs_twice_covers_both():
    moments = pd.to_datetime(["2024-10-27 00:30", "2024-10-27 01:30"], utc=True)
    [(_, low, high)] = pairs(moments, {"step": "hour"}, time_zone="Europe/Berlin")
    assert low <= moments[0] < moments[1] <= high


@pytest.mark.parametrize("day", [date(2024, 1, 5), pd.Timestamp("2024-01-05"), pd.Timestamp("2024-01-05", tz="UTC")])
def test_dates_stay_dates_beside_a_marker_of_missing_values(day):
    (label, low, _), missing = sorted(
        pairs(["?", day], {"missing": ["?"], "step": "month"}), key=lambda row: pd.isna(row[0])
    )
    assert (label, low) == ("2024-01", day.replace(day=1))
    assert pd.isna(list(missing)).all()


def test_a_late_fraction_among_integers():
    values = pd.Series([*range(1, 1001), 0.5], dtype=object)
    assert pairs(values, {"step": "exact"})[0] == ("0.5", 0.5, 0.5)


def test_nothing_of_the_index_or_the_order_survives():
    frame = pd.DataFrame(
        {"x": [1, 1, 1, 1], "s": pd.Categorical(list("baba"), list("abz")), "kept": [[2], [1], [1], [2]], "name": "n"},
        index=pd.Index(["p4", "p3", "p2", "p1"], name="patient"),
    )
    frame.attrs["secret"] = "x"
    policy = {"k": 4, "columns": {"x": QUASI, "s": SENSITIVE, "kept": KEEP}}
    result = pg_anon.anonymize(frame, policy)
    assert result.equals(pg_anon.anonymize(frame[::-1], policy))
    assert (list(result.columns), list(result.index)) == (["x", "x_low", "x_high", "s", "kept"], [0, 1, 2, 3])
    assert (list(result["s"].cat.categories), list(result.attrs)) == (["a", "b"], ["pg_anon"])


def test_hierarchies_come_from_files(tmp_path):
    (tmp_path / "food.csv").write_text("apple,fruit,*\npear,fruit,*\nleek,vegetable,*\n")
    frame, policy = pd.DataFrame({"x": ["apple", "pear"]}), {"k": 2, "columns": {"x": QUASI | {"hierarchy": "food"}}}
    assert list(pg_anon.anonymize(frame, policy, {"food": tmp_path / "food.csv"})["x"]) == ["fruit", "fruit"]
    with pytest.raises(UsageError, match='needs the hierarchy "food"'):
        pg_anon.anonymize(frame, policy)


def test_numbered_columns_and_raw_bytes():
    frame = pd.DataFrame([(1, b"\xff"), (1, b"\xfe")])
    result = pg_anon.anonymize(frame, {"k": 2, "columns": {0: QUASI, "1": SENSITIVE}})
    assert (list(result["0"]), list(result["1"])) == (["1", "1"], [b"\xfe", b"\xff"])


def test_a_missing_column_is_named():
    with pytest.raises(UsageError, match='Did you mean "Age"'):
        pg_anon.anonymize(pd.DataFrame({"Age": [1, 2]}), {"k": 2, "columns": {"age": QUASI}})
