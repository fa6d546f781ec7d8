"""The path that both receivers share: admit, decode, scrub, normalize, store."""

import asyncio
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from spanlane.common import metrics
from spanlane.common.failure_log import FailureLog
from spanlane.ingest.decoders import Decoders
from spanlane.ingest.writer import Writer
from spanlane.otlp.request import MAX_BYTES, BadRequest, Signal, TooLarge

RETRY_SECONDS = 1
"""Exporters give up at once on a delay that outlasts their deadline, so it is short."""

_POOL, _RESERVED, _ORDINARY = 48 << 20, 16 << 20, 4 << 20
_RECORD_OVERHEAD = 1024
_HUGE = 16 << 20
"""One huge value is held about ten times over until it is stored, so requests above this size take turns."""


class Unavailable(Exception):
    """Nothing is wrong with the request: it should be sent again."""


class Budget:
    """The memory for requests in flight: a shared pool, and room beside it for one request of any size."""

    def __init__(self) -> None:
        self.held = 0
        self.outsize: Claim | None = None


class Claim:
    """One request's share of the budget."""

    def __init__(self, budget: Budget) -> None:
        self._budget, self._size = budget, 0

    def grow(self, size: int) -> None:
        """Large requests leave part of the pool free, so that they can't keep ordinary ones out."""
        budget = self._budget
        if size and budget.outsize is not self:
            pooled = budget.held - (budget.outsize._size if budget.outsize else 0)
            if pooled + size > _POOL - (_RESERVED if self._size + size > _ORDINARY else 0):
                if budget.outsize:
                    raise Unavailable("spanlane is overloaded; send this again shortly")
                budget.outsize = self
        budget.held += size
        self._size += size

    def release(self) -> None:
        self._budget.held -= self._size
        if self._budget.outsize is self:
            self._budget.outsize = None


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise TooLarge(f"a request may be {MAX_BYTES >> 20} MiB after decompression; send smaller batches")


def _drop_locals(error: BaseException | None) -> None:
    """An error's frames hold the request, in cycles that the garbage collector would reach far too late."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__


class Ingest:
    """Used from the event loop only."""

    def __init__(self, writer: Writer, decoders: Decoders) -> None:
        self._writer, self._decoders = writer, decoders
        self._budget = Budget()
        self._huge_turn = asyncio.Lock()
        self._failures = FailureLog("store a request")
        metrics.IN_FLIGHT.set_function(lambda: self._budget.held)

    @contextmanager
    def request(self, signal: Signal, transport: str) -> Iterator[Claim]:
        """Account for one request. Whatever goes wrong that isn't the sender's fault is made retryable."""
        claim, outcome = Claim(self._budget), "stored"
        try:
            yield claim
        except Exception as error:
            _drop_locals(error)
            if isinstance(error, BadRequest | Unavailable):
                outcome = "refused" if isinstance(error, BadRequest) else "overloaded"
                raise
            outcome = "failed"
            self._failures.failed(error)
            raise Unavailable(f"spanlane could not store this; send it again shortly ({str(error)[:300]})") from error
        finally:
            claim.release()
            metrics.REQUESTS.labels(signal, transport, outcome).inc()

    async def accept(self, claim: Claim, body: bytes, signal: Signal, is_json: bool, tenant: str) -> Any:
        """Store a request, and only then give its `Export…ServiceResponse`."""
        began = time.monotonic()
        async with self._huge_turn if len(body) > _HUGE else nullcontext():
            response = await self._store(claim, body, signal, is_json, tenant)
        metrics.ACK_SECONDS.observe(time.monotonic() - began)
        return response

    async def _store(self, claim: Claim, body: bytes, signal: Signal, is_json: bool, tenant: str) -> Any:
        with self._writer.expecting():
            arrival, rejected = await self._decoders.prepare(body, signal, is_json, tenant)
            count = len(arrival.spans)
            # Tiny spans take far more room decoded than they did on the wire.
            claim.grow(max(0, count * _RECORD_OVERHEAD - len(body)))
            stored = self._writer.submit(arrival) if count else None
        erased = 0
        if stored:
            erased = await asyncio.shield(asyncio.wrap_future(stored))
            self._failures.succeeded()
        metrics.STORED.labels(signal).inc(count - erased)
        metrics.RECEIVED_BYTES.inc(len(body))
        if rejected:
            metrics.REJECTED.inc(rejected)
        return _response(signal, rejected, erased)


def _response(signal: Signal, without_ids: int, erased: int) -> Any:
    """Records that were not stored make it a partial success, which senders report and don't retry."""
    reasons = []
    if without_ids:
        reasons.append("a span needs a 16-byte trace id and an 8-byte span id, not zero")
    if erased:
        reasons.append("a run that was erased can't be stored again, nor a redacted copy of a run that is here")
    partial: Any = None
    if reasons:
        count_field = "rejected_log_records" if signal == "logs" else "rejected_spans"
        partial = {count_field: without_ids + erased, "error_message": "; ".join(reasons)}
    return (ExportLogsServiceResponse if signal == "logs" else ExportTraceServiceResponse)(partial_success=partial)
