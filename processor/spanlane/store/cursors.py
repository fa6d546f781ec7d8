"""Durable cursors over the records, by which any process finishes what another left unassembled.

A writer takes a lease before it stores a batch, so what it may have left behind lies in a known, short range.
"""

import secrets
import time
from dataclasses import dataclass

import pyarrow as pa

from spanlane.normalize.record import NO_TRACE
from spanlane.store.engines.engine import Engine
from spanlane.store.records import rows
from spanlane.store.schema import RECORDS, WRITERS

SECOND = 1_000_000
_LEASE = 120 * SECOND


def now() -> int:
    return time.time_ns() // 1000


@dataclass
class Cursor:
    writer: int
    lease: int
    assembled: int
    seen: int

    def save(self, engine: Engine) -> None:
        numbers = {"lease": self.lease, "assembled": self.assembled, "seen": now()}
        columns = {name: pa.array([number], pa.int64()) for name, number in numbers.items()}
        engine.insert(WRITERS, pa.table({"writer": pa.array([self.writer], pa.uint64()), **columns}))


class OwnCursor(Cursor):
    """This process's cursor, which also numbers its batches."""

    def __init__(self) -> None:
        self.last_batch = now()
        super().__init__(secrets.randbits(63), 0, self.last_batch, 0)

    def next_batch(self, engine: Engine) -> int:
        batch = max(now(), self.last_batch + 1)
        if batch > self.lease:
            Cursor(self.writer, batch + _LEASE, self.assembled, 0).save(engine)
            self.lease = batch + _LEASE
        self.last_batch = batch
        return batch


def unfinished(engine: Engine) -> list[Cursor]:
    table = engine.query(
        f"SELECT writer, max(lease) AS l, max(assembled) AS a, max(seen) FROM {WRITERS} GROUP BY writer HAVING a < l"
    )
    return [Cursor(*row) for row in rows(table)]


def traces_after(engine: Engine, cursor: Cursor) -> list[tuple[str, int]]:
    """The traces in a writer's unassembled batches, each with its latest batch."""
    table = engine.query(
        f"SELECT trace_id, max(batch) FROM {RECORDS} WHERE writer = {cursor.writer:d} "
        f"AND batch > {cursor.assembled:d} AND batch <= {cursor.lease:d} AND trace_id != '{NO_TRACE}' GROUP BY trace_id"
    )
    return list(rows(table))


def lease_all_records(engine: Engine) -> None:
    """Extend each writer's lease over all its records, so that the next start assembles those it had not."""
    engine.execute(f"INSERT INTO {WRITERS} (writer, lease) SELECT writer, max(batch) FROM {RECORDS} GROUP BY writer")
