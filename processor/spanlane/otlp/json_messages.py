"""OTLP's messages as structs that encode to OTLP/JSON. A field that has its default is left out."""

import math
from typing import Any

from msgspec import Struct

from spanlane.normalize.record import Part, Record
from spanlane.otlp.request import spell
from spanlane.otlp.sent_values import fits, log_parts, read_value, valid_id

Json = dict[str, Any]


class Message(Struct, rename="camel", omit_defaults=True, gc=False):
    pass


class Pair(Message):
    key: str
    value: Json


class Holder(Message):
    """An event, a link, a resource or a scope."""

    trace_id: str = ""
    span_id: str = ""
    trace_state: str = ""
    flags: int = 0
    time_unix_nano: str = ""
    name: str = ""
    version: str = ""
    attributes: list[Pair] = []
    dropped_attributes_count: int = 0


class Span(Message):
    trace_id: str = ""
    span_id: str = ""
    parent_span_id: str = ""
    trace_state: str = ""
    flags: int = 0
    name: str = ""
    kind: int = 0
    start_time_unix_nano: str = ""
    end_time_unix_nano: str = ""
    attributes: list[Pair] = []
    dropped_attributes_count: int = 0
    events: list[Holder] = []
    dropped_events_count: int = 0
    links: list[Holder] = []
    dropped_links_count: int = 0
    status: Json = {}


class Log(Message):
    trace_id: str = ""
    span_id: str = ""
    flags: int = 0
    event_name: str = ""
    time_unix_nano: str = ""
    observed_time_unix_nano: str = ""
    severity_number: int = 0
    severity_text: str = ""
    body: Json = {}
    attributes: list[Pair] = []
    dropped_attributes_count: int = 0


def stated(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value}


def _value(value: Any) -> Json:
    match value:
        case str():
            return {"stringValue": value}
        case bool():
            return {"boolValue": value}
        case int() if fits(value):
            return {"intValue": str(value)}
        case dict():
            return {"kvlistValue": {"values": [Pair(key, _value(item)) for key, item in value.items()]}}
        case list():
            return {"arrayValue": {"values": list(map(_value, value))}}
        case None:
            return {}
        case float():
            return {"doubleValue": value if math.isfinite(value) else spell(value)[0]}
        case bytes():
            return {"bytesValue": spell(value)[0]}
    return _value(str(value))


def _pairs(holder: Part | Record) -> list[Pair]:
    types = holder.types
    return [
        Pair(key, _value(read_value(text, types[key])) if key in types else {"stringValue": text})
        for key, text in holder.attributes.items()
    ]


def holder(part: Part) -> Holder:
    return Holder(
        trace_id=valid_id(part.trace_id, 32),
        span_id=valid_id(part.span_id, 16),
        trace_state=part.trace_state,
        flags=part.flags,
        time_unix_nano=str(part.time or ""),
        name=part.name,
        version=part.version,
        attributes=_pairs(part),
        dropped_attributes_count=part.dropped,
    )


def span(record: Record) -> Span:
    return Span(
        trace_id=record.trace_id,
        span_id=record.span_id,
        parent_span_id=record.parent_id,
        trace_state=record.trace_state,
        flags=record.flags,
        name=record.name,
        kind=record.kind,
        start_time_unix_nano=str(record.start),
        end_time_unix_nano=str(record.end),
        attributes=_pairs(record),
        dropped_attributes_count=record.dropped_attributes,
        events=list(map(holder, record.events)),
        dropped_events_count=record.dropped_events,
        links=list(map(holder, record.links)),
        dropped_links_count=record.dropped_links,
        status=stated(code=record.status, message=record.message),
    )


def log(record: Record) -> Log:
    trace_id, span_id, body, own = log_parts(record)
    return Log(
        trace_id=trace_id,
        span_id=span_id,
        flags=record.flags,
        event_name=record.name,
        time_unix_nano=str(record.start),
        observed_time_unix_nano=str(record.end),
        severity_number=record.kind,
        severity_text=record.message,
        body=_value(body),
        attributes=_pairs(own),
        dropped_attributes_count=own.dropped,
    )


def shared(part: Part) -> Holder | None:
    """A resource or a scope, unless it says nothing."""
    return None if (found := holder(part)) == Holder() else found
