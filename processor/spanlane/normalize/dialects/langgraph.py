"""LangGraph, whose metadata every instrumentation passes on under a spelling of its own."""

import re

import msgspec

from spanlane.normalize.dialect import Dialect
from spanlane.normalize.model import AGENT, STEP, TOOL, Facts
from spanlane.normalize.record import Record
from spanlane.normalize.values import label

_PREFIXES = ("langsmith.metadata.", "traceloop.association.properties.", "langfuse.observation.metadata.")
_OUTPUTS = (
    "output.value",
    "gen_ai.tool.call.result",
    "gen_ai.completion",
    "langfuse.observation.output",
    "mlflow.spanOutputs",
)
_goto = re.compile(r"""goto["']?(?:=|: ?)\[?["']([^"'\\]{1,200})["']""").match


class _Metadata(msgspec.Struct, gc=False):
    lc_agent_name: object = None
    langgraph_node: object = None
    ls_integration: object = None
    thread_id: object = None


_SPELLINGS = [tuple(prefix + name for name in _Metadata.__struct_fields__) for prefix in _PREFIXES]
_decode = msgspec.json.Decoder(_Metadata).decode


def _metadata(attributes: dict[str, str]) -> _Metadata:
    if "metadata" in attributes:
        try:
            return _decode(attributes["metadata"])
        except (msgspec.DecodeError, RecursionError):
            pass
    for keys in _SPELLINGS:
        if keys[0] in attributes or keys[1] in attributes:
            return _Metadata(*map(attributes.get, keys))
    return _Metadata()


def _classify(record: Record, facts: Facts) -> None:
    attributes = record.attributes
    metadata = _metadata(attributes)
    facts.within, node = label(metadata.lc_agent_name), label(metadata.langgraph_node)
    facts.session = facts.session or label(metadata.thread_id)
    name = attributes.get("traceloop.entity.name")
    if name and facts.kind in (STEP, AGENT):
        facts.title = label(name)
    if facts.kind == AGENT:
        # Some instrumentations call any step with "agent" in its name an agent, and some call any graph one.
        if node and facts.agent in (None, node, record.name):
            facts.kind, facts.agent = STEP, None
        else:
            facts.graph = "langchain" in facts.library or metadata.ls_integration is not None
    if node == "agent" and (name or record.name) == "call_model":
        facts.agent_above = 2  # create_react_agent
    elif node == (name or record.name) == "model" and label(metadata.ls_integration) == "langchain_create_agent":
        facts.agent_above = 1
    if facts.kind == TOOL and node:
        # A tool of any name hands off by returning a command to go to another node.
        for key in _OUTPUTS:
            text = attributes.get(key, "")
            if (at := text.rfind("goto")) > 0 and "__parent__" in text and (found := _goto(text, at)):
                facts.transfer_to = found[1]


DIALECT = Dialect(
    library="langchain",
    markers=("metadata", *(key for keys in _SPELLINGS for key in keys[:2])),
    classify=_classify,
)
