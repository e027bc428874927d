"""Rows with a value that its hierarchy lacks. In a running series one such row must not stop all the others."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pg_anon.columns import Array, Column
from pg_anon.engine.encode.quasi import unknown_rows
from pg_anon.hierarchy.kinds import Hierarchy
from pg_anon.policy.model import Policy


def set_aside_unknown(
    columns: Mapping[str, Column], policy: Policy, hierarchies: Mapping[str, Hierarchy]
) -> tuple[dict[str, Column], Array, list[str]]:
    """The columns with NULL for such values, the rows that had one, and a warning for each column."""
    known = dict(columns)
    is_unknown = np.zeros(len(next(iter(columns.values())).codes), bool)
    warnings = []
    for name, rows in unknown_rows(columns, policy, hierarchies).items():
        known[name] = replace(columns[name], codes=np.where(rows, -1, columns[name].codes))
        is_unknown |= rows
        warnings.append(
            f'{rows.sum():,} row(s) wait, since hierarchy "{policy.columns[name].hierarchy}" lacks their value of '
            f'column "{name}". Add the values to it, or list them under "missing" in the policy.'
        )
    return known, is_unknown, warnings
