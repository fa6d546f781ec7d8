"""OTLP over gRPC."""

import asyncio
from collections.abc import AsyncIterator
from functools import partial
from typing import Any

import grpc
from google.rpc import code_pb2, error_details_pb2, status_pb2

from spanlane.access import Guard, bearer
from spanlane.otlp.ingest import RETRY_SECONDS, Ingest, Unavailable, check_size
from spanlane.otlp.request import MAX_BYTES, BadRequest, Signal
from spanlane.scrub import scrub_text

_SERVICES: dict[Signal, str] = {
    "traces": "opentelemetry.proto.collector.trace.v1.TraceService",
    "logs": "opentelemetry.proto.collector.logs.v1.LogsService",
}
_READERS = 4
_READ_SECONDS = 30
_OPTIONS = (
    # gRPC's own refusal is RESOURCE_EXHAUSTED, which some exporters retry, so near misses get ours instead.
    ("grpc.max_receive_message_length", MAX_BYTES + (16 << 20)),
    ("grpc.so_reuseport", 0),
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 1 << 20),
    ("grpc.max_concurrent_streams", 32),
)


def create_server(ingest: Ingest, guard: Guard) -> grpc.aio.Server:
    # A message's size is unknown until it has been read, so only a few are read at a time.
    readers = asyncio.Semaphore(_READERS)

    async def export(signal: Signal, messages: AsyncIterator[bytes], context: Any) -> bytes:
        metadata = dict(context.invocation_metadata())
        if problem := guard.check_key(bearer(metadata.get("authorization"))):
            await context.abort(grpc.StatusCode.UNAUTHENTICATED, problem[1])
        try:
            with ingest.request(signal, "grpc") as claim:
                try:
                    async with asyncio.timeout(_READ_SECONDS), readers:
                        body = await anext(aiter(messages), None)
                except TimeoutError:
                    raise Unavailable(f"the message was not read within {_READ_SECONDS} s") from None
                if body is None:
                    raise BadRequest(f"no readable message arrived; one may be {MAX_BYTES >> 20} MiB")
                check_size(len(body))
                claim.grow(len(body))
                return bytes((await ingest.accept(claim, body, signal, False, "")).SerializeToString())
        except BadRequest as error:
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, scrub_text(str(error)))
        except Unavailable as error:
            message = scrub_text(str(error))
            await context.abort(grpc.StatusCode.UNAVAILABLE, message, _retry_trailers(message))
        raise AssertionError("abort returns by raising")

    server = grpc.aio.server(options=_OPTIONS)
    for signal, service in _SERVICES.items():
        # The same on the wire as a unary call, but the handler runs before the message is read.
        handlers: dict[str, Any] = {"Export": grpc.stream_unary_rpc_method_handler(partial(export, signal))}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, handlers)])
    return server


def _retry_trailers(message: str) -> tuple[tuple[str, bytes], ...]:
    """The specification puts the delay in the status details; Python's exporter reads a trailer of its own."""
    retry = error_details_pb2.RetryInfo(retry_delay={"seconds": RETRY_SECONDS})
    status = status_pb2.Status(code=code_pb2.UNAVAILABLE, message=message)
    status.details.add().Pack(retry)
    return (
        ("grpc-status-details-bin", status.SerializeToString()),
        ("google.rpc.retryinfo-bin", retry.SerializeToString()),
    )
