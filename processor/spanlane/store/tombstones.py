"""Which runs were erased. The list is held in memory, so that ingest needs no query to drop their spans."""

import threading
import time
from collections.abc import Collection

import pyarrow as pa

from spanlane.store.arrival import Arrival
from spanlane.store.engines.engine import Engine
from spanlane.store.records import Key, rows

ERASED = "spanlane_store.erased"


class Tombstones:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._ids: dict[str, set[str]] = {}
        self._loaded = 0
        self.gate = threading.RLock()
        """Held from filtering a batch to storing it, so that no run becomes erased in between."""
        self.fresh: list[tuple[float, set[Key]]] = []
        """What this process has learnt of, and when, until it has seen to their removal."""

    def __contains__(self, key: Key) -> bool:
        return key[1] in self._ids.get(key[0], ())

    def filter(self, arrival: Arrival) -> Arrival:
        """The arrival without the records of erased runs."""
        erased = self._ids.get(arrival.tenant)
        if not erased or erased.isdisjoint(arrival.trace_ids):
            return arrival
        return arrival.only([trace_id not in erased for trace_id in arrival.trace_ids])

    def add(self, keys: Collection[Key]) -> None:
        tenants, trace_ids = zip(*keys, strict=True)
        self._engine.insert(ERASED, pa.table({"tenant": tenants, "trace_id": trace_ids}))
        self._learn(set(keys))

    def load(self) -> None:
        """Learn of what was erased before the start, or by another process. The table only grows."""
        if self._engine.query(f"SELECT count() FROM {ERASED}")[0][0].as_py() != self._loaded:
            table = self._engine.query(f"SELECT tenant, trace_id FROM {ERASED}")
            self._learn({key for key in rows(table) if key not in self})
            self._loaded = table.num_rows

    def _learn(self, keys: set[Key]) -> None:
        with self.gate:
            for tenant, trace_id in keys:
                self._ids.setdefault(tenant, set()).add(trace_id)
            if keys:
                self.fresh.append((time.monotonic(), keys))
