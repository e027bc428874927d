"""What `withdraw` took away."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Withdrawal:
    name: str
    relation: str
    dependents: list[str]  # a materialized view among these still holds its copy
