"""The batching writer: requests that are in flight together share one durable insert."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager

from spanlane.common.jobs import Job
from spanlane.ingest.write_path import WritePath
from spanlane.store.arrival import Arrival
from spanlane.store.engines.engine import StoreError

_BATCH_BYTES = 8 << 20
_LINGER_SECONDS = 0.2
_PAUSE_AFTER_FAILURE_SECONDS = 0.05


class Writer:
    def __init__(self, path: WritePath) -> None:
        self._path = path
        self._changed = threading.Condition()
        self._queue: list[tuple[Arrival, Future[int]]] = []
        self._queued_bytes = self._expected = 0
        self._closing = False

    def jobs(self) -> list[Job]:
        """They must be stopped before the assembler's, which has to see the last batch."""
        return [Job("write records", self._write_next, every=0, interrupt=self._interrupt, finish=self._write_next)]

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
            self._queued_bytes += self._path.bytes_to_store(arrival)
            self._changed.notify()
        return stored

    def _interrupt(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify()

    def _take(self) -> list[tuple[Arrival, Future[int]]]:
        """Wait for a request, and then briefly for those that are still being decoded."""
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._closing)
            self._changed.wait_for(lambda: not self._expected or self._queued_bytes >= _BATCH_BYTES, _LINGER_SECONDS)
            taken, self._queue, self._queued_bytes = self._queue, [], 0
        return taken

    def _write_next(self) -> None:
        if not (taken := self._take()):
            return
        try:
            kept = self._path.write([arrival for arrival, _ in taken])
        except Exception as error:
            for _, stored in taken:
                stored.set_exception(_own_error(error))
            time.sleep(_PAUSE_AFTER_FAILURE_SECONDS)
        else:
            for (sent, stored), left in zip(taken, kept, strict=True):
                stored.set_result(len(sent.spans) - left)


def _own_error(shared: Exception) -> Exception:
    """Give each request of a failed batch its own exception.

    A shared one would collect the frames of them all. The receiver clears an error's frames, and that would close
    another request's coroutine while it was still answering.
    """
    error = StoreError(str(shared), shared.code) if isinstance(shared, StoreError) else RuntimeError(repr(shared))
    error.__context__ = shared
    return error
