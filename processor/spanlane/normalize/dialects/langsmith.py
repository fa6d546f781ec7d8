"""LangSmith's OpenTelemetry export."""

from spanlane.normalize.dialect import Dialect, Fields
from spanlane.normalize.model import EMBEDDING, LLM, RETRIEVAL, TOOL

_METADATA = "langsmith.metadata."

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
