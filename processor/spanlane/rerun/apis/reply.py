"""A recorded reply, in the terms that every API needs."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass

from spanlane.analysis.recording import FinishReason, RecordedCall
from spanlane.normalize.messages import Json, plain
from spanlane.normalize.values import dumps


@dataclass(frozen=True)
class Reply:
    parts: list[Json]
    """Only text, reasoning and tool calls."""
    model: str
    finish_reason: FinishReason
    input_tokens: int
    output_tokens: int

    @property
    def tool_calls(self) -> list[Json]:
        return [part for part in self.parts if part["type"] == "tool_call"]


def reply_of(call: RecordedCall, request: Json, *, forking: bool) -> Reply:
    """A fork's replayed replies have no tokens, so that it costs only what went live.

    They have no reasoning either, since a provider refuses reasoning that comes back without its signature.
    """
    texts = ("text",) if forking else ("text", "reasoning")
    parts: list[Json] = []
    for part in (part for message in call.reply for part in message["parts"]):
        if part["type"] == "tool_call":
            parts.append(part)
        elif part["type"] in texts and part.get("content"):
            parts.append({"type": part["type"], "content": plain(part["content"])})
    tokens = (0, 0) if forking else (call.input_tokens or 0, call.output_tokens or 0)
    return Reply(parts, call.model or str(request.get("model", "")), call.finish_reason, *tokens)


def arguments_text(call: Json) -> str:
    """Arguments that were stored as text were no valid JSON, and the app must get them as the model wrote them."""
    arguments = call["arguments"]
    return arguments if type(arguments) is str else dumps(arguments)


def new_id(prefix: str) -> str:
    return prefix + secrets.token_hex(16)


def named_events(events: Iterable[Json]) -> str:
    """Server-sent events, each named by its type."""
    return "".join(f"event: {event['type']}\ndata: {dumps(event)}\n\n" for event in events)
