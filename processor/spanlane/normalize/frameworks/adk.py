"""Google's Agent Development Kit."""

from spanlane.normalize.model import PAUSED, TOOL, Facts
from spanlane.normalize.rule import REFINE, Reading, rule


@rule(REFINE, TOOL, conventions=("adk",))
def confirmation(_: Reading, facts: Facts) -> None:
    """A tool that answers that it requires confirmation is waiting for a person."""
    if "This tool call requires confirmation" in (facts.output or ""):
        facts.outcome = PAUSED
