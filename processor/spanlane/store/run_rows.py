"""The runs table: generations in, and lists of runs out."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import Any

import msgspec
import pyarrow as pa
from msgspec import Raw, Struct

from spanlane.runs.model import AgentRun, Assembled, Event, Finding, Instant, Run, Step
from spanlane.store.engine import Engine
from spanlane.store.records import Key, rows
from spanlane.store.schema import RUNS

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
}
_FIELDS: dict[type, tuple[msgspec.structs.FieldInfo, ...]] = {
    kind: msgspec.structs.fields(kind) for kind in (Run, Step, AgentRun, Event, Finding)
}


@dataclass
class Generation:
    tenant: str
    assembled: Assembled
    last_batch: int


def _columns(kind: type[Struct], items: Sequence[Struct]) -> dict[str, pa.Array]:
    fields = _FIELDS[kind]
    values = zip(*map(msgspec.structs.astuple, items), strict=True) if items else [()] * len(fields)
    return {
        field.name: pa.array(list(map(bytes, column)) if field.type is Raw else column, _ARROW[field.type])
        for field, column in zip(fields, values, strict=True)
        if field.type in _ARROW
    }


def insert(engine: Engine, generations: Sequence[Generation]) -> None:
    now = time.time_ns() // 1000
    runs = [generation.assembled for generation in generations]
    columns = _columns(Run, [each.run for each in runs])
    nested: list[tuple[str, type[Struct], Sequence[Sequence[Struct]]]] = [
        ("findings", Finding, [each.run.findings for each in runs]),
        ("steps", Step, [each.steps for each in runs]),
        ("agent_runs", AgentRun, [each.agent_runs for each in runs]),
        ("events", Event, [each.events for each in runs]),
    ]
    for prefix, kind, lists in nested:
        offsets = pa.array([0, *accumulate(map(len, lists))], pa.int32())
        for name, values in _columns(kind, list(chain.from_iterable(lists))).items():
            columns[f"{prefix}.{name}"] = pa.ListArray.from_arrays(offsets, values)
    micros = pa.timestamp("us", "UTC")
    columns |= {
        "tenant": pa.array([generation.tenant for generation in generations], pa.string()),
        "generation": pa.array([each.record_count << 32 | now // 1_000_000 for each in runs], pa.uint64()),
        "received_at": pa.array([generation.last_batch for generation in generations], micros),
        "assembled_at": pa.repeat(pa.scalar(now, micros), len(runs)),
    }
    engine.insert(RUNS, pa.table(columns))


def existing(engine: Engine, trace_ids: list[str]) -> set[Key]:
    return set(
        rows(engine.query(f"SELECT tenant, id FROM {RUNS} WHERE id IN {{ids:Array(String)}}", {"ids": trace_ids}))
    )


FILTERS = {
    "app": "app = {app:String}",
    "environment": "environment = {environment:String}",
    "status": "status = {status:String}",
    "agent": "has(agents, {agent:String})",
    "tool": "has(tools, {tool:String})",
    "model": "has(models, {model:String})",
    "finding": "has(findings.kind, {finding:String})",
    "session_id": "session_id = {session_id:String}",
    "user_id": "user_id = {user_id:String}",
    "id_prefix": "startsWith(id, {id_prefix:String})",
    "since": "started_at >= fromUnixTimestamp64Micro({since:Int64})",
    "until": "started_at < fromUnixTimestamp64Micro({until:Int64})",
}


def select(engine: Engine, filters: dict[str, str | int], after: tuple[int, str] | None, limit: int) -> list[Run]:
    """The newest runs that pass these `FILTERS`, older than the start (in microseconds) and id in `after`."""
    conditions, params = [FILTERS[name] for name in filters], dict(filters)
    if after:
        conditions.append("(toUnixTimestamp64Micro(started_at), id) < ({after_time:Int64}, {after_id:String})")
        params["after_time"], params["after_id"] = after
    order = "ORDER BY started_at DESC, id DESC"
    # The page is chosen on narrow columns, and only its own rows are then read whole.
    page = engine.query(
        f"SELECT id FROM spanlane.runs WHERE {' AND '.join(conditions) or 1} {order} LIMIT {limit:d}", params
    )
    if not page.num_rows:
        return []
    names = [field.name for field in _FIELDS[Run] if field.name != "started_at"]
    table = engine.query(
        f"SELECT {', '.join(names)}, toUnixTimestamp64Nano(started_at) AS start FROM spanlane.runs "
        f"WHERE id IN {{ids:Array(String)}} {order}",
        {"ids": page["id"].to_pylist()},
    )
    runs = []
    for row in table.to_pylist():
        row["findings"] = [Finding(**finding) for finding in row["findings"]]
        runs.append(Run(started_at=Instant(row.pop("start")), **row))
    return runs
