"""Vercel's AI SDK."""

from spanlane.normalize.model import AGENT, Facts
from spanlane.normalize.rule import CLASSIFY, INSTRUMENTATION, Reading, rule


@rule(CLASSIFY, AGENT, conventions=("vercel",), rank=INSTRUMENTATION)
def streamed_error(_: Reading, facts: Facts) -> None:
    """A stream reports its error as a chunk and ends normally, so an agent's status may not show it."""
    facts.hides_failure = True
