"""Read a stored generation back as it was assembled."""

from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
import pyarrow as pa
from msgspec import Raw

from spanlane import normalize
from spanlane.runs.model import AgentRun, Assembled, Event, Finding, Instant, Run, Step
from spanlane.store.engine import Engine
from spanlane.store.records import rows
from spanlane.store.schema import RECORDS, RUNS

T = TypeVar("T")

_NESTED: dict[type, str] = {Finding: "findings", Step: "steps", AgentRun: "agent_runs", Event: "events"}


def load(engine: Engine, run_id: str, through: int) -> Assembled | None:
    """The run, without its sources, if one tenant has it and its generation saw all the records up to this batch."""
    params = {"run": run_id}
    census = engine.query(
        f"SELECT tenant, uniqExact(cityHash64(span_id, fingerprint)), min(normalizer = {normalize.VERSION}) "
        f"FROM {RECORDS} WHERE trace_id = {{run:String}} AND batch <= {through:d} GROUP BY tenant",
        params,
    )
    if census.num_rows != 1:
        return None
    [(tenant, count, current)] = rows(census)
    names = [name for name in Run.__struct_fields__ if name != "findings"]
    names += [f"`{prefix}.{field.name}`" for kind, prefix in _NESTED.items() for field in msgspec.structs.fields(kind)]
    where = f"id = {{run:String}} AND tenant = {{tenant:String}} AND bitShiftRight(generation, 32) = {count:d}"
    row = current and engine.query(
        f"SELECT {', '.join(names)} FROM {RUNS} WHERE {where} ORDER BY generation DESC LIMIT 1",
        params | {"tenant": tenant},
    )
    if not row:
        return None
    run = Run(**{name: _values(row[name].chunk(0))[0] for name in Run.__struct_fields__ if name != "findings"})
    run.findings, events = _nested(row, Finding), _nested(row, Event)
    for event in events:
        event.id, event.data = event.id or f"{event.debug_type}:{event.span_id}", Raw(event.data)
    return Assembled(run, _nested(row, Step), _nested(row, AgentRun), events, (), count, [tenant])


def _nested(row: pa.Table, kind: Callable[..., T]) -> list[T]:
    assert isinstance(kind, type)
    fields = msgspec.structs.fields(kind)
    return list(map(kind, *(_values(row[f"{_NESTED[kind]}.{f.name}"].chunk(0).flatten()) for f in fields)))


def _values(column: pa.Array) -> list[Any]:
    if pa.types.is_timestamp(column.type):
        return [Instant(micros * 1000) for micros in column.view(pa.int64()).to_pylist()]
    return list(column.to_pylist())
