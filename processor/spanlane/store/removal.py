"""Take whole runs out of every table, and then off the disk. Retention and erasure both come through here."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from typing import NamedTuple

from spanlane.features.scores.table import SCORES, delete_loose_records
from spanlane.normalize.record import NO_TRACE
from spanlane.store.engines.engine import Engine
from spanlane.store.records import Key, rows
from spanlane.store.run_rows import IS_PART, JOINED
from spanlane.store.schema import CAPTURED, RECORDS, RUNS, SKILL_TESTS, SNAPSHOTS


class PerRun(NamedTuple):
    """A table with a `tenant` column, each of whose rows belongs to one run."""

    name: str
    run_id: str
    arrival: str
    """SQL for a row's age, as a batch number: microseconds since 1970."""


_RECORDS = PerRun(RECORDS, "trace_id", "batch")
_RUNS = PerRun(RUNS, "id", "toUnixTimestamp64Micro(received_at)")
SNAPSHOTS_OF_RUNS = PerRun(SNAPSHOTS, "run_id", "batch")
PER_RUN = [
    _RECORDS,
    _RUNS,
    PerRun(SCORES, "run_id", "batch"),
    SNAPSHOTS_OF_RUNS,
    PerRun(CAPTURED, "run_id", "batch"),
    PerRun(SKILL_TESTS, "run_id", "batch"),
]
"""Every table that holds anything of a run. Listing it here is all that it needs to be erased and to expire."""

_AT_ONCE = 10_000
_REST = 9
"""After rewriting files, wait this many times as long before doing so again."""


