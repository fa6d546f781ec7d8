"""OpenAI's chat completions and Responses APIs. They report no use of the cache, and no thinking."""

import json
import re
import time

PATH = re.compile(r"/(chat/completions|responses)$")
SERVED_MODEL = "gpt-4o-mini-2024-07-18"


def conversation(request):
    return request


def completion(reply):
    message = {"role": "assistant", "content": reply.text}
    if reply.calls:
        message["tool_calls"] = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": args}}
            for id, name, args in reply.calls
        ]
    read, written = reply.tokens
    return {
        "id": f"chatcmpl-{reply.number}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": SERVED_MODEL,
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if reply.calls else "stop"}],
        "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
    }


def completion_chunks(reply):
    whole = completion(reply)
    [choice], usage = whole.pop("choices"), whole.pop("usage")
    whole["object"] = "chat.completion.chunk"
    deltas = [{"role": "assistant", "content": reply.text}]
    deltas += [{"tool_calls": [{"index": i, **c}]} for i, c in enumerate(choice["message"].get("tool_calls", []))]
    for delta in deltas:
        yield whole | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield whole | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    yield whole | {"choices": [], "usage": usage}


def response(reply, request):
    done = {"status": "completed"}
    output = [
        {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name, "arguments": args} | done
        for id, name, args in reply.calls
    ]
    if reply.text is not None:
        content = [{"type": "output_text", "text": reply.text, "annotations": [], "logprobs": []}]
        message = {"type": "message", "id": f"msg_{reply.number}", "role": "assistant", "content": content}
        message["phase"] = "commentary" if reply.calls else "final_answer"
        output.insert(0, message | done)
    read, written = reply.tokens
    return done | {
        "id": f"resp_{reply.number}",
        "object": "response",
        "created_at": int(time.time()),
        "model": SERVED_MODEL,
        "instructions": request.get("instructions"),
        "tools": request.get("tools", []),
        "tool_choice": "auto",
        "parallel_tool_calls": True,
        "output": output,
        "usage": {
            "input_tokens": read,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": written,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": read + written,
        },
    }


def response_events(reply, request):
    whole = response(reply, request)
    yield {"type": "response.created", "response": whole | {"status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(whole["output"]):
        at = {"output_index": index, "item_id": item["id"]}
        if item["type"] == "message":
            part, in_part = item["content"][0], at | {"content_index": 0, "logprobs": []}
            yield at | {"type": "response.output_item.added", "item": item | {"content": []}}
            yield in_part | {"type": "response.content_part.added", "part": part | {"text": ""}}
            yield in_part | {"type": "response.output_text.delta", "delta": reply.text}
            yield in_part | {"type": "response.output_text.done", "text": reply.text}
            yield in_part | {"type": "response.content_part.done", "part": part}
        else:
            yield at | {"type": "response.output_item.added", "item": item | {"arguments": ""}}
            yield at | {"type": "response.function_call_arguments.delta", "delta": item["arguments"]}
            yield at | {"type": "response.function_call_arguments.done", "arguments": item["arguments"]}
        yield at | {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": whole}


def answer(reply, path, request):
    responses_api = path.endswith("/responses")
    if reply.status != 200:
        error = {"message": reply.refusal, "type": "invalid_request_error", "code": None}
        return json.dumps({"error": error}), "application/json"
    if not request.get("stream"):
        return json.dumps(response(reply, request) if responses_api else completion(reply)), "application/json"
    if responses_api:
        events = (event | {"sequence_number": i} for i, event in enumerate(response_events(reply, request)))
        return "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events), "text/event-stream"
    chunks = [*map(json.dumps, completion_chunks(reply)), "[DONE]"]
    return "".join(f"data: {chunk}\n\n" for chunk in chunks), "text/event-stream"
