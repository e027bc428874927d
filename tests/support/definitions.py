"""The privacy models, straight from docs/privacy-models.md, on lists of values. None is NULL."""

import math
from collections import Counter
from itertools import accumulate, combinations

SLACK = 1e-9


def satisfies(values, table, rule, exempt=None):
    """Does a class with these values satisfy a column's rule, which has keys as in a policy?"""
    values, table = ([value for value in each if value is not None] for each in (values, table))
    harmless, l = rule.get("harmless", []), rule.get("l", 2)
    max_share = rule.get("max_share", 0.75 if l > 1 else 1)
    if not values:
        return l == 1 and max_share == 1 and not rule.keys() & {"t", "beta", "disclosure"}
    counts = Counter(values)
    harmful = {value: count for value, count in counts.items() if value not in harmless}
    if not harmful:
        return True
    return (
        (l == 1 or _is_diverse(counts, harmful, l, rule))
        and all(count / len(values) <= max_share for value, count in harmful.items() if value != exempt)
        and distance(values, table, harmless) <= rule.get("t", 1) + SLACK
        and ("beta" not in rule or _is_alike(harmful, len(values), table, rule["beta"]))
        and ("disclosure" not in rule or disclosure(values, table, harmless) < rule["disclosure"])
    )


def majority(table):
    values = [value for value in table if value is not None]
    return next((value for value, count in Counter(values).items() if 2 * count > len(values)), None)


def _is_diverse(counts, harmful, l, rule):
    kind, size = rule.get("diversity", "distinct"), counts.total()
    if len(counts) < l:
        return False
    if kind == "frequency":
        return all(count * l <= size for count in harmful.values())
    if kind == "entropy":
        return adjusted_entropy(counts, harmful) >= math.log(l) - SLACK
    if kind == "recursive":
        return all(
            count < rule.get("c", 3) * (size - count - sum(counts[other] for other in ruled_out))
            for value, count in harmful.items()
            for ruled_out in combinations(counts.keys() - {value}, l - 2)
        )
    return True


def adjusted_entropy(counts, harmful):
    """The highest entropy under any cap on the harmless counts. It has one peak, which a ternary search finds."""

    def entropy(cap):
        kept = [count if value in harmful else min(count, cap) for value, count in counts.items()]
        return -sum(count / sum(kept) * math.log(count / sum(kept)) for count in kept)

    low, high = 0.5, max((count for value, count in counts.items() if value not in harmful), default=1)
    for _ in range(70):
        left, right = (2 * low + high) / 3, (low + 2 * high) / 3
        low, high = (left, high) if entropy(left) < entropy(right) else (low, right)
    return entropy(high)


def distance(values, table, harmless=()):
    """The earth mover's distance: equal for text, and ordered for numbers."""
    values, table = ([value for value in each if value is not None] for each in (values, table))
    if not values:
        return 1
    own, all_harmful = ([value for value in each if value not in harmless] for each in (values, table))
    if not own:
        return 0
    if isinstance(own[0], str):
        return sum(max(own.count(value) / len(values) - table.count(value) / len(table), 0) for value in set(own))
    steps = sorted(set(all_harmful))
    gaps = [own.count(value) / len(own) - all_harmful.count(value) / len(all_harmful) for value in steps]
    among_harmful = sum(map(abs, accumulate(gaps))) / max(len(steps) - 1, 1)
    share = len(own) / len(values)
    return max(share * among_harmful, share - len(all_harmful) / len(table))


def _is_alike(harmful, size, table, beta):
    shares = [(count / size, table.count(value) / len(table)) for value, count in harmful.items()]
    return all(p > 0 and (q - p) / p <= min(beta, -math.log(p)) + SLACK for q, p in shares)


def disclosure(values, table, harmless):
    own, all_harmful = ([value for value in each if value not in harmless] for each in (values, table))
    if set(own) != set(all_harmful):
        return math.inf
    rise = max(own.count(value) / len(values) / (table.count(value) / len(table)) for value in set(own))
    fall = min(own.count(value) / len(own) / (table.count(value) / len(all_harmful)) for value in set(own))
    return max(math.log(rise), -math.log(fall))
