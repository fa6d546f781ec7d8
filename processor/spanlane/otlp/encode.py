"""Records back to an OTLP request, as protobuf or as OTLP/JSON. Decoding it gives the same records."""

import base64
import math
from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from spanlane.common.memo import Memo
from spanlane.normalize.event_senders.filing import sent_ids
from spanlane.normalize.record import BODY, BOOL, BYTES, DOUBLE, EMPTY, INT, JSON, Origin, Part, Record
from spanlane.otlp import wire
from spanlane.otlp.request import Signal, spell

Json = dict[str, Any]

_SMALL = 200
_READERS: dict[str, Callable[[str], Any]] = {
    INT: int,
    DOUBLE: float,
    BOOL: lambda text: text == "true",
    BYTES: lambda text: base64.b64decode(text, validate=True),
    JSON: msgspec.json.decode,
    EMPTY: lambda _: None,
}
_ENVELOPES = {
    "traces": ("resourceSpans", "scopeSpans", "spans"),
    "logs": ("resourceLogs", "scopeLogs", "logRecords"),
}


def to_protobuf(records: Iterable[Record], signal: Signal) -> bytes:
    """A request with those of the records that belong to this signal."""
    request, write = wire.Request(), _span if signal == "traces" else _log
    for resource, scopes in _grouped(records, signal):
        shared = wire.Resource(attributes=_pairs(resource), dropped=resource.dropped or None)
        outer = request.resources.add(resource=shared.SerializeToString(), schema_url=resource.schema_url.encode())
        for scope, items in scopes:
            named = wire.Scope(
                name=scope.name.encode(),
                version=scope.version.encode(),
                attributes=_pairs(scope),
                dropped=scope.dropped or None,
            )
            outer.scopes.add(
                scope=named.SerializeToString(), schema_url=scope.schema_url.encode(), items=list(map(write, items))
            )
    return bytes(request.SerializeToString())


def to_json(records: Iterable[Record], signal: Signal) -> bytes:
    """The same request in OTLP/JSON, on one line."""
    (outer, middle, inner), write = _ENVELOPES[signal], _json_span if signal == "traces" else _json_log
    resources = [
        _stated(resource=_json_part(resource), schemaUrl=resource.schema_url)
        | {
            middle: [
                _stated(scope=_json_part(scope), schemaUrl=scope.schema_url) | {inner: list(map(write, items))}
                for scope, items in scopes
            ]
        }
        for resource, scopes in _grouped(records, signal)
    ]
    return msgspec.json.encode({outer: resources})


def _grouped(records: Iterable[Record], signal: Signal) -> Iterable[tuple[Part, list[tuple[Part, list[Record]]]]]:
    by_origin: dict[tuple[bytes, bytes], tuple[Origin, list[Record]]] = {}
    for record in records:
        if record.is_log == (signal == "logs"):
            origin = record.origin
            by_origin.setdefault((origin.resource_json, origin.scope_json), (origin, []))[1].append(record)
    resources: dict[bytes, tuple[Part, list[tuple[Part, list[Record]]]]] = {}
    for origin, items in by_origin.values():
        resources.setdefault(origin.resource_json, (origin.resource, []))[1].append((origin.scope, items))
    return resources.values()


def _read(text: str, kind: str | None) -> Any:
    """A value that scrubbing has made unreadable as its type goes as text."""
    try:
        return _READERS[kind](text) if kind else text
    except ValueError:
        return text


def _fits(number: int) -> bool:
    return -(1 << 63) <= number < 1 << 63


def _id(text: str, digits: int) -> str:
    """Links keep whatever id they came with, and receivers refuse a whole request over one of the wrong length."""
    return text if len(text) == digits else ""


def _log_parts(log: Record) -> tuple[str, str, Any, Part]:
    """The trace id and the span id that it was sent with, its body, and its own attributes."""
    attributes, kind = dict(log.attributes), log.types.get(BODY)
    body = _read(attributes.pop(BODY), kind) if BODY in attributes and kind != EMPTY else None
    return *sent_ids(log), body, Part(attributes, log.types, log.dropped_attributes)


def _value(value: Any) -> bytes:
    fields: Json
    match value:
        case None:
            return b""
        case bool():
            fields = {"bool": value}
        case int() if _fits(value):
            fields = {"int": value}
        case float():
            fields = {"double": value}
        case bytes():
            fields = {"bytes": value}
        case list():
            fields = {"array": {"values": list(map(_value, value))}}
        case dict():
            fields = {"map": {"pairs": [{"key": key.encode(), "value": _value(item)} for key, item in value.items()]}}
        case _:
            fields = {"string": str(value).encode()}
    return bytes(wire.Value(**fields).SerializeToString())


