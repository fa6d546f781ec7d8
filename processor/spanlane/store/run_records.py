"""Read the records of a run, or their summaries, a bounded slice at a time."""

from collections.abc import Iterator
from typing import NamedTuple

from spanlane.normalize.model import Span
from spanlane.normalize.record import Record
from spanlane.runs.model import Assembled
from spanlane.store import records, slices
from spanlane.store.engines.engine import Engine
from spanlane.store.run_filters import Apps
from spanlane.store.schema import RECORDS

_SLICE_BYTES = 16 << 20
_PAGE_BYTES = 4 << 20
_RECORD_BYTES = 1000
"""About what a record takes in memory beside its content."""
SLICE_RECORDS = 10_000
"""Reading summaries takes several times their size in memory, so one query reads only this many."""
_SPANS_AT_ONCE = 1000


class Extent(NamedTuple):
    records: int
    size: int


def extent(engine: Engine, run_id: str, apps: Apps) -> Extent:
    """Measure the parts of a trace that may be these apps', repeats included, without assembling it."""
    visible = "1" if apps is None else "tenant IN {tenants:Array(String)}"
    sql = f"SELECT count(), sum(size) FROM {RECORDS} WHERE trace_id = {{run:String}} AND {visible}"
    return Extent(*next(records.rows(engine.query(sql, {"run": run_id, "tenants": ["", *(apps or ())]}))))


class TraceState(NamedTuple):
    """It changes whenever a trace gains or loses a record."""

    records: int = 0
    checksum: int = 0
    last_batch: int = 0


_STATE = "count(), sum(fingerprint), max(batch)"


def state(engine: Engine, trace_id: str) -> TraceState:
    """Each read of a big run asks this, so it is spared the grouping that `states` needs."""
    sql = f"SELECT {_STATE} FROM {RECORDS} WHERE trace_id = {{trace:String}}"
    return TraceState(*next(records.rows(engine.query(sql, {"trace": trace_id}))))


def states(engine: Engine, trace_ids: list[str]) -> dict[str, TraceState]:
    """The state of each of these traces, including those that have no records."""
    table = engine.query(
        f"SELECT trace_id, {_STATE} FROM {RECORDS} WHERE trace_id IN {{ids:Array(String)}} GROUP BY trace_id",
        {"ids": trace_ids},
    )
    found = {trace_id: TraceState(*numbers) for trace_id, *numbers in records.rows(table)}
    return dict.fromkeys(trace_ids, TraceState()) | found


def starts(engine: Engine, trace_ids: list[str], oldest: int) -> dict[str, int]:
    """When each trace first started or arrived, in microseconds. Starts up to `oldest` are not believed."""
    start = "intDiv(start, 1000)"
    table = engine.query(
        f"SELECT trace_id, min(if({start} > {oldest:d}, least({start}, batch), batch)) "
        f"FROM {RECORDS} WHERE trace_id IN {{ids:Array(String)}} GROUP BY trace_id",
        {"ids": trace_ids},
    )
    return dict(records.rows(table))


def of_spans(engine: Engine, run: Assembled, span_ids: list[str]) -> Iterator[Record]:
    """The run's span and log records that have these span ids, repeats included."""
    its, params = records.of_run(run)
    where = f"{its} AND span_id IN {{spans:Array(String)}}"
    for first in range(0, len(span_ids), _SPANS_AT_ONCE):
        found = records.read(engine, where, params | {"spans": span_ids[first : first + _SPANS_AT_ONCE]})
        yield from (record for _, record in found)


def spans(engine: Engine, run: Assembled) -> Iterator[Span]:
    """The summaries of its records, with any that have arrived since it was read."""
    for (tenant, _), stored in records.read_spans_in_slices(engine, [run.run.id], run.record_count, SLICE_RECORDS):
        if not tenant:
            yield from (span for span in stored.spans if span.facts.service in run.services)
        elif tenant in run.tenants:
            yield from stored.spans


def size_and_checksum(engine: Engine, run: Assembled) -> tuple[int, int]:
    """The run's size in bytes, and a number that changes with its records."""
    its, params = records.of_run(run)
    sql = f"SELECT sum(size), sum(fingerprint) FROM {RECORDS} WHERE {its}"
    size, version = next(records.rows(engine.query(sql, params)))
    return size, version


def size_of_span(engine: Engine, run: Assembled, span_id: str) -> int:
    its, params = records.of_run(run)
    sql = f"SELECT sum(size) FROM {RECORDS} WHERE {its} AND span_id = {{span:String}}"
    return int(engine.query(sql, params | {"span": span_id})[0][0].as_py())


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
        # Any number of records may start at once, so even one page may need slicing.
        for in_slice in slices.by_hash(weight, 2 * _PAGE_BYTES):
            where = f"{its} AND start BETWEEN {first:d} AND {last:d} AND {in_slice}"
            found = records.read(engine, where, params)
            yield from {(record.span_id, record.fingerprint): record for _, record in found}.values()


def by_span(engine: Engine, run: Assembled, size: int) -> Iterator[tuple[str, list[Record]]]:
    """Each span id with its span and log records, once each."""
    its, params = records.of_run(run)
    for in_slice in slices.by_hash(max(size, 1), _SLICE_BYTES, slices.SPAN):
        found: dict[str, dict[int, Record]] = {}
        for _, record in records.read(engine, f"{its} AND {in_slice}", params):
            found.setdefault(record.span_id, {})[record.fingerprint] = record
        yield from ((span_id, list(each.values())) for span_id, each in found.items())
