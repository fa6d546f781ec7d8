"""Decode OTLP/protobuf."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from google.protobuf.message import DecodeError

from spanlane.common.memo import Memo
from spanlane.normalize.record import BODY, Origin, Part, Record
from spanlane.otlp import wire
from spanlane.otlp.intake import LONG_VALUE, Intake, scrubbed_origin
from spanlane.otlp.other_formats import wrong_signal
from spanlane.otlp.request import MAX_BYTES, BadRequest, Signal, TooLarge, check_depth, spell
from spanlane.otlp.structured import SpelledItems, may_be_a_history

_LARGE = 4 << 20
"""A message up to this size takes little memory to parse, whatever it holds."""
_MAX_FIELDS = 6_000_000
_VARINT, _FIXED64, _BYTES, _FIXED32 = 0, 1, 2, 5

# The fields, by number and wire type, that only one signal's items have.
_OF_A_SPAN = {(6, _VARINT), (7, _FIXED64), (8, _FIXED64)}
_OF_A_LOG = {(1, _FIXED64), (2, _VARINT), (6, _BYTES), (8, _FIXED32), (11, _FIXED64)}
_METRIC_DATA = {(number, _BYTES) for number in (5, 7, 9, 10, 11)}
_METRIC_NAME = re.compile(rb"[A-Za-z_][ -~]*").fullmatch
_FIELDS_SAMPLED = 32
_TEXT_PAIR_TAGS = 1 << 3 | _BYTES, 2 << 3 | _BYTES, 1 << 3 | _BYTES
_WORTH_NOT_COPYING = 16 << 10
_MAP_TAG = bytes([6 << 3 | _BYTES])

_Parse = Callable[[bytes], Any]


def decode(body: bytes, signal: Signal) -> tuple[list[Record], int]:
    intake = _intake()
    read = partial(_span, _Parser(wire.Span).parse) if signal == "traces" else partial(_log, _Parser(wire.Log).parse)
    try:
        request = parse(wire.Request, body)
        if (held := signal_of(request)) not in (signal, None):
            raise wrong_signal(str(held), signal)
        for resource in request.resources:
            shared = resource.resource, resource.schema_url
            for scope in scopes_of(resource):
                items = scope.items
                intake.expect_records(len(items))
                if items:
                    intake.read(items[:], read, _origins[*shared, scope.scope, scope.schema_url])
    except DecodeError as error:
        raise BadRequest(f"the body is not an OTLP {signal} request in protobuf: {error}") from None
    return intake.finish(read)


def scopes_of(resource: Any) -> Any:
    """A sender may repeat its records under the older field, which then doesn't count."""
    return resource.scopes or resource.libraries


def signal_of(request: Any) -> str | None:
    """Whether a request holds traces, logs or metrics, if that shows. Raises `DecodeError` if it isn't OTLP.

    Protobuf has no names, and the signals nest alike, so only an item's own fields tell them apart.
    """
    for resource in request.resources[:1]:
        if _has_span_ids(_first_fields(resource.resource)):
            raise DecodeError("it has a span in place of a resource, as in Jaeger's protobuf")
    scopes = (scope for resource in request.resources for scope in scopes_of(resource))
    item = next((scope.items[0] for scope in scopes if scope.items), None)
    if item is None:
        size = request.ByteSize()
        request.DiscardUnknownFields()
        if request.ByteSize() < size:
            raise DecodeError("its content is in fields that OTLP doesn't have, as in Zipkin's protobuf")
        return None
    fields = _first_fields(item)
    if fields.keys() & _OF_A_SPAN:
        return "traces"
    if fields.keys() & _OF_A_LOG:
        return "logs"
    if (first := fields.get((1, _BYTES))) is None:
        return None
    is_metric = _METRIC_NAME(first) and fields.keys() & _METRIC_DATA and not _has_span_ids(fields)
    return "metrics" if is_metric else "traces"


def _has_span_ids(fields: dict[tuple[int, int], bytes]) -> bool:
    return len(fields.get((1, _BYTES), b"")) == 16 and len(fields.get((2, _BYTES), b"")) == 8


