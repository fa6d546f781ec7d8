"""Derive runs from stored records: as they arrive, after a crash, or all over again."""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

from spanlane.common.listeners import Listeners
from spanlane.normalize.record import NO_TRACE
from spanlane.runs import assemble
from spanlane.runs.model import Assembled
from spanlane.runs.prices import Prices
from spanlane.runs.repairs.clock import AHEAD_SECONDS
from spanlane.store import cursors, records, refreshed_facts, run_rows
from spanlane.store.cursors import SECOND
from spanlane.store.engines.engine import Engine
from spanlane.store.records import Key, Stored
from spanlane.store.run_rows import JOINED, Generation
from spanlane.store.schema import RECORDS, RUNS
from spanlane.store.sharing import Trace, is_shared
from spanlane.store.tombstones import Tombstones

log = logging.getLogger(__name__)

_RECORDS_AT_ONCE = 20_000
_TRACES_AT_ONCE = 5000
_RECORDS_A_QUERY = 100_000
_ROW_BYTES = 64 << 20
"""The most for one run, and for one insert. The embedded engine needs several times as much to store or merge it."""
_SILENT = 10 * SECOND
"""After this long without moving its cursor, another process's work is taken up. Doing it twice is harmless."""
_GONE = 600 * SECOND


class Chunk(NamedTuple):
    trace_ids: list[str]
    records: int


def _weight(run: Assembled) -> int:
    """About the size of its row. A merge holds one column of many rows at once, so text may fill only half."""
    text = sum(len(event.data) for event in run.events) + sum(len(step.error or "") for step in run.steps)
    return text + max(text, 100 * (len(run.steps) + len(run.agent_runs)) + 60 * len(run.events))


