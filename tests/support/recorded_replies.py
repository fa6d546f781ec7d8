"""Recordings for tests of the stand-in's wire formats. Their calls have no requests, so they are served in order."""

from datetime import UTC, datetime
from functools import cache

import msgspec
from recorded import CASES, recording, traces_of
from spanlane.analysis.recording import CallFailure, RecordedCall, Recording


def text(content):
    return {"type": "text", "content": content}


def tool_call(call_id, name="look_up", arguments=None):
    return {"type": "tool_call", "id": call_id, "name": name, "arguments": arguments or {}}


def saying(*parts, **fields):
    return RecordedCall("", reply=[{"role": "assistant", "parts": list(parts)}], **fields)


def in_order(*calls):
    calls = [msgspec.structs.replace(call, span_id=f"{n:016x}", agent=None) for n, call in enumerate(calls, 1)]
    return Recording("a" * 32, "shop", datetime.now(UTC), None, None, "ok", calls)


_RARE = [
    saying(text('Zoë said "🙂"\r\n\ndata: [DONE]\n\n\u2028and left')),
    saying({"type": "reasoning", "content": "Hmm."}, text("One."), tool_call("c1"), tool_call("c2", "pay", {"n": [1]})),
    saying(text("Cut o"), finish_reason="length"),
    saying(finish_reason="content_filter"),
    saying(),
    *(RecordedCall("", failure=CallFailure(status, "Try later.")) for status in (401, 408, 429, 500, 529)),
]


@cache
def every_reply():
    """Each reply and failure of every recording, once if it repeats with other ids, and some that none of them has."""
    calls = [call for case in CASES for run_id in traces_of(case) for call in recording(case, run_id).calls]
    distinct = {}
    for call in [*calls, *_RARE]:
        if call.reply or call.failure:
            shape = [part | {"id": None} for part in parts_of(call)], call.finish_reason, call.failure
            distinct.setdefault(msgspec.json.encode(shape), msgspec.structs.replace(call, request=None))
    return in_order(*distinct.values())


def parts_of(call):
    return [part for message in call.reply for part in message["parts"]]


def expected(call):
    """What a client should make of a call, in any API."""
    if call.failure:
        return {"status": call.failure.status, "message": call.failure.message}
    parts = parts_of(call)
    return {
        "text": "\n".join(part["content"] for part in parts if part["type"] == "text" and part["content"]),
        "calls": [[part["id"], part["name"], part["arguments"]] for part in parts if part["type"] == "tool_call"],
        "cut_off": call.finish_reason in ("length", "content_filter"),
        "tokens": [call.input_tokens or 0, call.output_tokens or 0],
    }
