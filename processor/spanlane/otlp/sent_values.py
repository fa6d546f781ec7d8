"""A record's values and ids as they are sent on, in either encoding."""

import base64
from collections.abc import Callable
from typing import Any

import msgspec

from spanlane.normalize.event_senders.filing import sent_ids
from spanlane.normalize.record import BODY, BOOL, BYTES, DOUBLE, EMPTY, INT, JSON, Part, Record

_READERS: dict[str, Callable[[str], Any]] = {
    INT: int,
    DOUBLE: float,
    BOOL: lambda text: text == "true",
    BYTES: lambda text: base64.b64decode(text, validate=True),
    JSON: msgspec.json.decode,
    EMPTY: lambda _: None,
}


def read_value(text: str, kind: str | None) -> Any:
    """A value that scrubbing has made unreadable as its type goes as text."""
    try:
        return _READERS[kind](text) if kind else text
    except ValueError:
        return text


def fits(number: int) -> bool:
    return -(1 << 63) <= number < 1 << 63


def valid_id(text: str, digits: int) -> str:
    """Links keep whatever id they came with, and receivers refuse a whole request over one of the wrong length."""
    return text if len(text) == digits else ""


def log_parts(log: Record) -> tuple[str, str, Any, Part]:
    """The trace id and the span id that it was sent with, its body, and its own attributes."""
    attributes, kind = dict(log.attributes), log.types.get(BODY)
    body = read_value(attributes.pop(BODY), kind) if BODY in attributes and kind != EMPTY else None
    return *sent_ids(log), body, Part(attributes, log.types, log.dropped_attributes)
