"""The estimates of one column, as they pass from the engine to the database layer."""

from dataclasses import dataclass, field

from pg_anon.columns import Column


@dataclass(frozen=True)
class Estimates(Column):
    """A column with a row for each place in the release: by class, and then in the order of the printed values.

    Attributes:
        leaves: For each estimate that names a group, such as `021**`, the values that it stands for.
    """

    leaves: dict[str, list[str]] = field(default_factory=dict)
