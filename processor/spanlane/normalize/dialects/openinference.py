"""OpenInference, with what its CrewAI, AutoGen, smolagents and OpenAI Agents instrumentors add."""

from spanlane.normalize.dialect import Dialect, Fields
from spanlane.normalize.model import AGENT, EMBEDDING, HANDOFF, LLM, RETRIEVAL, STEP, TOOL, Facts
from spanlane.normalize.record import Record
from spanlane.normalize.values import label

_KINDS = {"agent": AGENT, "llm": LLM, "tool": TOOL, "embedding": EMBEDDING, "retriever": RETRIEVAL, "chain": STEP}


def _classify(record: Record, facts: Facts) -> None:
    attributes = record.attributes
    if facts.kind == AGENT and "smolagents" in facts.library:
        facts.agent = facts.agent or label(record.name.removesuffix(".run"))
    elif facts.kind == TOOL and not facts.tool and record.name.startswith("handoff"):
        facts.kind = HANDOFF
        facts.transfer_from = label(attributes.get("input.value"))
        facts.transfer_to = label(attributes.get("output.value")) or label(record.name.partition(" to ")[2])


DIALECT = Dialect(
    markers=("openinference.span.kind", "llm.model_name"),
    kinds={"openinference.span.kind": _KINDS},
    fields=Fields(
        own_name=("agent.name", "graph.node.name", "graph.node.id"),
        tool=("tool.name",),
        call_id=("tool.id", "tool_call.id"),
        model=("llm.model_name", "embedding.model_name"),
        provider=("llm.provider", "llm.system"),
        input_tokens=("llm.token_count.prompt",),
        output_tokens=("llm.token_count.completion",),
        cache_read=("llm.token_count.prompt_details.cache_read",),
        cache_write=("llm.token_count.prompt_details.cache_write",),
        input=("input.value",),
        output=("output.value",),
    ),
    flat_input=("llm.input_messages.",),
    flat_output=("llm.output_messages.",),
    classify=_classify,
)
