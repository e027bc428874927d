"""Widening labels until they meet what `[population]` asks.

Both models judge a class by its labels and its size alone. So the rows stay in their classes, where every other model
still holds, and a series' labels still only widen.
"""

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.encode.table import Table
from pg_anon.engine.grouping.pools import is_capped
from pg_anon.engine.population.census import Census
from pg_anon.engine.population.steps import whole_bands, wider_labels
from pg_anon.engine.population.witnesses import lacks_witnesses
from pg_anon.engine.rows import class_sizes, number_equal_rows
from pg_anon.errors import PrivacyError

# A class that adds too much to someone's chance, or that lacks witnesses, grows by this factor at a time.
GROWTH = 1.2
# Where chances add up to too much, those classes go first that add at least this share of the most that any does.
HEAVY = 0.7
# Of two steps that add no loss, the one that gains more people is the better.
LEAST_LOSS = 1e-9


def widen(table: Table, census: Census | None, groups: Array, spans: Array, is_tight: bool) -> Array:
    """The spans, widened until each class matches enough people, and nobody's presence is too likely.

    Args:
        table: Has the axes.
        census: The population. With none, the spans stay as they are.
        groups: [row]: its group, or NO_CLASS if it is not on show.
        spans: [group, column, 2]: the labels so far.
        is_tight: Are labels the narrowest over their rows? Those of full-domain recoding are not.

    Raises:
        PrivacyError: The widest labels that the policy allows fall short.
    """
    if census is None or (groups == NO_CLASS).all():
        return spans
    sizes = class_sizes(groups, len(spans))
    shown = np.flatnonzero(sizes)
    classes, examples = number_equal_rows(spans[shown].reshape(len(shown), -1))
    widening = _Widening(table, census, spans[shown[examples]], np.bincount(classes, sizes[shown]))
    widening.reach_least()
    if census.max_presence:
        widening.hide_presence(is_tight)
    widened = spans.copy()
    widened[shown] = widening.spans[classes]
    return widened


class _Widening:
    """The classes' labels as they widen, and the people that each matches."""

    def __init__(self, table: Table, census: Census, spans: Array, sizes: Array) -> None:
        self.table = table
        self.census = census
        self.spans = spans
        self.sizes = sizes
        for ranks in census.ranks if census.max_presence else ():
            axis = table.axes[ranks.column]
            if axis.free and ranks.shared.has_bands:  # The table cannot say who could have set a bound inside a band.
                spans[:, ranks.column] = whole_bands(axis, ranks, spans[:, ranks.column])
        self.people = census.count(census.boxes(spans))
        self.is_widest = np.zeros(len(spans), bool)

    def reach_least(self) -> None:
        """Give each class the people that it needs by itself."""
        least = self.census.least_people(self.sizes)
        self._grow(np.arange(len(least)), least)
        self._refuse_if_any(self.people < least, "match too few people of the population")

    def hide_presence(self, is_tight: bool) -> None:
        """Widen the classes whose labels could prove a presence, and those whose chances add up to too much."""
        widened = np.arange(len(self.spans))
        while True:
            if is_tight:
                self._gain_witnesses(widened)
            shares = self.sizes / self.people
            is_too_present = self.census.is_too_present(self.spans, shares)
            movable = np.flatnonzero(is_too_present & ~self.is_widest)
            if not len(movable):
                self._refuse_if_any(is_too_present, "make someone's presence too likely")
                return
            widened = movable[shares[movable] >= HEAVY * shares[movable].max()]
            self._grow(widened, GROWTH * self.people[widened])

    def _gain_witnesses(self, classes: Array) -> None:
        is_star_allowed = not any(is_capped(self.table.axes[ranks.column]) for ranks in self.census.ranks)
        while len(classes):
            classes = classes[lacks_witnesses(self.table, self.census, self.spans[classes], self.people[classes])]
            if not is_star_allowed:
                self._refuse_if_any(self.is_widest[classes], "have labels that too few people could have set")
            classes = classes[~self.is_widest[classes]]
            self._grow(classes, GROWTH * self.people[classes])

    def _grow(self, classes: Array, wanted: Array) -> None:
        """Widen these classes step by step, until each matches the people wanted of it or can widen no further."""
        while (is_short := (self.people[classes] < wanted) & ~self.is_widest[classes]).any():
            classes, wanted = classes[is_short], wanted[is_short]
            self._step(classes, wanted)

    def _step(self, classes: Array, wanted: Array) -> None:
        """Widen one label of each class: the one that adds the least loss for the people that it gains.

        Gains are measured as factors, since that is how the steps in different columns combine. Where no single step
        gains anyone, the one is taken that adds the least loss for the values that it gains.
        """
        census = self.census
        spans, people = self.spans[classes], self.people[classes]
        boxes = census.boxes(spans)
        best = np.full((len(classes), 2), np.inf)  # These prices are for people gained, and for values gained.
        for place, ranks in enumerate(census.ranks):
            axis, labels = self.table.axes[ranks.column], spans[:, ranks.column]
            loss = axis.scale.cost(*labels.T)
            for wider in wider_labels(axis, ranks, labels):
                added = axis.weight * (axis.scale.cost(*wider.T) - loss).clip(min=LEAST_LOSS)
                # A step is not counted if it would lose to the best even by gaining everyone who is wanted.
                tried = np.flatnonzero((wider != labels).any(axis=1) & (added < best[:, 0] * _gain(people, wanted)))
                runs = ranks.covered(wider[tried])
                found = census.count_with(boxes[tried], place, runs)
                gains = [
                    _gain(people[tried], np.minimum(found, wanted[tried])),
                    _gain(_run_lengths(boxes[tried, place]), _run_lengths(runs)).clip(min=LEAST_LOSS),
                ]
                with np.errstate(divide="ignore"):
                    prices = added[tried, None] / np.stack(gains, axis=1)
                gains_nobody = np.isinf(best[tried, 0]) & (prices[:, 1] < best[tried, 1])
                is_better = (prices[:, 0] < best[tried, 0]) | gains_nobody
                better = tried[is_better]
                best[better] = prices[is_better]
                self.spans[classes[better]] = spans[better]
                self.spans[classes[better], ranks.column] = wider[better]
                self.people[classes[better]] = found[is_better]
        self.is_widest[classes] = np.isinf(best).all(axis=1)

    def _refuse_if_any(self, is_faulty: Array, fault: str) -> None:
        if not is_faulty.any():
            return
        axes = [self.table.axes[ranks.column] for ranks in self.census.ranks]
        capped = ", ".join(f'"{axis.name}"' for axis in axes if is_capped(axis))
        raise PrivacyError(
            f"Even under their widest labels, {np.count_nonzero(is_faulty):,} classes {fault}.",
            f"Raise or remove level or max_level on {capped}, or ask less under [population]."
            if capped
            else "Ask less under [population].",
        )


def _gain(before: Array, after: Array) -> Array:
    return np.log((after + 1) / (before + 1)).clip(min=0)


def _run_lengths(runs: Array) -> Array:
    return (runs[:, 1] - runs[:, 0] + 1).clip(min=0)
