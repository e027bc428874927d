"""Packing the models' hints into the arrays that kernels read."""

from collections.abc import Sequence

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.privacy.constraints import DIVERSITIES, NO_T, Constraints
from pg_anon.engine.privacy.measures import HARMLESS
from pg_anon.engine.privacy.sensitive import SensitiveColumn
from pg_anon.engine.rows import renumber
from pg_anon.policy.privacy import Hint, PrivacyModel


def pack(
    k: int, person: Array | None, rows: int, asked: Sequence[tuple[SensitiveColumn, Sequence[PrivacyModel]]]
) -> Constraints:
    """The constraints on a table of `rows` rows. `asked` has each sensitive column with the models to apply to it."""
    hints = [_strictest([model.hint(column.band_facts) for model in models]) for column, models in asked]
    has_t = any(hint.t is not None for hint in hints)
    band = np.empty((rows, len(asked)), np.int32)
    value = np.full((rows if has_t else 0, len(asked)), -1, np.int32)
    ceilings, floors, belows = [], [], []
    for place, ((column, models), hint) in enumerate(zip(asked, hints, strict=True)):
        band[:, place] = column.bands
        counts_bands = any(model.counts_bands for model in models)
        ceiling, floor = _share_limits(column, hint) if counts_bands else np.empty((2, 0))
        ceilings.append(ceiling)
        floors.append(floor)
        below = np.empty(0)
        if hint.t is not None:
            rank_of_value, below = ranking(column)
            value[:, place] = renumber(column.codes, rank_of_value)
        belows.append(below)

    every_model = [model for _, models in asked for model in models]
    return Constraints(
        k=k,
        is_monotone=all(model.is_monotone for model in every_model),
        depends_on_table=any(model.depends_on_table for model in every_model),
        person=np.empty(0, np.int32) if person is None else person,
        band=band,
        model=np.array([DIVERSITIES[hint.diversity] for hint in hints], np.int64),
        l=np.array([hint.l for hint in hints], np.int64),
        c=np.array([hint.c for hint in hints], np.float64),
        floored_bands=np.array([np.count_nonzero(floor) for floor in floors], np.int64),
        first_band=_starts(ceilings),
        ceiling=_joined(ceilings),
        floor=_joined(floors),
        value=value,
        t=np.array([NO_T if hint.t is None else hint.t for hint in hints], np.float64),
        ordered=np.array([column.ordered for column, _ in asked], np.bool_),
        first_rank=_starts(belows),
        below=_joined(belows),
        area=_joined([np.cumsum(below) for below in belows]),
    )


def ranking(column: SensitiveColumn) -> tuple[Array, Array]:
    """[value]: its rank under t-closeness; and [rank]: the share of released rows with a lower one.

    Under the ordered distance only released values count as steps, so any other takes the rank of the next lower one.
    """
    is_step = ~column.harmless_values
    if column.ordered and column.released[is_step].any():
        is_step &= column.released > 0
    below = np.append(0, np.cumsum(column.released[is_step]) / max(column.released.sum(), 1))
    ranks = np.where(column.harmless_values, is_step.sum(), np.maximum(np.cumsum(is_step) - 1, 0))
    return ranks.astype(np.int32), below


def _strictest(hints: Sequence[Hint]) -> Hint:
    """The hint that asks for all of these. A column has at most one kind of l-diversity."""
    joint = max(hints, key=lambda hint: hint.l, default=Hint())
    for hint in hints:
        joint = joint._replace(
            ceiling=np.minimum(joint.ceiling, hint.ceiling), floor=np.maximum(joint.floor, hint.floor)
        )
    return joint._replace(t=min((hint.t for hint in hints if hint.t is not None), default=None))


def _share_limits(column: SensitiveColumn, hint: Hint) -> tuple[Array, Array]:
    """[band]: its ceiling and its floor. No model limits a harmless band."""
    if not column.band_count:  # A column of only NULLs needs a band all the same, or it would not be tested.
        return np.ones(1), np.zeros(1)
    harmless = column.band_facts.harmless
    return np.where(harmless, HARMLESS, np.minimum(hint.ceiling, 1.0)), np.where(harmless, 0.0, hint.floor)


def _starts(parts: list[Array]) -> Array:
    return np.cumsum([0, *map(len, parts)])


def _joined(parts: list[Array]) -> Array:
    return np.concatenate([np.empty(0), *parts])
