"""A bounded queue that a background thread sends in batches."""

import threading
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

from opentelemetry import context

from spanlane_sdk._guard import guarded, log

T = TypeVar("T")

MAX_ITEMS, MAX_CHARACTERS = 10_000, 64_000_000
_BATCH_ITEMS, _BATCH_CHARACTERS = 512, 4_000_000


class BatchQueue(Generic[T]):
    """OpenTelemetry's batch processor polls when idle, counts no bytes, and can't bound the time of a flush."""

    def __init__(self, send: Callable[[list[T]], bool], linger: float) -> None:
        self._send, self._linger = guarded(send), linger
        self._queue: deque[tuple[T, int]] = deque()
        self._characters = self._accepted = self._settled = 0
        self._lost = self._overflowing = False
        # Reentrant, because the garbage collector may end a span at any point.
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        threading.Thread(target=self._work, name="spanlane-sdk", daemon=True).start()

    def put(self, item: T, characters: int = 0) -> None:
        with self._lock:
            if len(self._queue) < MAX_ITEMS and self._characters + characters <= MAX_CHARACTERS:
                self._queue.append((item, characters))
                self._characters += characters
                self._accepted += 1
                if len(self._queue) == 1:
                    self._changed.notify_all()
                return
            warned, self._overflowing, self._lost = self._overflowing, True, True
        if not warned:
            log.warning("spanlane is dropping telemetry: the server is down, or slower than the app")

    def flush(self, timeout: float) -> bool:
        """Tell whether all that was put since the last flush has been delivered."""
        with self._lock:
            target = self._accepted
            settled = self._changed.wait_for(lambda: self._settled >= target, timeout)
            lost, self._lost = self._lost, False
            return settled and not lost

    def _work(self) -> None:
        # An instrumented HTTP client would otherwise trace each export, without end.
        context.attach(context.set_value(context._SUPPRESS_INSTRUMENTATION_KEY, True))
        while True:
            self._deliver(self._take())

    def _take(self) -> list[T]:
        batch: list[T] = []
        with self._lock:
            self._changed.wait_for(lambda: self._queue)
            self._changed.wait_for(lambda: len(self._queue) >= _BATCH_ITEMS, self._linger)
            floor = self._characters - _BATCH_CHARACTERS
            while self._queue and len(batch) < _BATCH_ITEMS and self._characters > floor:
                item, characters = self._queue.popleft()
                self._characters -= characters
                batch.append(item)
            self._overflowing &= bool(self._queue)
        return batch

    def _deliver(self, batch: list[T]) -> None:
        delivered = self._send(batch)
        with self._lock:
            self._settled += len(batch)
            self._lost |= not delivered
            self._changed.notify_all()
