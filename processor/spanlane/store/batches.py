"""Read records in the order that one writer stored them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from spanlane.normalize.record import NO_TRACE, Record
from spanlane.normalize.span import START_EVENT
from spanlane.store import records
from spanlane.store.arrival import Arrival, from_columns
from spanlane.store.engines.engine import Engine
from spanlane.store.records import rows
from spanlane.store.schema import RECORDS

_RECORD_BYTES = 1000
"""A record takes about this much memory beside its content."""


class Range(NamedTuple):
    """The spans, or the log records, of a writer's batches. The log records that announce a span are left out."""

    writer: int
    logs: bool
    after: int
    through: int


def sizes(engine: Engine, batches: Range, limit: int) -> list[tuple[int, int]]:
    """The number of each of the first batches, and the bytes that reading it takes."""
    table = engine.query(
        f"SELECT batch, sum(size + {_RECORD_BYTES}) FROM {RECORDS} WHERE {_condition(batches)} "
        f"GROUP BY batch ORDER BY batch LIMIT {limit:d}"
    )
    return list(rows(table))


def read(engine: Engine, batches: Range) -> Iterator[tuple[str, Record]]:
    """The records, each with its tenant."""
    return records.read(engine, _condition(batches), {})


def loose_logs(engine: Engine, batches: Range, fingerprints: list[int]) -> set[tuple[int, int]]:
    """The start and fingerprint of each log record that has one of these fingerprints and no trace id."""
    where = f"{_condition(batches)} AND trace_id = '{NO_TRACE}' AND fingerprint IN {fingerprints}"
    return set(rows(engine.query(f"SELECT start, fingerprint FROM {RECORDS} WHERE {where}")))


def size_of(arrival: Arrival, logs: bool) -> int:
    """What a request adds to its batch in `sizes`."""
    if arrival.columns is None:
        found = [record.size for record in arrival.records if _belongs(record.is_log, record.name, logs)]
    else:
        fields = rows(arrival.columns.select(["size", "is_log", "name"]))
        found = [size for size, is_log, name in fields if _belongs(is_log, name, logs)]
    return sum(found) + _RECORD_BYTES * len(found)


def read_arrivals(arrivals: Iterable[Arrival], logs: bool) -> list[tuple[str, Record]]:
    """What `read` gives for the batches of these requests, without the store."""
    found = [
        (arrival.tenant, record)
        for arrival in arrivals
        for record in (arrival.records if arrival.columns is None else from_columns(arrival.columns))
        if _belongs(record.is_log, record.name, logs)
    ]
    return sorted(found, key=lambda item: (item[1].start, item[1].end))


def _belongs(is_log: bool, name: str, logs: bool) -> bool:
    return is_log and name != START_EVENT if logs else not is_log


def _condition(batches: Range) -> str:
    kind = f"is_log AND name != '{START_EVENT}'" if batches.logs else "NOT is_log"
    return f"writer = {batches.writer:d} AND {kind} AND batch > {batches.after:d} AND batch <= {batches.through:d}"
