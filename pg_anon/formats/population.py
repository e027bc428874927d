"""A DataFrame as the population of k-map and δ-presence."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from msgspec.structs import replace

from pg_anon.columns import Column, Kind
from pg_anon.errors import UsageError
from pg_anon.formats.frames import read_frame
from pg_anon.hierarchy.kinds import Hierarchy
from pg_anon.policy.model import ColumnPolicy, Policy
from pg_anon.policy.population import MOST_PEOPLE, PopulationTable, bad_counts, shared_columns


def read_population(
    frame: pd.DataFrame | None, policy: Policy, kinds: Mapping[str, Kind], hierarchies: Mapping[str, Hierarchy]
) -> PopulationTable | None:
    """The population as the engine takes it, or None if the policy asks for none.

    Args:
        frame: The population table, which stands in for the policy's `table`.
        policy: Says under `[population]` what is asked, and which column has the counts.
        kinds: The kind of each quasi-identifier in the source.
        hierarchies: Those that the policy names.
    """
    asked = policy.population_models
    if not asked and frame is None:
        return None
    if not asked:
        raise UsageError("The policy asks nothing of the population.", "Add k or max_presence under [population].")
    if frame is None:
        raise UsageError("The policy's [population] needs a table.", "Pass a DataFrame as `population`.")
    frame = frame.rename(columns=str)
    wanted = {name + ending for name in policy.having("quasi") for ending in ("", "_low", "_high")} | {asked.count}
    rules = {name: ColumnPolicy(role="quasi") for name in frame.columns if name in wanted}
    as_quasi = replace(policy, columns=rules, key=[])
    columns = read_frame(frame, as_quasi)
    offered: dict[str, Kind] = {name: columns[name].kind if name in columns else "other" for name in frame.columns}
    shared = shared_columns(policy, kinds, offered, hierarchies)
    people = np.ones(len(frame))
    if asked.count:
        counts = columns[asked.count]
        people = np.append(counts.values.astype(np.float64), np.nan)[counts.codes]
    if not ((people >= 0) & (people <= MOST_PEOPLE)).all():
        raise bad_counts(policy)
    counted = {name: Column(each.codes[people > 0], each.values, each.kind) for name, each in columns.items()}
    return PopulationTable(shared, counted, people[people > 0])
