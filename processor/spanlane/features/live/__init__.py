"""Runs and their events, pushed to subscribers as they are stored."""
