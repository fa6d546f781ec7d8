"""Derive runs from stored records: as they arrive, after a crash, or all over again."""

import logging
import threading
from collections.abc import Callable, Iterator

from spanlane.normalize.record import NO_TRACE
from spanlane.runs import assemble
from spanlane.runs.prices import Prices
from spanlane.store import cursors, records, run_rows
from spanlane.store.cursors import SECOND
from spanlane.store.engine import Engine
from spanlane.store.records import Key, Stored
from spanlane.store.run_rows import Generation
from spanlane.store.schema import RECORDS
from spanlane.store.tombstones import Tombstones

log = logging.getLogger(__name__)

_RECORDS_AT_ONCE = 20_000
_TRACES_AT_ONCE = 5000
_SILENT = 10 * SECOND
"""After this long without moving its cursor, another process's work is taken up. Doing it twice is harmless."""
_GONE = 600 * SECOND


class Deriver:
    def __init__(self, engine: Engine, prices: Prices, tombstones: Tombstones) -> None:
        self._engine, self._prices, self.tombstones = engine, prices, tombstones
        self.lock = threading.Lock()
        """Held from reading a run's records to writing its row, so that a removal can't fall in between."""
        self._swept: dict[int, int] = {}
        self.on_stored: Callable[[], None] = lambda: None

    def store(self, traces: dict[Key, Stored]) -> None:
        generations = []
        for (tenant, trace_id), stored in traces.items():
            if (tenant, trace_id) in self.tombstones:
                continue
            try:
                assembled = assemble(trace_id, tenant, stored.spans, self._prices)
            except Exception:
                # Its spans are safe, and one run must not hold up all the others.
                log.exception("Could not assemble run %s", trace_id)
                continue
            generations.append(Generation(tenant, assembled, stored.last_batch))
        if generations:
            run_rows.insert(self._engine, generations)
            self.on_stored()

    def chunks(self, trace_ids: list[str]) -> Iterator[list[str]]:
        """These traces in groups that fit in memory."""
        for first in range(0, len(trace_ids), _TRACES_AT_ONCE):
            sizes = self._engine.query(
                f"SELECT trace_id, count() FROM {RECORDS} WHERE trace_id IN {{ids:Array(String)}} "
                "GROUP BY trace_id ORDER BY trace_id",
                {"ids": trace_ids[first : first + _TRACES_AT_ONCE]},
            )
            chunk, total = list[str](), 0
            for trace_id, count in records.rows(sizes):
                if chunk and total + count > _RECORDS_AT_ONCE:
                    yield chunk
                    chunk, total = [], 0
                chunk.append(trace_id)
                total += count
            if chunk:
                yield chunk

    def refresh(self, trace_ids: list[str]) -> int:
        count = 0
        for ids in self.chunks(sorted(trace_ids)):
            with self.lock:
                traces = records.read_spans(self._engine, ids)
                self.store(traces)
            count += len(traces)
        return count

    def recover(self, own_writer: int) -> None:
        """Assemble what other writers stored and have not assembled."""
        alone = self._engine.exclusive
        for cursor in cursors.unfinished(self._engine):
            began = cursors.now()
            if cursor.writer == own_writer or not (alone or began - cursor.seen > _SILENT):
                continue
            gone = alone or began - cursor.lease > _GONE
            if not gone:
                cursor.assembled = max(cursor.assembled, self._swept.get(cursor.writer, 0))
            found = cursors.traces_after(self._engine, cursor)
            self.refresh([trace_id for trace_id, _ in found])
            self._swept[cursor.writer] = max((batch for _, batch in found), default=cursor.assembled)
            if gone:
                cursor.assembled = cursor.lease
                cursor.save(self._engine)
                del self._swept[cursor.writer]

    def rebuild(self) -> int:
        """Derive every run again, with today's normalizer and prices, and say how many there are."""
        after = NO_TRACE
        while True:
            page = self._engine.query(
                f"SELECT DISTINCT trace_id FROM {RECORDS} WHERE trace_id > {{after:String}} "
                "ORDER BY trace_id LIMIT 100000",
                {"after": after},
            )
            if not page.num_rows:
                return int(self._engine.query("SELECT count() FROM spanlane.runs")[0][0].as_py())
            trace_ids = page[0].to_pylist()
            self.refresh(trace_ids)
            after = trace_ids[-1]
