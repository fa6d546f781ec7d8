"""A mapping that reports when one agent reads what another wrote."""

from collections.abc import Iterator, MutableMapping
from typing import Generic, TypeVar
from weakref import WeakSet

from spanlane_sdk._scope import Scope, current
from spanlane_sdk._stated import data_sharing
from spanlane_sdk._values import label

K = TypeVar("K")
V = TypeVar("V")

_MAX_WRITERS = 100_000


class SharedCache(MutableMapping[K, V], Generic[K, V]):
    """Wraps `mapping`, or a new dict. Each write is reported once for each agent's turn that reads it."""

    def __init__(self, mapping: MutableMapping[K, V] | None = None) -> None:
        self._mapping: MutableMapping[K, V] = {} if mapping is None else mapping
        self._writers: dict[K, tuple[str, WeakSet[Scope]]] = {}

    def __getitem__(self, key: K) -> V:
        value = self._mapping[key]
        reader, written = _turn(), self._writers.get(key)
        if reader and written and written[0] != reader._agent and reader not in written[1]:
            written[1].add(reader)
            data_sharing(written[0], label(key), value)
        return value

    def __setitem__(self, key: K, value: V) -> None:
        self._mapping[key] = value
        self._writers.pop(key, None)
        if writer := current()._agent:
            self._writers[key] = writer, WeakSet()
            # The wrapped mapping may evict keys without telling us.
            if len(self._writers) > _MAX_WRITERS:
                self._writers = dict(list(self._writers.copy().items())[_MAX_WRITERS // 2 :])

    def __delitem__(self, key: K) -> None:
        del self._mapping[key]
        self._writers.pop(key, None)

    def __contains__(self, key: object) -> bool:
        return key in self._mapping

    def __iter__(self) -> Iterator[K]:
        return iter(self._mapping)

    def __len__(self) -> int:
        return len(self._mapping)

    def __repr__(self) -> str:
        return f"SharedCache({self._mapping!r})"

    def clear(self) -> None:
        self._mapping.clear()
        self._writers.clear()


def _turn() -> Scope | None:
    scope: Scope | None = current()
    while scope and scope._kind != "agent":
        scope = scope._parent
    return scope
