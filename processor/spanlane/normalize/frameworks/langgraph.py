"""LangGraph, known by the metadata that every instrumentation passes on."""

import re

from spanlane.normalize.evidence import AgentAbove, MaybeAgent
from spanlane.normalize.frameworks.langchain import SCOPES
from spanlane.normalize.model import AGENT, PAUSED, STEP, TOOL, Facts
from spanlane.normalize.rule import CLASSIFY, REFINE, Reading, rule
from spanlane.normalize.values import label

_METADATA = ("lc_agent_name", "langgraph_node")
_MODEL_NODES = ("model", "model_request")
"""The node that calls the model, in Python and in JavaScript."""
_goto = re.compile(r"""goto["']?(?:=|: ?)\[?["']([^"'\\]{1,200})["']""").match


@rule(CLASSIFY, scopes=SCOPES, metadata=_METADATA)
def node(span: Reading, facts: Facts) -> None:
    """LangGraph's metadata names the agent and the thread, and tells a graph's nodes from its agents."""
    facts.within = span.metadata("lc_agent_name") or facts.within
    facts.session = facts.session or span.metadata("thread_id")
    node, name = span.metadata("langgraph_node"), span.detail("step_name")
    if not name and span.detail("operation") == "execute_task":
        name = span.name.removeprefix("execute_task ")
    if name and facts.kind in (STEP, AGENT):
        facts.title = label(name)
    if facts.kind == AGENT:
        # Some instrumentations call any step with "agent" in its name an agent, and some call any graph one.
        if node and facts.agent in (None, node, span.name):
            facts.kind, facts.agent = STEP, None
        elif any(part in facts.library for part in SCOPES) or span.metadata("ls_integration"):
            facts.agent_evidence = MaybeAgent()
    name = name or span.name
    if node == "agent" and name == "call_model":
        facts.agent_evidence = AgentAbove(2)  # create_react_agent
    elif node == name in _MODEL_NODES and span.metadata("ls_integration") == "langchain_create_agent":
        facts.agent_evidence = AgentAbove(1)


@rule(CLASSIFY, TOOL, scopes=SCOPES, metadata=_METADATA)
def command(span: Reading, facts: Facts) -> None:
    """A tool of any name hands off by returning a command to go to another node."""
    text = span.output_text() or ""
    if (at := text.rfind("goto")) > 0 and "__parent__" in text and (found := _goto(text, at)):
        facts.transfer_to = found[1]


@rule(REFINE, conventions=("traceai",))
def interrupt(span: Reading, facts: Facts) -> None:
    """A step that is marked as interrupted is waiting for a person."""
    if span.detail("interrupted") == "true":
        facts.outcome = PAUSED
