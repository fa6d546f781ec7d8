"""Erase runs, sessions and users for good."""
