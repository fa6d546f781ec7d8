"""Langfuse's SDKs."""

from spanlane.normalize.model import AGENT, FAILED, FINE, Facts, Failure
from spanlane.normalize.outcome import control_flow
from spanlane.normalize.rule import CLASSIFY, INSTRUMENTATION, REFINE, Reading, rule
from spanlane.normalize.values import clip, label


@rule(CLASSIFY, AGENT, conventions=("langfuse",), rank=INSTRUMENTATION)
def agent_name(span: Reading, facts: Facts) -> None:
    """An agent's observation has the agent's name."""
    facts.agent = facts.agent or label(span.name)


@rule(REFINE, conventions=("langfuse",), rank=INSTRUMENTATION)
def level(span: Reading, facts: Facts) -> None:
    """An observation's level and status message say how it ended."""
    if facts.outcome == FINE:
        message = span.detail("status_message")
        facts.outcome = control_flow(None, message)
        if facts.outcome == FINE and span.detail("level") == "ERROR":
            facts.outcome, facts.failure = FAILED, Failure(None, message and clip(message), None)


@rule(REFINE, conventions=("langfuse",), rank=INSTRUMENTATION)
def app_root(span: Reading, facts: Facts) -> None:
    """The SDK flags its topmost span, whose parent, such as a web request, it does not export."""
    facts.remote_parent = facts.remote_parent or span.detail("is_root") == "true"
