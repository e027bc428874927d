"""k-map and δ-presence as plain definitions, and a reader who holds the population's whole roll.

They work on what a reader sees, a release as a DataFrame, and share no code with the engine or the SQL.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Roll:
    """Everyone in the population.

    Attributes:
        people: A row for each person, with the quasi-identifiers that the reader knows.
        paths: For each column on a tree, each value's groups, narrowest first.
    """

    people: pd.DataFrame
    paths: dict[str, dict[str, tuple[str, ...]]]

    def classes(self, release, quasi):
        """Each class's labels, its size, and who matches it."""
        firsts = release.assign(size=release.groupby(quasi, dropna=False)[quasi[0]].transform("size"))
        known = {}
        for labels in firsts.drop_duplicates(quasi).to_dict("records"):
            matches = np.ones(len(self.people), bool)
            for name in self.people:
                key = name, None if pd.isna(labels[name]) else labels[name]
                if key not in known:
                    known[key] = self._matches(name, labels)
                matches &= known[key]
            yield labels, labels["size"], matches

    def figures(self, release, quasi):
        """The fewest people who match a class, and the highest chance that anyone has of being in the release."""
        fewest, chances = len(self.people), np.zeros(len(self.people))
        for _, size, matches in self.classes(release, quasi):
            fewest = min(fewest, matches.sum())
            chances[matches] += size / max(matches.sum(), 1)
        return fewest, chances.max()

    def singled_out(self, release, quasi):
        """Whom a reader takes to be present: a class needs all who match it, or only they can have set a label."""
        found = set()
        for labels, size, matches in self.classes(release, quasi):
            candidates = self.people[matches]
            if len(candidates) <= size:
                found |= set(candidates.index)
            for name in self.people:
                for could_have in self._could_have_set(name, labels, candidates[name]):
                    if could_have.sum() == 1:
                        found.add(could_have.idxmax())
        return found

    def _path(self, name, value):
        return (value, *self.paths.get(name, {}).get(value, ()), "*")

    def _matches(self, name, labels):
        values = self.people[name]
        if pd.isna(labels[name]):
            return values.isna().to_numpy()
        if labels[name] == "*":
            return np.ones(len(values), bool)
        if f"{name}_low" in labels:
            low, high = labels[f"{name}_low"], labels[f"{name}_high"]
            inside = values.notna() & (pd.isna(low) or values >= low) & (pd.isna(high) or values <= high)
            return inside.to_numpy(bool)
        return values.isin([it for it in values.dropna().unique() if labels[name] in self._path(name, it)]).to_numpy()

    def _could_have_set(self, name, labels, values):
        """Masks of people, each of which must hold someone of the class if its label is the narrowest over it."""
        if f"{name}_low" in labels:
            bounds = labels[f"{name}_low"], labels[f"{name}_high"]
            return [values == bound for bound in bounds if not pd.isna(bound)]
        if pd.isna(labels[name]) or not len(values):
            return []
        paths = [self._path(name, value) for value in values]
        children = pd.Series([path[max(path.index(labels[name]) - 1, 0)] for path in paths], values.index).fillna("")
        return [children != child for child, _ in Counter(children).most_common(2)]
