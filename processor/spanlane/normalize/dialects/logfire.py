"""Logfire. Its span names are unfilled templates, and the template tells the kind."""

from spanlane.normalize.dialect import Dialect, Fields
from spanlane.normalize.model import AGENT, EMBEDDING, HANDOFF, LLM, STEP, TOOL, Facts
from spanlane.normalize.record import Record
from spanlane.normalize.values import label, loads_object

_KINDS = {
    "agent run: {name!r}": AGENT,
    "function: {name}": TOOL,
    "handoff: {from_agent} → {to_agent}": HANDOFF,
    "responses api with {gen_ai.request.model!r}": LLM,
    "responses api": LLM,
    "chat completion with {gen_ai.request.model!r}": LLM,
    "chat completion with {request_data[model]!r}": LLM,
    "responses api with {request_data[model]!r}": LLM,
    "message with {request_data[model]!r}": LLM,
    "embedding creation with {request_data[model]!r}": EMBEDDING,
}


def _classify(record: Record, facts: Facts) -> None:
    # A pending span announces another, and a log only comments on one.
    if record.attributes.get("logfire.span_type", "span") != "span":
        facts.kind = STEP
    if "{" in record.name:
        facts.title = label(record.attributes.get("logfire.msg"))


def _refine(record: Record, facts: Facts) -> None:
    if facts.kind == STEP:
        facts.usage = None
    elif facts.kind == LLM and not facts.model:
        facts.model = label(loads_object(record.attributes.get("request_data")).get("model"))


DIALECT = Dialect(
    markers=("logfire.msg_template", "logfire.json_schema"),
    kinds={"logfire.msg_template": _KINDS},
    fields=Fields(
        input_messages=("events",), output_messages=("events",), input=("request_data",), output=("response_data",)
    ),
    classify=_classify,
    refine=_refine,
)

AGENTS_SDK = Dialect(
    library="logfire.openai_agents",
    fields=Fields(
        own_name=("name",),
        arguments=("input",),
        result=("output",),
        response_id=("response_id",),
        usage=("usage",),
        session=("group_id",),
        transfer_from=("from_agent",),
        transfer_to=("to_agent",),
        error_message=("error",),
    ),
)
