"""Tests through the installed command, real clients, crashes and upgrades."""
