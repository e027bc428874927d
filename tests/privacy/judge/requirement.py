"""The privacy models, in exact arithmetic and with no regard for speed."""

from collections import Counter
from dataclasses import dataclass
from fractions import Fraction
from math import prod


@dataclass(frozen=True)
class Requirement:
    """What the values of one sensitive column must meet, in any group of rows that a reader can single out."""

    l: int = 2
    diversity: str = "distinct"
    c: int = 3
    t: float | None = None
    harmless: tuple = ()

    def settings(self):
        """The same, as a column of a policy."""
        settings = {"role": "sensitive", "l": self.l, "diversity": self.diversity, "harmless": list(self.harmless)}
        if self.diversity == "recursive":
            settings["c"] = self.c
        if self.t is not None:
            settings["t"] = self.t
        return settings

    def is_harmless(self, values):
        return set(values) <= set(self.harmless)

    def is_diverse(self, values):
        if self.is_harmless(values):
            return True
        counts = sorted(Counter(values).values(), reverse=True)
        rows = sum(counts)
        match self.diversity:
            case "distinct":
                return len(counts) >= self.l
            case "entropy":
                # This is "entropy >= log l", multiplied by the number of rows and exponentiated.
                return rows**rows >= self.l**rows * prod(count**count for count in counts)
            case "recursive":
                return counts[0] < self.c * sum(counts[self.l - 1 :])
            case "frequency":
                return counts[0] * self.l <= rows
        raise ValueError(self.diversity)

    def is_close(self, values, table):
        """Whether the values are within t of the table's, where all values are equally far apart."""
        if self.t is None:
            return True
        here, overall = shares(values), shares(table)
        distance = sum(abs(here[value] - overall[value]) for value in here | overall) / 2
        return distance <= Fraction(str(self.t))

    def is_mixed(self, values, table):
        """Whether no minority value of the table fills more than three quarters of the group."""
        overall = shares(table)
        return all(
            share <= Fraction(3, 4) or overall[value] > Fraction(1, 2) or value in self.harmless
            for value, share in shares(values).items()
        )


def shares(values):
    counts = Counter(values)
    return Counter({value: Fraction(count, counts.total()) for value, count in counts.items()})
