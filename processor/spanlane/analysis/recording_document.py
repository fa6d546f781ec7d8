"""A recording as the API serves it and a file keeps it.

Each request repeats its conversation, so written out whole, a run would grow with the square of its length. Here a
message is written once, and later requests point back to it.
"""

from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict, replace
from xxhash import xxh3_128_digest

from spanlane.analysis.recording import Json, RecordedCall, RecordedTool, Recording

FORMAT = 1
MAX_MESSAGES = 20_000_000
"""This counts the messages of all requests, with their repeats."""

_Count = Annotated[int, Meta(ge=0)]


class PackedTool(RecordedTool):
    result_in_call: _Count | None = None
    """The request of this call holds the result, which is not written again here."""


class RecordingDocument(Recording, kw_only=True):
    """A request may hold `{"repeats_call": 0, "start": 0, "count": 2}` in place of messages of an earlier request."""

    tools: list[PackedTool] = msgspec.field(default_factory=list)  # type: ignore[assignment]
    spanlane_recording: int
    """The version of this format."""


class _Repeat(Struct):
    repeats_call: _Count
    start: _Count
    count: _Count


class _Part(Struct):
    type: str


class _Message(Struct):
    role: str
    parts: list[_Part]


class _Text(Struct, tag="text"):
    content: str


class _Reasoning(_Text, tag="reasoning"):
    pass


class _ToolCall(Struct, tag="tool_call"):
    name: str
    arguments: Any


class _Reply(Struct):
    role: str
    parts: list[_Text | _Reasoning | _ToolCall]


def pack(recording: Recording) -> RecordingDocument:
    requests: list[list[bytes]] = []
    digests: dict[int, bytes] = {}
    latest: dict[bytes, tuple[int, int]] = {}
    holders: dict[tuple[str, str], int] = {}
    calls = []
    for call in recording.calls:
        messages = call.request or []
        keys = [digests.get(id(each)) or digests.setdefault(id(each), _digest(each)) for each in messages]
        items: list[Json] = []
        at = 0
        while at < len(keys):
            if keys[at] not in latest:
                items.append(messages[at])
                holders |= dict.fromkeys(_results([messages[at]]), len(requests))
                at += 1
                continue
            earlier, start = latest[keys[at]]
            count = _shared_length(keys, at, requests[earlier], start)
            items.append(asdict(_Repeat(earlier, start, count)))
            at += count
        latest |= {key: (len(requests), at) for at, key in reversed(list(enumerate(keys)))}
        requests.append(keys)
        calls.append(replace(call, request=None if call.request is None else items))
    tools = [PackedTool(**asdict(tool)) for tool in recording.tools]
    for tool in tools:
        holder = holders.get((tool.call_id, tool.result or ""))
        if holder is not None and _result_in(recording.calls[holder], tool.call_id) == tool.result:
            tool.result, tool.result_in_call = None, holder
    fields = asdict(recording)
    fields.update(calls=calls, tools=tools)
    return RecordingDocument(**fields, spanlane_recording=FORMAT)


def _digest(message: Json) -> bytes:
    return xxh3_128_digest(msgspec.json.encode(message))


def _results(messages: list[Json]) -> Iterator[tuple[str, str]]:
    """The id and text of each tool result, latest first."""
    for message in reversed(messages):
        for part in reversed(message["parts"]):
            if type(part.get("id")) is str and type(part.get("response")) is str:
                yield part["id"], part["response"]


def _result_in(call: RecordedCall, call_id: str) -> str | None:
    return next((text for answered, text in _results(call.request or []) if answered == call_id), None)


def _shared_length(keys: list[bytes], at: int, earlier: list[bytes], start: int) -> int:
    most = min(len(keys) - at, len(earlier) - start)
    return next((n for n in range(most) if keys[at + n] != earlier[start + n]), most)


def unpack(document: RecordingDocument) -> Recording:
    """Raises ValueError, which names the call, if the document contradicts itself."""
    calls: list[RecordedCall] = []
    room = MAX_MESSAGES
    for call in document.calls:
        request: list[Json] = []
        try:
            for item in call.request or ():
                request += _messages_of(item, calls)
                if len(request) > room:
                    raise ValueError(f"the requests have more than {MAX_MESSAGES:,} messages in all")
            msgspec.convert(call.reply, list[_Reply])
        except (ValueError, msgspec.ValidationError) as error:
            raise ValueError(f"in call {len(calls)}, {error}") from error
        room -= len(request)
        calls.append(replace(call, request=None if call.request is None else request))
    fields = {name: getattr(document, name) for name in Recording.__struct_fields__}
    fields.update(calls=calls, tools=[_unpacked(tool, calls) for tool in document.tools])
    return Recording(**fields)


def _unpacked(tool: PackedTool, calls: list[RecordedCall]) -> RecordedTool:
    fields = asdict(tool)
    if (holder := fields.pop("result_in_call")) is not None:
        fields["result"] = _result_in(calls[holder], tool.call_id) if holder < len(calls) else None
        if fields["result"] is None:
            raise ValueError(f"call {holder} holds no result for {tool.call_id}")
    return RecordedTool(**fields)


def _messages_of(item: Json, calls: list[RecordedCall]) -> list[Json]:
    if "repeats_call" not in item:
        msgspec.convert(item, _Message)
        return [item]
    repeat = msgspec.convert(item, _Repeat)
    earlier = (calls[repeat.repeats_call].request if repeat.repeats_call < len(calls) else None) or []
    if repeat.start + repeat.count > len(earlier):
        raise ValueError(f"the request repeats messages that call {repeat.repeats_call} doesn't have before it")
    return earlier[repeat.start : repeat.start + repeat.count]
