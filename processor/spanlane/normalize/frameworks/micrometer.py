"""Micrometer, through which Spring AI and LangChain4j report."""

from spanlane.normalize.model import LLM, Facts
from spanlane.normalize.rule import REFINE, Reading, rule


@rule(REFINE, LLM)
def no_response(_: Reading, facts: Facts) -> None:
    """A call that got no response has a placeholder for the model that answered, so the requested one is shown."""
    if facts.model in ("none", "unknown"):
        facts.model, facts.requested_model = facts.requested_model, None
