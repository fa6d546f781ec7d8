"""Capture on demand: the rules and skips that SDKs follow, and the snapshots that they send back."""
