"""What `withdraw` took away."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Withdrawal:
    name: str
    relation: str
    dependents: list[str]  # A materialized view among these still holds its copy.
    sessions: list[str]  # These can read on until their open transaction ends.
