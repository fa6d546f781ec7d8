"""Read a stored generation back as it was assembled."""

from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
import pyarrow as pa
from msgspec import Raw

from spanlane import normalize
from spanlane.runs.model import AgentRun, Assembled, Event, Finding, Instant, Run, Step
from spanlane.store.engines.engine import Engine
from spanlane.store.records import rows
from spanlane.store.run_rows import Apps, visible_to
from spanlane.store.schema import RECORDS, RUNS

T = TypeVar("T")

_NESTED: dict[type, str] = {Finding: "findings", Step: "steps", AgentRun: "agent_runs", Event: "events"}
_UNPAIRED = {
    "`steps.span_id`": "arrayMap(ids -> substring(ids, 1, 16), `steps.ids`)",
    "`steps.parent_span_id`": "arrayMap(ids -> nullIf(substring(ids, 17), ''), `steps.ids`)",
}


def load(engine: Engine, run_id: str, apps: Apps, through: int) -> Assembled | None:
    """Without events and sources, if one tenant has the run and its generation saw all records up to this batch.

    A caller that may see only some of it gets None.
    """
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
    row = current and _row(
        engine, run_id, tenant, count, apps, [*names, "services", *_columns(Finding, Step, AgentRun)]
    )
    if not row:
        return None
    run = Run(**{name: _values(row[name].chunk(0))[0] for name in names})
    run.findings = _nested(row, Finding)
    services = row["services"][0].as_py()
    return Assembled(run, _nested(row, Step), _nested(row, AgentRun), (), (), count, [tenant], services=services)


def load_events(engine: Engine, loaded: Assembled, apps: Apps) -> list[Event] | None:
    """None if a later generation has replaced that one since."""
    row = _row(engine, loaded.run.id, loaded.tenants[0], loaded.record_count, apps, _columns(Event))
    if not row:
        return None
    events = _nested(row, Event)
    for event in events:
        event.id, event.data = event.id or f"{event.debug_type}:{event.span_id}", Raw(event.data)
    return events


def _columns(*kinds: type) -> list[str]:
    names = [f"`{_NESTED[kind]}.{field.name}`" for kind in kinds for field in msgspec.structs.fields(kind)]
    return [f"{_UNPAIRED[name]} AS {name}" if name in _UNPAIRED else name for name in names]


def _row(engine: Engine, run_id: str, tenant: str, record_count: int, apps: Apps, columns: list[str]) -> pa.Table:
    where = f"id = {{run:String}} AND tenant = {{tenant:String}} AND bitShiftRight(generation, 32) = {record_count:d}"
    visible, params = visible_to(apps)
    sql = f"SELECT {', '.join(columns)} FROM {RUNS} WHERE {where} AND {visible} ORDER BY generation DESC LIMIT 1"
    return engine.query(sql, params | {"run": run_id, "tenant": tenant})


def _nested(row: pa.Table, kind: Callable[..., T]) -> list[T]:
    assert isinstance(kind, type)
    fields = msgspec.structs.fields(kind)
    return list(map(kind, *(_values(row[f"{_NESTED[kind]}.{f.name}"].chunk(0).flatten()) for f in fields)))


def _values(column: pa.Array) -> list[Any]:
    if pa.types.is_timestamp(column.type):
        return [Instant(micros * 1000) for micros in column.view(pa.int64()).to_pylist()]
    if pa.types.is_map(column.type):
        return list(map(dict, column.to_pylist()))
    if pa.types.is_string(column.type):  # Equal texts then share one object.
        coded = column.dictionary_encode(null_encoding="encode")
        return list(map(coded.dictionary.to_pylist().__getitem__, coded.indices.to_pylist()))
    return list(column.to_pylist())
