"""Read runs as a caller may see them: of a trace that apps share, only what `sharing` gives it.

One run is assembled from its records on the spot, so it includes every acknowledged span.
"""

import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache
from typing import Any, TypeVar

from msgspec.structs import replace

from spanlane.normalize.record import NO_TRACE, Record
from spanlane.runs import assemble
from spanlane.runs.model import INCOMPLETE, PATIENCE_SECONDS, RUNNING, Assembled, Run
from spanlane.runs.prices import Prices
from spanlane.store import cursors, generations, records, run_rows, whole
from spanlane.store.engines.engine import Engine, Params
from spanlane.store.records import Key, Stored
from spanlane.store.run_rows import Apps, Place
from spanlane.store.schema import RECORDS
from spanlane.store.sharing import Trace

_WORTH_KEEPING = 1000
_MAX_KEPT = 150_000


T = TypeVar("T")


class _OnDemand(Sequence[T]):
    def __init__(self, load: Callable[[], Sequence[T]]) -> None:
        self._load = cache(load)

    def __getitem__(self, index: Any) -> Any:
        return self._load()[index]

    def __iter__(self) -> Iterator[T]:
        return iter(self._load())

    def __len__(self) -> int:
        return len(self._load())


class Reader:
    def __init__(self, engine: Engine, prices: Prices) -> None:
        self._engine, self._prices = engine, prices
        self._kept: dict[tuple[str, Apps], tuple[tuple[int, ...], Assembled, int]] = {}
        self._one_big_run = threading.Lock()

    def run(self, run_id: str, apps: Apps) -> Assembled | None:
        return self.latest(run_id, apps)[0]

    def as_of(self, run_id: str, apps: Apps, batch: int) -> Assembled:
        """From the records up to this batch. One that was sent again since may count as later."""
        return self._in_pieces(run_id, apps, self._state(run_id)[0], batch)[0]

    def latest(self, run_id: str, apps: Apps, limit: int = 0) -> tuple[Assembled | None, int]:
        """A run, and the last batch that brought it a record. Raises `TooMany` if its trace has `limit` records."""
        if run_id == NO_TRACE:
            return None, 0
        try:
            if (run_id, apps) in self._kept:
                raise records.TooMany
            found = records.read_spans(self._engine, [run_id], _WORTH_KEEPING)
            assembled, last_batch = self._assemble(run_id, apps, {key[0]: stored for key, stored in found.items()})
        except records.TooMany:
            assembled, last_batch = self._big_run(run_id, apps, limit)
        if not assembled.steps:
            return None, 0
        if assembled.run.status == RUNNING and cursors.now() - last_batch > PATIENCE_SECONDS * cursors.SECOND:
            return replace(assembled, run=replace(assembled.run, status=INCOMPLETE)), last_batch
        return assembled, last_batch

    def runs(self, filters: Params, apps: Apps, after: Place | None, limit: int) -> tuple[list[Run], Place | None]:
        """A page of runs, and where the next begins."""
        runs = run_rows.select(self._engine, filters, apps, after, limit + 1)
        last = runs[limit - 1] if len(runs) > limit else None
        return runs[:limit], (last.started_at // 1000, last.id) if last else None

    def records(self, run: Assembled, span_id: str) -> list[Record]:
        """Every span and log record of this run with this span id, whole, once each."""
        its, params = records.of_run(run)
        found = records.read(self._engine, f"{its} AND span_id = {{span:String}}", params | {"span": span_id})
        return list({record.fingerprint: record for _, record in found}.values())

    def forget(self, keys: Collection[Key]) -> None:
        ids = {run_id for _, run_id in keys}
        with self._one_big_run:
            self._kept = {key: kept for key, kept in self._kept.items() if key[0] not in ids}

    def _state(self, run_id: str) -> tuple[int, ...]:
        sql = f"SELECT count(), sum(fingerprint), max(batch) FROM {RECORDS} WHERE trace_id = {{run:String}}"
        return next(records.rows(self._engine.query(sql, {"run": run_id})))

    def _in_pieces(self, run_id: str, apps: Apps, count: int, through: int | None = None) -> tuple[Assembled, int]:
        parts: dict[str, Stored] = {}
        for tenant, piece in whole.summaries(self._engine, run_id, count, through):
            parts.setdefault(tenant, Stored()).extend(piece)
        return self._assemble(run_id, apps, parts)

    def _assemble(self, run_id: str, apps: Apps, found: dict[str, Stored]) -> tuple[Assembled, int]:
        trace = Trace(found)
        return trace.join(
            trace.seen_by(apps),
            lambda stored: assemble(run_id, "", stored.spans, self._prices, last_batch=stored.last_batch),
        )

    def _stored(self, run_id: str, apps: Apps, state: tuple[int, ...]) -> tuple[Assembled, int] | None:
        """Loading a big run's generation is many times quicker than assembling it, if that has all its records."""
        stored = generations.load(self._engine, run_id, apps, state[2])
        if stored is None:
            return None
        afresh, bare = cache(lambda: self._in_pieces(run_id, apps, state[0], state[2])[0]), replace(stored)
        stored.sources = _OnDemand(lambda: afresh().sources)
        stored.events = _OnDemand(lambda: generations.load_events(self._engine, bare, apps) or afresh().events)
        return stored, state[2]

    def _big_run(self, run_id: str, apps: Apps, limit: int) -> tuple[Assembled, int]:
        state = self._state(run_id)
        if 0 < limit <= state[0]:
            raise records.TooMany
        with self._one_big_run:
            kept = self._kept.pop((run_id, apps), None)
            if kept is None or kept[0] != state:
                kept = None
                while self._kept and state[0] + sum(each[0][0] for each in self._kept.values()) > _MAX_KEPT:
                    del self._kept[next(iter(self._kept))]
                kept = state, *(self._stored(run_id, apps, state) or self._in_pieces(run_id, apps, state[0]))
            self._kept[run_id, apps] = kept
            return kept[1], kept[2]
