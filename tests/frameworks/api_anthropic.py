"""Anthropic's messages API. Its count of input leaves the cache out, and its count of output has the thinking in."""

import json
import re

PATH = re.compile(r"/v1/messages$")


def conversation(request):
    return {"instructions": request.get("system"), "messages": request.get("messages")}


def message(reply, request):
    content = [{"type": "thinking", "thinking": reply.thought, "signature": "mock"}] if request.get("thinking") else []
    if reply.text is not None:
        content.append({"type": "text", "text": reply.text})
    content += [
        {"type": "tool_use", "id": id, "name": name, "input": json.loads(args)} for id, name, args in reply.calls
    ]
    read, written = reply.tokens
    return {
        "id": f"msg_{reply.number}",
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": content,
        "stop_reason": "tool_use" if reply.calls else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": read - reply.cache_read - reply.cache_written,
            "cache_read_input_tokens": reply.cache_read,
            "cache_creation_input_tokens": reply.cache_written,
            "output_tokens": written,
        },
    }


def start_and_deltas(block):
    if block["type"] == "text":
        return block | {"text": ""}, [{"type": "text_delta", "text": block["text"]}]
    if block["type"] == "tool_use":
        return block | {"input": {}}, [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
    return block | {"thinking": "", "signature": ""}, [
        {"type": "thinking_delta", "thinking": block["thinking"]},
        {"type": "signature_delta", "signature": block["signature"]},
    ]


def events(whole):
    opening = {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": whole | opening}
    for index, block in enumerate(whole["content"]):
        start, deltas = start_and_deltas(block)
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    # The last counts are totals for the message, not additions to the first.
    ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": whole["usage"]}
    yield {"type": "message_stop"}


def answer(reply, _path, request):
    if reply.status != 200:
        error = {"type": "invalid_request_error", "message": reply.refusal}
        return json.dumps({"type": "error", "error": error}), "application/json"
    whole = message(reply, request)
    if request.get("stream"):
        return "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events(whole)), "text/event-stream"
    return json.dumps(whole), "application/json"
