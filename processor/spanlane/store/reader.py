"""Read one run. It is assembled from its records on the spot, so it includes every acknowledged span."""

import threading

from msgspec.structs import replace

from spanlane.normalize.record import NO_TRACE, Record
from spanlane.runs import assemble
from spanlane.runs.model import INCOMPLETE, PATIENCE_SECONDS, RUNNING, Assembled
from spanlane.runs.prices import Prices
from spanlane.store import cursors, records
from spanlane.store.engine import Engine
from spanlane.store.schema import RECORDS

_WORTH_KEEPING = 1000
_MAX_KEPT = 150_000


class Reader:
    def __init__(self, engine: Engine, prices: Prices) -> None:
        self._engine, self._prices = engine, prices
        self._kept: dict[str, tuple[tuple[int, ...], Assembled, int]] = {}
        self._one_big_run = threading.Lock()

    def run(self, run_id: str) -> Assembled | None:
        if run_id == NO_TRACE:
            return None
        try:
            assembled, last_batch = (
                self._big_run(run_id) if run_id in self._kept else self._assemble(run_id, _WORTH_KEEPING)
            )
        except records.TooMany:
            assembled, last_batch = self._big_run(run_id)
        if not assembled.steps:
            return None
        if assembled.run.status == RUNNING and cursors.now() - last_batch > PATIENCE_SECONDS * cursors.SECOND:
            return replace(assembled, run=replace(assembled.run, status=INCOMPLETE))
        return assembled

    def records(self, run_id: str, span_id: str) -> list[Record]:
        """Every span and log record with these ids, whole, once each."""
        where = "trace_id = {run:String} AND span_id = {span:String}"
        found = records.read(self._engine, where, {"run": run_id, "span": span_id})
        return list({record.fingerprint: record for _, record in found}.values())

    def _state(self, run_id: str) -> tuple[int, ...]:
        sql = f"SELECT count(), sum(fingerprint), max(batch) FROM {RECORDS} WHERE trace_id = {{run:String}}"
        return next(records.rows(self._engine.query(sql, {"run": run_id})))

    def _assemble(self, run_id: str, limit: int = 0) -> tuple[Assembled, int]:
        tenants = records.read_spans(self._engine, [run_id], limit).values()
        spans = [span for stored in tenants for span in stored.spans]
        return assemble(run_id, "", spans, self._prices), max((stored.last_batch for stored in tenants), default=0)

    def _big_run(self, run_id: str) -> tuple[Assembled, int]:
        state = self._state(run_id)
        with self._one_big_run:
            kept = self._kept.pop(run_id, None)
            if kept is None or kept[0] != state:
                kept = None
                while self._kept and state[0] + sum(each[0][0] for each in self._kept.values()) > _MAX_KEPT:
                    del self._kept[next(iter(self._kept))]
                kept = state, *self._assemble(run_id)
            self._kept[run_id] = kept
            return kept[1], kept[2]
