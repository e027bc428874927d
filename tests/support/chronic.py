"""People who come back month after month with one diagnosis, and readers who try to name it."""

from collections import Counter, defaultdict

import numpy as np
import pandas as pd

COLUMNS = {
    "age": {"role": "quasi"},
    "town": {"role": "quasi"},
    "illness": {"role": "sensitive"},
    "person": {"role": "person"},
}


def visits(people, months=8, illnesses=14, chance=0.4, skew=1, seed=0):
    """Each person comes in each month with some chance. Illness number i is as common as 1 / (i + 2) ** skew."""
    random = np.random.default_rng(seed)
    weights = 1 / np.arange(2, illnesses + 2) ** skew
    everyone = pd.DataFrame(
        {
            "person": range(people),
            "age": random.integers(20, 80, people),
            "town": random.integers(0, 8, people),
            "illness": random.choice([f"i{number}" for number in range(illnesses)], people, p=weights / weights.sum()),
        }
    )
    frames = [everyone[random.random(people) < chance].assign(month=month) for month in range(months)]
    return pd.concat(frames, ignore_index=True)


def read_off(rows):
    """What a reader learns who knows which set each row is in, and that a person's illness never changes.

    Args:
        rows: The person, the set (a class or a cohort) and the illness of each row that was shown.

    Returns:
        Among the people with several rows: the share whose illness is the only one left by intersecting their sets,
        and the highest share that one way of choosing among those left gets right.
    """
    rows = list(rows)
    contents, sets_of, truth = defaultdict(Counter), defaultdict(Counter), {}
    for person, where, illness in rows:
        contents[where][illness] += 1
        sets_of[person][where] += 1
        truth[person] = illness
    prior = {illness: count / len(truth) for illness, count in Counter(truth.values()).items()}

    def posterior(illness, sets):
        """By Bayes' rule, if the other rows of each set had been drawn at random."""
        ways = [contents[where][illness] - taken for where, own in sets.items() for taken in range(own)]
        return prior[illness] * np.prod(np.array(ways) / prior[illness])

    # The last two readers know that companions are brought in, and bet that this favours rare or common values.
    readers = [posterior, lambda illness, _: -prior[illness], lambda illness, _: prior[illness]]
    several = {person: sets for person, sets in sets_of.items() if sets.total() > 1}
    named, right = 0, np.zeros(len(readers))
    for person, sets in several.items():
        left = [each for each in sorted(prior) if all(contents[where][each] >= own for where, own in sets.items())]
        named += len(left) == 1
        right += [max(left, key=lambda each: reader(each, sets)) == truth[person] for reader in readers]
    return named / len(several), right.max() / len(several)
