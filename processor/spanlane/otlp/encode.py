"""Records back to an OTLP request, as protobuf or as OTLP/JSON. Decoding it gives the same records."""

from collections.abc import Iterable

import msgspec

from spanlane.normalize.record import Origin, Part, Record
from spanlane.otlp import json_messages, protobuf_messages
from spanlane.otlp.json_messages import shared, stated
from spanlane.otlp.request import Signal

_ENVELOPES = {
    "traces": ("resourceSpans", "scopeSpans", "spans"),
    "logs": ("resourceLogs", "scopeLogs", "logRecords"),
}


def to_protobuf(records: Iterable[Record], signal: Signal) -> bytes:
    """A request with those of the records that belong to this signal."""
    write = protobuf_messages.span if signal == "traces" else protobuf_messages.log
    parts: list[bytes] = []
    for resource, scopes in _grouped(records, signal):
        written = (protobuf_messages.scope_items(scope, map(write, items)) for scope, items in scopes)
        parts += protobuf_messages.resource_items(resource, written)
    return b"".join(parts)


def to_json(records: Iterable[Record], signal: Signal) -> bytes:
    """The same request in OTLP/JSON, on one line."""
    (outer, middle, inner), write = _ENVELOPES[signal], json_messages.span if signal == "traces" else json_messages.log
    resources = [
        stated(resource=shared(resource), schemaUrl=resource.schema_url)
        | {
            middle: [
                stated(scope=shared(scope), schemaUrl=scope.schema_url) | {inner: list(map(write, items))}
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
