"""Drafts a policy from the names, types and constraints of a table's columns, and from a sample of its rows."""

from pg_anon.policy.draft.choose import Draft, draft, refuse_if_useless
from pg_anon.policy.draft.settings import drafted_hierarchies

__all__ = ["Draft", "draft", "drafted_hierarchies", "refuse_if_useless"]
