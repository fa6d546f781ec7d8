"""Keep what was costly to make of a run, for as long as the run's records stay the same."""

import threading
from collections.abc import Callable, Collection, Hashable
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")


class _Entry(NamedTuple, Generic[T]):
    version: Hashable
    weight: int
    value: T


class RunCache(Generic[T]):
    """The least recently used values go when their weights pass the budget. The newest stays whatever it weighs.

    Values are made one at a time, which bounds memory and lets callers that want the same one share the work.
    """

    def __init__(self, budget: int) -> None:
        self._budget = budget
        self._entries: dict[tuple[str, Hashable], _Entry[T]] = {}
        self._lock = threading.Lock()

    def __contains__(self, key: tuple[str, Hashable]) -> bool:
        return key in self._entries

    def __len__(self) -> int:
        return len(self._entries)

    def get(self, key: tuple[str, Hashable], version: Hashable, weight: int, make: Callable[[], T]) -> T:
        """The value of this version, made now if need be. A key begins with the run's id."""
        with self._lock:
            entry = self._entries.pop(key, None)
            if entry is None or entry.version != version:
                del entry  # Its memory is freed before the new value is made.
                while self._entries and weight + sum(each.weight for each in self._entries.values()) > self._budget:
                    del self._entries[next(iter(self._entries))]
                entry = _Entry(version, weight, make())
            self._entries[key] = entry
            return entry.value

    def forget(self, run_ids: Collection[str]) -> None:
        with self._lock:
            self._entries = {key: entry for key, entry in self._entries.items() if key[0] not in run_ids}
