"""Read records in the order that one writer stored them."""

from collections.abc import Iterator
from typing import NamedTuple

from spanlane.normalize.record import Record
from spanlane.normalize.span import START_EVENT
from spanlane.store import records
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


def _condition(batches: Range) -> str:
    kind = f"is_log AND name != '{START_EVENT}'" if batches.logs else "NOT is_log"
    return f"writer = {batches.writer:d} AND {kind} AND batch > {batches.after:d} AND batch <= {batches.through:d}"
