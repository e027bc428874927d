"""Describing and reading a source table or query."""
