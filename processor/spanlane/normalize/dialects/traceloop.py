"""OpenLLMetry, by Traceloop."""

from spanlane.normalize.dialect import Dialect, Fields
from spanlane.normalize.model import AGENT, EMBEDDING, HANDOFF, LLM, TOOL, WORKFLOW

_PROPERTY = "traceloop.association.properties."

DIALECT = Dialect(
    kinds={
        "traceloop.span.kind": {"agent": AGENT, "tool": TOOL, "handoff": HANDOFF, "workflow": WORKFLOW},
        "llm.request.type": {"chat": LLM, "completion": LLM, "embedding": EMBEDDING},
    },
    fields=Fields(
        own_name=("traceloop.entity.name",),
        input_tokens=("llm.usage.prompt_tokens",),
        output_tokens=("llm.usage.completion_tokens",),
        session=(_PROPERTY + "session_id", _PROPERTY + "conversation_id", _PROPERTY + "thread_id"),
        user=(_PROPERTY + "user_id",),
        input=("traceloop.entity.input",),
        output=("traceloop.entity.output",),
    ),
    flat_input=("llm.prompts.",),
    flat_output=("llm.completions.",),
)
