"""OpenLIT, which calls a good deal `invoke_agent`."""

from spanlane.normalize.evidence import AgentAbove, MayTakeOver
from spanlane.normalize.model import AGENT, HANDOFF, STEP, WORKFLOW, Facts
from spanlane.normalize.rule import CLASSIFY, INSTRUMENTATION, REFINE, Reading, rule
from spanlane.normalize.values import label


@rule(CLASSIFY, conventions=("openlit",), rank=INSTRUMENTATION)
def operation(span: Reading, facts: Facts) -> None:
    """OpenLIT reports a run's phases, a graph's nodes, wrappers and handoffs as agents."""
    subject = span.name.partition(" ")[2]
    if facts.library.endswith(".pydantic_ai"):
        # Its spans are the phases of a run. The one called a tool is only the loop's node, and tools have none.
        facts.kind, facts.tool = STEP, None
        if span.detail("phase") == "execute":
            facts.kind, facts.handoff_evidence = AGENT, MayTakeOver()
    elif facts.library.endswith(".google_adk") and facts.kind == AGENT:
        facts.agent = None  # a wrapper, around ADK's own agent span or around the runner, in the app's name
    elif facts.kind == WORKFLOW:
        facts.title = label(subject.removesuffix(" stream"))
    elif facts.kind != AGENT:
        return
    elif source := span.detail("previous_agent"):
        facts.kind, facts.transfer_from, facts.transfer_to = HANDOFF, label(source), facts.agent
    elif facts.library.endswith((".langgraph", ".langchain")) and "Executor" not in subject:
        # Each node of a graph. These two are where LangGraph's own agents call their model.
        facts.kind, facts.agent = STEP, None
        if subject in ("model", "agent"):
            facts.agent_evidence = AgentAbove(1)
    elif not span.detail("operation"):
        facts.agent = facts.agent or label(subject)


@rule(REFINE, AGENT, conventions=("openlit",), rank=INSTRUMENTATION)
def hidden_failure(_: Reading, facts: Facts) -> None:
    """An agent's span may report success although its last model call failed."""
    facts.hides_failure = True