def _first_fields(raw: bytes) -> dict[tuple[int, int], bytes]:
    """A message's first fields by number and wire type, with the start of each one that holds bytes."""
    fields, at = {}, 0
    with suppress(IndexError, DecodeError):  # The message ends here. If it is broken, parsing it will say so.
        for _ in range(_FIELDS_SAMPLED):
            tag, at = _varint(raw, at)
            form, size = tag & 7, 0
            if form == _BYTES:
                size, at = _varint(raw, at)
            elif form == _VARINT:
                at = _varint(raw, at)[1]
            else:
                at += 8 if form == _FIXED64 else 4
            fields[tag >> 3, form] = raw[at : at + min(size, 256)]
            at += size
    return fields


class _Parser:
    """Parses into the same message again and again. Protobuf has the C library hand all free memory back to the
    system each time that it has freed a few thousand messages, and getting it again costs more than the parsing."""

    def __init__(self, kind: Any) -> None:
        self._kind, self._left = kind, 0
        self._message: Any = None

    def parse(self, raw: bytes) -> Any:
        """The message is good until the next call."""
        self._left -= len(raw) + 1000
        if self._left < 0:  # It keeps the memory of all that it has held.
            if len(raw) > _LARGE:
                return parse(self._kind, raw)
            self._message = parse(self._kind, raw)
            self._left = _LARGE // 4
        else:
            self._message.ParseFromString(raw)
        return self._message


def _intake(scrub_now: bool = False) -> Intake:
    return Intake(partial(_pair, _Parser(wire.TextPair).parse), scrub_now)


def parse(kind: Any, raw: bytes) -> Any:
    if len(raw) > _LARGE:
        try:
            _count(kind.DESCRIPTOR, raw, 0, len(raw), _intake(), _MAX_FIELDS)
        except IndexError:
            raise DecodeError("it ends in the middle of a field") from None
    return kind.FromString(raw)


def _count(descriptor: Any, raw: bytes, at: int, end: int, limits: Intake, left: int) -> int:
    """Parsed, two bytes can take a hundred, so what a parse would build is counted first. Gives the fields left."""
    fields = descriptor.fields_by_number
    while at < end:
        if (left := left - 1) < 0:
            raise TooLarge(f"a message may hold {_MAX_FIELDS:,} protobuf fields; send smaller batches")
        tag, at = _varint(raw, at)
        form = tag & 7
        if form == _BYTES:
            size, at = _varint(raw, at)
            if field := fields.get(tag >> 3):
                if field.is_repeated:
                    (limits.expect_records if field.name == "items" else limits.expect_values)(1)
                if size and field.message_type:
                    left = _count(field.message_type, raw, at, at + size, limits, left)
            at += size
        elif form == _VARINT:
            at = _varint(raw, at)[1]
        elif form in (_FIXED64, _FIXED32):
            at += 8 if form == _FIXED64 else 4
        else:
            raise DecodeError(f"OTLP has no field of wire type {form}")
    return left


def _varint(raw: bytes, at: int) -> tuple[int, int]:
    number = shift = 0
    while (byte := raw[at]) > 127:
        number, shift, at = number | (byte & 127) << shift, shift + 7, at + 1
        if shift > 63:
            raise DecodeError("a number is longer than ten bytes")
    return number | byte << shift, at + 1


def _text(raw: bytes) -> str:
    return raw.decode("utf-8", "replace")


def _value(raw: bytes, intake: Intake, depth: int = 0) -> Any:
    check_depth(depth)
    if depth * len(raw) > 2 * MAX_BYTES:  # Each level above holds a copy of it.
        raise TooLarge(f"a value {depth} levels deep may be {2 * MAX_BYTES // depth:,} bytes; nest it less deeply")
    for field, value in parse(wire.Value, raw).ListFields():
        if field.name == "array":
            return _array(value.values, intake, depth + 1)
        if field.name == "map":
            intake.expect_values(len(value.pairs))
            return {_names[pair.key]: _value(pair.value, intake, depth + 1) for pair in value.pairs}
        return _text(value) if field.name == "string" else value
    return None


def _array(items: Any, intake: Intake, depth: int) -> list[Any]:
    intake.expect_values(len(items))
    if may_be_a_history(len(items), depth) and items[0].startswith(_MAP_TAG):
        return _spelled.spell(items, depth, lambda index: _value(items[index], intake, depth))
    return [_value(item, intake, depth) for item in items]


