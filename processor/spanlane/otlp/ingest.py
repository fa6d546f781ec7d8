"""The path that both receivers share: admit, decode, scrub, normalize, store."""

import asyncio
import logging
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from spanlane import metrics
from spanlane.normalize import normalize
from spanlane.otlp import from_json, from_protobuf
from spanlane.otlp.request import MAX_BYTES, BadRequest, Signal, TooLarge
from spanlane.scrub import scrub
from spanlane.store.records import Arrival
from spanlane.store.writer import Writer

log = logging.getLogger(__name__)

RETRY_SECONDS = 1
"""Exporters give up at once on a delay that outlasts their deadline, so it is short."""

_MAX_IN_FLIGHT = MAX_BYTES + (16 << 20)
_RECORD_OVERHEAD = 1024
_INLINE_BYTES = 32 << 10


class Unavailable(Exception):
    """Nothing is wrong with the request: it should be sent again."""


class Budget:
    """The memory for requests in flight, and who holds it, oldest first."""

    def __init__(self) -> None:
        self.held = 0
        self.claims: dict[Claim, None] = {}


class Claim:
    """One request's share of the budget."""

    def __init__(self, budget: Budget) -> None:
        self._budget, self._size = budget, 0

    def grow(self, size: int) -> None:
        """The oldest request that holds anything is never turned away, so even the largest gets its turn."""
        budget = self._budget
        if size and budget.held + size > _MAX_IN_FLIGHT and next(iter(budget.claims), self) is not self:
            raise Unavailable("spanlane is overloaded; send this again shortly")
        budget.claims[self] = None
        budget.held += size
        self._size += size

    def release(self) -> None:
        self._budget.claims.pop(self, None)
        self._budget.held -= self._size


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise TooLarge(f"a request may be {MAX_BYTES >> 20} MiB after decompression; send smaller batches")


def prepare(body: bytes, signal: Signal, is_json: bool, tenant: str) -> tuple[Arrival, int]:
    """A request's records, ready to store, and how many spans were rejected."""
    decoded = (from_json if is_json else from_protobuf).decode(body, signal)
    scrub(decoded.records)
    return Arrival(tenant, decoded.records, list(map(normalize, decoded.records)), len(body)), decoded.rejected


class Ingest:
    """Used from the event loop only."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._budget = Budget()
        metrics.IN_FLIGHT.set_function(lambda: self._budget.held)
        self._decoder = ThreadPoolExecutor(1, "decoder")
        self._turn = asyncio.Lock()

    @contextmanager
    def request(self, signal: Signal, transport: str) -> Iterator[Claim]:
        """Account for one request. Whatever goes wrong that isn't the sender's fault is made retryable."""
        claim, outcome = Claim(self._budget), "stored"
        try:
            yield claim
        except BadRequest:
            outcome = "refused"
            raise
        except Unavailable:
            outcome = "overloaded"
            raise
        except Exception as error:
            outcome = "failed"
            log.error("Could not store a request: %r", error)
            raise Unavailable(f"spanlane could not store this; send it again shortly ({str(error)[:300]})") from error
        finally:
            claim.release()
            metrics.REQUESTS.labels(signal, transport, outcome).inc()

    async def accept(self, claim: Claim, body: bytes, signal: Signal, is_json: bool, tenant: str) -> Any:
        """Store a request, and only then give its `Export…ServiceResponse`."""
        began = time.monotonic()
        with self._writer.expecting():
            if len(body) <= _INLINE_BYTES:
                arrival, rejected = prepare(body, signal, is_json, tenant)
            else:
                async with self._turn:
                    loop = asyncio.get_running_loop()
                    arrival, rejected = await loop.run_in_executor(
                        self._decoder, prepare, body, signal, is_json, tenant
                    )
            count = len(arrival.records)
            # Tiny spans take far more room decoded than they did on the wire.
            claim.grow(max(0, count * _RECORD_OVERHEAD - len(body)))
            stored = self._writer.submit(arrival) if count else None
        if stored:
            await asyncio.shield(asyncio.wrap_future(stored))
        metrics.STORED.labels(signal).inc(count)
        metrics.RECEIVED_BYTES.inc(len(body))
        metrics.ACK_SECONDS.observe(time.monotonic() - began)
        if signal == "logs":
            return ExportLogsServiceResponse()
        response = ExportTraceServiceResponse()
        if rejected:
            metrics.REJECTED.inc(rejected)
            response.partial_success.rejected_spans = rejected
            response.partial_success.error_message = "a span needs a 16-byte trace id and an 8-byte span id, not zero"
        return response
