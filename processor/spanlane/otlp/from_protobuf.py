"""Decode OTLP/protobuf."""

from typing import Any

from google.protobuf.message import DecodeError

from spanlane.memo import Memo
from spanlane.normalize.record import BODY, Origin, Part, Record
from spanlane.otlp import wire
from spanlane.otlp.request import MAX_BYTES, BadRequest, Decoded, Signal, TooLarge, check_depth, spell
from spanlane.scrub import scrubbed_origin

_SMALL = 200
"""Attributes up to this many bytes repeat enough to be worth caching."""
_LARGE = 4 << 20
"""A message up to this size takes little memory to parse, whatever it holds."""
_MAX_FIELDS = 6_000_000
_VARINT, _FIXED64, _BYTES, _FIXED32 = 0, 1, 2, 5


def decode(body: bytes, signal: Signal) -> Decoded:
    decoded = Decoded()
    read = _span if signal == "traces" else _log
    try:
        for resource in parse(wire.Request, body).resources:
            shared = resource.resource, resource.schema_url
            for scope in resource.scopes:
                items = scope.items
                decoded.expect_records(len(items))
                if items:
                    origin = _origins[*shared, scope.scope, scope.schema_url]
                    for item in items:
                        decoded.add(read(item, origin, decoded))
    except DecodeError as error:
        raise BadRequest(f"the body is not an OTLP {signal} request in protobuf: {error}") from None
    return decoded


def parse(kind: Any, raw: bytes) -> Any:
    if len(raw) > _LARGE:
        try:
            _count(kind.DESCRIPTOR, raw, 0, len(raw), Decoded(), _MAX_FIELDS)
        except IndexError:
            raise DecodeError("it ends in the middle of a field") from None
    return kind.FromString(raw)


def _count(descriptor: Any, raw: bytes, at: int, end: int, limits: Decoded, left: int) -> int:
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


def _value(raw: bytes, decoded: Decoded, depth: int = 0) -> Any:
    check_depth(depth)
    if depth * len(raw) > 2 * MAX_BYTES:  # Each level above holds a copy of it.
        raise TooLarge(f"a value {depth} levels deep may be {2 * MAX_BYTES // depth:,} bytes; nest it less deeply")
    for field, value in parse(wire.Value, raw).ListFields():
        if field.name == "array":
            decoded.expect_values(len(value.values))
            return [_value(item, decoded, depth + 1) for item in value.values]
        if field.name == "map":
            decoded.expect_values(len(value.pairs))
            return {_names[pair.key]: _value(pair.value, decoded, depth + 1) for pair in value.pairs}
        return _text(value) if field.name == "string" else value
    return None


def _attribute(raw: bytes, decoded: Decoded) -> tuple[str, str, str | None]:
    pair = wire.TextPair.FromString(raw)
    if text := pair.value.string:
        return _names[pair.key], text.decode("utf-8", "replace"), None
    return _names[pair.key], *spell(_value(wire.Pair.FromString(raw).value, decoded))


def _attributes(pairs: Any, decoded: Decoded) -> tuple[dict[str, str], dict[str, str]]:
    decoded.expect_values(len(pairs) + 1)
    attributes: dict[str, str] = {}
    types: dict[str, str] = {}
    for raw in pairs[:]:
        key, text, kind = _small_attributes[raw] if len(raw) <= _SMALL else _attribute(raw, decoded)
        attributes[key] = text
        if kind:
            types[key] = kind
        elif types and key in types:
            del types[key]
    return attributes, types


def _span(raw: bytes, origin: Origin, decoded: Decoded) -> Record:
    span = parse(wire.Span, raw)
    status, events, links = span.status, span.events, span.links
    attributes, types = _attributes(span.attributes, decoded)
    return Record(
        origin,
        False,
        span.trace_id.hex(),
        span.span_id.hex(),
        span.parent_id.hex(),
        _names[span.name],
        span.kind & 0xFF,
        span.start,
        span.end,
        status.code & 0xFF,
        _names[status.message],
        span.flags,
        _names[span.trace_state],
        attributes,
        types,
        [Part(*_attributes(e.attributes, decoded), e.dropped, _names[e.name], e.time) for e in events]
        if events
        else [],
        [_link(link, decoded) for link in links] if links else [],
        span.dropped_attributes,
        span.dropped_events,
        span.dropped_links,
    )


def _link(link: Any, decoded: Decoded) -> Part:
    return Part(
        *_attributes(link.attributes, decoded),
        link.dropped,
        trace_id=link.trace_id.hex(),
        span_id=link.span_id.hex(),
        trace_state=_text(link.trace_state),
        flags=link.flags,
    )


def _log(raw: bytes, origin: Origin, decoded: Decoded) -> Record:
    log = parse(wire.Log, raw)
    if log.body:
        log.attributes.append(wire.Pair(key=BODY.encode(), value=log.body).SerializeToString())
    attributes, types = _attributes(log.attributes, decoded)
    return Record(
        origin,
        True,
        log.trace_id.hex(),
        log.span_id.hex(),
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
    resource, scope, limits = parse(wire.Resource, parts[0]), parse(wire.Scope, parts[2]), Decoded()
    return scrubbed_origin(
        Part(*_attributes(resource.attributes, limits), resource.dropped, schema_url=_text(parts[1])),
        Part(
            *_attributes(scope.attributes, limits),
            scope.dropped,
            _text(scope.name),
            version=_text(scope.version),
            schema_url=_text(parts[3]),
        ),
    )


_names: Memo[bytes, str] = Memo(_text, len)
_small_attributes: Memo[bytes, tuple[str, str, str | None]] = Memo(lambda raw: _attribute(raw, Decoded()), len, 4 << 20)
_origins: Memo[tuple[bytes, bytes, bytes, bytes], Origin] = Memo(_origin, lambda parts: sum(map(len, parts)))