def _long_text(raw: bytes) -> tuple[str, str] | None:
    """The key and text of a pair that is laid out as encoders do. Parsing it would copy the text twice more."""
    with suppress(IndexError, DecodeError):  # If it is broken, parsing it will say so.
        size, key_at = _varint(raw, 1)
        value_size, value_at = _varint(raw, key_at + size + 1)
        text_size, text_at = _varint(raw, value_at + 1)
        tags = raw[0], raw[key_at + size], raw[value_at]
        if tags == _TEXT_PAIR_TAGS and text_size and value_at + value_size == text_at + text_size == len(raw):
            return _names[raw[key_at : key_at + size]], str(memoryview(raw)[text_at:], "utf-8", "replace")
    return None


def _pair(parse_text: _Parse, raw: bytes, intake: Intake) -> tuple[str, str, str | None]:
    if len(raw) > _WORTH_NOT_COPYING and (found := _long_text(raw)):
        return *found, None
    pair = parse_text(raw)
    if text := pair.value.string:
        return _names[pair.key], text.decode("utf-8", "replace"), None
    return _names[pair.key], *spell(_value(wire.Pair.FromString(raw).value, intake))


def _status(raw: bytes) -> tuple[int, str]:
    status = wire.Status.FromString(raw)
    return status.code & 0xFF, _text(status.message)


def _span(parse_span: _Parse, raw: bytes, origin: Origin, intake: Intake) -> Record:
    span = parse_span(raw)
    (status, message), events, links = _statuses[span.status], span.events, span.links
    trace_id = span.trace_id.hex()
    is_long = len(raw) > LONG_VALUE and intake.is_long(trace_id, len(raw))
    attributes, types = intake.attributes(span.attributes[:], is_long)
    return Record(
        origin,
        False,
        trace_id,
        span.span_id.hex(),
        span.parent_id.hex(),
        _names[span.name],
        span.kind & 0xFF,
        span.start,
        span.end,
        status,
        message,
        span.flags,
        _names[span.trace_state],
        attributes,
        types,
        _events(events[:], intake, is_long) if events else [],
        [_link(link, intake) for link in links] if links else [],
        span.dropped_attributes,
        span.dropped_events,
        span.dropped_links,
    )


def _events(events: list[Any], intake: Intake, is_long: bool) -> list[Part]:
    parts = []
    for index, event in enumerate(events):
        texts, types = intake.attributes(event.attributes[:], is_long, index)
        parts.append(Part(texts, types, event.dropped, _names[event.name], event.time))
    return parts


def _link(link: Any, intake: Intake) -> Part:
    return Part(
        *intake.attributes(link.attributes[:]),
        link.dropped,
        trace_id=link.trace_id.hex(),
        span_id=link.span_id.hex(),
        trace_state=_text(link.trace_state),
        flags=link.flags,
    )


def _log(parse_log: _Parse, raw: bytes, origin: Origin, intake: Intake) -> Record:
    log = parse_log(raw)
    if log.body:
        log.attributes.append(wire.Pair(key=BODY.encode(), value=log.body).SerializeToString())
    trace_id, span_id = log.trace_id.hex(), log.span_id.hex()
    is_long = len(raw) > LONG_VALUE and intake.is_long_log(trace_id, span_id, len(raw))
    attributes, types = intake.attributes(log.attributes[:], is_long)
    return Record(
        origin,
        True,
        trace_id,
        span_id,
        "",
        _names[log.event_name],
        log.severity & 0xFF,
        log.time,
        log.observed,
        0,
        _names[log.severity_text],
        log.flags,
        "",
        attributes,
        types,
        [],
        [],
        log.dropped,
        0,
        0,
    )


def _origin(parts: tuple[bytes, bytes, bytes, bytes]) -> Origin:
    resource, scope, limits = parse(wire.Resource, parts[0]), parse(wire.Scope, parts[2]), _intake(scrub_now=True)
    return scrubbed_origin(
        Part(*limits.attributes(resource.attributes[:]), resource.dropped, schema_url=_text(parts[1])),
        Part(
            *limits.attributes(scope.attributes[:]),
            scope.dropped,
            _text(scope.name),
            version=_text(scope.version),
            schema_url=_text(parts[3]),
        ),
    )


_spelled = SpelledItems()
_names: Memo[bytes, str] = Memo(_text, len)
_statuses: Memo[bytes, tuple[int, str]] = Memo(_status, len)
_origins: Memo[tuple[bytes, bytes, bytes, bytes], Origin] = Memo(_origin, lambda parts: sum(map(len, parts)))
