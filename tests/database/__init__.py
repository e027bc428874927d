"""Tests of one feature at a time, on a real PostgreSQL."""
