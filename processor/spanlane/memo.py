"""A cache for the hot path: a hit is one dict lookup, and its size is bounded whatever senders bring."""

from collections.abc import Callable
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Memo(dict[K, V], Generic[K, V]):
    """Computes missing values, and starts afresh once the keys' total `weight` passes `budget`."""

    def __init__(self, compute: Callable[[K], V], weight: Callable[[K], int], budget: int = 1 << 20) -> None:
        self._compute, self._weight, self._budget, self._spent = compute, weight, budget, 0

    def __missing__(self, key: K) -> V:
        value = self._compute(key)
        self._spent += self._weight(key) + 64
        if self._spent > self._budget:
            self.clear()
            self._spent = 0
        else:
            self[key] = value
        return value
