"""OpenAI's Responses API."""

import time
from collections.abc import Iterator

from spanlane.normalize.messages import Json
from spanlane.rerun.apis.chat import error
from spanlane.rerun.apis.reply import Reply, arguments_text, named_events, new_id

__all__ = ["error", "stream", "whole"]

_INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}
_CALL_FIELDS = {
    "function_call": ("arguments", "response.function_call_arguments"),
    "custom_tool_call": ("input", "response.custom_tool_call_input"),
}
"""For each type of call, the field that is streamed and the name of its events."""


def whole(reply: Reply, request: Json) -> Json:
    tools = request["tools"] if type(request.get("tools")) is list else []
    custom = [tool.get("name") for tool in tools if type(tool) is dict and tool.get("type") == "custom"]
    cut_off = _INCOMPLETE.get(reply.finish_reason)
    parts = reply.parts or [{"type": "text", "content": ""}]
    return {
        "id": new_id("resp_"),
        "object": "response",
        "created_at": int(time.time()),
        "model": reply.model,
        "status": "incomplete" if cut_off else "completed",
        "error": None,
        "incomplete_details": {"reason": cut_off} if cut_off else None,
        # Instrumentations read the request's settings from the response, which repeats them.
        **{key: request.get(key) for key in ("instructions", "previous_response_id", "temperature", "top_p")},
        "tools": tools,
        "tool_choice": request.get("tool_choice") or "auto",
        "parallel_tool_calls": request.get("parallel_tool_calls") is not False,
        "output": [_item(part, part.get("name") in custom) for part in parts],
        "usage": {
            "input_tokens": reply.input_tokens,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": reply.output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": reply.input_tokens + reply.output_tokens,
        },
    }


def _item(part: Json, is_custom: bool) -> Json:
    if part["type"] == "reasoning":
        summary = [{"type": "summary_text", "text": part["content"]}]
        return {"type": "reasoning", "id": new_id("rs_"), "summary": summary}
    if part["type"] == "text":
        content = [{"type": "output_text", "text": part["content"], "annotations": [], "logprobs": []}]
        return {"type": "message", "id": new_id("msg_"), "role": "assistant", "status": "completed", "content": content}
    call = {"call_id": part["id"], "name": part["name"], "status": "completed"}
    if is_custom:
        return call | {"type": "custom_tool_call", "id": new_id("ctc_"), "input": arguments_text(part)}
    return call | {"type": "function_call", "id": new_id("fc_"), "arguments": arguments_text(part)}


def stream(response: Json, _request: Json) -> str:
    begun: Json = response | {"status": "in_progress", "incomplete_details": None, "output": [], "usage": None}
    events: list[Json] = [{"type": f"response.{stage}", "response": begun} for stage in ("created", "in_progress")]
    for index, item in enumerate(response["output"]):
        events += [event | {"output_index": index} for event in _item_events(item)]
    events.append({"type": f"response.{response['status']}", "response": response})
    return named_events(event | {"sequence_number": number} for number, event in enumerate(events))


def _item_events(item: Json) -> Iterator[Json]:
    at = {"item_id": item["id"]}
    if item["type"] == "message":
        empty: Json = {"content": [], "status": "in_progress"}
        at |= {"content_index": 0, "logprobs": []}
        inner = _part_events(item["content"][0], "response.content_part", "response.output_text")
    elif item["type"] == "reasoning":
        empty = {"summary": []}
        at |= {"summary_index": 0}
        inner = _part_events(item["summary"][0], "response.reasoning_summary_part", "response.reasoning_summary_text")
    else:
        field, name = _CALL_FIELDS[item["type"]]
        empty = {field: "", "status": "in_progress"}
        inner = [
            {"type": f"{name}.delta", "delta": item[field]},
            {"type": f"{name}.done", "name": item["name"], field: item[field]},
        ]
    yield {"type": "response.output_item.added", "item": item | empty}
    yield from (event | at for event in inner)
    yield {"type": "response.output_item.done", "item": item}


def _part_events(part: Json, part_name: str, text_name: str) -> list[Json]:
    return [
        {"type": f"{part_name}.added", "part": part | {"text": ""}},
        {"type": f"{text_name}.delta", "delta": part["text"]},
        {"type": f"{text_name}.done", "text": part["text"]},
        {"type": f"{part_name}.done", "part": part},
    ]
