"""A success means stored: a body in another format is read or refused, by the server and by `import`."""

import json

import grpc
import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from spanlane.otlp import from_json, from_protobuf, wire
from spanlane.otlp.request import BadRequest
from spans import JSON, PROTOBUF, agent, as_json, as_protobuf, log, new_id, post, request, send, span
from test_cli import spanlane

RUN = "7e" * 16
SPANS, LOGS = request([span(RUN)], scope={"name": "lib"}), request([log(RUN, 1)], "logs", scope={"name": "lib"})
BY_SIGNAL = {"traces": SPANS, "logs": LOGS}
JAEGER_SPAN = {"traceID": RUN, "spanID": "1", "operationName": "checkout"}
IMPORTED = [
    ({"data": [{"traceID": RUN, "spans": [JAEGER_SPAN]}], "total": 0}, "Jaeger's JSON"),
    ({"traceID": RUN, "spans": [JAEGER_SPAN], "processes": {}}, "Jaeger's JSON"),
    ({"result": SPANS}, "Jaeger's API"),
    ({"batches": SPANS["resourceSpans"]}, "Tempo's JSON"),
    ({"trace": SPANS}, "Tempo's JSON"),
    ({"resourceSpans": [], "batches": SPANS["resourceSpans"]}, "Tempo's JSON"),
    ([SPANS], "a list of requests"),
]
NOT_IMPORTED = [
    ([{"traceId": RUN, "id": "1"}], "Zipkin's JSON"),
    ({"streams": [{"values": [["1", "a line"]]}]}, "Loki's JSON"),
    ({"message": "hello"}, "neither resourceSpans nor resourceLogs"),
]


def field(number, content):
    assert len(content) < 128
    return bytes([number << 3 | 2, len(content)]) + content


def metrics(name):
    metric = {"name": name, "gauge": {"data_points": [{"as_int": 1}]}}
    return ExportMetricsServiceRequest(
        resource_metrics=[{"scope_metrics": [{"metrics": [metric]}]}]
    ).SerializeToString()


IDS = bytes.fromhex(RUN), b"12345678"
OTHER_PROTOBUF = [
    (metrics("queue.size"), "metrics"),
    (metrics("sixteen.bytes.ab"), "metrics"),
    (field(1, field(1, field(1, IDS[0]) + field(2, IDS[1])) + field(2, field(1, b"shop"))), "Jaeger"),
    (field(1, field(1, IDS[0]) + field(3, IDS[1]) + field(5, b"checkout")), "Zipkin"),
]


@pytest.mark.parametrize("signal", BY_SIGNAL)
def test_other_formats_are_refused_by_name(server, signal):
    other = "logs" if signal == "traces" else "traces"
    misplaced = {next(iter(BY_SIGNAL[signal])): [{"records": [{"name": "x"}]}]}
    in_json = [*IMPORTED, *NOT_IMPORTED, ({"resourceMetrics": [{}]}, "metrics"), (misplaced, ".records")]
    bodies = [(as_json(body), JSON, name) for body, name in [*in_json, (BY_SIGNAL[other], f"/v1/{other}")]]
    bodies += [(body, PROTOBUF, name) for body, name in [*OTHER_PROTOBUF, (as_protobuf(BY_SIGNAL[other]), other)]]
    for body, headers, name in bodies:
        reply = server.http.post(f"/v1/{signal}", content=body, headers=headers)
        text = reply.json()["message"] if headers is JSON else reply.text
        assert (reply.status_code, name in text) == (400, True), (body, text)
        assert ("spanlane import" in text) == any(body == as_json(each) for each, _ in IMPORTED)


def test_grpc_refuses_spans_sent_as_logs(server):
    with grpc.insecure_channel(f"127.0.0.1:{server.grpc_port}") as channel, pytest.raises(grpc.RpcError) as refused:
        channel.unary_unary("/opentelemetry.proto.collector.logs.v1.LogsService/Export")(as_protobuf(SPANS))
    assert refused.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert "holds traces" in refused.value.details()


@pytest.mark.parametrize("signal", BY_SIGNAL)
def test_an_empty_request_succeeds_and_so_do_unknown_fields_beside_content(signal):
    empty = request([], signal)
    for body in ({}, {"resourceSpans": []}, {"resource_logs": None}, empty, empty | {"version": 2}):
        assert from_json.decode(as_json(body), signal) == ([], 0)
    for body in (b"", as_protobuf(empty)):
        assert from_protobuf.decode(body, signal) == ([], 0)
    assert len(from_json.decode(as_json(BY_SIGNAL[signal] | {"data": [1]}), signal)[0]) == 1
    assert len(from_protobuf.decode(as_protobuf(BY_SIGNAL[signal]) + field(9, b"new"), signal)[0]) == 1
    with pytest.raises(BadRequest):
        from_protobuf.decode(field(9, b"new"), signal)


def with_old_names(message):
    text = json.dumps(message).replace('"scope"', '"instrumentationLibrary"').replace("logRecords", "logs")
    return text.replace('"scope', '"instrumentationLibrary').encode()


@pytest.mark.parametrize("signal", BY_SIGNAL)
def test_the_older_names_give_the_same_records_once(signal):
    def read(decoder, body):
        return [(r.fingerprint, r.trace_id, r.origin.scope_json) for r in decoder.decode(body, signal)[0]]

    message = BY_SIGNAL[signal]
    [expected] = read(from_json, as_json(message))
    assert read(from_json, with_old_names(message)) == [expected]
    assert read(from_json, as_json(message).replace(b"scopeS", b"scope_s").replace(b"scopeL", b"scope_l")) == [expected]
    old = wire.Request.FromString(as_protobuf(message))
    old.resources[0].libraries.extend(old.resources[0].scopes)
    assert read(from_protobuf, old.SerializeToString()) == [expected]
    old.resources[0].ClearField("scopes")
    assert read(from_protobuf, old.SerializeToString()) == [expected]


def test_import_succeeds_only_with_something_imported(server):
    def run(content, code):
        return spanlane("import", "-", env=server.env, stdin=content, code=code)

    assert "Imported 1 span" in run(with_old_names(request([span(new_id())])), 0).out
    assert "found no span" in run(b'{"resourceSpans": []}\n{"resourceMetrics": [{}]}\n', 1).err
    complaints = run(b"\n".join(as_json(body) for body, _ in NOT_IMPORTED), 1).err.splitlines()
    assert all(name in line for (_, name), line in zip(NOT_IMPORTED, complaints, strict=True))


def test_an_erased_run_is_not_reported_as_stored(server):
    erased, kept = new_id(), new_id()
    spans = [agent(erased, 1, None, "clerk")]
    send(server, spans)
    server.settle()
    server.http.delete(f"/api/runs/{erased}").raise_for_status()
    partial = post(server, [*spans, span(kept)]).json()["partialSuccess"]
    assert (partial["rejectedSpans"], "erased" in partial["errorMessage"]) == ("1", True)
    assert server.get(f"/api/runs/{kept}")["span_count"] == 1
    assert post(server, [log(erased, 1)], "logs").json()["partialSuccess"]["rejectedLogRecords"] == "1"
    done = spanlane("import", "-", env=server.env, stdin=as_json(request(spans)), code=1)
    assert "Imported nothing" in done.out and "erased" in done.err