class Deriver:
    def __init__(self, engine: Engine, prices: Prices, tombstones: Tombstones) -> None:
        self._engine, self._prices, self.tombstones = engine, prices, tombstones
        self.lock = threading.Lock()
        """Held from reading a run's records to writing its row, so that a removal can't fall in between."""
        self._swept: dict[int, int] = {}
        self.runs_stored = Listeners[[]]()

    def store(self, traces: dict[Key, Stored], earlier_times: dict[tuple[str, int], int] | None = None) -> None:
        """Every tenant's part of a trace must be among these.

        A run whose id and count of records are in `earlier_times` keeps that time of assembly.
        """
        by_id: defaultdict[str, dict[str, Stored]] = defaultdict(dict)
        for (tenant, trace_id), stored in traces.items():
            if (tenant, trace_id) not in self.tombstones:
                by_id[trace_id][tenant] = stored
        # The facts go first, because a row of today's version says that nothing of its run is left to refresh.
        kept = (stored for parts in by_id.values() for stored in parts.values())
        refreshed_facts.insert(self._engine, [remade for stored in kept for remade in stored.remade])
        if generations := self._insert_all_but_last_batch(by_id, earlier_times):
            self._insert(generations)
            self.runs_stored.notify()

    def _insert_all_but_last_batch(
        self, by_id: dict[str, dict[str, Stored]], earlier_times: dict[tuple[str, int], int] | None
    ) -> list[Generation]:
        generations, total = list[Generation](), 0
        for trace_id, parts in by_id.items():
            try:
                its_rows = self._shared(trace_id, parts) if is_shared(parts) else [self._alone(trace_id, parts)]
            except Exception:
                # Its spans are safe, and one run must not hold up all the others.
                log.exception("Could not assemble run %s", trace_id)
                continue
            for generation in its_rows:
                if earlier_times:
                    generation.assembled_at = earlier_times.get((trace_id, generation.record_count))
                weight = _weight(generation.assembled)
                if generations and total + weight > _ROW_BYTES:
                    self._insert(generations)
                    generations, total = [], 0
                total += weight
                generations.append(generation)
        return generations

    def _alone(self, trace_id: str, parts: dict[str, Stored]) -> Generation:
        [(tenant, stored)] = parts.items()
        assembled = self._fitting(trace_id, tenant, stored)
        assembled.tenants, assembled.services = [tenant], [] if tenant else [assembled.run.app]
        return Generation(tenant, assembled, stored.last_batch, assembled.record_count)

    def _shared(self, trace_id: str, parts: dict[str, Stored]) -> list[Generation]:
        """A row for each tenant's part, one for the whole, and one for each audience that sees less."""
        trace = Trace(parts)
        join = cache(lambda pieces: trace.join(pieces, partial(self._fitting, trace_id, "")))
        own = {tenant: trace.of_tenant(tenant) for tenant in parts}
        count = sum(join(pieces)[0].record_count for pieces in own.values())
        found = [
            Generation(tenant, *join(pieces), count, len(parts) == 1, trace.apps(pieces))
            for tenant, pieces in own.items()
        ]
        everything = trace.seen_by(None)
        apps = trace.apps(everything)
        if len(parts) > 1:
            found.append(Generation(JOINED, *join(everything), count, True, apps))
        for n, audience in enumerate(trace.audiences(count)):
            seen = trace.seen_by(frozenset(audience.having))
            found.append(Generation(f"{JOINED}{n}", *join(seen), count, False, apps, audience))
        return found

    def _insert(self, generations: list[Generation]) -> None:
        """The list is emptied, so that a huge run's steps and events are freed before the engine takes its row."""
        shared = {each.assembled.run.id: each for each in generations if each.trace_apps}
        written = {(each.assembled.run.id, each.tenant) for each in generations}
        blanks = [each for each in self._blanks(shared) if (each.assembled.run.id, each.tenant) not in written]
        table = run_rows.to_table(blanks + generations)
        generations.clear()
        self._engine.insert(RUNS, table)
        # Another process may have stored a different generation meanwhile. The later of the two sees both.
        if self._engine.peers.possible and (blanks := self._blanks(shared)):
            self._engine.insert(RUNS, run_rows.to_table(blanks))

    def _blanks(self, shared: dict[str, Generation]) -> list[Generation]:
        """Empty rows, to replace the joined rows that these traces no longer have."""
        if not shared:
            return []
        counts = {run_id: each.record_count for run_id, each in shared.items()}
        return [
            Generation(tenant, assemble(run_id, "", [], self._prices), shared[run_id].last_batch, count, whole=False)
            for run_id, tenant, count in run_rows.outdated(self._engine, counts)
        ]

    def _fitting(self, trace_id: str, tenant: str, stored: Stored) -> Assembled:
        """A row that the store can't take would be tried for ever, so a run that heavy keeps only its first spans."""
        assembled = assemble(trace_id, tenant, stored.spans, self._prices, last_batch=stored.last_batch)
        while (weight := _weight(assembled)) > _ROW_BYTES and len(assembled.steps) > 1:
            limit = max(1, int(0.9 * len(assembled.steps) * _ROW_BYTES / weight))
            assembled = assemble(trace_id, tenant, stored.spans, self._prices, limit, last_batch=stored.last_batch)
        return assembled

    def chunks(self, trace_ids: list[str], most_records: int = _RECORDS_AT_ONCE) -> Iterator[Chunk]:
        """These traces in groups that fit in memory."""
        for first in range(0, len(trace_ids), _TRACES_AT_ONCE):
            sizes = self._engine.query(
                f"SELECT trace_id, count() FROM {RECORDS} WHERE trace_id IN {{ids:Array(String)}} "
                "GROUP BY trace_id ORDER BY trace_id",
                {"ids": trace_ids[first : first + _TRACES_AT_ONCE]},
            )
            chunk, total = list[str](), 0
            for trace_id, count in records.rows(sizes):
                if chunk and total + count > most_records:
                    yield Chunk(chunk, total)
                    chunk, total = [], 0
                chunk.append(trace_id)
                total += count
            if chunk:
                yield Chunk(chunk, total)

    def read(self, chunk: Chunk) -> dict[Key, Stored]:
        return records.read_traces(self._engine, chunk.trace_ids, chunk.records, _RECORDS_A_QUERY)

    def refresh(self, trace_ids: list[str]) -> int:
        count = 0
        for chunk in self.chunks(sorted(trace_ids)):
            with self.lock:
                traces = self.read(chunk)
                self.store(traces)
            count += len(traces)
        return count

    def recover(self, own_writer: int) -> None:
        """Assemble what other writers stored and have not assembled."""
        peers = self._engine.peers
        for cursor in cursors.unfinished(self._engine):
            began = cursors.now()
            if cursor.writer == own_writer or not peers.has_stopped(began - cursor.seen, _SILENT):
                continue
            gone = peers.has_stopped(began - cursor.lease, _GONE)
            if not gone:
                cursor.assembled = max(cursor.assembled, self._swept.get(cursor.writer, 0))
            found = cursors.traces_after(self._engine, cursor)
            self.refresh([trace_id for trace_id, _ in found])
            self._swept[cursor.writer] = max((batch for _, batch in found), default=cursor.assembled)
            if gone:
                cursor.assembled = cursor.lease
                cursor.save(self._engine)
                del self._swept[cursor.writer]

    def mend_format_1(self) -> None:
        """Derive again the few runs that format 1 stored wrongly: shared, dated ahead, or with a partial skill cost."""
        found = self._engine.query(
            f"SELECT DISTINCT id FROM {RUNS} FINAL WHERE started_at > received_at + {AHEAD_SECONDS} "
            "OR generation = 0 OR (has(`skill_calls.unpriced_calls`, NULL) AND unpriced_calls > 0)"
        )
        self.refresh(found[0].to_pylist())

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
                return int(self._engine.query("SELECT count() FROM spanlane.all_runs")[0][0].as_py())
            trace_ids = page[0].to_pylist()
            self.refresh(trace_ids)
            after = trace_ids[-1]
