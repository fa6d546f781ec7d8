"""The batches that this process has just stored, so that a target that keeps up needn't read them back."""

import threading
from collections.abc import Sequence

from spanlane.features.forward.sender import Item
from spanlane.store import batches
from spanlane.store.arrival import Arrival

_HELD_BYTES = 32 << 20
_WORTH_SENDING_BYTES = 8 << 20


class Recent:
    """It only saves work. A batch that is not here, or has another size in the store, is read from the store."""

    def __init__(self, logs: bool) -> None:
        self._logs = logs
        self._changed = threading.Condition()
        self._held: dict[int, tuple[int, list[Arrival]]] = {}
        """The size and the requests of each batch."""
        self._bytes = 0
        self._keeping, self._closing = True, False

    def keep(self, batch: int, arrivals: Sequence[Arrival]) -> None:
        sizes = [batches.size_of(arrival, self._logs) for arrival in arrivals]
        with self._changed:
            if self._keeping and 0 < (size := sum(sizes)) <= _HELD_BYTES - self._bytes:
                self._held[batch] = size, [arrival for arrival, its in zip(arrivals, sizes, strict=True) if its]
                self._bytes += size
                self._changed.notify()

    def has(self, batch: int, stored_size: int) -> bool:
        """A batch that has lost a record to erasure or retention is smaller in the store than here."""
        with self._changed:
            return batch in self._held and self._held[batch][0] == stored_size

    def records(self, numbers: Sequence[int]) -> list[Item]:
        """The records of these batches, in the order that the store would give."""
        with self._changed:
            arrivals = [arrival for batch in numbers for arrival in self._held[batch][1]]
        return batches.read_arrivals(arrivals, self._logs)

    def forget(self, through: int) -> None:
        with self._changed:
            for batch in [batch for batch in self._held if batch <= through]:
                self._bytes -= self._held.pop(batch)[0]

    def stop_keeping(self) -> None:
        """While the target fails, its backlog takes no memory."""
        with self._changed:
            self._held, self._bytes, self._keeping = {}, 0, False

    def gather(self, seconds: float) -> None:
        """Keep batches for this long, or until there are enough to send."""
        with self._changed:
            self._keeping = True
            self._changed.wait_for(lambda: self._closing or self._bytes >= _WORTH_SENDING_BYTES, seconds)

    def interrupt(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify()
