"""Recorded records as other tools would save them. The console output is printed by the real exporter."""

import base64
import io
import json
from collections import defaultdict

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.trace.export import ConsoleSpanExporter
from opentelemetry.trace import Link, SpanContext, SpanKind, Status, StatusCode

KINDS = ["internal", "internal", "server", "client", "producer", "consumer"]


def value_of(value):
    kind, inner = next(iter(value.items()), (None, None))
    if kind == "arrayValue":
        return [value_of(item) for item in inner.get("values", ())]
    if kind == "kvlistValue":
        return attributes_of({"attributes": inner.get("values", ())})
    return int(inner) if kind == "intValue" else inner


def attributes_of(holder):
    return {pair["key"]: value_of(pair.get("value", {})) for pair in holder.get("attributes", ())}


def each_span(requests):
    for request in requests:
        for resource in request["resourceSpans"]:
            for scope in resource["scopeSpans"]:
                for span in scope["spans"]:
                    yield attributes_of(resource.get("resource", {})), scope.get("scope", {}), span


def tags(attributes):
    types = {str: "string", bool: "bool", int: "int64", float: "float64"}
    return [
        {"key": key, "type": types[type(value)], "value": value}
        if type(value) in types
        else {"key": key, "type": "string", "value": json.dumps(value, ensure_ascii=False, separators=(",", ":"))}
        for key, value in attributes.items()
        if value is not None
    ]


def jaeger(requests):
    traces = defaultdict(lambda: {"spans": [], "processes": {}, "warnings": None})
    for resource, scope, span in each_span(requests):
        trace, status = traces[span["traceId"]], span.get("status", {})
        process = {"serviceName": resource.pop("service.name", ""), "tags": tags(resource)}
        known = trace["processes"]
        process_id = next((key for key in known if known[key] == process), f"p{len(known) + 1}")
        known[process_id] = process
        added = {
            "otel.scope.name": scope.get("name"),
            "span.kind": KINDS[span.get("kind", 0)],
            "otel.status_code": [None, "OK", "ERROR"][status.get("code", 0)],
            "error": status.get("code") == 2 or None,
            "otel.status_description": status.get("message"),
        }
        references = [("CHILD_OF", span["traceId"], span.get("parentSpanId"))]
        references += [("FOLLOWS_FROM", link["traceId"], link["spanId"]) for link in span.get("links", ())]
        start, end = int(span["startTimeUnixNano"]), int(span["endTimeUnixNano"])
        trace["spans"].append(
            {
                "traceID": span["traceId"].lstrip("0"),
                "spanID": span["spanId"].lstrip("0"),
                "operationName": span["name"],
                "references": [{"refType": k, "traceID": t, "spanID": s} for k, t, s in references if s],
                "startTime": start // 1000,
                "duration": (end - start) // 1000,
                "tags": tags(attributes_of(span)) + tags(added),
                "logs": [
                    {
                        "timestamp": int(event["timeUnixNano"]) // 1000,
                        "fields": tags({"event": event["name"]} | attributes_of(event)),
                    }
                    for event in span.get("events", ())
                ],
                "processID": process_id,
            }
        )
    data = [{"traceID": trace_id} | trace for trace_id, trace in traces.items()]
    return json.dumps({"data": data, "total": 0, "limit": 0, "offset": 0, "errors": None}).encode()


def tempo(requests):
    """Protobuf's own JSON, with ids in base64."""

    def encoded(holder):
        for key in holder.keys() & {"traceId", "spanId", "parentSpanId"}:
            holder[key] = base64.b64encode(bytes.fromhex(holder[key])).decode()
        return holder

    batches = [resource for request in requests for resource in request["resourceSpans"]]
    return json.dumps({"batches": json.loads(json.dumps(batches), object_hook=encoded)}).encode()


def console(requests, between=""):
    def context(trace_id, span_id):
        return SpanContext(int(trace_id, 16), int(span_id, 16), False) if span_id else None

    out = io.StringIO()
    exporter = ConsoleSpanExporter(out=out)
    for resource, _, span in each_span(requests):
        status = span.get("status", {})
        readable = ReadableSpan(
            span["name"],
            context(span["traceId"], span["spanId"]),
            context(span["traceId"], span.get("parentSpanId")),
            Resource(resource),
            attributes_of(span),
            [Event(each["name"], attributes_of(each), int(each["timeUnixNano"])) for each in span.get("events", ())],
            [Link(context(each["traceId"], each["spanId"]), attributes_of(each)) for each in span.get("links", ())],
            kind=SpanKind[KINDS[span.get("kind", 0)].upper()],
            status=Status(StatusCode(status.get("code", 0)), status.get("message") or None),
            start_time=int(span["startTimeUnixNano"]),
            end_time=int(span["endTimeUnixNano"]),
        )
        out.write(between)
        exporter.export([readable])
    return out.getvalue().encode()
