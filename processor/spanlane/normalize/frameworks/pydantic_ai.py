"""Pydantic AI."""

from spanlane.normalize.evidence import MayTakeOver, ReturnsResult
from spanlane.normalize.model import AGENT, PAUSED, TOOL, Facts
from spanlane.normalize.rule import CLASSIFY, Reading, rule
from spanlane.normalize.values import label, loads_object


@rule(CLASSIFY, conventions=("pydantic_ai",))
def tool_span(span: Reading, facts: Facts) -> None:
    """A span that names a tool is its call. An output function returns the result, and a deferred tool waits."""
    if not span.detail("operation") and (tool := label(span.field("tool"))):
        facts.kind, facts.tool = TOOL, tool
    if facts.kind == TOOL and (span.detail("message") or "").startswith("running output function"):
        facts.handoff_evidence = ReturnsResult()
    if span.detail("deferral"):
        facts.outcome = PAUSED


@rule(CLASSIFY, AGENT, conventions=("mlflow",))
def run_arguments(span: Reading, facts: Facts) -> None:
    """The run's arguments name the conversation. An output function, which may run another agent, has no span."""
    if label(span.detail("message_format")) == "pydantic_ai":
        facts.session = facts.session or label(loads_object(span.input_text()).get("conversation_id"))
        facts.handoff_evidence = MayTakeOver()
