"""The OpenAI Agents SDK."""

from spanlane.normalize.evidence import AgentAbove
from spanlane.normalize.model import AGENT, HANDOFF, LLM, PAUSED, STEP, TOOL, WORKFLOW, Facts
from spanlane.normalize.rule import CLASSIFY, INSTRUMENTATION, REFINE, Reading, rule
from spanlane.normalize.values import label, loads_object


@rule(CLASSIFY, AGENT, conventions=("mlflow",), rank=INSTRUMENTATION - 1)
def trace(span: Reading, facts: Facts) -> None:
    """An agent span with an empty input and output is the SDK's `trace()`, which only groups runs."""
    if span.input_text() == '""' == span.output_text():
        facts.kind = WORKFLOW


@rule(CLASSIFY, STEP, conventions=("mlflow",), metadata=("openai_span_id",))
def handoff_step(span: Reading, facts: Facts) -> None:
    """The SDK's step `Handoff` is a handoff, between the agents in its input and output."""
    if span.name != "Handoff":
        return
    if span.metadata("ls_integration") == "openai-agents-sdk":
        facts.kind = HANDOFF
    elif source := loads_object(span.input_text()).get("from_agent"):
        facts.kind, facts.transfer_from = HANDOFF, label(source)
        facts.transfer_to = label(loads_object(span.output_text()).get("to_agent"))


@rule(CLASSIFY, TOOL, conventions=("openinference", "traceai"))
def handoff_tool(span: Reading, facts: Facts) -> None:
    """A tool span that names no tool and is called `handoff` is a handoff, from its input to its output."""
    if not facts.tool and span.name.startswith("handoff"):
        facts.kind, facts.transfer_from = HANDOFF, label(span.input_text())
        facts.transfer_to = label(span.output_text()) or label(span.name.partition(" to ")[2])


@rule(CLASSIFY, LLM, metadata=("openai_span_id",))
def unmarked_agent(span: Reading, facts: Facts) -> None:
    """The SDK's spans all became chains. A model call is named after its parent, which is an agent or a turn."""
    if span.metadata("ls_integration") == "openai-agents-sdk":
        facts.agent_evidence = AgentAbove(2 if span.name.startswith("Span ") else 1)


@rule(REFINE, AGENT, conventions=("mlflow",))
def answer_type(span: Reading, facts: Facts) -> None:
    """The type of the agent's answer was recorded in place of the answer."""
    if (span.output_text() or "").startswith('{"output_type":'):
        facts.output = None


@rule(REFINE, TOOL, conventions=("openlit",))
def approval(span: Reading, facts: Facts) -> None:
    """A tool whose result is a request for approval is waiting for a person."""
    if "run_item=ToolApprovalItem(" in (span.output_text() or ""):
        facts.outcome = PAUSED
