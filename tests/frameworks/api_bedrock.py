"""Bedrock's Converse and ConverseStream. Their count of input leaves the cache out."""

import json
import re
import struct
import zlib

PATH = re.compile(r"/model/.+/converse(-stream)?$")
STRING_HEADER = 7


def conversation(request):
    return {"instructions": request.get("system"), "messages": request.get("messages")}


def response(reply):
    content = [] if reply.text is None else [{"text": reply.text}]
    content += [
        {"toolUse": {"toolUseId": id, "name": name, "input": json.loads(args)}} for id, name, args in reply.calls
    ]
    read, written = reply.tokens
    return {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": "tool_use" if reply.calls else "end_turn",
        "usage": {
            "inputTokens": read - reply.cache_read - reply.cache_written,
            "cacheReadInputTokens": reply.cache_read,
            "cacheWriteInputTokens": reply.cache_written,
            "outputTokens": written,
            "totalTokens": read + written,
        },
        "metrics": {"latencyMs": 50},
    }


def events(whole):
    yield "messageStart", {"role": "assistant"}
    for index, block in enumerate(whole["output"]["message"]["content"]):
        at, delta = {"contentBlockIndex": index}, block
        if use := block.get("toolUse"):
            yield "contentBlockStart", at | {"start": {"toolUse": {"toolUseId": use["toolUseId"], "name": use["name"]}}}
            delta = {"toolUse": {"input": json.dumps(use["input"])}}
        yield "contentBlockDelta", at | {"delta": delta}
        yield "contentBlockStop", at
    yield "messageStop", {"stopReason": whole["stopReason"]}
    yield "metadata", {"usage": whole["usage"], "metrics": whole["metrics"]}


def with_checksum(data):
    return data + struct.pack(">I", zlib.crc32(data))


def frame(kind, event):
    """Write one message of AWS's binary event stream."""
    fields = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", STRING_HEADER, len(value)) + value.encode()
        for name, value in fields.items()
    )
    payload = json.dumps(event).encode()
    prelude = with_checksum(struct.pack(">II", 16 + len(headers) + len(payload), len(headers)))
    return with_checksum(prelude + headers + payload)


def answer(reply, path, _request):
    if reply.status != 200:
        return json.dumps({"__type": "ValidationException", "message": reply.refusal}), "application/json"
    if path.endswith("-stream"):
        return b"".join(frame(*event) for event in events(response(reply))), "application/vnd.amazon.eventstream"
    return json.dumps(response(reply)), "application/json"
