"""Pydantic AI."""

from spanlane.normalize.dialect import Dialect, Fields
from spanlane.normalize.model import AGENT, PAUSED, TOOL, Facts
from spanlane.normalize.record import Record
from spanlane.normalize.values import label


def _classify(record: Record, facts: Facts) -> None:
    attributes = record.attributes
    if "gen_ai.operation.name" not in attributes:
        if record.name == "agent run":
            facts.kind, facts.agent = AGENT, label(attributes.get("agent_name"))
        elif "gen_ai.tool.name" in attributes:
            facts.kind, facts.tool = TOOL, label(attributes["gen_ai.tool.name"])
    facts.pseudo_tool = facts.kind == TOOL and attributes.get("logfire.msg", "").startswith("running output function")
    if "pydantic_ai.tool.deferral.name" in attributes:
        facts.outcome = PAUSED


DIALECT = Dialect(
    library="pydantic-ai",
    markers=("pydantic_ai.all_messages", "gen_ai.agent.call.id"),
    fields=Fields(
        own_name=("agent_name",),
        arguments=("tool_arguments",),
        result=("tool_response",),
        input_tokens=("gen_ai.aggregated_usage.input_tokens",),
        output_tokens=("gen_ai.aggregated_usage.output_tokens",),
        output=("final_result",),
    ),
    classify=_classify,
)
