"""OpenLIT, which speaks the GenAI conventions and calls a good deal `invoke_agent`."""

from spanlane.normalize.dialect import Dialect, Fields
from spanlane.normalize.model import AGENT, HANDOFF, PAUSED, STEP, TOOL, WORKFLOW, Facts
from spanlane.normalize.record import Record
from spanlane.normalize.values import label


def _classify(record: Record, facts: Facts) -> None:
    attributes, subject = record.attributes, record.name.partition(" ")[2]
    if facts.library.endswith(".pydantic_ai"):
        # Its spans are the phases of a run. The one called a tool is only the loop's node, and tools have none.
        facts.may_take_over = attributes.get("gen_ai.agent.lifecycle.phase") == "execute"
        facts.kind, facts.tool = AGENT if facts.may_take_over else STEP, None
    elif facts.library.endswith(".google_adk") and facts.kind == AGENT:
        facts.agent = None  # a wrapper, around ADK's own agent span or around the runner, in the app's name
    elif facts.kind == WORKFLOW:
        facts.title = label(subject.removesuffix(" stream"))
        if "gen_ai.agno.team.agents" in attributes:
            facts.kind, facts.agent = AGENT, facts.title
    elif facts.kind != AGENT:
        return
    elif source := attributes.get("gen_ai.agent.source"):
        facts.kind, facts.transfer_from, facts.transfer_to = HANDOFF, label(source), facts.agent
    elif facts.library.endswith((".langgraph", ".langchain")) and "Executor" not in subject:
        # Each node of a graph. These two are where LangGraph's own agents call their model.
        facts.kind, facts.agent, facts.agent_above = STEP, None, int(subject in ("model", "agent"))
    elif "gen_ai.operation.name" not in attributes:
        facts.agent = facts.agent or label(subject)
    facts.hides_failure = facts.kind == AGENT


def _refine(record: Record, facts: Facts) -> None:
    if facts.kind == TOOL and "run_item=ToolApprovalItem(" in record.attributes.get("gen_ai.tool.call.result", ""):
        facts.outcome = PAUSED


DIALECT = Dialect(library="openlit", fields=Fields(user=("gen_ai.request.user",)), classify=_classify, refine=_refine)
