"""The one way to load a run, as a caller may see it. Of a shared trace, that is only what `sharing` gives it.

A run includes every acknowledged span. A small one is assembled from its records on the spot. A big one comes from the
cache, or else from its stored row, or else from its records, whichever is the first to be up to date.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache
from typing import Any, TypeVar

from msgspec.structs import replace

from spanlane.normalize.record import NO_TRACE, Record
from spanlane.runs import assemble
from spanlane.runs.model import INCOMPLETE, PATIENCE_SECONDS, RUNNING, Assembled, Event, Run
from spanlane.runs.prices import Prices
from spanlane.store import cursors, records, run_lists, run_records, stored_runs
from spanlane.store.engines.engine import Engine, Params
from spanlane.store.records import Key, Stored
from spanlane.store.run_cache import RunCache
from spanlane.store.run_filters import Apps, Place
from spanlane.store.run_records import SLICE_RECORDS, TraceState
from spanlane.store.sharing import Trace
from spanlane.store.step_sources import StepSources
from spanlane.store.stored_runs import Head

_RUNS_AT_ONCE = 50
_BIG_RUN_RECORDS = 1000
_KEPT_RECORDS = 150_000
_KEPT_DERIVED = 4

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
        self._kept: RunCache[tuple[Assembled, int]] = RunCache(_KEPT_RECORDS)
        self._derived: RunCache[Any] = RunCache(_KEPT_DERIVED)

    def run(self, run_id: str, apps: Apps) -> Assembled | None:
        return self.latest(run_id, apps)[0]

    def several(self, run_ids: list[str], apps: Apps) -> Iterator[Assembled]:
        """Those of these runs that have steps, as their records stand. Small ones share a query."""
        for start in range(0, len(run_ids), _RUNS_AT_ONCE):
            some = run_ids[start : start + _RUNS_AT_ONCE]
            try:
                found = records.read_spans(self._engine, some, _BIG_RUN_RECORDS)
            except records.TooMany:
                yield from filter(None, (self.run(run_id, apps) for run_id in some))
                continue
            for run_id in some:
                run, _ = self._assemble(run_id, apps, {key: part for key, part in found.items() if key[1] == run_id})
                if run.steps:
                    yield run

    def as_of(self, run_id: str, apps: Apps, batch: int) -> Assembled:
        """Assemble a run from the records up to this batch. A record that was sent again since may count as later."""
        return self._from_records(run_id, apps, run_records.state(self._engine, run_id).records, batch)[0]

    def latest(self, run_id: str, apps: Apps, limit: int = 0) -> tuple[Assembled | None, int]:
        """A run, and the last batch that brought it a record. Raises `TooMany` if its trace has `limit` records."""
        if run_id == NO_TRACE:
            return None, 0
        try:
            if (run_id, apps) in self._kept:
                raise records.TooMany
            found = records.read_spans(self._engine, [run_id], _BIG_RUN_RECORDS)
            assembled, last_batch = self._assemble(run_id, apps, found)
        except records.TooMany:
            assembled, last_batch = self._big_run(run_id, apps, limit)
        if not assembled.steps:
            return None, 0
        if assembled.run.status == RUNNING and cursors.now() - last_batch > PATIENCE_SECONDS * cursors.SECOND:
            return replace(assembled, run=replace(assembled.run, status=INCOMPLETE)), last_batch
        return assembled, last_batch

    def runs(self, filters: Params, apps: Apps, after: Place | None, limit: int) -> tuple[list[Run], Place | None]:
        """A page of runs, and where the next begins."""
        runs = run_lists.select(self._engine, filters, apps, after, limit + 1)
        last = runs[limit - 1] if len(runs) > limit else None
        return runs[:limit], (last.started_at // 1000, last.id) if last else None

    def records(self, run: Assembled, span_id: str) -> list[Record]:
        """Every span and log record of this run with this span id, whole, once each."""
        return self.records_of_spans(run, [span_id]).get(span_id, [])

    def records_of_spans(self, run: Assembled, span_ids: Iterable[str]) -> dict[str, list[Record]]:
        """The same for several span ids. They share a query, and text that they repeat is read once."""
        found: dict[str, dict[int, Record]] = {}
        for record in run_records.of_spans(self._engine, run, sorted(set(span_ids))):
            found.setdefault(record.span_id, {})[record.fingerprint] = record
        return {span_id: list(each.values()) for span_id, each in found.items()}

    def derived(self, run: Assembled, name: str, checksum: int, make: Callable[[], T]) -> T:
        """Keep something that is costly to work out from a run's content, until the content's checksum changes."""
        key = run.run.id, (name, *run.tenants, *run.services)
        value: T = self._derived.get(key, (run.record_count, checksum), 1, make)
        return value

    def head(self, run_id: str, apps: Apps) -> Head | None:
        """Name a run's latest stored generation, for a caller that follows a run which is too big to assemble."""
        return stored_runs.head(self._engine, run_id, apps)

    def at_head(self, run_id: str, apps: Apps, head: Head, with_events: bool) -> tuple[Run, Iterable[Event]] | None:
        """Load that generation, without its steps. Raises `Replaced` if a later one has taken its place."""
        return stored_runs.load_without_steps(self._engine, run_id, apps, head, with_events)

    def forget(self, keys: Collection[Key]) -> None:
        run_ids = {run_id for _, run_id in keys}
        self._kept.forget(run_ids)
        self._derived.forget(run_ids)

    def _from_records(self, run_id: str, apps: Apps, count: int, through: int | None = None) -> tuple[Assembled, int]:
        return self._assemble(run_id, apps, records.read_traces(self._engine, [run_id], count, SLICE_RECORDS, through))

    def _assemble(self, run_id: str, apps: Apps, found: dict[Key, Stored]) -> tuple[Assembled, int]:
        trace = Trace({tenant: stored for (tenant, _), stored in found.items()})
        return trace.join(
            trace.seen_by(apps),
            lambda stored: assemble(run_id, "", stored.spans, self._prices, last_batch=stored.last_batch),
        )

    def _from_row(self, run_id: str, apps: Apps, state: TraceState) -> tuple[Assembled, int] | None:
        """Loading a big run's row is many times quicker than assembling it, if the row has all its records."""
        stored = stored_runs.load(self._engine, run_id, apps, state.last_batch)
        if stored is None:
            return None
        assembled = cache(lambda: self._from_records(run_id, apps, state.records, state.last_batch)[0])
        bare = replace(stored)
        stored.sources = StepSources(self._engine, bare, state.last_batch, assembled)
        stored.events = _OnDemand(lambda: list(stored_runs.load_events(self._engine, bare, apps) or assembled().events))
        return stored, state.last_batch

    def _big_run(self, run_id: str, apps: Apps, limit: int) -> tuple[Assembled, int]:
        state = run_records.state(self._engine, run_id)
        if 0 < limit <= state.records:
            raise records.TooMany

        def load() -> tuple[Assembled, int]:
            return self._from_row(run_id, apps, state) or self._from_records(run_id, apps, state.records)

        return self._kept.get((run_id, apps), state, state.records, load)
