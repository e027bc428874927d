"""Estimates of risk in a population that the table is a sample of. docs/risk.md gives the definitions."""

from collections.abc import Callable
from math import exp, lgamma, log, log1p

import numpy as np

from pg_anon.columns import Array
from pg_anon.results.risk import PopulationUniqueness

Histogram = dict[int, int]  # How many classes have each size.

BISECTIONS = 48
EXACT_TERMS = 24  # Past this many terms, the expansion of a harmonic sum is good to about 12 digits.
ALPHA_RANGE = (1e-6, 1 - 1e-9)
LOG_THETA_RANGE = (-25.0, 35.0)  # of theta + alpha, which must be positive


def population_uniqueness(histogram: Histogram, population: int) -> PopulationUniqueness:
    """Estimate how many people in the population share their quasi-identifiers with nobody.

    Args:
        histogram: The sample's classes, counted in people.
        population: How many people it was drawn from, which is at least its own size.
    """
    sample = sum(size * classes for size, classes in histogram.items())
    if not histogram.get(1):
        return PopulationUniqueness(sample=sample, population=population, pitman=0.0, zayatz=0.0)
    return PopulationUniqueness(
        sample=sample,
        population=population,
        pitman=min(_pitman_uniques(histogram, sample, population) / population, 1.0),
        zayatz=min(_zayatz_uniques(histogram, sample, population) / population, 1.0),
    )


def individual_risks(rows: Array, weights: Array) -> Array:
    """[class]: Benedetti and Franconi's chance that a match with one of its rows is the right person.

    Args:
        rows: [class]: its rows, at least one.
        weights: [class]: the sum of their survey weights. A class stands for at least its own rows.
    """
    share = rows / np.maximum(weights, rows)
    risks = share / (rows - 1 + share)
    # Where the class is nearly the whole population the first two formulas lose their digits, and tend to the third.
    is_sample = share < 1 - 1e-6
    odds = share / np.where(is_sample, 1 - share, 1)
    risks = np.where(is_sample & (rows == 1), -odds * np.log(share), risks)
    return np.where(is_sample & (rows == 2), odds + odds**2 * np.log(share), risks)


def _zayatz_uniques(histogram: Histogram, sample: int, population: int) -> float:
    def sampled_once(size: int) -> float:
        """The chance that the sample has exactly one of so many people."""
        if population - size < sample - 1:
            return 0.0
        return size * exp(_log_choose(population - size, sample - 1) - _log_choose(population, sample))

    seen_once = sum(classes * sampled_once(size) for size, classes in histogram.items())
    truly_unique = histogram[1] * sampled_once(1) / seen_once
    return histogram[1] * truly_unique * population / sample


def _log_choose(total: int, chosen: int) -> float:
    return lgamma(total + 1) - lgamma(chosen + 1) - lgamma(total - chosen + 1)


def _pitman_uniques(histogram: Histogram, sample: int, population: int) -> float:
    """Fit Pitman's sampling formula by maximum likelihood: the best theta for each alpha, and then the best alpha."""
    classes = sum(histogram.values())
    if classes == sample:  # The likelihood then grows without bound, toward a population of uniques.
        return float(population)

    def new_class_sum(theta: float, alpha: float) -> float:
        return _harmonic(theta / alpha, classes - 1) / alpha

    def best_theta(alpha: float) -> float:
        def slope(log_sum: float) -> float:
            theta = exp(log_sum) - alpha
            return new_class_sum(theta, alpha) - _harmonic(theta, sample - 1)

        return exp(_peak(slope, *LOG_THETA_RANGE)) - alpha

    def alpha_slope(alpha: float) -> float:
        theta = best_theta(alpha)
        within_classes = sum(count * _harmonic(-alpha, size - 1) for size, count in histogram.items())
        return (classes - 1 - theta * new_class_sum(theta, alpha)) / alpha - within_classes

    alpha = _peak(alpha_slope, *ALPHA_RANGE)
    theta = best_theta(alpha)
    return exp(lgamma(theta + 1) - lgamma(theta + alpha) + alpha * log(population))


def _peak(slope: Callable[[float], float], low: float, high: float) -> float:
    """Where a function with one peak is highest in a range, by bisection on its slope."""
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        if slope(middle) > 0:
            low = middle
        else:
            high = middle
    return (low + high) / 2


def _harmonic(offset: float, terms: int) -> float:
    """The sum of 1 / (offset + i) for i from 1 to `terms`, with the tail from the digamma function's expansion."""
    head = min(terms, EXACT_TERMS)
    total = sum(1 / (offset + i) for i in range(1, head + 1))
    start = offset + head + 1
    end = offset + terms + 1
    return total + log1p((terms - head) / start) + _digamma_gap(start) - _digamma_gap(end) if terms > head else total


def _digamma_gap(x: float) -> float:
    """ln x minus the digamma function of x, for a large x."""
    return 1 / (2 * x) + 1 / (12 * x**2) - 1 / (120 * x**4) + 1 / (252 * x**6)
