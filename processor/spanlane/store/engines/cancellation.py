"""Stop a user's query from another thread."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from spanlane.store.engines.engine import StoreError

_QUERY_WAS_CANCELLED = 394


class Cancellation:
    def __init__(self) -> None:
        self._requested = False
        self._stop: Callable[[], None] | None = None
        self._lock = threading.Lock()

    def cancel(self) -> None:
        """Call this until the query has ended, since an engine can stop only a statement that it has begun."""
        with self._lock:
            self._requested = True
            if self._stop:
                self._stop()

    def check(self) -> None:
        if self._requested:
            raise StoreError("The query was cancelled", _QUERY_WAS_CANCELLED)

    @contextmanager
    def stopped_by(self, stop: Callable[[], None]) -> Iterator[None]:
        """Within this block, and never after it, `cancel` calls `stop`."""
        with self._lock:
            self.check()
            self._stop = stop
        try:
            yield
        finally:
            with self._lock:
                self._stop = None
