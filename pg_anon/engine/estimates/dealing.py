"""Weighting the candidate values until they match the totals, and dealing them to the rows by quota."""

from dataclasses import dataclass

import numpy as np

from pg_anon.columns import Array
from pg_anon.results.estimates import Estimates

NO_POOL = -1
FITTING_ROUNDS = 100
EVENING_ROUNDS = 12
CLOSE_ENOUGH = 0.005
GOLDEN_RATIO = (5**0.5 - 1) / 2

# Rounded totals may be out of the labels' reach, and would then drive weights to zero or infinity. Within these
# bounds, the difference of two running sums still gives a label's weight.
LEAST_WEIGHT = 1e-6
MOST_GROWTH = 1e3


@dataclass(frozen=True)
class Candidates:
    """The values that one column's estimates may take, in an order in which every label covers a run of them.

    Attributes:
        values: A row for each candidate.
        pool: [candidate]: the total that counts it, or NO_POOL. Those are for labels that cover nothing else.
        share: [candidate]: its part of its pool, in any unit.
        first: [class]: the first candidate inside its label.
        last: [class]: the last.
    """

    values: Estimates
    pool: Array
    share: Array
    first: Array
    last: Array


def deal(candidates: Candidates, totals: Array, sizes: Array, rng: np.random.Generator) -> Array:
    """A candidate for each released row, where class c has the next `sizes[c]` rows."""
    count = len(candidates.pool)
    runs, label = np.unique(candidates.first.astype(np.int64) * count + candidates.last, return_inverse=True)
    first, last = np.divmod(runs, count)
    label_rows = np.bincount(label, sizes, minlength=len(runs))
    weights = _fit_weights(candidates, totals, first, last, label_rows)

    has_choice = first < last
    classes = np.flatnonzero(has_choice[label])
    labels = np.repeat(label[classes], sizes[classes])
    row_first, row_last = first[labels], last[labels]
    chosen = _pick(weights, row_first, row_last, _quantiles(label[classes], sizes[classes], rng))
    _even_out(chosen, _expected_rows(weights, first, last, label_rows * has_choice), row_first, row_last, rng)

    drawn = np.repeat(candidates.first.astype(np.int32), sizes)
    drawn[np.repeat(has_choice[label], sizes)] = chosen
    return drawn


def _fit_weights(candidates: Candidates, totals: Array, first: Array, last: Array, label_rows: Array) -> Array:
    """Iterative proportional fitting: scale each pool until the rows that it can expect from the labels are its total.

    A wide label hides rare values more often than common ones, which the release alone could not show.
    """
    weights = np.full(len(candidates.pool), LEAST_WEIGHT)
    pooled = np.flatnonzero(candidates.pool != NO_POOL)
    if not len(pooled):
        return weights
    pools, pool = np.unique(candidates.pool[pooled], return_inverse=True)
    wanted = totals[pools] * (label_rows.sum() / totals.sum())
    share = candidates.share[pooled]
    initial = wanted[pool] * share / np.bincount(pool, share)[pool]

    growth = np.ones(len(pools))
    for _ in range(FITTING_ROUNDS):
        weights[pooled] = np.maximum(initial * growth[pool], LEAST_WEIGHT)
        expected = np.bincount(pool, _expected_rows(weights, first, last, label_rows)[pooled])
        growth *= wanted / np.maximum(expected, LEAST_WEIGHT)
        growth = growth.clip(1 / MOST_GROWTH, MOST_GROWTH)
    return weights


def _expected_rows(weights: Array, first: Array, last: Array, label_rows: Array) -> Array:
    """[candidate]: its rows, if every label shared its own among its candidates in proportion to their weights."""
    running = np.append(0, np.cumsum(weights))
    rows_per_weight = label_rows / np.maximum(running[last + 1] - running[first], LEAST_WEIGHT)
    changes = np.bincount(first, rows_per_weight, len(running)) - np.bincount(last + 1, rows_per_weight, len(running))
    return weights * np.cumsum(changes[:-1])


def _pick(weights: Array, first: Array, last: Array, quantiles: Array) -> Array:
    """[row]: the candidate at its quantile of the weights from its `first` to its `last`."""
    running = np.append(0, np.cumsum(weights))
    marks = running[first] + quantiles * (running[last + 1] - running[first])
    return (np.searchsorted(running, marks, side="right") - 1).clip(first, last)


def _even_out(chosen: Array, expected: Array, first: Array, last: Array, rng: np.random.Generator) -> None:
    """Move rows, inside their labels, from candidates that were dealt too many to those that were dealt too few.

    Each class rounds its own quotas, and over many small classes those errors add up to a tenth of a count.
    """
    for _ in range(EVENING_ROUNDS):
        dealt = np.bincount(chosen, minlength=len(expected))
        is_off = np.abs(dealt - expected) > np.maximum(CLOSE_ENOUGH * expected, 1)
        if not is_off.any():
            return
        surplus = np.where(is_off, dealt - expected, 0).clip(min=0)
        lack = (expected - dealt).clip(min=0)
        moving = np.flatnonzero(rng.random(len(chosen)) < (surplus / dealt.clip(min=1))[chosen])
        targets = _pick(lack, first[moving], last[moving], rng.random(len(moving)))
        is_wanted = lack[targets] > 0
        chosen[moving[is_wanted]] = targets[is_wanted]


def _quantiles(label: Array, sizes: Array, rng: np.random.Generator) -> Array:
    """[row]: a number in [0, 1), such that the rows of a class, and those of a label, are spread evenly.

    Independent draws would add as much noise as sampling does. Here a class of n rows takes one point from each
    n-th of the interval, and classes with the same label shift their points to fill each other's gaps.
    """
    turn = np.empty(len(label), np.int64)
    turn[np.argsort(label, kind="stable")] = np.arange(len(label))
    shifts = (rng.random() + turn * GOLDEN_RATIO) % 1

    classes = np.repeat(np.arange(len(sizes)), sizes)
    shuffled = np.argsort(classes + rng.random(len(classes)) / 2)
    places = shuffled - (np.cumsum(sizes) - sizes)[classes]
    return (places + shifts[classes]) / sizes[classes]
