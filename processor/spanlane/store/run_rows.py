"""Write rows of the runs table. Each row is a generation, which is one assembly of a run."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from operator import attrgetter
from typing import Any

import msgspec
import pyarrow as pa
from msgspec import Raw, Struct

from spanlane.runs.model import (
    AgentRun,
    Assembled,
    Event,
    Finding,
    Instant,
    Occurrence,
    Run,
    SkillCall,
    Step,
)
from spanlane.store import derivation
from spanlane.store.engines.engine import Engine
from spanlane.store.records import Key, rows
from spanlane.store.schema import RUNS
from spanlane.store.sharing import Audience

_ARROW: dict[Any, Any] = {
    str: pa.string(),
    str | None: pa.string(),
    int: pa.int64(),
    int | None: pa.int64(),
    float: pa.float64(),
    float | None: pa.float64(),
    bool: pa.bool_(),
    Instant: pa.timestamp("ns", "UTC"),
    Raw: pa.binary(),
    list[str]: pa.list_(pa.string()),
    dict[str, int]: pa.map_(pa.string(), pa.uint32()),
    dict[str, str]: pa.map_(pa.string(), pa.string()),
}
_FIELDS: dict[type, tuple[msgspec.structs.FieldInfo, ...]] = {
    kind: msgspec.structs.fields(kind) for kind in (Run, Step, AgentRun, Event, Finding, Occurrence, SkillCall)
}


JOINED = "\x1f"
"""Begins the made-up tenant of a row that joins or divides tenants' parts. No app's name has this character."""
IS_PART = "NOT startsWith(tenant, char(31))"
_NO_AUDIENCE = Audience()


@dataclass
class Generation:
    tenant: str
    assembled: Assembled
    last_batch: int
    record_count: int
    """It counts the whole trace, so that all its rows are replaced together."""
    whole: bool = True
    """It is what a caller of all the trace's apps sees."""
    trace_apps: Sequence[str] = ()
    """It is empty unless the trace is shared."""
    audience: Audience = _NO_AUDIENCE
    assembled_at: int | None = None
    """A refreshed run keeps its earlier time, in microseconds. None is now."""

    @property
    def root_tenant(self) -> str:
        app = self.assembled.run.app
        return app if app in self.assembled.tenants else ""


def stored_fields(kind: type) -> list[str]:
    """The fields of a struct that have a column, in order."""
    return [field.name for field in _FIELDS[kind] if field.type in _ARROW]


def _raw_array(values: Sequence[Any]) -> pa.Array:
    """Arrow does not take a `Raw`. Joining them makes one copy, where turning each into bytes would make two."""
    offsets = pa.array([0, *accumulate(map(len, values))], pa.int32())
    return pa.Array.from_buffers(pa.binary(), len(values), [None, offsets.buffers()[1], pa.py_buffer(b"".join(values))])


def _columns(kind: type[Struct], items: Sequence[Any]) -> dict[str, pa.Array]:
    columns = {}
    for field in _FIELDS[kind]:
        name = field.name
        if field.type not in _ARROW or (kind, name) == (Step, "parent_span_id"):
            continue
        if (kind, name) == (Step, "span_id"):
            name, values = "ids", [step.span_id + (step.parent_span_id or "") for step in items]
        elif (kind, name) == (Event, "id"):
            values = ["" if event.id == f"{event.debug_type}:{event.span_id}" else event.id for event in items]
        else:
            values = list(map(attrgetter(name), items))
        columns[name] = _raw_array(values) if field.type is Raw else pa.array(values, _ARROW[field.type])
    return columns


def to_table(generations: Sequence[Generation]) -> pa.Table:
    now = time.time_ns() // 1000
    runs = [generation.assembled for generation in generations]
    columns = _columns(Run, [each.run for each in runs])
    nested: list[tuple[str, type[Struct], Sequence[Sequence[Struct]]]] = [
        ("findings", Finding, [each.run.findings for each in runs]),
        ("occurrences", Occurrence, [each.run.occurrences for each in runs]),
        ("steps", Step, [each.steps for each in runs]),
        ("agent_runs", AgentRun, [each.agent_runs for each in runs]),
        ("events", Event, [each.events for each in runs]),
        ("skill_calls", SkillCall, [each.skill_calls for each in runs]),
    ]
    for prefix, kind, lists in nested:
        offsets = pa.array([0, *accumulate(map(len, lists))], pa.int32())
        for name, values in _columns(kind, list(chain.from_iterable(lists))).items():
            columns[f"{prefix}.{name}"] = pa.ListArray.from_arrays(offsets, values)
    micros = pa.timestamp("us", "UTC")
    columns |= {
        "tenant": pa.array([generation.tenant for generation in generations], pa.string()),
        "generation": pa.array([each.record_count << 32 | now // 1_000_000 for each in generations], pa.uint64()),
        "received_at": pa.array([generation.last_batch for generation in generations], micros),
        "assembled_at": pa.array([generation.assembled_at or now for generation in generations], micros),
        "derivation": pa.repeat(pa.scalar(derivation.version(), pa.uint32()), len(runs)),
    }
    names = _ARROW[list[str]]
    columns |= {
        "whole": pa.array([each.whole for each in generations], pa.bool_()),
        "trace_apps": pa.array([each.trace_apps for each in generations], names),
        "seen_having": pa.array([each.audience.having for each in generations], names),
        "seen_lacking": pa.array([each.audience.lacking for each in generations], names),
        "tenants": pa.array([each.tenants for each in runs], names),
        "services": pa.array([each.services for each in runs], names),
        "root_tenant": pa.array([each.root_tenant for each in generations], pa.string()),
    }
    return pa.table(columns)


def existing(engine: Engine, trace_ids: list[str]) -> set[Key]:
    return set(
        rows(engine.query(f"SELECT tenant, id FROM {RUNS} WHERE id IN {{ids:Array(String)}}", {"ids": trace_ids}))
    )


def outdated(engine: Engine, record_counts: dict[str, int]) -> list[tuple[str, str, int]]:
    """The id and tenant of each joined row that its trace has outgrown, and the trace's count of records."""
    table = engine.query(
        f"SELECT id, tenant, bitShiftRight(generation, 32), NOT ({IS_PART}) AND (span_count > 0 OR generation = 0) "
        f"FROM {RUNS} FINAL WHERE id IN {{ids:Array(String)}}",
        {"ids": list(record_counts)},
    )
    found, latest = list(rows(table)), dict(record_counts)
    for run_id, _, count, _ in found:
        latest[run_id] = max(latest[run_id], count)
    return [
        (run_id, tenant, latest[run_id]) for run_id, tenant, count, live in found if live and count < latest[run_id]
    ]
