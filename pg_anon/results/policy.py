"""A drafted policy."""

from dataclasses import dataclass, field

from pg_anon.policy.model import Policy


@dataclass(frozen=True)
class DraftedPolicy:
    policy: Policy  # the note of each column is the reason for its role
    left_out: dict[str, str] = field(default_factory=dict)  # column: reason