def _pair(attribute: tuple[str, str, str | None]) -> bytes:
    key, text, kind = attribute
    value = _value(_read(text, kind)) if kind else wire.Value(string=text.encode()).SerializeToString()
    return bytes(wire.Pair(key=key.encode(), value=value).SerializeToString())


_small_pairs: Memo[tuple[str, str, str | None], bytes] = Memo(_pair, lambda a: len(a[0]) + len(a[1]), 2 << 20)


def _pairs(holder: Part | Record) -> list[bytes]:
    kind = holder.types.get
    return [
        _small_pairs[key, text, kind(key)] if len(text) <= _SMALL else _pair((key, text, kind(key)))
        for key, text in holder.attributes.items()
    ]


def _span(record: Record) -> bytes:
    span = wire.Span(
        trace_id=bytes.fromhex(record.trace_id),
        span_id=bytes.fromhex(record.span_id),
        trace_state=record.trace_state.encode() or None,
        parent_id=bytes.fromhex(record.parent_id) or None,
        name=record.name.encode(),
        kind=record.kind,
        start=record.start,
        end=record.end,
        attributes=_pairs(record),
        dropped_attributes=record.dropped_attributes or None,
        dropped_events=record.dropped_events or None,
        dropped_links=record.dropped_links or None,
        flags=record.flags or None,
    )
    span.status = wire.Status(code=record.status, message=record.message.encode() or None).SerializeToString()
    for event in record.events:
        span.events.add(time=event.time, name=event.name.encode(), attributes=_pairs(event), dropped=event.dropped)
    for link in record.links:
        span.links.add(
            trace_id=bytes.fromhex(_id(link.trace_id, 32)),
            span_id=bytes.fromhex(_id(link.span_id, 16)),
            trace_state=link.trace_state.encode(),
            attributes=_pairs(link),
            dropped=link.dropped,
            flags=link.flags,
        )
    return bytes(span.SerializeToString())


def _log(record: Record) -> bytes:
    trace_id, span_id, body, own = _log_parts(record)
    log = wire.Log(
        time=record.start,
        observed=record.end,
        severity=record.kind,
        severity_text=record.message.encode() or None,
        body=_value(body) or None,
        attributes=_pairs(own),
        dropped=own.dropped or None,
        flags=record.flags or None,
        trace_id=bytes.fromhex(trace_id) or None,
        span_id=bytes.fromhex(span_id) or None,
        event_name=record.name.encode() or None,
    )
    return bytes(log.SerializeToString())


def _stated(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value}


def _json_value(value: Any) -> Json:
    match value:
        case None:
            return {}
        case bool():
            return {"boolValue": value}
        case int() if _fits(value):
            return {"intValue": str(value)}
        case float():
            return {"doubleValue": value if math.isfinite(value) else spell(value)[0]}
        case bytes():
            return {"bytesValue": spell(value)[0]}
        case list():
            return {"arrayValue": {"values": list(map(_json_value, value))}}
        case dict():
            return {"kvlistValue": {"values": [{"key": k, "value": _json_value(v)} for k, v in value.items()]}}
    return {"stringValue": str(value)}


def _json_part(part: Part) -> Json:
    pairs = [{"key": k, "value": _json_value(_read(text, part.types.get(k)))} for k, text in part.attributes.items()]
    return _stated(
        traceId=_id(part.trace_id, 32),
        spanId=_id(part.span_id, 16),
        traceState=part.trace_state,
        flags=part.flags,
        timeUnixNano=part.time and str(part.time),
        name=part.name,
        version=part.version,
        attributes=pairs,
        droppedAttributesCount=part.dropped,
    )


def _json_span(span: Record) -> Json:
    return _stated(
        traceId=span.trace_id,
        spanId=span.span_id,
        parentSpanId=span.parent_id,
        traceState=span.trace_state,
        flags=span.flags,
        name=span.name,
        kind=span.kind,
        startTimeUnixNano=str(span.start),
        endTimeUnixNano=str(span.end),
        **_json_part(Part(span.attributes, span.types, span.dropped_attributes)),
        events=list(map(_json_part, span.events)),
        droppedEventsCount=span.dropped_events,
        links=list(map(_json_part, span.links)),
        droppedLinksCount=span.dropped_links,
        status=_stated(code=span.status, message=span.message),
    )


def _json_log(log: Record) -> Json:
    trace_id, span_id, body, own = _log_parts(log)
    return _stated(
        traceId=trace_id,
        spanId=span_id,
        flags=log.flags,
        eventName=log.name,
        timeUnixNano=str(log.start),
        observedTimeUnixNano=str(log.end),
        severityNumber=log.kind,
        severityText=log.message,
        body=_json_value(body),
        **_json_part(own),
    )
