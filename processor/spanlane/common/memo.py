"""Caches for the hot path: a hit is one dict lookup, and their size is bounded whatever senders bring."""

from collections.abc import Callable
from typing import Generic, Protocol, TypeVar
from weakref import WeakValueDictionary

K = TypeVar("K")
V = TypeVar("V")

_ENTRY_BYTES = 200
_all: "WeakValueDictionary[int, Forgetful]" = WeakValueDictionary()


class Forgetful(Protocol):
    def forget(self) -> None: ...


def register(holder: Forgetful) -> None:
    """Have `forget_all` reach this for as long as it exists."""
    _all[id(holder)] = holder


class Cache(dict[K, V], Generic[K, V]):
    """Each time its entries' weight passes `budget`, they become `older`, and those before them go.

    So it holds up to twice the budget, and a stream of new keys doesn't push out the common ones.
    """

    def __init__(self, budget: int) -> None:
        self._budget, self._spent = budget, 0
        self.older: dict[K, V] = {}
        register(self)

    def keep(self, key: K, value: V, weight: int) -> None:
        if 8 * weight < self._budget:
            self._spent += weight + _ENTRY_BYTES
            if self._spent > self._budget:
                self.older, self._spent = self.copy(), weight
                self.clear()
            self[key] = value

    def forget(self) -> None:
        """Drop every entry. `clear` would leave the older ones."""
        self.clear()
        self.older = {}


class Memo(Cache[K, V]):
    """Computes missing values."""

    def __init__(self, compute: Callable[[K], V], weight: Callable[[K], int], budget: int = 1 << 20) -> None:
        super().__init__(budget)
        self._compute, self._weight = compute, weight

    def __missing__(self, key: K) -> V:
        value = self.older.get(key) or self._compute(key)
        self.keep(key, value, self._weight(key))
        return value


def forget_all() -> None:
    """Empty every cache. They hold text by its content, so an erasure can't pick out one run's."""
    for reference in _all.valuerefs():
        if (cache := reference()) is not None:
            cache.forget()
