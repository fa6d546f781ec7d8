"""Which runs were erased. The list is held in memory, so that ingest needs no query to drop their spans."""

import threading
import time
from collections.abc import Collection
from dataclasses import replace

import pyarrow as pa

from spanlane.store.arrival import Arrival
from spanlane.store.engines.engine import Engine
from spanlane.store.records import Key, rows
from spanlane.store.run_rows import JOINED

ERASED = "spanlane_store.erased"

_COLUMNS = "tenant", "trace_id", "spares_others"


class Tombstones:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._ids: dict[str, set[str]] = {}
        self._sparing: set[str] = set()
        self._loaded = 0
        self.gate = threading.RLock()
        """Held from filtering a batch to storing it, so that no run becomes erased in between."""
        self.fresh: list[tuple[float, set[Key]]] = []
        """What this process has learnt of, and when, until it has seen to their removal."""

    def __contains__(self, key: Key) -> bool:
        return key[1] in self._ids.get(key[0], ())

    def spares_others(self, key: Key) -> bool:
        """Whether records that come under this key are still kept, if their service has no tombstone of its own."""
        return not key[0] and key[1] in self._sparing

    def filter(self, arrival: Arrival) -> list[Arrival]:
        """The arrival without the records of erased runs, and then those that are spared, under their own services."""
        erased = self._ids.get(arrival.tenant)
        if not erased or erased.isdisjoint(arrival.trace_ids):
            return [arrival]
        services = [
            span.facts.service if self.spares_others((arrival.tenant, trace_id)) else ""
            for trace_id, span in zip(arrival.trace_ids, arrival.spans, strict=True)
        ]
        kept = [arrival.only([trace_id not in erased for trace_id in arrival.trace_ids])]
        for service in sorted(each for each in set(services) if each and not each.startswith(JOINED)):
            kept += self.filter(replace(arrival.only([each == service for each in services]), tenant=service))
        return kept

    def add(self, keys: Collection[Key], sparing: Collection[str] = ()) -> None:
        """In the traces in `sparing`, a tombstone for what came with no tenant spares other services' later records."""
        added = [(tenant, trace_id, not tenant and trace_id in sparing) for tenant, trace_id in keys]
        self._engine.insert(ERASED, pa.table(dict(zip(_COLUMNS, zip(*added, strict=True), strict=True))))
        self._learn(added)

    def load(self) -> None:
        """Learn of what was erased before the start, or by another process. The table only grows."""
        if self._engine.query(f"SELECT count() FROM {ERASED}")[0][0].as_py() != self._loaded:
            table = self._engine.query(f"SELECT {', '.join(_COLUMNS)} FROM {ERASED}")
            self._learn([row for row in rows(table) if self._is_news(*row)])
            self._loaded = table.num_rows

    def _is_news(self, tenant: str, trace_id: str, spares_others: bool) -> bool:
        return (tenant, trace_id) not in self or (self.spares_others((tenant, trace_id)) and not spares_others)

    def _learn(self, tombstones: list[tuple[str, str, bool]]) -> None:
        """Of two for the same run, in either order, the one that spares nobody holds."""
        with self.gate:
            for tenant, trace_id, spares_others in tombstones:
                if spares_others and (tenant, trace_id) not in self:
                    self._sparing.add(trace_id)
                elif not spares_others and not tenant:
                    self._sparing.discard(trace_id)
                self._ids.setdefault(tenant, set()).add(trace_id)
            if tombstones:
                self.fresh.append((time.monotonic(), {(tenant, trace_id) for tenant, trace_id, _ in tombstones}))
