"""Sends a file's records to the server: joined into batches, a few at a time, and again when it is busy."""

import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import httpx
from google.protobuf import json_format
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from spanlane.cli.importing.otlp_files import JSON_KEYS, Notice, Problem, Record
from spanlane.cli.terminal import CommandError
from spanlane.cli.units import counted
from spanlane.client.connection import PROTOBUF, Client, Refused

NOUNS = {"traces": "span", "logs": "log record"}

_BATCH_BYTES = 2 << 20
_IN_FLIGHT = 3
_PATIENCE_SECONDS = 300
_RETRYABLE = (429, 502, 503, 504)


@dataclass(frozen=True)
class Stored:
    signal: str
    items: int


@dataclass(frozen=True)
class Skipped:
    """A request of a signal that spanlane doesn't store."""


Outcome = Stored | Skipped | Problem | Notice


def upload(client: Client, records: Iterable[Record | Problem | Notice]) -> Iterator[Outcome]:
    stopped = threading.Event()
    flying: deque[tuple[Future[list[Outcome]], int]] = deque()
    with ThreadPoolExecutor(_IN_FLIGHT) as pool:
        try:
            for batch in _batches(records):
                if not isinstance(batch, list):
                    yield batch
                    continue
                size = sum(len(record.body) for record in batch)
                # Counted in bytes too, so that a huge request travels alone.
                while flying and (len(flying) >= _IN_FLIGHT or size + sum(n for _, n in flying) > 8 * _BATCH_BYTES):
                    yield from flying.popleft()[0].result()
                flying.append((pool.submit(_deliver, client, batch, stopped), size))
            for future, _ in flying:
                yield from future.result()
        finally:
            stopped.set()


def _batches(records: Iterable[Record | Problem | Notice]) -> Iterator[list[Record] | Outcome]:
    filling: dict[tuple[str, bool], tuple[list[Record], int]] = {}
    for record in records:
        if isinstance(record, Problem | Notice):
            yield record
        elif record.signal not in NOUNS:
            yield Skipped()
        else:
            key = (record.signal, record.is_json)
            batch, size = filling.get(key, ([], 0))
            if batch and size + len(record.body) > _BATCH_BYTES:
                yield batch
                batch, size = [], 0
            batch.append(record)
            filling[key] = (batch, size + len(record.body))
    yield from (batch for batch, _ in filling.values())


def _deliver(client: Client, batch: list[Record], stopped: threading.Event) -> list[Outcome]:
    first, last = batch[0], batch[-1]
    try:
        response = _post(client, batch, stopped)
    except Refused as refusal:
        if refusal.response.status_code not in (400, 413) or stopped.is_set():
            raise
        if first is last:
            return [Problem(first.place, str(refusal))]
        # Halving finds the record at fault, and gets its neighbours stored.
        middle = len(batch) // 2
        return _deliver(client, batch[:middle], stopped) + _deliver(client, batch[middle:], stopped)

    rejected, reason = _rejected(response, first)
    outcomes: list[Outcome] = [Stored(first.signal, sum(record.items for record in batch) - rejected)]
    if rejected:
        place = first.place if first is last else f"{first.place} to {last.place}"
        outcomes.append(Problem(place, f"the server rejected {counted(rejected, NOUNS[first.signal])}: {reason}"))
    return outcomes


def _post(client: Client, batch: list[Record], stopped: threading.Event) -> httpx.Response:
    signal, bodies = batch[0].signal, [record.body for record in batch]
    if batch[0].is_json:
        content_type, body = "application/json", b'{"%b":[%b]}' % (JSON_KEYS[signal].encode(), b",".join(bodies))
    else:
        content_type, body = PROTOBUF, b"".join(bodies)  # Protobuf messages merge when concatenated.

    deadline, backoff = time.monotonic() + _PATIENCE_SECONDS, 0.5
    while True:
        try:
            return client.request("POST", f"/v1/{signal}", content=body, headers={"Content-Type": content_type})
        except Refused as refusal:
            asked = refusal.response.headers.get("Retry-After", "")
            pause, backoff = (int(asked) if asked.isdecimal() else backoff), min(backoff * 2, 15)
            if refusal.response.status_code not in _RETRYABLE or time.monotonic() + pause > deadline:
                raise
            if stopped.wait(max(pause, 0.1)):
                raise


def _rejected(response: httpx.Response, sent: Record) -> tuple[int, str]:
    reply = ExportTraceServiceResponse() if sent.signal == "traces" else ExportLogsServiceResponse()
    try:
        if sent.is_json:
            json_format.Parse(response.content, reply, ignore_unknown_fields=True)
        else:
            reply.ParseFromString(response.content)
    except (json_format.ParseError, DecodeError, UnicodeDecodeError) as error:
        raise CommandError("the answer is not OTLP. Is SPANLANE_URL right?") from error
    if isinstance(reply, ExportTraceServiceResponse):
        return reply.partial_success.rejected_spans, reply.partial_success.error_message
    return reply.partial_success.rejected_log_records, reply.partial_success.error_message
