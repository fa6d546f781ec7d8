"""The batching writer: requests that are in flight together share one durable insert."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager

from spanlane.ingest.assembler import Assembler
from spanlane.store.arrival import Arrival
from spanlane.store.copies import without_copies
from spanlane.store.engines.engine import Engine, StoreError
from spanlane.store.tombstones import Tombstones

_BATCH_BYTES = 8 << 20
_LINGER_SECONDS = 0.2

Insert = Callable[[Sequence[Arrival], int, int], None]
"""Stores arrivals durably, under a writer's and a batch's number."""


class Writer:
    def __init__(self, engine: Engine, assembler: Assembler, tombstones: Tombstones, insert: Insert) -> None:
        self._engine, self._assembler, self._tombstones, self._insert = engine, assembler, tombstones, insert
        self._changed = threading.Condition()
        self._queue: list[tuple[Arrival, Future[int]]] = []
        self._queued_bytes = self._expected = 0
        self._closing = False
        self.on_stored: Callable[[list[Arrival]], None] = lambda _: None
        self.before_storing: Callable[[list[Arrival]], None] = lambda _: None
        """Called inside the tombstones' gate, so a tombstone that it adds holds for these arrivals."""
        self._thread = threading.Thread(target=self._work, name="writer", daemon=True)
        self._thread.start()

    @contextmanager
    def expecting(self) -> Iterator[None]:
        """A request has been received whole and is being decoded, so it is worth waiting for."""
        with self._changed:
            self._expected += 1
        try:
            yield
        finally:
            with self._changed:
                self._expected -= 1
                self._changed.notify()

    def submit(self, arrival: Arrival) -> Future[int]:
        """The future is done when the records are durable. It gives how many were dropped: erased, or copies."""
        stored: Future[int] = Future()
        stored.set_running_or_notify_cancel()
        with self._changed:
            if self._closing:
                raise StoreError("The server is shutting down")
            self._queue.append((arrival, stored))
            self._queued_bytes += arrival.size
            self._changed.notify()
        return stored

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._thread.join()

    def _work(self) -> None:
        while self._write(self._take()):
            pass

    def _take(self) -> list[tuple[Arrival, Future[int]]]:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._closing)
            self._changed.wait_for(lambda: not self._expected or self._queued_bytes >= _BATCH_BYTES, _LINGER_SECONDS)
            taken, self._queue, self._queued_bytes = self._queue, [], 0
        return taken

    def _write(self, taken: list[tuple[Arrival, Future[int]]]) -> bool:
        if not taken:
            return False
        try:
            self._assembler.wait_for_room()
            with self._tombstones.gate:
                self.before_storing([self._tombstones.filter(arrival) for arrival, _ in taken])
                kept = [without_copies(self._engine, self._tombstones.filter(arrival)) for arrival, _ in taken]
                if arrivals := [arrival for arrival in kept if arrival.spans]:
                    self._store(arrivals)
        except Exception as error:
            for _, stored in taken:
                stored.set_exception(error)
            time.sleep(0.05)
        else:
            for (sent, stored), left in zip(taken, kept, strict=True):
                stored.set_result(len(sent.spans) - len(left.spans))
        return True

    def _store(self, arrivals: list[Arrival]) -> None:
        cursor = self._assembler.cursor
        batch = cursor.next_batch(self._engine)
        try:
            self._insert(arrivals, cursor.writer, batch)
        except Exception:
            self._assembler.offer(arrivals, batch, certain=False)
            raise
        self._assembler.offer(arrivals, batch, certain=True)
        self.on_stored(arrivals)
