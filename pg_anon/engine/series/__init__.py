"""Releasing again, without exposing anyone to a reader who kept the earlier releases."""
