"""Transfers whose mode the sender states. That beats what a tool's name suggests."""

from spanlane.normalize.model import HANDOFF, TOOL, Facts
from spanlane.normalize.rule import CLASSIFY, REFINE, Reading, rule
from spanlane.normalize.values import label


@rule(CLASSIFY, TOOL, conventions=("genai_transfer",))
def passes_control(span: Reading, facts: Facts) -> None:
    """A tool that says that it passes control is a handoff."""
    if span.detail("transfer_mode") == "pass_control":
        facts.kind = HANDOFF


@rule(REFINE, TOOL, conventions=("genai_transfer",))
def returns_to_caller(span: Reading, facts: Facts) -> None:
    """A tool that says that control returns to its caller is no handoff. The agent that it names is a sub-agent."""
    if span.detail("transfer_mode") == "return_to_caller":
        facts.transfer_to = None
        if span.detail("transfer_target_type") in (None, "agent"):
            facts.delegates_to = label(span.field("transfer_to")) or ""
