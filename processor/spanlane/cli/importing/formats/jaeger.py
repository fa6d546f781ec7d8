"""A trace in the JSON of Jaeger's UI and query API. Jaeger keeps OTLP's scope, kind and status in tags."""

import base64
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from spanlane.cli.importing.formats.attributes import Json, key_values

_KINDS = {"internal": 1, "server": 2, "client": 3, "producer": 4, "consumer": 5}
_STATUS_CODES = {"OK": 1, "ERROR": 2}
_TYPES: dict[str, Callable[[Any], Any]] = {"int64": int, "float64": float, "binary": base64.b64decode}


def to_request(trace: Json) -> Json:
    resources: dict[str, Json] = {}
    scopes: defaultdict[str, defaultdict[tuple[str, str], list[Json]]] = defaultdict(lambda: defaultdict(list))
    for span in trace["spans"]:
        process = span.get("process") or trace["processes"][span["processID"]]
        process_id = span.get("processID") or repr(process)
        if process_id not in resources:
            attributes = {"service.name": process["serviceName"]} | _values(process.get("tags"))
            resources[process_id] = {"attributes": key_values(attributes)}
        tags = _values([tag for tag in span.get("tags") or () if not _marks_error(tag)])
        scope = _take_scope(tags, "name"), _take_scope(tags, "version")
        scopes[process_id][scope].append(_span(span, tags))
    return {
        "resourceSpans": [
            {
                "resource": resource,
                "scopeSpans": [
                    {"scope": {"name": name, "version": version}, "spans": spans}
                    for (name, version), spans in scopes[process_id].items()
                ],
            }
            for process_id, resource in resources.items()
        ]
    }


def _values(tags: list[Json] | None) -> Json:
    return {tag["key"]: _value(tag) for tag in tags or ()}


def _value(tag: Json) -> Any:
    convert = _TYPES.get(tag.get("type", ""))
    return convert(tag["value"]) if convert and tag.get("value") is not None else tag.get("value")


def _take_scope(tags: Json, part: str) -> str:
    older = tags.pop(f"otel.library.{part}", "")
    return str(tags.pop(f"otel.scope.{part}", older))


def _ids(holder: Json) -> Json:
    """Jaeger leaves out an id's leading zeros."""
    return {"traceId": holder["traceID"].zfill(32), "spanId": holder["spanID"].zfill(16)}


def _span(span: Json, tags: Json) -> Json:
    ids, references = _ids(span), span.get("references") or []
    in_trace = [each for each in references if _ids(each)["traceId"] == ids["traceId"]]
    # As in Jaeger, a span that is nobody's child hangs under the span that it follows from.
    parent = min(in_trace, key=lambda each: each["refType"] != "CHILD_OF", default=None)
    start = int(span["startTime"])
    return ids | {
        "parentSpanId": _ids(parent)["spanId"] if parent else "",
        "name": span["operationName"],
        "kind": _KINDS.get(tags.pop("span.kind", ""), 0),
        "startTimeUnixNano": start * 1000,
        "endTimeUnixNano": (start + int(span["duration"])) * 1000,
        "status": _take_status(tags, any(map(_marks_error, span.get("tags") or ()))),
        "traceState": tags.pop("w3c.tracestate", ""),
        "attributes": key_values(tags),
        "events": [_event(log) for log in span.get("logs") or ()],
        "links": [_ids(each) for each in references if each is not parent],
    }


def _marks_error(tag: Json) -> bool:
    """A span may have an attribute of its own with this name too."""
    return tag["key"] == "error" and tag.get("value") in (True, "true")


def _take_status(tags: Json, failed: bool) -> Json:
    code = _STATUS_CODES.get(tags.pop("otel.status_code", ""), 0)
    if failed:
        code = _STATUS_CODES["ERROR"]
    return {"code": code, "message": tags.pop("otel.status_description", "")}


def _event(log: Json) -> Json:
    fields = _values(log.get("fields"))
    name = fields.pop("event" if "event" in fields else "message", "")
    return {"name": name, "timeUnixNano": int(log["timestamp"]) * 1000, "attributes": key_values(fields)}
