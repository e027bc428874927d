from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pg_anon.engine.privacy.bins import kmeans_edges


def edges_of(numbers, bands):
    return kmeans_edges(*np.unique(np.array(numbers, np.float64), return_counts=True), bands)


def squared_error(numbers, edges):
    bands = np.searchsorted(edges, numbers, side="right")
    return sum(numbers[bands == band].var() * (bands == band).sum() for band in set(bands))


def test_close_values_share_a_band():
    assert edges_of([20, 22, 24, 50, 52, 54, 80, 82, 120, 122], 4) == [40, 70, 100]


@given(st.lists(st.integers(-50, 50), min_size=2, max_size=12), st.integers(2, 4))
def test_the_bands_are_the_best_clusters(numbers, bands):
    numbers, distinct = np.array(numbers), sorted(set(numbers))
    choices = combinations(distinct[1:], min(bands, len(distinct)) - 1)
    least = min(squared_error(numbers, edges) for edges in choices)
    assert squared_error(numbers, edges_of(numbers, bands)) == pytest.approx(least)


def test_a_few_extreme_values_do_not_take_the_bands():
    numbers = np.append(np.arange(10_000), 10.0 ** np.arange(6, 16))
    sizes = np.bincount(np.searchsorted(edges_of(numbers, 10), numbers))
    assert len(sizes) == 10
    assert sizes.max() < 1_200


@pytest.mark.parametrize(
    ("numbers", "edges"),
    [([], []), ([7, 7], []), ([1, 3], [2]), ([-np.inf, 1, 3, np.inf, np.nan], [2]), ([-1.7e308, 1.7e308], [0])],
)
def test_few_and_extreme_values(numbers, edges):
    assert edges_of(numbers, 5) == edges


@pytest.mark.parametrize("numbers", [[1.0, np.nextafter(1.0, 2)], [0.0, 5e-324]])
def test_neighbouring_floats_are_parted(numbers):
    assert np.searchsorted(edges_of(numbers, 2), numbers, side="right").tolist() == [0, 1]


def test_an_edge_is_a_round_number():
    assert edges_of([50_011.17, 50_023.52, 81_377.09, 81_402.44], 2) == [70_000]
