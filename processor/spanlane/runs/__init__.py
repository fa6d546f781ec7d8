"""Pure functions over one run's spans. All logic that looks at more than one span is here, once."""

from spanlane.runs.assemble import assemble

__all__ = ["assemble"]
