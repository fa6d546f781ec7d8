"""Which keys mean what. Every TOML file in this folder is a convention."""

from pathlib import Path

from spanlane.normalize.convention import load

CONVENTIONS = sorted(map(load, Path(__file__).parent.glob("*.toml")), key=lambda each: (each.rank, each.name))
"""Best first."""
