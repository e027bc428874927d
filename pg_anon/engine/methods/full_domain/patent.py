"""The rule of patent CN109918941A: raise one column by one level, test, and repeat."""

from typing import Any

import numpy as np

from pg_anon.engine.methods.full_domain.lattice import Lattice, Levels, moved

CRITERIA = ("greatest height", "rarest value", "most values", "smallest entropy", "column order")


def climb(lattice: Lattice) -> tuple[Levels | None, list[dict[str, Any]]]:
    """The first levels that meet the requirement, and each round's choice with the criterion that decided it."""
    levels = lattice.bottom
    rounds: list[dict[str, Any]] = []
    while lattice.judge(levels).loss == np.inf:
        ranks = sorted(
            _rank(lattice, column, level) for column, level in enumerate(levels) if level < lattice.top[column]
        )
        if not ranks:
            return None, rounds
        column = int(ranks[0][-1])
        levels = moved(levels, column, levels[column] + 1)
        axis = lattice.axes[column]
        rounds.append({"column": axis.name, "level": axis.floor + levels[column], "criterion": _deciding(ranks)})
    return levels, rounds


def _rank(lattice: Lattice, column: int, level: int) -> tuple[float, ...]:
    """The criteria on the column at its present level, each of which prefers the smallest."""
    counts = np.bincount(lattice.bands[column][level], lattice.cell_rows[column])
    counts = np.sort(counts[counts > 0])
    shares = counts / counts.sum()
    return level - lattice.axes[column].height, counts[0], -len(counts), -(shares * np.log(shares)).sum(), column


def _deciding(ranks: list[tuple[float, ...]]) -> str:
    """The first criterion on which the best column differs from the next best."""
    if len(ranks) == 1:
        return "only column left"
    return next(name for name, best, second in zip(CRITERIA, *ranks[:2], strict=True) if best != second)
