"""The order of a release's rows is one more way to follow them, and must say nothing about whose they are."""

import random
from collections import defaultdict

import pytest

from tests.privacy.judge.requirement import Requirement
from tests.privacy.judge.series import Series

WARDS = 200


def by_ward(release):
    """The rows of each ward, in the order in which they were read."""
    wards = defaultdict(list)
    for row in release:
        wards[row["ward"]].append(row)
    return wards


def guesses_by_position(before, after, stayed):
    """For each ward where one vanished row alone had the withheld row's place, whether it is the row that stayed."""
    right = []
    old_wards = by_ward(before)
    for ward, rows in by_ward(after).items():
        new = [row["tag"] for row in rows]
        old = [row["tag"] for row in old_wards[ward]]
        fitting = [
            vanished
            for vanished in set(old) - set(new)
            if [tag if tag in new else None for tag in old if tag in new or tag == vanished] == new
        ]
        if len(fitting) == 1:
            right.append(fitting[0] in stayed)
    return right


def guesses_by_key(release, keys):
    """For each ward with withheld diagnoses, whether the first of those rows has the lowest key."""
    withheld = [[row["tag"] for row in rows if row["diagnosis"] is None] for rows in by_ward(release).values()]
    return [tags[0] == min(tags, key=keys.get) for tags in withheld if tags and None not in tags]


def is_reliable(guesses):
    """A guess that is always wrong tells as much as one that is always right."""
    return len(set(guesses)) == 1


@pytest.mark.parametrize("form", ["view", "table"])
def test_row_order_tells_neither_which_row_stayed_nor_which_came_first(db, form):
    columns = {"ward": {"role": "quasi"}, "diagnosis": Requirement().settings()}
    series = Series(db, {"ward": "text", "diagnosis": "text"}, columns, k=2, **{"as": form})
    draw = random.Random(0)
    for ward in range(WARDS):
        for place, value in enumerate(draw.sample("abcdef", 4)):
            series.rows[4 * ward + place] = {"ward": f"ward {ward}", "diagnosis": value}
    series.keys = dict(zip(series.rows, draw.sample(range(4 * WARDS), 4 * WARDS), strict=True))
    before = series.publish()
    for ward in range(WARDS):
        tag = 4 * ward + draw.randrange(4)
        if ward % 4:
            del series.rows[tag]
        else:
            series.rows[tag]["diagnosis"] = "g"
    after = series.publish()

    assert len(after.untagged) >= WARDS / 2
    assert not is_reliable(guesses_by_position(before.release, after.release, after.source))
    assert not is_reliable(guesses_by_key(after.release, series.keys))

    # The control is a publisher who keeps rows in the order of their keys, and blanks them in place.
    in_order = [before.tagged[tag] for tag in sorted(before.tagged, key=series.keys.get)]
    in_place = [after.tagged.get(row["tag"], row | {"tag": None}) for row in in_order if row["tag"] in after.source]
    assert is_reliable(guesses_by_position(in_order, in_place, after.source))
    assert is_reliable(guesses_by_key(in_place, series.keys))
