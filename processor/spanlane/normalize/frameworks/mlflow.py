"""MLflow Tracing, which names a span after the method that it wraps."""

import re

from spanlane.normalize.model import (
    AGENT,
    TOOL,
    Facts,
)
from spanlane.normalize.rule import CLASSIFY, INSTRUMENTATION, REFINE, Reading, rule
from spanlane.normalize.values import label

_is_method = re.compile(r"[A-Z]\w*\.[a-z_]\w*").fullmatch


@rule(CLASSIFY, AGENT, conventions=("mlflow",), rank=INSTRUMENTATION)
def agent_name(span: Reading, facts: Facts) -> None:
    """An agent's name is that of its span or, if the span is named after a method, that of the object."""
    name = span.detail("object_name") if _is_method(span.name) else span.name
    facts.agent = facts.agent or label(name and name.removesuffix(".run").removesuffix(".on_messages"))


@rule(CLASSIFY, TOOL, conventions=("mlflow",), rank=INSTRUMENTATION)
def tool_name(span: Reading, facts: Facts) -> None:
    """A tool's name is that of the object whose method ran."""
    facts.tool = facts.tool or label(span.detail("object_name"))


@rule(REFINE, TOOL, conventions=("mlflow",), rank=INSTRUMENTATION)
def wrapper_name(_: Reading, facts: Facts) -> None:
    """A method's name is the wrapper's, not the tool's."""
    if _is_method(facts.tool or ""):
        facts.tool = None
