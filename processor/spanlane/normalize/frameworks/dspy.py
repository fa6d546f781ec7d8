"""DSPy, whose spans are named `CLASS.METHOD`."""

import re

from spanlane.normalize.model import AGENT, STEP, TOOL, Facts
from spanlane.normalize.rule import CLASSIFY, Reading, rule
from spanlane.normalize.values import label

_agent = re.compile(r"(ReAct|ReActV2|CodeAct|RLM)\.a?forward").fullmatch


@rule(CLASSIFY, STEP, conventions=("dspy",))
def agent_module(span: Reading, facts: Facts) -> None:
    """A DSPy module that calls tools in a loop is an agent. It has no name but its class's."""
    if found := _agent(span.name):
        facts.kind, facts.agent = AGENT, found[1]


@rule(CLASSIFY, TOOL, conventions=("dspy",))
def tool_name(span: Reading, facts: Facts) -> None:
    """A tool's span is named `NAME.__call__` or `NAME.acall`."""
    facts.tool = facts.tool or label(span.name.removesuffix(".__call__").removesuffix(".acall"))
