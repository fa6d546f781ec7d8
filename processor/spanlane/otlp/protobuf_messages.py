"""Write OTLP's messages as protobuf. The field numbers are those in `wire.py`.

The protobuf library makes an object for each value, and copies a text again at each level around it. Here a text is
written after a ready prefix, which is several times quicker.
"""

from collections.abc import Iterable
from struct import Struct
from typing import Any

from spanlane.common.memo import Memo
from spanlane.normalize.record import Part, Record
from spanlane.otlp.sent_values import fits, log_parts, read_value, valid_id

_VARINT, _FIXED64, _BYTES, _FIXED32 = 0, 1, 2, 5
_SMALL = 40
_UINT32, _UINT64, _DOUBLE = Struct("<I").pack, Struct("<Q").pack, Struct("<d").pack
_SHORT_VARINTS = [bytes([number]) for number in range(128)]


def _varint(number: int) -> bytes:
    return _SHORT_VARINTS[number] if number < 128 else bytes((number & 127 | 128,)) + _varint(number >> 7)


def _tags(form: int) -> list[bytes]:
    """What a field of this wire type starts with, by its number."""
    return [_varint(field << 3 | form) for field in range(17)]


_VARINT_TAG, _FIXED64_TAG, _BYTES_TAG, _FIXED32_TAG = map(_tags, (_VARINT, _FIXED64, _BYTES, _FIXED32))


def _bytes(field: int, content: bytes) -> bytes:
    return _BYTES_TAG[field] + _varint(len(content)) + content


def _text(field: int, text: str) -> bytes:
    return _bytes(field, text.encode()) if text else b""


def _id(field: int, digits: str) -> bytes:
    return _bytes(field, bytes.fromhex(digits)) if digits else b""


def _number(field: int, number: int) -> bytes:
    return _VARINT_TAG[field] + _varint(number) if number else b""


def _time(field: int, time: int) -> bytes:
    return _FIXED64_TAG[field] + _UINT64(time)


def _flags(field: int, flags: int) -> bytes:
    return _FIXED32_TAG[field] + _UINT32(flags) if flags else b""


def _message(field: int, parts: list[bytes]) -> list[bytes]:
    """The message stays in parts, so that its content is not copied."""
    return [_BYTES_TAG[field] + _varint(sum(map(len, parts))), *parts]


def _value(value: Any) -> bytes:
    match value:
        case str():
            return _bytes(1, value.encode())
        case dict():
            return _bytes(6, b"".join([_pair(1, key, item) for key, item in value.items()]))
        case list():
            return _bytes(5, b"".join([_bytes(1, _value(item)) for item in value]))
        case None:
            return b""
        case bool():
            return _VARINT_TAG[2] + _varint(value)
        case int() if fits(value):
            return _VARINT_TAG[3] + _varint(value % (1 << 64))
        case float():
            return _FIXED64_TAG[4] + _DOUBLE(value)
        case bytes():
            return _bytes(7, value)
    return _value(str(value))


def _pair(field: int, key: str, value: Any) -> bytes:
    if type(value) is str:
        content = value.encode()
        return _text_prefixes[field, key, len(content)] + content
    return _bytes(field, _bytes(1, key.encode()) + _bytes(2, _value(value)))


def _text_prefix(attribute: tuple[int, str, int]) -> bytes:
    """All that comes before the text of an attribute, given its field, its key and the text's size."""
    field, key, size = attribute
    of_value = _BYTES_TAG[1] + _varint(size)
    of_pair = _bytes(1, key.encode()) + _BYTES_TAG[2] + _varint(len(of_value) + size) + of_value
    return _BYTES_TAG[field] + _varint(len(of_pair) + size) + of_pair


def _typed_pair(attribute: tuple[int, str, str, str]) -> bytes:
    field, key, text, kind = attribute
    return _pair(field, key, read_value(text, kind))


