"""LangGraph, known by the metadata that every instrumentation passes on."""

import re

from spanlane.normalize.evidence import AgentAbove, MaybeAgent
from spanlane.normalize.model import (
    AGENT,
    STEP,
    TOOL,
    Facts,
)
from spanlane.normalize.rule import CLASSIFY, Reading, rule
from spanlane.normalize.values import label

_SCOPES, _METADATA = ("langchain",), ("lc_agent_name", "langgraph_node")
_MODEL_NODES = ("model", "model_request")
"""The node that calls the model, in Python and in JavaScript."""
_goto = re.compile(r"""goto["']?(?:=|: ?)\[?["']([^"'\\]{1,200})["']""").match


@rule(CLASSIFY, scopes=_SCOPES, metadata=_METADATA)
def node(span: Reading, facts: Facts) -> None:
    """LangGraph's metadata names the agent and the thread, and tells a graph's nodes from its agents."""
    facts.within = span.metadata("lc_agent_name") or facts.within
    facts.session = facts.session or span.metadata("thread_id")
    node, name = span.metadata("langgraph_node"), span.detail("step_name")
    if name and facts.kind in (STEP, AGENT):
        facts.title = label(name)
    if facts.kind == AGENT:
        # Some instrumentations call any step with "agent" in its name an agent, and some call any graph one.
        if node and facts.agent in (None, node, span.name):
            facts.kind, facts.agent = STEP, None
        elif "langchain" in facts.library or span.metadata("ls_integration"):
            facts.agent_evidence = MaybeAgent()
    if node == "agent" and (name or span.name) == "call_model":
        facts.agent_evidence = AgentAbove(2)  # create_react_agent
    elif node == (name or span.name) in _MODEL_NODES and span.metadata("ls_integration") == "langchain_create_agent":
        facts.agent_evidence = AgentAbove(1)


@rule(CLASSIFY, TOOL, scopes=_SCOPES, metadata=_METADATA)
def command(span: Reading, facts: Facts) -> None:
    """A tool of any name hands off by returning a command to go to another node."""
    text = span.output_text() or ""
    if (at := text.rfind("goto")) > 0 and "__parent__" in text and (found := _goto(text, at)):
        facts.transfer_to = found[1]
