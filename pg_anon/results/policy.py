"""A drafted policy."""

from dataclasses import dataclass, field
from typing import Any

from pg_anon.policy.model import Policy


@dataclass(frozen=True)
class DraftedPolicy:
    """A policy to review, with what is known about the columns that it does not list.

    Attributes:
        policy: In a draft, the note of each column is the reason for its role.
        left_out: The reason for each column that is not listed.
        suggested: The keys that such a column could be listed with. A column that identifies has none.
    """

    policy: Policy
    left_out: dict[str, str] = field(default_factory=dict)
    suggested: dict[str, dict[str, Any]] = field(default_factory=dict)
