"""Anthropic's messages."""

from collections.abc import Iterator

from spanlane.normalize.messages import Json
from spanlane.normalize.values import dumps
from spanlane.rerun.apis.reply import Reply, named_events, new_id

_CUT_OFF = {"length": "max_tokens", "content_filter": "refusal"}
_ERRORS = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}


def whole(reply: Reply, _request: Json) -> Json:
    return {
        "id": new_id("msg_"),
        "type": "message",
        "role": "assistant",
        "model": reply.model,
        "content": [_block(part) for part in reply.parts],
        "stop_reason": _CUT_OFF.get(reply.finish_reason, "tool_use" if reply.tool_calls else "end_turn"),
        "stop_sequence": None,
        "usage": {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens},
    }


def _block(part: Json) -> Json:
    if part["type"] == "text":
        return {"type": "text", "text": part["content"]}
    if part["type"] == "reasoning":
        return {"type": "thinking", "thinking": part["content"], "signature": "rerun"}
    # This API allows only an object, though a call that was recorded from another may hold anything.
    arguments = part["arguments"] if type(part["arguments"]) is dict else {"input": part["arguments"]}
    return {"type": "tool_use", "id": part["id"], "name": part["name"], "input": arguments}


def stream(message: Json, _request: Json) -> str:
    begun: Json = message | {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 0}}
    events: list[Json] = [{"type": "message_start", "message": begun}]
    for index, block in enumerate(message["content"]):
        events += [event | {"index": index} for event in _block_events(block)]
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    events += [{"type": "message_delta", "delta": ending, "usage": message["usage"]}, {"type": "message_stop"}]
    return named_events(events)


def _block_events(block: Json) -> Iterator[Json]:
    if block["type"] == "tool_use":
        empty: Json = {"input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": dumps(block["input"])}]
    else:
        empty = {field: "" for field in block if field != "type"}
        deltas = [{"type": f"{field}_delta", field: block[field]} for field in empty]
    yield {"type": "content_block_start", "content_block": block | empty}
    for delta in deltas:
        yield {"type": "content_block_delta", "delta": delta}
    yield {"type": "content_block_stop"}


def error(status: int, message: str) -> Json:
    kind = _ERRORS.get(status, "api_error" if status >= 500 else "invalid_request_error")
    return {"type": "error", "error": {"type": kind, "message": message}}
