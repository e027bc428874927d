"""The tree that counts a population, against looking at every point."""

import numpy as np
import pytest

from pg_anon.engine.population.kd_tree import build_tree, highest_sums, weigh


@pytest.mark.parametrize("count", [1, 7, 16, 17, 500])
@pytest.mark.parametrize("columns", [1, 2, 5])
def test_sums_over_boxes(count, columns):
    random = np.random.default_rng([count, columns])
    points = random.integers(0, 6, (count, columns))
    weights = random.random(count)
    boxes = np.stack([random.integers(-1, 4, (60, columns)), random.integers(2, 7, (60, columns))], axis=2)
    amounts = random.random(60)
    inside = ((boxes[:, None, :, 0] <= points) & (points <= boxes[:, None, :, 1])).all(axis=2)
    assert inside.any()

    tree = build_tree(points, weights)
    assert weigh(tree, boxes.astype(np.int32)) == pytest.approx(inside @ weights)
    assert highest_sums(tree, boxes.astype(np.int32), amounts) == pytest.approx(
        (inside * (amounts @ inside)).max(axis=1)
    )
