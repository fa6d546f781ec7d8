"""Full batches from eight senders, by each transport."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import grpc

from bench.harness import DISK_BYTES, JSON, PROTOBUF, Row, Scale, Server, in_parallel, serving
from bench.workload import recorded_runs, unrepeated

_UNREPEATED = "HTTP protobuf, no long text twice"
_EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
_RETRY = """{"methodConfig": [{"name": [{}], "retryPolicy": {"maxAttempts": 5, "initialBackoff": "1s",
    "maxBackoff": "5s", "backoffMultiplier": 2, "retryableStatusCodes": ["UNAVAILABLE"]}}]}"""
_OPTIONS = ("grpc.service_config", _RETRY), ("grpc.per_rpc_retry_buffer_size", 64 << 20), ("grpc.enable_http_proxy", 0)


@contextmanager
def _exporter(server: Server, transport: str, media_type: str) -> Iterator[Callable[[bytes], object]]:
    if transport == "gRPC":
        with grpc.insecure_channel(server.grpc_address, _OPTIONS) as channel:
            export: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(_EXPORT)
            yield export
    else:
        yield partial(server.export, media_type=media_type)


def measure(scale: Scale) -> Iterator[Row]:
    cases = [("HTTP protobuf", PROTOBUF), ("HTTP JSON", JSON), ("gRPC", PROTOBUF), (_UNREPEATED, PROTOBUF)]
    for transport, media_type in cases:
        traffic = recorded_runs(scale(200_000), media_type)
        if transport == _UNREPEATED:
            traffic = unrepeated(traffic)
        with serving() as server:
            with _exporter(server, transport, media_type) as export:
                figures = server.ingest(traffic.spans, partial(in_parallel, export, traffic.bodies, 8))
            disk = int(server.sql(DISK_BYTES))
        sizes = {"B/span sent": sum(map(len, traffic.bodies)) / traffic.spans, "B/span on disk": disk / traffic.spans}
        yield Row(f"{transport}, {traffic.spans:,} spans", figures | sizes)
