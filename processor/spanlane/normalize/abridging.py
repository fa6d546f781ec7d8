"""Leave out the old messages of a long conversation, so that a model call costs only as much to read as is new in it.

A summary needs a conversation's opening, its length, its latest request, and what came from the last reply on. Each
other message is replaced by a stand-in that has the same effect on it, so the facts never depend on what is cached.
The cache holds where messages lie, and none of their text.
"""

import json
import re
from contextlib import suppress
from typing import Any, NamedTuple

from xxhash import xxh3_64_intdigest, xxh3_128

from spanlane.common.memo import Cache
from spanlane.normalize.messages import is_bare, is_tool_definition, message, raw_messages, text_of
from spanlane.normalize.values import loads

LONG_CONVERSATION = 24_000
_OPENING = 2
_NAMING_CHARACTERS = 1024
_CALLS_BEFORE_TRYING, _CALLS_AFTER_FAILING = 2, 8
"""Marking out the messages costs more than reading them once, so it waits for a conversation that goes on."""
_BARE, _NOT_BARE = b'{"role":"assistant","abridged":1},', b'{"role":"tool","abridged":1},'
_STAND_INS = [loads(each[:-1].decode()) for each in (_BARE, _NOT_BARE)]

_SPACE = r"[ \t\r\n]*+"
_list_start = re.compile(rf"\[{_SPACE}(?:\[{_SPACE})?").match
_named_list_start = re.compile(rf'"(?:messages|contents|input)": ?\[{_SPACE}(?:\[{_SPACE})?(?={{)').search
_separator = re.compile(f"{_SPACE},{_SPACE}").match
_value_at = json.JSONDecoder().raw_decode


class _Message(NamedTuple):
    """Its offsets count bytes of UTF-8."""

    start: int
    end: int
    stand_in: bytes
    is_request: bool
    is_reply: bool


class _Known(NamedTuple):
    messages: list[_Message]
    digest: int
    """Of the text up to the end of the last message."""


_conversations: Cache[tuple[str, int], _Known | int] = Cache(4 << 20)
"""For each conversation of a trace, what is known of it, or how many more calls to wait."""


def abridged(trace_id: str, text: str) -> tuple[str, Any] | None:
    """A shorter JSON text with the same summary, and its value, if this conversation has been coming again."""
    name = trace_id, xxh3_64_intdigest(text[:_NAMING_CHARACTERS].encode())
    known = _conversations.get(name, _conversations.older.get(name, _CALLS_BEFORE_TRYING))
    if isinstance(known, int) and known:
        _conversations.keep(name, known - 1, 0)
        return None
    messages = [] if isinstance(known, int) else known.messages[:]
    known_end = messages[-1].end if messages else 0
    encoded = text.encode()
    hashed = xxh3_128(memoryview(encoded)[:known_end])
    if isinstance(known, int) or hashed.intdigest() == known.digest:
        _add_new(encoded, messages, known_end)
        if short := _shortened(encoded, messages):
            value = loads(short)
            # The list may turn out not to be the one that holds the messages.
            if has_stand_ins(raw_messages(value)):
                hashed.update(memoryview(encoded)[known_end : messages[-1].end])
                _conversations.keep(name, _Known(messages, hashed.intdigest()), 200 * len(messages))
                return short, value
    _conversations.keep(name, _CALLS_AFTER_FAILING, 0)
    return None


def has_stand_ins(raws: list[Any]) -> bool:
    return any(each in raws for each in _STAND_INS)


def _add_new(encoded: bytes, messages: list[_Message], known_end: int) -> None:
    rest = encoded[known_end:].decode("latin-1")  # It has one character for each byte, and the same JSON syntax.
    gap = _separator(rest) if messages else _list_start(rest) or _named_list_start(rest)
    with suppress(ValueError, RecursionError):
        while gap:
            start, end = known_end + gap.end(), known_end + _value_at(rest, gap.end())[1]
            # The library that finds the end accepts more than the one that reads attributes.
            raw = loads(encoded[start:end].decode())
            if type(raw) is not dict or is_tool_definition(raw) or "event.name" in raw:
                return
            said = message(raw, "user")
            is_request = said["role"] == "user" and bool(text_of(said))
            messages.append(
                _Message(start, end, _BARE if is_bare(said) else _NOT_BARE, is_request, said["role"] == "assistant")
            )
            gap = _separator(rest, end - known_end)


def _shortened(encoded: bytes, messages: list[_Message]) -> str | None:
    newest_first = range(len(messages) - 1, _OPENING - 1, -1)
    reply = next((index for index in newest_first if messages[index].is_reply), 0)
    if reply <= _OPENING:
        return None
    old = [each.stand_in for each in messages[_OPENING:reply]]
    request = next((index for index in newest_first if messages[index].is_request), reply)
    if request < reply:
        old[request - _OPENING] = encoded[messages[request].start : messages[request + 1].start]
    return b"".join([encoded[: messages[_OPENING].start], *old, encoded[messages[reply].start :]]).decode()
