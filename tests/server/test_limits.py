"""Requests that are too large, too deep, too many or too slow."""

import gzip
import socket
import threading
from contextlib import ExitStack

import grpc
import pytest
from serving import eventually
from spans import JSON, PROTOBUF, as_json, as_protobuf, new_id, post, request, send, span

MIB = 1 << 20
EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"


@pytest.fixture
def channel(server):
    with grpc.insecure_channel(f"127.0.0.1:{server.grpc_port}", [("grpc.enable_http_proxy", 0)]) as opened:
        yield opened


def field(number, content):
    size, length = len(content), bytearray()
    while size > 127:
        length.append(size & 127 | 128)
        size >>= 7
    return bytes([number << 3 | 2, *length, size]) + content


def stalled(server, declared, sent):
    connection = socket.create_connection(("127.0.0.1", server.port))
    head = "POST /v1/traces HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    connection.sendall(f"{head}Content-Length: {declared}\r\n\r\n".encode() + b" " * sent)
    return connection


def test_a_declared_size_over_the_limit_is_refused_before_the_body(server):
    with stalled(server, 64 * MIB + 1, 0) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_chunks_and_gzip_count_against_the_limit(server):
    bomb = gzip.compress(b" " * MIB) * 2000
    for body, headers in [((b" " * MIB for _ in range(65)), JSON), (bomb, JSON | {"Content-Encoding": "gzip"})]:
        reply = server.http.post("/v1/traces", content=body, headers=headers)
        assert (reply.status_code, "64 MiB" in reply.json()["message"]) == (413, True)
    assert server.metric("spanlane_in_flight_bytes") == 0


@pytest.mark.parametrize(
    ("size", "compression", "cause"), [(9, None, "protobuf"), (65 * MIB, grpc.Compression.Gzip, "64 MiB")]
)
def test_grpc_refuses_for_good_with_the_cause(channel, size, compression, cause):
    with pytest.raises(grpc.RpcError) as refusal:
        channel.unary_unary(EXPORT)(b"\xff" * size, compression=compression)
    assert (refusal.value.code(), cause in refusal.value.details()) == (grpc.StatusCode.INVALID_ARGUMENT, True)


@pytest.mark.parametrize("depth", [200, 5000])
def test_absurd_nesting_is_refused(server, depth):
    nested = b""
    for _ in range(depth):
        nested = field(5, field(1, nested))
    binary = field(1, field(2, field(2, field(9, field(1, b"a") + field(2, nested)))))
    nested = b'{"arrayValue":{"values":[' * depth + b"]}}" * depth
    text = as_json(request([span(new_id(), attributes={"a": "x"})])).replace(b'{"stringValue": "x"}', nested)
    for body, headers in [(binary, PROTOBUF), (text, JSON)]:
        reply = server.http.post("/v1/traces", content=body, headers=headers)
        assert (reply.status_code, b"nested" in reply.content) == (400, True)


def test_too_many_spans_or_items_are_refused(server):
    envelope = b'{"resourceSpans":[{"scopeSpans":[{"spans":[%s{}]}]}]}'
    for body, headers, cause in [
        (field(1, field(2, field(2, b"") * 200_001)), PROTOBUF, b"200,000 spans"),
        (envelope % (b"{}," * 200_000), JSON, b"200,000 spans"),
        (envelope % b'{"events":[%s{}]},' % (b"{}," * 800_000), JSON, b"JSON items"),
    ]:
        reply = server.http.post("/v1/traces", content=body, headers=headers)
        assert (reply.status_code, cause in reply.content) == (413, True)
    send(server, [span(new_id(), attributes={"commas in text are not items": '",' * 1_600_000})])


def test_stalled_senders_keep_out_only_large_requests_and_only_while_they_last(server):
    large = [span(new_id(), attributes={"a": "x" * 8 * MIB})]
    with ExitStack() as senders:
        total = 0
        for size in (1, 63 * MIB, 31 * MIB):
            senders.enter_context(stalled(server, 64 * MIB, size))
            total += size
            eventually(lambda total=total: server.metric("spanlane_in_flight_bytes") == total)
        send(server, [span(new_id(), attributes={"a": "x" * 2 * MIB})])
        refusal = post(server, large)
        assert (refusal.status_code, refusal.headers["retry-after"]) == (503, "1")
    eventually(lambda: server.metric("spanlane_in_flight_bytes") == 0)
    send(server, large)


def test_stalled_grpc_senders_give_way(server, channel):
    over, run = threading.Event(), new_id()

    def nothing():
        over.wait()
        yield from ()

    calls = [channel.stream_unary(EXPORT).future(nothing()) for _ in range(4)]
    try:
        channel.unary_unary(EXPORT)(as_protobuf(request([span(run)])))
        assert server.get(f"/api/runs/{run}")["span_count"] == 1
        eventually(lambda: any(call.done() and "gave up its turn" in call.details() for call in calls))
    finally:
        over.set()


def test_api_bodies_have_a_limit(server):
    reply = server.http.post("/api/sql", content=(b" " * MIB for _ in range(3)), headers=JSON)
    assert (reply.status_code, "2 MiB" in reply.json()["detail"]) == (413, True)
