"""Read all of a run's records or their summaries, a bounded piece at a time."""

from collections.abc import Iterator
from typing import NamedTuple

from spanlane.normalize.model import Span
from spanlane.normalize.record import Record
from spanlane.runs.model import Assembled
from spanlane.store import records
from spanlane.store.engines.engine import Engine
from spanlane.store.records import Stored
from spanlane.store.run_rows import Apps
from spanlane.store.schema import RECORDS

_PIECE_BYTES = 16 << 20
_PAGE_BYTES = 4 << 20
_RECORD_BYTES = 1000
"""About what a record takes in memory beside its content."""
_PIECE_RECORDS = 10_000


class Extent(NamedTuple):
    records: int
    size: int


def extent(engine: Engine, run_id: str, apps: Apps) -> Extent:
    """Of the parts that may be these apps', repeats included. It needs no assembly."""
    visible = "1" if apps is None else "tenant IN {tenants:Array(String)}"
    sql = f"SELECT count(), sum(size) FROM {RECORDS} WHERE trace_id = {{run:String}} AND {visible}"
    return Extent(*next(records.rows(engine.query(sql, {"run": run_id, "tenants": ["", *(apps or ())]}))))


def summaries(engine: Engine, run_id: str, count: int, through: int | None = None) -> Iterator[tuple[str, Stored]]:
    """Pieces of a trace of about `count` records, with their tenants. Reading one takes several times its size."""
    pieces = count // _PIECE_RECORDS + 1
    for n in range(pieces):
        found = records.read_spans(engine, [run_id], through=through, only=f"fingerprint % {pieces} = {n}")
        yield from ((tenant, stored) for (tenant, _), stored in found.items())


def spans(engine: Engine, run: Assembled) -> Iterator[Span]:
    """The summaries of its records, with any that have arrived since it was read."""
    for tenant, stored in summaries(engine, run.run.id, run.record_count):
        if not tenant:
            yield from (span for span in stored.spans if span.facts.service in run.services)
        elif tenant in run.tenants:
            yield from stored.spans


def state(engine: Engine, run: Assembled) -> tuple[int, int]:
    """Its bytes, and a number that changes with its records."""
    its, params = records.of_run(run)
    sql = f"SELECT sum(size), sum(fingerprint) FROM {RECORDS} WHERE {its}"
    size, version = next(records.rows(engine.query(sql, params)))
    return size, version


def in_order(engine: Engine, run: Assembled) -> Iterator[Record]:
    """Its span and log records, once each, by their starts."""
    its, params = records.of_run(run)
    pages = engine.query(
        f"SELECT min(start) AS first, max(start), sum(weight) FROM (SELECT start, size + {_RECORD_BYTES} AS weight, "
        f"sum(weight) OVER (ORDER BY start) AS so_far FROM {RECORDS} WHERE {its}) "
        f"GROUP BY intDiv(so_far, {_PAGE_BYTES}) ORDER BY first",
        params,
    )
    for first, last, weight in records.rows(pages):
        pieces = weight // (2 * _PAGE_BYTES) + 1  # Any number of records may start at once.
        for n in range(pieces):
            where = f"{its} AND start BETWEEN {first:d} AND {last:d} AND fingerprint % {pieces} = {n}"
            found = records.read(engine, where, params)
            yield from {(record.span_id, record.fingerprint): record for _, record in found}.values()


def by_span(engine: Engine, run: Assembled, size: int) -> Iterator[tuple[str, list[Record]]]:
    """Each span id with its span and log records, once each."""
    its, params = records.of_run(run)
    pieces = size // _PIECE_BYTES + 1
    for n in range(pieces):
        found: dict[str, dict[int, Record]] = {}
        for _, record in records.read(engine, f"{its} AND cityHash64(span_id) % {pieces} = {n}", params):
            found.setdefault(record.span_id, {})[record.fingerprint] = record
        yield from ((span_id, list(each.values())) for span_id, each in found.items())
