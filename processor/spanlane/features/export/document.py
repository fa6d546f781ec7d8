"""One JSON document with a batch of records on each line, so that it is written and read a line at a time."""

from collections.abc import Iterable, Iterator

from spanlane.normalize.record import Record
from spanlane.otlp.encode import to_json
from spanlane.otlp.request import Signal

_LINE_BYTES, _LINE_RECORDS = 1 << 20, 500


def document(spans: Iterable[Record], logs: Iterable[Record]) -> Iterator[bytes]:
    yield b'{"resourceSpans":['
    yield from _lines(spans, "traces")
    yield b'\n],"resourceLogs":['
    yield from _lines(logs, "logs")
    yield b"\n]}\n"


def _lines(records: Iterable[Record], signal: Signal) -> Iterator[bytes]:
    for number, batch in enumerate(_batches(records)):
        resources = to_json(batch, signal).partition(b"[")[2].removesuffix(b"]}")
        yield (b",\n" if number else b"\n") + resources


def _batches(records: Iterable[Record]) -> Iterator[list[Record]]:
    batch: list[Record] = []
    filled = 0
    for record in records:
        size = max(record.size, sum(map(len, record.attributes.values())))
        size += len(record.origin.resource_json) if not batch or batch[-1].origin is not record.origin else 0
        if batch and (filled + size > _LINE_BYTES or len(batch) == _LINE_RECORDS):
            yield batch
            batch, filled = [], 0
        batch.append(record)
        filled += size
    if batch:
        yield batch
