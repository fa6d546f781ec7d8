"""Pipecat's pipelines."""

from spanlane.normalize.history import recent_calls
from spanlane.normalize.model import LLM, Facts
from spanlane.normalize.rule import REFINE, Reading, rule


@rule(REFINE, LLM, conventions=("pipecat",))
def calls_in_history(span: Reading, facts: Facts) -> None:
    """A tool has no span, and a reply leaves out its tool calls. They are read from the next prompt."""
    facts.past_calls = recent_calls(span)
