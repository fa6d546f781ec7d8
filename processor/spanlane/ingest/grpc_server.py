"""OTLP over gRPC."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

import grpc
from google.rpc import code_pb2, error_details_pb2, status_pb2

from spanlane.access import Denied, Guard, bearer
from spanlane.ingest.receiver import RETRY_SECONDS, Claim, Ingest, Unavailable, check_size
from spanlane.otlp.request import MAX_BYTES, BadRequest, Signal
from spanlane.scrub import scrub_text

_SERVICES: dict[Signal, str] = {
    "traces": "opentelemetry.proto.collector.trace.v1.TraceService",
    "logs": "opentelemetry.proto.collector.logs.v1.LogsService",
}
_DENIALS = {401: grpc.StatusCode.UNAUTHENTICATED, 403: grpc.StatusCode.PERMISSION_DENIED}
_READERS = 4
_READ_SECONDS, _TURN_SECONDS = 30, 3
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

    async def store(signal: Signal, context: Any, claim: Claim, tenant: str) -> bytes:
        body = await _read(context, readers)
        if body is grpc.aio.EOF:
            raise BadRequest(f"no readable message arrived; one may be {MAX_BYTES >> 20} MiB")
        check_size(len(body))
        claim.grow(len(body))
        return bytes((await ingest.accept(claim, body, signal, False, tenant)).SerializeToString())

    async def export(signal: Signal, _: object, context: Any) -> bytes:
        metadata = dict(context.invocation_metadata())
        try:
            tenant = (await guard.by_key(bearer(metadata.get("authorization")))).tenant()
            with ingest.request(signal, "grpc") as claim:
                return await store(signal, context, claim, tenant)
        except Denied as denied:
            await _abort(context, _DENIALS.get(denied.status, grpc.StatusCode.UNAVAILABLE), str(denied))
        except BadRequest as error:
            await _abort(context, grpc.StatusCode.INVALID_ARGUMENT, scrub_text(str(error)))
        except Unavailable as error:
            await _abort(context, grpc.StatusCode.UNAVAILABLE, scrub_text(str(error)))

    server = grpc.aio.server(options=_OPTIONS)
    for signal, service in _SERVICES.items():
        # The same on the wire as a unary call, but the handler runs before the message is read.
        handlers: dict[str, Any] = {"Export": grpc.stream_unary_rpc_method_handler(partial(export, signal))}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, handlers)])
    return server


async def _abort(context: Any, code: grpc.StatusCode, message: str) -> NoReturn:
    with suppress(grpc.aio.InternalError):  # the call is over already: its sender left, or gRPC itself refused it
        await context.abort(code, message, _retry_trailers(message) if code == grpc.StatusCode.UNAVAILABLE else ())
    raise asyncio.CancelledError


async def _read(context: Any, readers: asyncio.Semaphore) -> Any:
    """While every reader is taken, a slow message gives up its turn, so stalled senders can't hold them all."""
    try:
        async with asyncio.timeout(_READ_SECONDS), readers:
            reading = asyncio.ensure_future(context.read())
            try:
                while not (await asyncio.wait([reading], timeout=_TURN_SECONDS))[0]:
                    if readers.locked():
                        raise Unavailable("the message was slow, and gave up its turn; send it again shortly")
                return reading.result()
            finally:
                reading.cancel()
    except TimeoutError:
        raise Unavailable("the message arrived too slowly, or spanlane is overloaded; send it again shortly") from None


def _retry_trailers(message: str) -> tuple[tuple[str, bytes], ...]:
    """The specification puts the delay in the status details; Python's exporter reads a trailer of its own."""
    retry = error_details_pb2.RetryInfo(retry_delay={"seconds": RETRY_SECONDS})
    status = status_pb2.Status(code=code_pb2.UNAVAILABLE, message=message)
    status.details.add().Pack(retry)
    return (
        ("grpc-status-details-bin", status.SerializeToString()),
        ("google.rpc.retryinfo-bin", retry.SerializeToString()),
    )
