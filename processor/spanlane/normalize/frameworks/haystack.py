"""Haystack."""

from spanlane.normalize.model import AGENT, EMBEDDING, FAILED, LLM, RETRIEVAL, STEP, TOOL, Facts, Failure
from spanlane.normalize.rule import CLASSIFY, REFINE, Reading, rule
from spanlane.normalize.values import clip


@rule(CLASSIFY, conventions=("haystack",))
def component(span: Reading, facts: Facts) -> None:
    """A component's kind follows from the name of its class, and from what it declares that it returns."""
    name, returns = span.detail("component_class"), span.detail("component_returns")
    if not name or not returns:
        return
    if '"last_message"' in returns or name == "Agent":
        facts.kind, facts.agent = AGENT, facts.title
    elif name.endswith("Generator") and '"replies"' in returns:
        facts.kind = LLM
    elif name.endswith("Embedder"):
        facts.kind = EMBEDDING
    else:
        facts.kind = RETRIEVAL if name.endswith("Retriever") else STEP


@rule(REFINE, TOOL, conventions=("haystack",))
def failed_tool(span: Reading, facts: Facts) -> None:
    """Haystack marks a failed tool with a flag, and returns the error as its result."""
    if span.detail("tool_failed") == "true" and facts.outcome != FAILED:
        error = span.detail("tool_error")
        facts.outcome, facts.failure = FAILED, Failure(None, error and clip(error), None)
