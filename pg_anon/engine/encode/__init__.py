"""Quasi-identifiers become cell numbers, and ranges of cells become labels."""
