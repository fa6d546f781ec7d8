"""OTLP in: the official exporters, both encodings, and the replies that the specification asks for."""

import gzip
import json
import os
import subprocess
import sys

import msgspec
import pytest
from google.rpc.status_pb2 import Status
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from serving import clean_environment
from spanlane.ingest.prepare import prepare
from spans import JSON, PROTOBUF, as_json, as_protobuf, event, llm, log, new_id, pairs, request, send, span, span_id

PROGRAM = """
import grpc, importlib, os
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

settings = {}
package = "opentelemetry.exporter.otlp.proto." + os.environ["TRANSPORT"]
for compression in (None, "gzip", "deflate"):
    if os.environ["TRANSPORT"] == "grpc" and compression == "deflate":
        settings = {"compression": grpc.Compression.Deflate}  # it has no environment setting
    elif compression:
        os.environ["OTEL_EXPORTER_OTLP_COMPRESSION"] = compression
    traces, logs = TracerProvider(), LoggerProvider()
    exporter = importlib.import_module(package + ".trace_exporter").OTLPSpanExporter(**settings)
    traces.add_span_processor(BatchSpanProcessor(exporter))
    exporter = importlib.import_module(package + "._log_exporter").OTLPLogExporter(**settings)
    logs.add_log_record_processor(BatchLogRecordProcessor(exporter))
    with traces.get_tracer("t").start_as_current_span("chat", attributes={"gen_ai.operation.name": "chat"}) as span:
        logs.get_logger("l").emit(event_name="gen_ai.user.message", body={"content": "Grüße " * 500})
    traces.shutdown(), logs.shutdown()
    print(f"{span.context.trace_id:032x}/spans/{span.context.span_id:016x}")
"""


@pytest.mark.parametrize("transport", ["http", "grpc"])
def test_official_exporters_need_only_the_endpoint(either, transport):
    endpoint = f"http://127.0.0.1:{either.grpc_port if transport == 'grpc' else either.port}"
    env = clean_environment(OTEL_EXPORTER_OTLP_ENDPOINT=endpoint, TRANSPORT=transport, no_proxy="127.0.0.1")
    done = subprocess.run([sys.executable, "-c", PROGRAM], env=env, capture_output=True, text=True, check=True)
    asked = [either.get(f"/api/runs/{step}")["input"] for step in done.stdout.split()]
    assert asked == ["Grüße " * 500] * 3, done.stderr


@pytest.mark.parametrize("order", [1, -1])
def test_logs_join_their_span_in_either_order(either, order):
    run = new_id()
    said = log(run, 1, "gen_ai.user.message", {"content": "hello"})
    for items, signal in [([llm(run, 1, None)], "traces"), ([said], "logs")][::order]:
        send(either, items, signal)
        either.settle()
    assert either.get(f"/api/runs/{run}/spans/{span_id(1)}")["input"] == "hello"
    assert either.sql(f"SELECT span_count FROM all_runs WHERE run_id = '{run}'") == [{"span_count": 1}]


def test_logs_alone_are_not_a_run(server):
    run = new_id()
    send(server, [log(run, 1, body="early"), log("", 0, body="of no trace")], "logs")
    server.settle()
    assert server.http.get(f"/api/runs/{run}").status_code == 404
    assert server.get("/api/runs", id_prefix=run)["runs"] == []


texts = st.text(max_size=8) | st.builds(str.__mul__, st.sampled_from("aé"), st.sampled_from([47, 64, 127, 128, 16384]))
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner | texts, max_size=3),
    max_leaves=4,
)
attributes = st.dictionaries(texts, values | texts | st.binary(max_size=60), max_size=3).map(pairs)
times, counts = st.sampled_from([0, 1, 2**60, 2**63 - 1, 2**64 - 1]).map(str), st.integers(0, 2**32 - 1)
ids = {"traceId": st.just("ab" * 16), "spanId": st.integers(1, 2**64 - 1).map(span_id)}
shared = {"attributes": attributes, "droppedAttributesCount": counts}
spans = st.fixed_dictionaries(
    ids | shared | {"name": texts, "startTimeUnixNano": times, "endTimeUnixNano": times},
    optional={
        "parentSpanId": ids["spanId"],
        "kind": st.integers(0, 5),
        "flags": counts,
        "traceState": texts,
        "status": st.fixed_dictionaries({"code": st.integers(0, 2), "message": texts}),
        "events": st.lists(st.fixed_dictionaries(shared | {"name": texts, "timeUnixNano": times}), max_size=2),
        "links": st.lists(st.fixed_dictionaries(ids | shared), max_size=2),
    },
)
logs = st.builds(log, ids["traceId"], st.integers(0, 9), texts, values | texts)


@given(st.tuples(spans, st.just("traces")) | st.tuples(logs, st.just("logs")))
def test_protobuf_and_json_give_the_same_record(case):
    item, signal = case
    message = request([item], signal, resource={"n": 1.5}, scope={"name": "scope", "version": "1"})

    def stored(body, is_json):
        (record,) = prepare(body, signal, is_json, "")[0].records
        origin = record.origin.resource_json, record.origin.scope_json
        # Whether a value is cut depends on its size as sent, and changes only how it is stored.
        return msgspec.structs.asdict(record) | {"origin": origin, "cuts": ()}

    assert stored(as_protobuf(message), False) == stored(as_json(message), True)


