"""Tests that play a reader who tries to learn too much. Each has a negative control."""
