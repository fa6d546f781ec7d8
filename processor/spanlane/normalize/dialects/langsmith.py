"""LangSmith's OpenTelemetry export."""

from spanlane.normalize.dialect import Dialect, Fields
from spanlane.normalize.model import EMBEDDING, HANDOFF, LLM, RETRIEVAL, TOOL, Facts
from spanlane.normalize.record import Record

_METADATA = "langsmith.metadata."


def _classify_agents_sdk(record: Record, facts: Facts) -> None:
    """The OpenAI Agents SDK's spans all become chains. A model call is named after its parent: an agent or a turn."""
    if record.attributes.get(_METADATA + "ls_integration") != "openai-agents-sdk":
        return
    if facts.kind == LLM:
        facts.agent_above = 2 if record.name.startswith("Span ") else 1
    elif record.name == "Handoff":
        facts.kind = HANDOFF


DIALECT = Dialect(
    kinds={"langsmith.span.kind": {"llm": LLM, "tool": TOOL, "embedding": EMBEDDING, "retriever": RETRIEVAL}},
    fields=Fields(
        call_id=(_METADATA + "lc_tool_call_id",),
        requested_model=(_METADATA + "ls_model_name",),
        provider=(_METADATA + "ls_provider",),
        usage=(_METADATA + "usage_metadata",),
        session=(_METADATA + "thread_id", _METADATA + "session_id", _METADATA + "conversation_id"),
        user=(_METADATA + "user_id",),
    ),
)

AGENTS_SDK = Dialect(markers=(_METADATA + "openai_span_id",), classify=_classify_agents_sdk)
