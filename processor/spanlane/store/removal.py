"""Take whole runs out of every table, and then off the disk. Retention and erasure both come through here."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext

from spanlane.common.jobs import Job
from spanlane.normalize.record import NO_TRACE
from spanlane.store import cursors, piece_upkeep
from spanlane.store.engines.engine import Engine
from spanlane.store.piece_writer import PieceWriter
from spanlane.store.records import Key, rows
from spanlane.store.run_rows import IS_PART, JOINED
from spanlane.store.schema import RECORDS, RUNS
from spanlane.store.tables import PIECES_TABLE, RECORDS_TABLE, RUNS_TABLE, RunTable, Table

_AT_ONCE = 10_000
_PURGE_SECONDS = 2
_REST = 9
"""After rewriting files, wait this many times as long before doing so again."""


class Remover:
    def __init__(
        self,
        engine: Engine,
        tables: Sequence[Table],
        deriving: threading.Lock,
        caches: Sequence[Callable[[Collection[Key]], None]] = (),
        derive: Callable[[list[str]], object] = lambda trace_ids: None,
        pieces: PieceWriter | None = None,
    ) -> None:
        """Each of `caches` drops what it holds in memory of some runs, and is called while `deriving` is held.

        `derive` makes the rows of shared traces again, from the parts that stay. `pieces` is needed if spans may
        arrive meanwhile.
        """
        self._engine, self._deriving, self._caches, self._derive = engine, deriving, caches, derive
        self._pieces = pieces or PieceWriter(engine)
        self._tables = [table for table in tables if isinstance(table, RunTable)]
        # A delete waits for a rewrite, and must not hold up assembly, and so ingest, while it does.
        self._rewriting = threading.Lock()
        self._masked = True
        self._rested_at = 0.0

    def jobs(self, retention_days: float | None) -> list[Job]:
        purge = Job("take deleted rows off the disk", self.purge, every=_PURGE_SECONDS)
        if not retention_days:
            return [purge]
        kept_seconds = retention_days * 86400

        def expire() -> None:
            self.expire(max(0, cursors.now() - int(kept_seconds * cursors.SECOND)))

        return [purge, Job("expire runs", expire, every=min(max(kept_seconds / 10, 1), 3600))]

    def remove(self, keys: set[Key]) -> None:
        """Remove runs that have tombstones. Runs that are gone already cost a look-up and no delete."""
        with self._deriving:
            pass  # Whoever was deriving may have begun before the tombstones.
        ids = sorted({trace_id for _, trace_id in keys})
        for erase_linked in [table.erase_linked for table in self._tables if table.erase_linked]:
            for first in range(0, len(ids), _AT_ONCE):
                erase_linked(self._engine, keys, ids[first : first + _AT_ONCE])
        staying = set[str]()
        for table in self._tables:
            # Retention may be storing pieces again for records that it read before they were deleted here.
            with self._pieces.withholding(keys) if table is PIECES_TABLE else nullcontext():
                for first in range(0, len(ids), _AT_ONCE):
                    present = self._present(table, ids[first : first + _AT_ONCE])
                    staying.update(run_id for _, run_id in self._delete(table, keys & present))
                    if table is RECORDS_TABLE:
                        staying.update(trace_id for _, trace_id in present - keys)
        # Another process may have masked these rows, and may not live to rewrite them.
        self._masked = True
        with self._deriving:
            self._forget(keys)
        self._derive(sorted(staying))

    def remove_logs(self, logs: list[tuple[int, int]]) -> None:
        """Remove log records that have no trace id, each given as its start and its fingerprint."""
        for first in range(0, len(logs), _AT_ONCE):
            listed = ", ".join(f"({start:d}, {fingerprint:d})" for start, fingerprint in logs[first : first + _AT_ONCE])
            self._engine.execute(
                f"DELETE FROM {RECORDS} WHERE trace_id = '{NO_TRACE}' AND (start, fingerprint) IN [{listed}]"
            )
            self._masked = True

    def remove_leftovers(self, before: int) -> None:
        """Remove what was stored ahead of records that never followed. Every batch before this number has ended."""
        suspects = sorted(piece_upkeep.runs_with_unused(self._engine))
        for first in range(0, len(suspects), _AT_ONCE):
            self._remove_unused_pieces(set(suspects[first : first + _AT_ONCE]))
        for table in [table for table in self._tables if table.precedes_records]:
            old, column = f"{table.arrival} < {before:d}", table.run_id
            recorded = f"SELECT tenant, trace_id FROM {RECORDS} WHERE trace_id IN (SELECT {column} FROM {table.name})"
            select = f"SELECT DISTINCT tenant, {column} FROM {table.name} WHERE {old} "
            while keys := self._page(f"{select} AND (tenant, {column}) NOT IN ({recorded})"):
                self._delete(table, keys, old)

    def drop(self, table: RunTable, keys: set[Key]) -> None:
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
            for table in self._tables
        } | {RECORDS_TABLE: stale}
        of_pieces, more = selects.pop(PIECES_TABLE), True
        while more:
            with self._rewriting, self._deriving:
                pages = {table: self._expire_page(table, select, before) for table, select in selects.items()}
            with self._rewriting:
                pages[PIECES_TABLE] = self._expire_pieces(of_pieces, before)
            self._derive(sorted({run_id for tenant, run_id in pages[RUNS_TABLE] if tenant.startswith(JOINED)}))
            more = any(pages.values())
        with self._rewriting, self._deriving:
            self._expire_page(RECORDS_TABLE, f"{old_records} AND trace_id = '{NO_TRACE}'", before)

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
                {"tables": [table.name for table in self._tables]},
            )
            for (name,) in rows(masked):
                with self._rewriting:
                    self._engine.execute(f"ALTER TABLE {name} APPLY DELETED MASK")
        except Exception:
            self._masked = True
            raise
        finally:
            self._rested_at = time.monotonic() + _REST * (time.monotonic() - began)

    def _present(self, table: RunTable, ids: list[str]) -> set[Key]:
        sql = f"SELECT DISTINCT tenant, {table.run_id} FROM {table.name} WHERE {table.run_id} IN {{ids:Array(String)}}"
        return set(rows(self._engine.query(sql, {"ids": ids})))

    def _page(self, select: str) -> set[Key]:
        return set(rows(self._engine.query(f"{select} LIMIT {_AT_ONCE}")))

    def _remove_unused_pieces(self, keys: set[Key]) -> None:
        """Only while the runs are withheld is it certain that no record is on its way to use a piece."""
        with self._pieces.withholding(keys):
            while places := piece_upkeep.unused(self._engine, keys, _AT_ONCE):
                self._delete(PIECES_TABLE, keys, f"{piece_upkeep.PLACE} IN {places}")

    def _expire_pieces(self, select: str, before: int) -> set[Key]:
        if keys := self._page(select):
            with self._pieces.withholding(keys):
                # A record that came late, or came again, may use pieces that are older than it is.
                piece_upkeep.renew_used(self._engine, sorted({run_id for _, run_id in keys}), before)
                self._delete(PIECES_TABLE, keys, f"batch < {before:d}")
        return keys

    def _expire_page(self, table: RunTable, select: str, before: int) -> set[Key]:
        keys = self._page(select)
        try:
            joined = self._delete(table, keys, f"{table.arrival} < {before:d}")
        finally:
            self._forget(keys)
        return keys | joined

    def _delete(self, table: RunTable, keys: Collection[Key], condition: str = "1") -> set[Key]:
        """Delete by id, as the embedded engine can't run a subquery in a DELETE. Returns the joined rows that went."""
        joined = self._delete_shared(keys) if table is RUNS_TABLE and keys else set()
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
        for forget in self._caches:
            forget(keys)
