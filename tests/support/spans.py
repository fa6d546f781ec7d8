"""Build OTLP requests for tests. Spans and log records are dicts in OTLP/JSON's shape."""

import base64
import json
import secrets

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

EPOCH = 1_750_000_000 * 10**9
"""2025-06-15T15:06:40Z. Times in this module are seconds after it."""
PROTOBUF = {"Content-Type": "application/x-protobuf"}
JSON = {"Content-Type": "application/json"}


def new_id():
    return secrets.token_hex(16)


def span_id(number):
    return f"{number:016x}"


def nanos(seconds):
    return str(EPOCH + round(seconds * 10**9))


def value(item):
    match item:
        case None:
            return {}
        case bool():
            return {"boolValue": item}
        case int():
            return {"intValue": str(item)}
        case float():
            return {"doubleValue": item}
        case bytes():
            return {"bytesValue": base64.b64encode(item).decode()}
        case list():
            return {"arrayValue": {"values": [value(each) for each in item]}}
        case dict():
            return {"kvlistValue": {"values": pairs(item)}}
    return {"stringValue": item}


def pairs(attributes):
    return [{"key": key, "value": value(item)} for key, item in (attributes or {}).items()]


def span(run, number=1, parent=None, name="step", attributes=None, start=0, end=None, **fields):
    return {
        "traceId": run,
        "spanId": span_id(number),
        "parentSpanId": span_id(parent) if parent else "",
        "name": name,
        "startTimeUnixNano": nanos(start),
        "endTimeUnixNano": nanos(start + 1 if end is None else end),
        "attributes": pairs(attributes),
    } | fields


def _operation(operation, key, run, number, parent, name, attributes=None, **fields):
    stated = {"gen_ai.operation.name": operation, key: name} | (attributes or {})
    return span(run, number, parent, f"{operation} {name}", stated, **fields)


def agent(run, number, parent, name, **fields):
    return _operation("invoke_agent", "gen_ai.agent.name", run, number, parent, name, **fields)


def tool(run, number, parent, name, **fields):
    return _operation("execute_tool", "gen_ai.tool.name", run, number, parent, name, **fields)


def llm(run, number, parent, model="gpt-4o", tokens=(100, 10), attributes=None, **fields):
    usage = {"gen_ai.usage.input_tokens": tokens[0], "gen_ai.usage.output_tokens": tokens[1]} | (attributes or {})
    return _operation("chat", "gen_ai.request.model", run, number, parent, model, usage, **fields)


def event(name, attributes=None, time=0):
    return {"name": name, "timeUnixNano": nanos(time), "attributes": pairs(attributes)}


def log(run, number, name="", body=None, attributes=None, time=0):
    ids = {"traceId": run, "spanId": span_id(number)}
    return ids | {"eventName": name, "timeUnixNano": nanos(time), "body": value(body), "attributes": pairs(attributes)}


def request(items, signal="traces", app="test", resource=None, scope=None):
    outer, middle, inner = {
        "traces": ("resourceSpans", "scopeSpans", "spans"),
        "logs": ("resourceLogs", "scopeLogs", "logRecords"),
    }[signal]
    attributes = pairs({"service.name": app} | (resource or {}))
    return {outer: [{"resource": {"attributes": attributes}, middle: [{"scope": scope or {}, inner: list(items)}]}]}


def as_json(message):
    return json.dumps(message).encode()


def as_protobuf(message):
    def ids_in_base64(fields):
        ids = fields.keys() & {"traceId", "spanId", "parentSpanId"}
        return fields | {name: base64.b64encode(bytes.fromhex(fields[name])).decode() for name in ids}

    kind = ExportLogsServiceRequest if "resourceLogs" in message else ExportTraceServiceRequest
    # Protobuf's JSON spells NaN and the infinities as strings.
    fields = json.loads(json.dumps(message), object_hook=ids_in_base64, parse_constant=str)
    return ParseDict(fields, kind()).SerializeToString()


def post(server, items, signal="traces", **origin):
    return server.http.post(f"/v1/{signal}", content=as_json(request(items, signal, **origin)), headers=JSON)


def send(server, items, signal="traces", **origin):
    reply = post(server, items, signal, **origin)
    assert (reply.status_code, reply.json()) == (200, {}), reply.text
