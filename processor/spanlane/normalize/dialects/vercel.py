"""The `ai.*` spans of Vercel's AI SDK. From version 7 it sends the GenAI conventions by default."""

from spanlane.normalize.dialect import Dialect, Fields
from spanlane.normalize.model import AGENT, EMBEDDING, LLM, TOOL, Facts
from spanlane.normalize.record import Record

_KINDS = {
    "ai.toolcall": TOOL,
    "ai.embed.doembed": EMBEDDING,
    "ai.embedmany.doembed": EMBEDDING,
    **{f"ai.{verb}{what}": AGENT for verb in ("generate", "stream") for what in ("text", "object")},
    **{f"ai.{verb}{what}.do{verb}": LLM for verb in ("generate", "stream") for what in ("text", "object")},
}


def _classify(_: Record, facts: Facts) -> None:
    # A stream reports its error as a chunk, and ends normally.
    facts.hides_failure = facts.kind == AGENT


DIALECT = Dialect(
    markers=("ai.operationId", "ai.settings.context.sessionId", "ai.telemetry.functionId"),
    kinds={"ai.operationId": _KINDS},
    fields=Fields(
        agent=("ai.telemetry.functionId",),
        tool=("ai.toolCall.name",),
        call_id=("ai.toolCall.id",),
        arguments=("ai.toolCall.args", "ai.toolCall.input"),
        result=("ai.toolCall.result", "ai.toolCall.output"),
        model=("ai.response.model",),
        requested_model=("ai.model.id",),
        provider=("ai.model.provider",),
        response_id=("ai.response.id",),
        input_tokens=("ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens"),
        output_tokens=("ai.usage.outputTokens", "ai.usage.completionTokens"),
        cache_read=("ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens"),
        cache_write=("ai.usage.inputTokenDetails.cacheWriteTokens",),
        session=("ai.telemetry.metadata.sessionId", "ai.settings.context.sessionId"),
        user=("ai.telemetry.metadata.userId", "ai.settings.context.userId"),
        input_messages=("ai.prompt.messages",),
        output_calls=("ai.response.toolCalls", "ai.result.toolCalls"),
        input=("ai.prompt",),
        output=("ai.response.text", "ai.response.object", "ai.result.text"),
    ),
    classify=_classify,
)
