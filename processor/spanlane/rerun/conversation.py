"""Reduce a request, live or recorded, to what a rerun compares: a system prompt and a flat list of parts."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from msgspec import Struct

from spanlane.common.memo import Memo
from spanlane.normalize.messages import Json, message, plain, raw_messages

SYSTEM, USER, ASSISTANT = "system prompt", "user message", "assistant message"
CALL, RESULT, ATTACHMENT = "tool call", "tool result", "attachment"

_ATTACHMENTS = frozenset(("blob", "uri", "file", "image", "document", "input_file", "input_audio"))
_NOTHING = ("null", "None")
_canonical = msgspec.json.Encoder(order="sorted").encode


class Part(Struct, frozen=True, gc=False):
    kind: str
    text: str
    """For a tool call, its arguments as JSON."""
    tool: str = ""
    call_id: str = ""
    is_joined: bool = False
    """It is several texts in a row. Each sender puts different spacing between them."""


class Conversation(Struct):
    system: Part | None
    parts: list[Part]
    calls: dict[str, Part]
    """The tool calls among the parts, by id."""
    ids: frozenset[str]
    """Those of its tool call ids that the model issued. They pin the place in the run."""
    kinds: frozenset[str]


def parts_of(said: Json) -> list[Part]:
    """The parts of a normalized message. Reasoning is left out, since few senders record it in a history."""
    speaker = {"system": SYSTEM, "assistant": ASSISTANT}.get(said["role"], USER)
    parts = []
    for part in said["parts"]:
        kind, call_id = part.get("type"), str(part.get("id") or "")
        if kind == "text" and (text := _text(part.get("content"))):
            parts.append(Part(speaker, text))
        elif kind == "tool_call":
            arguments = _canonical(part.get("arguments") or {}).decode()
            parts.append(Part(CALL, arguments, str(part.get("name") or ""), call_id))
        elif kind == "tool_call_response":
            text = _text(part.get("response"))
            parts.append(Part(RESULT, "" if text in _NOTHING else text, call_id=call_id))
        elif kind in _ATTACHMENTS:
            parts.append(Part(ATTACHMENT, ""))
    return parts


def _text(value: Any) -> str:
    return "" if value is None else plain(value).strip()


class Reader:
    """Each request repeats the conversation so far, so each message is read only once."""

    def __init__(self, issued: Mapping[str, Part]) -> None:
        self._issued = issued
        self._recorded: dict[int, list[Part]] = {}
        self._live: Memo[bytes, list[Part]] = Memo(_read_live, len, 64 << 20)

    def recorded(self, request: list[Json]) -> Conversation:
        """The caller keeps the messages alive, since they are known by their identity."""
        known = self._recorded
        return self._conversation(known.get(id(said)) or known.setdefault(id(said), parts_of(said)) for said in request)

    def live(self, body: Json) -> Conversation:
        return self._conversation(map(self._live.__getitem__, map(msgspec.json.encode, raw_messages(body))))

    def _conversation(self, messages: Iterable[list[Part]]) -> Conversation:
        parts = [part for each in messages for part in each]
        system = [part for part in parts if part.kind is SYSTEM]
        return Conversation(
            _joined(system) if system else None,
            [part for part in parts if part.kind is not SYSTEM],
            {part.call_id: part for part in parts if part.kind is CALL},
            frozenset(self._issued.keys() & {part.call_id for part in parts}),
            frozenset({part.kind for part in parts}),
        )


def _read_live(encoded: bytes) -> list[Part]:
    return parts_of(message(msgspec.json.decode(encoded), "user"))


def turns(parts: list[Part], left_out: frozenset[str]) -> list[list[Part]]:
    """Group the neighbours of one kind. Texts become one part, and the order of calls or results means nothing."""
    groups: list[list[Part]] = []
    kind = None
    for part in parts:
        if part.kind is kind:
            groups[-1].append(part)
        elif part.kind not in left_out:
            kind = part.kind
            groups.append([part])
    return [each if len(each) == 1 or each[0].kind in (CALL, RESULT) else [_joined(each)] for each in groups]


def _joined(texts: list[Part]) -> Part:
    return texts[0] if len(texts) == 1 else Part(texts[0].kind, "\n".join(each.text for each in texts), is_joined=True)