def test_odd_fields_never_break_storing_or_reading(either):
    run, edges = new_id(), ["0", "1", str(2**63 - 1), str(2**64 - 1)]
    odd = {"gen_ai.usage.input_tokens": 2**63 - 1, "session.id": "\0'\\", "": None}
    items = [
        llm(run, 1 + 4 * a + b, 1, attributes=odd, startTimeUnixNano=start, endTimeUnixNano=end)
        | {"events": [event("agent.routing") | {"timeUnixNano": end}], "links": [{"traceId": "zz"}]}
        for a, start in enumerate(edges)
        for b, end in enumerate(edges)
    ]
    send(either, items)
    either.settle()
    assert either.get("/api/runs", id_prefix=run)["runs"][0]["span_count"] == 16
    for view in ("steps WHERE run_id", "otel_traces WHERE TraceId"):
        assert len(either.sql(f"SELECT * FROM {view} = '{run}'")) == 16
    assert all(either.get(f"/api/runs/{run}/spans/{item['spanId']}")["events"] for item in items)


def test_only_spans_without_usable_ids_are_rejected(server):
    run = new_id()
    message = request([span(run), span(run, 0), span("00" * 16), span("abcd"), span(run, 2, parentSpanId="ab")])
    binary = server.http.post("/v1/traces", content=as_protobuf(message), headers=PROTOBUF)
    assert binary.headers["content-type"] == PROTOBUF["Content-Type"]
    assert ExportTraceServiceResponse.FromString(binary.content).partial_success.rejected_spans == 3
    partial = server.http.post("/v1/traces", json=message).json()["partialSuccess"]
    assert (partial["rejectedSpans"], "trace id" in partial["errorMessage"]) == ("3", True)
    assert server.get(f"/api/runs/{run}")["span_count"] == 2


@pytest.mark.parametrize(("body", "headers"), [(b"", PROTOBUF), (b"{}", JSON), (b'{"resourceSpans":[{}]}', JSON)])
def test_an_empty_request_succeeds(server, body, headers):
    assert server.http.post("/v1/traces", content=body, headers=headers).status_code == 200


@pytest.mark.parametrize(
    ("body", "headers", "status", "cause"),
    [
        (b"\x0a\x7fshort", PROTOBUF, 400, "protobuf"),
        (b'{"resourceSpans": [', JSON, 400, "line 1"),
        (b"[]", JSON, 400, "object"),
        (b'{"resourceSpans": 1}', JSON, 400, "resourceSpans"),
        (b'{"resourceLogs": [{}]}', JSON, 400, "/v1/logs"),
        (b"plain", PROTOBUF | {"Content-Encoding": "gzip"}, 400, "gzip"),
        (gzip.compress(b"{}", mtime=0)[:-4], JSON | {"Content-Encoding": "gzip"}, 400, "cut short"),
        (b"{}", JSON | {"Content-Encoding": "br"}, 415, "gzip or deflate"),
        (b"{}", {"Content-Type": "text/plain"}, 415, "application/json"),
    ],
)
def test_a_malformed_request_gets_a_status_with_the_cause(server, body, headers, status, cause):
    reply = server.http.post("/v1/traces", content=body, headers=headers)
    binary = "protobuf" in headers["Content-Type"]
    assert reply.status_code == status
    assert cause in (Status.FromString(reply.content).message if binary else reply.json()["message"])


@pytest.mark.parametrize(
    ("old", "new", "read"),
    [
        ('{"resourceSpans', '\ufeff{"resourceSpans', "x"),
        ('"resourceSpans"', '"resource_spans"', "x"),
        ('"name"', '"unknown": [1], "kind": "SPAN_KIND_CLIENT", "events": 3, "status": null, "name"', "x"),
        ('"0000000000000001"', '"AAAAAAAAAAE="', "x"),
        ('"x"', '"cut \\ud83d"', "cut ?"),
        ('"x"', '"two\nlines"', "two\nlines"),
        ('{"stringValue": "x"}', '{"doubleValue": NaN}', "NaN"),
        ('{"stringValue": "x"}', '{"doubleValue": 1e999}', "Infinity"),
        ('{"stringValue": "x"}', '{"intValue": 7}', 7),
        ('{"stringValue": "x"}', '{"intValue": "many"}', "many"),
    ],
)
def test_json_is_read_leniently(server, old, new, read):
    run = new_id()
    body = json.dumps(request([span(run.upper(), attributes={"a": "x"})]))
    assert old in body
    server.http.post("/v1/traces", content=body.replace(old, new), headers=JSON).raise_for_status()
    assert server.get(f"/api/runs/{run}/spans/{span_id(1)}")["attributes"] == {"a": read}


@pytest.mark.parametrize(("encode", "headers"), [(as_protobuf, PROTOBUF), (as_json, JSON)])
def test_text_cut_inside_a_character_is_kept(server, encode, headers):
    run = new_id()
    body = encode(request([span(run, name="cut@@", attributes={"a": "cut@@"})])).replace(b"cut@@", b"cut\xe2\x82")
    server.http.post("/v1/traces", content=body, headers=headers).raise_for_status()
    step = server.get(f"/api/runs/{run}/spans/{span_id(1)}")
    assert (step["name"], step["attributes"]["a"]) == ("cut\ufffd", "cut\ufffd")


@pytest.mark.parametrize("member_bytes", [1_500_000, 5000])
def test_gzip_may_have_several_members(server, member_bytes):
    run, text = new_id(), os.urandom(1 << 20).hex()
    body = as_json(request([span(run, attributes={"a": text})]))
    members = b"".join(gzip.compress(body[at : at + member_bytes], 1) for at in range(0, len(body), member_bytes))
    server.http.post("/v1/traces", content=members, headers=JSON | {"Content-Encoding": "gzip"}).raise_for_status()
    assert server.get(f"/api/runs/{run}/spans/{span_id(1)}")["attributes"]["a"] == text
