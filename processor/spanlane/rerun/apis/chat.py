"""OpenAI's chat completions."""

import time
from collections.abc import Iterator

from spanlane.normalize.messages import Json
from spanlane.normalize.values import dumps
from spanlane.rerun.apis.reply import Reply, arguments_text, new_id


def whole(reply: Reply, _request: Json) -> Json:
    return {
        "id": new_id("chatcmpl-"),
        "object": "chat.completion",
        "created": int(time.time()),
        "model": reply.model,
        "choices": [_choice(reply)],
        "usage": {
            "prompt_tokens": reply.input_tokens,
            "completion_tokens": reply.output_tokens,
            "total_tokens": reply.input_tokens + reply.output_tokens,
        },
    }


def _choice(reply: Reply) -> Json:
    def joined(kind: str) -> str:
        return "\n".join(part["content"] for part in reply.parts if part["type"] == kind)

    calls = [
        {"id": part["id"], "type": "function", "function": {"name": part["name"], "arguments": arguments_text(part)}}
        for part in reply.tool_calls
    ]
    message: Json = {"role": "assistant", "content": joined("text") or (None if calls else ""), "refusal": None}
    if calls:
        message["tool_calls"] = calls
    if reasoning := joined("reasoning"):
        message["reasoning_content"] = reasoning
    finish_reason = "tool_calls" if calls and reply.finish_reason == "stop" else reply.finish_reason
    return {"index": 0, "message": message, "logprobs": None, "finish_reason": finish_reason}


def stream(completion: Json, request: Json) -> str:
    head = {key: completion[key] for key in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
    chunks = [head | {"choices": [piece]} for piece in _pieces(completion["choices"][0])]
    if type(options := request.get("stream_options")) is dict and options.get("include_usage"):
        chunks.append(head | {"choices": [], "usage": completion["usage"]})
    return "".join(f"data: {data}\n\n" for data in (*map(dumps, chunks), "[DONE]"))


def _pieces(choice: Json) -> Iterator[Json]:
    message = choice["message"]
    deltas: list[Json] = [{"role": "assistant", "content": None if message["content"] is None else ""}]
    deltas += [{key: message[key]} for key in ("reasoning_content", "content") if message.get(key)]
    for index, call in enumerate(message.get("tool_calls", ())):
        function = call["function"]
        deltas.append({"tool_calls": [call | {"index": index, "function": function | {"arguments": ""}}]})
        deltas.append({"tool_calls": [{"index": index, "function": {"arguments": function["arguments"]}}]})
    for delta in deltas:
        yield {"index": 0, "delta": delta, "finish_reason": None}
    yield {"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}


def error(status: int, message: str) -> Json:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": None}}