_text_prefixes: Memo[tuple[int, str, int], bytes] = Memo(_text_prefix, lambda a: 2 * len(a[1]), 2 << 20)
_small_typed_pairs: Memo[tuple[int, str, str, str], bytes] = Memo(_typed_pair, lambda a: 2 * (len(a[1]) + _SMALL))


def _attributes(field: int, holder: Part | Record) -> list[bytes]:
    parts: list[bytes] = []
    types = holder.types
    for key, text in holder.attributes.items():
        if key not in types:
            content = text.encode()
            parts += _text_prefixes[field, key, len(content)], content
        else:
            attribute = field, key, text, types[key]
            parts.append(_small_typed_pairs[attribute] if len(text) <= _SMALL else _typed_pair(attribute))
    return parts


def _event(event: Part) -> list[bytes]:
    return [_time(1, event.time), _text(2, event.name), *_attributes(3, event), _number(4, event.dropped)]


def _link(link: Part) -> list[bytes]:
    context = _id(1, valid_id(link.trace_id, 32)), _id(2, valid_id(link.span_id, 16)), _text(3, link.trace_state)
    return [*context, *_attributes(4, link), _number(5, link.dropped), _flags(6, link.flags)]


def _span_settings(settings: tuple[str, str, int, int, str, int, int, int, int]) -> bytes:
    """The fields that many spans have alike. Protobuf takes fields in any order."""
    trace_state, name, kind, status, message, flags, dropped_attributes, dropped_events, dropped_links = settings
    dropped = _number(10, dropped_attributes) + _number(12, dropped_events) + _number(14, dropped_links)
    outcome = _bytes(15, _text(2, message) + _number(3, status))
    return _text(3, trace_state) + _text(5, name) + _number(6, kind) + dropped + outcome + _flags(16, flags)


_settings: Memo[tuple[str, str, int, int, str, int, int, int, int], bytes] = Memo(
    _span_settings, lambda s: 2 * (len(s[0]) + len(s[1]) + len(s[4]))
)


def span(record: Record) -> list[bytes]:
    parts = [
        _id(1, record.trace_id),
        _id(2, record.span_id),
        _id(4, record.parent_id),
        _time(7, record.start),
        _time(8, record.end),
        _settings[
            record.trace_state,
            record.name,
            record.kind,
            record.status,
            record.message,
            record.flags,
            record.dropped_attributes,
            record.dropped_events,
            record.dropped_links,
        ],
        *_attributes(9, record),
    ]
    for event in record.events:
        parts += _message(11, _event(event))
    for link in record.links:
        parts += _message(13, _link(link))
    return parts


def log(record: Record) -> list[bytes]:
    trace_id, span_id, body, own = log_parts(record)
    return [
        _time(1, record.start),
        _number(2, record.kind),
        _text(3, record.message),
        b"" if body is None else _bytes(5, _value(body)),
        *_attributes(6, own),
        _number(7, own.dropped),
        _flags(8, record.flags),
        _id(9, trace_id),
        _id(10, span_id),
        _time(11, record.end),
        _text(12, record.name),
    ]


def scope_items(scope: Part, items: Iterable[list[bytes]]) -> list[bytes]:
    named = [_text(1, scope.name), _text(2, scope.version), *_attributes(3, scope), _number(4, scope.dropped)]
    return _envelope(named, items, scope.schema_url)


def resource_items(resource: Part, scopes: Iterable[list[bytes]]) -> list[bytes]:
    return _message(
        1, _envelope([*_attributes(1, resource), _number(2, resource.dropped)], scopes, resource.schema_url)
    )


def _envelope(shared: list[bytes], items: Iterable[list[bytes]], schema_url: str) -> list[bytes]:
    parts = _message(1, shared)
    for item in items:
        content = b"".join(item)
        parts += _BYTES_TAG[2] + _varint(len(content)), content
    return [*parts, _text(3, schema_url)]
