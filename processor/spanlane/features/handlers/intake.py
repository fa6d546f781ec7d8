"""On the way to the store: move snapshots out of their spans, and hold each run to its limits."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from spanlane.features.handlers.limits import Limits, fit
from spanlane.features.handlers.tables import CAPTURED, SNAPSHOTS
from spanlane.normalize import normalize
from spanlane.normalize.own_keys import AFTER, BEFORE, HAS_SNAPSHOTS, LIMIT, PREFIX
from spanlane.normalize.record import BOOL, Record
from spanlane.store.arrival import Arrival
from spanlane.store.engines.engine import Engine
from spanlane.store.records import Key, rows


@dataclass
class _Spent:
    """What a run has used of its limits."""

    steps: dict[str, int] = field(default_factory=dict)
    """The bytes of each step's snapshots, by span id."""
    marker: str | None = None


def has_handler_steps(arrival: Arrival) -> bool:
    return any(span.facts.handler for span in arrival.spans)


def take_snapshots(engine: Engine, limits: Limits, arrivals: Sequence[Arrival], batch: int) -> bool:
    """Store the snapshots of these arrivals durably, leave their records without, and say if there were any."""
    found = [(arrival, n) for arrival in arrivals for n, span in enumerate(arrival.spans) if span.facts.handler]
    if not found:
        return False
    runs = _spent(engine, list({arrival.records[n].trace_id for arrival, n in found}))
    steps: list[dict[str, Any]] = []
    snapshots: list[dict[str, Any]] = []
    for arrival, n in sorted(found, key=lambda each: each[0].records[each[1]].start):
        record = arrival.records[n]
        texts = [record.attributes.get(name, "") for name in (BEFORE, AFTER)]
        _strip(record, BEFORE, AFTER)
        if record.is_log:  # The report of a start. Its span will bring the snapshots.
            continue
        spent, span_id = runs[arrival.tenant, record.trace_id], record.span_id
        row = {"run_id": record.trace_id, "tenant": arrival.tenant, "span_id": span_id, "batch": batch}
        step = row | {"app": arrival.tenant or record.origin.service, "marker": False, "bytes": 0}
        if LIMIT in record.attributes or (span_id not in spent.steps and len(spent.steps) >= limits.steps):
            # It stays as a plain span, since others may be its children.
            if LIMIT not in record.attributes or spent.marker not in (None, span_id):
                _strip(record, PREFIX)
            if spent.marker in (None, span_id):
                spent.marker, record.attributes[LIMIT] = span_id, "steps"
                steps.append(step | {"marker": True})
            arrival.spans[n] = normalize(record)
            continue
        spent.steps[span_id] = 0  # A span that is sent again is not charged twice.
        for side, text in enumerate(texts):
            if text:
                texts[side], size = fit(text, limits.field_chars, limits.run_bytes - sum(spent.steps.values()))
                spent.steps[span_id] += size
        steps.append(step | {"bytes": spent.steps[span_id]})
        if any(texts):
            record.attributes[HAS_SNAPSHOTS], record.types = "true", record.types | {HAS_SNAPSHOTS: BOOL}
            snapshots.append(row | {"before": texts[0], "after": texts[1]})
    for table, new in ((CAPTURED, steps), (SNAPSHOTS, snapshots)):
        if new:
            engine.insert(table, pa.Table.from_pylist(new))
    return bool(snapshots)


def _strip(record: Record, *prefixes: str) -> None:
    record.attributes = {name: text for name, text in record.attributes.items() if not name.startswith(prefixes)}
    record.types = {name: kind for name, kind in record.types.items() if name in record.attributes}
    record.cuts = ()  # They may hold what was stripped.


def _spent(engine: Engine, run_ids: list[str]) -> defaultdict[Key, _Spent]:
    runs = defaultdict[Key, _Spent](_Spent)
    sql = f"SELECT tenant, run_id, span_id, marker, bytes FROM {CAPTURED} FINAL WHERE run_id IN {{ids:Array(String)}}"
    for tenant, run_id, span_id, marker, size in rows(engine.query(sql, {"ids": run_ids})):
        if marker:
            runs[tenant, run_id].marker = span_id
        else:
            runs[tenant, run_id].steps[span_id] = size
    return runs