class Remover:
    def __init__(
        self, engine: Engine, deriving: threading.Lock, caches: list[Callable[[Collection[Key]], None]]
    ) -> None:
        self._engine, self._deriving, self.caches = engine, deriving, caches
        """Each drops what it keeps in memory of these runs. Nothing is being derived meanwhile."""
        # A delete waits for a rewrite, and must not hold up assembly, and so ingest, while it does.
        self._rewriting = threading.Lock()
        self.derive: Callable[[list[str]], object] = lambda trace_ids: None
        """Makes the rows of shared traces again, from the parts that stay."""
        self._masked = True
        self._rested_at = 0.0

    def remove(self, keys: set[Key]) -> None:
        """Remove runs that have tombstones. Runs that are gone already cost a look-up and no delete."""
        with self._deriving:
            pass  # Whoever was deriving may have begun before the tombstones.
        ids = sorted({trace_id for _, trace_id in keys})
        for first in range(0, len(ids), _AT_ONCE):
            delete_loose_records(self._engine, keys, ids[first : first + _AT_ONCE])
        staying = set[str]()
        for table in PER_RUN:
            for first in range(0, len(ids), _AT_ONCE):
                found = self._engine.query(
                    f"SELECT DISTINCT tenant, {table.run_id} FROM {table.name} "
                    f"WHERE {table.run_id} IN {{ids:Array(String)}}",
                    {"ids": ids[first : first + _AT_ONCE]},
                )
                present = set(rows(found))
                self._delete(table, keys & present)
                if table is _RECORDS:
                    staying.update(trace_id for _, trace_id in present - keys)
        self._masked = True  # By another process, perhaps, which may not live to rewrite them.
        with self._deriving:
            self._forget(keys)
        self.derive(sorted(staying))

    def remove_logs(self, logs: list[tuple[int, int]]) -> None:
        """Remove log records that have no trace id, each given as its start and its fingerprint."""
        for first in range(0, len(logs), _AT_ONCE):
            listed = ", ".join(f"({start:d}, {fingerprint:d})" for start, fingerprint in logs[first : first + _AT_ONCE])
            self._engine.execute(
                f"DELETE FROM {RECORDS} WHERE trace_id = '{NO_TRACE}' AND (start, fingerprint) IN [{listed}]"
            )
            self._masked = True

    def drop(self, table: PerRun, keys: set[Key]) -> None:
        """Remove what one table has of these runs, which otherwise stay."""
        ordered = sorted(keys)
        for first in range(0, len(ordered), _AT_ONCE):
            self._delete(table, ordered[first : first + _AT_ONCE])

    def expire(self, before: int) -> None:
        """Remove whole the runs whose last record arrived before this batch number."""
        old_records = f"SELECT DISTINCT tenant, trace_id FROM {RECORDS} WHERE batch < {before:d}"
        stale = f"SELECT tenant, trace_id FROM {RECORDS} GROUP BY tenant, trace_id HAVING max(batch) < {before:d}"
        # A span that arrives during the removal begins a new run, which the old, larger generation would hide.
        selects = {
            table: f"SELECT DISTINCT tenant, {table.run_id} FROM {table.name} WHERE {table.arrival} < {before:d} "
            f"AND (tenant, {table.run_id}) NOT IN ({old_records})"
            for table in PER_RUN
        } | {_RECORDS: stale}
        more = True
        while more:
            with self._rewriting, self._deriving:
                pages = {table: self._expire_page(table, select, before) for table, select in selects.items()}
            self.derive(sorted({run_id for tenant, run_id in pages[_RUNS] if tenant.startswith(JOINED)}))
            more = any(pages.values())
        with self._rewriting, self._deriving:
            self._expire_page(_RECORDS, f"{old_records} AND trace_id = '{NO_TRACE}'", before)

    def purge(self) -> None:
        """A delete only masks rows. Rewrite the parts that have such rows, without them."""
        began = time.monotonic()
        if not self._masked or began < self._rested_at:
            return
        self._masked = False
        try:
            masked = self._engine.query(
                "SELECT DISTINCT concat(database, '.', table) AS qualified FROM system.parts "
                "WHERE active AND has_lightweight_delete AND qualified IN {tables:Array(String)}",
                {"tables": [table.name for table in PER_RUN]},
            )
            for (name,) in rows(masked):
                with self._rewriting:
                    self._engine.execute(f"ALTER TABLE {name} APPLY DELETED MASK")
        except Exception:
            self._masked = True
            raise
        finally:
            self._rested_at = time.monotonic() + _REST * (time.monotonic() - began)

    def _expire_page(self, table: PerRun, select: str, before: int) -> set[Key]:
        keys = set(rows(self._engine.query(f"{select} LIMIT {_AT_ONCE}")))
        try:
            joined = self._delete(table, keys, f"{table.arrival} < {before:d}")
        finally:
            self._forget(keys)
        return keys | joined

    def _delete(self, table: PerRun, keys: Collection[Key], condition: str = "1") -> set[Key]:
        """By their ids: the embedded engine can't run a subquery in a DELETE. Says which joined rows went too."""
        joined = self._delete_shared(keys) if table is _RUNS and keys else set()
        tenants = defaultdict(list)
        for tenant, trace_id in keys:
            tenants[tenant].append(trace_id)
        for tenant, ids in tenants.items():
            self._engine.execute(
                f"DELETE FROM {table.name} WHERE {condition} "
                f"AND {table.run_id} IN splitByChar(',', {{ids:String}}) AND tenant = {{tenant:String}}",
                {"ids": ",".join(ids), "tenant": tenant},
            )
            self._masked = True
        return joined

    def _delete_shared(self, keys: Collection[Key]) -> set[Key]:
        """Joined rows hold some of each part, and all of a shared trace's rows count its records. So all must go."""
        sql = f"SELECT DISTINCT tenant, id FROM {RUNS} WHERE id IN {{ids:Array(String)}} AND NOT ({IS_PART})"
        joined = set(rows(self._engine.query(sql, {"ids": list({run_id for _, run_id in keys})})))
        if joined:
            ids = ",".join({run_id for _, run_id in joined})
            self._engine.execute(f"DELETE FROM {RUNS} WHERE id IN splitByChar(',', {{ids:String}})", {"ids": ids})
            self._masked = True
        return joined

    def _forget(self, keys: Collection[Key]) -> None:
        for forget in self.caches:
            forget(keys)
