"""Drafts a policy from the names, types, constraints and statistics of a table's columns."""

from pg_anon.policy.draft.choose import Draft, draft
from pg_anon.policy.draft.profiles import ColumnProfile, summarize

__all__ = ["ColumnProfile", "Draft", "draft", "summarize"]
