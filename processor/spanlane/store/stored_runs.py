"""Read a run back from its row in the runs table, as it was assembled. Only the `Reader` calls this."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa
from msgspec import Raw

from spanlane.runs.model import AgentRun, Assembled, Event, Finding, Instant, Occurrence, Run, Step
from spanlane.store import derivation, run_lists
from spanlane.store.engines.engine import Engine
from spanlane.store.records import rows
from spanlane.store.run_filters import Apps, visible_to
from spanlane.store.run_rows import stored_fields
from spanlane.store.schema import RECORDS, RUNS

T = TypeVar("T")

_EVENTS_AT_ONCE = 5000
_EVENTS_A_QUERY = 40_000
"""An answer is copied several times on its way out of the engine."""
_DISTINCT_RECORDS = "uniqExact(cityHash64(span_id, fingerprint))"
_NESTED: dict[type, str] = {
    Finding: "findings",
    Occurrence: "occurrences",
    Step: "steps",
    AgentRun: "agent_runs",
    Event: "events",
}
_UNPAIRED = {
    "`steps.span_id`": "arrayMap(ids -> substring(ids, 1, 16), `steps.ids`)",
    "`steps.parent_span_id`": "arrayMap(ids -> nullIf(substring(ids, 17), ''), `steps.ids`)",
}


def load(engine: Engine, run_id: str, apps: Apps, through: int) -> Assembled | None:
    """Load a run without its events and sources, if its generation saw all the records up to this batch.

    The answer is None if it didn't, if another version derived it, if several tenants sent the run, or if the caller
    may see only some of it.
    """
    params = {"run": run_id}
    tenants = engine.query(
        f"SELECT tenant, {_DISTINCT_RECORDS} "
        f"FROM {RECORDS} WHERE trace_id = {{run:String}} AND batch <= {through:d} GROUP BY tenant",
        params,
    )
    if tenants.num_rows != 1:
        return None
    [(tenant, count)] = rows(tenants)
    names = [name for name in Run.__struct_fields__ if name not in _NESTED.values()]
    row = _row(
        engine, run_id, tenant, count, apps, [*names, "services", *_columns(Finding, Occurrence, Step, AgentRun)]
    )
    if not row:
        return None
    run = Run(**{name: _values(row[name].chunk(0))[0] for name in names})
    run.findings, run.occurrences = _nested(row, Finding), _nested(row, Occurrence)
    services = row["services"][0].as_py()
    return Assembled(run, _nested(row, Step), _nested(row, AgentRun), (), (), count, [tenant], services=services)


def load_events(engine: Engine, loaded: Assembled, apps: Apps) -> Iterator[Event] | None:
    """The events are made as they are taken. Return None if a later generation has replaced that one since."""
    pages, same = deque[pa.Table](), "1"
    for first in itertools.count(1, _EVENTS_A_QUERY):
        columns = [f"arraySlice({name}, {first}, {_EVENTS_A_QUERY}) AS {name}" for name in _columns(Event)]
        page = _row(engine, loaded.run.id, loaded.tenants[0], loaded.record_count, apps, ["generation", *columns], same)
        if not page:
            return None
        pages.append(page)
        if len(page["events.id"][0]) < _EVENTS_A_QUERY:
            break
        same = f"generation = {page['generation'][0].as_py():d}"
    return _events(pages)


def _events(pages: deque[pa.Table]) -> Iterator[Event]:
    while pages:
        page = pages.popleft()
        for first in range(0, len(page["events.id"][0]), _EVENTS_AT_ONCE):
            for event in _nested(page, Event, first, _EVENTS_AT_ONCE):
                event.id, event.data = event.id or f"{event.debug_type}:{event.span_id}", Raw(event.data)
                yield event


class Head(NamedTuple):
    """The identity of a run's latest generation."""

    tenant: str
    number: int
    record_count: int
    batch: int
    """This is the last batch that it has records of."""
    behind: bool
    """Records have arrived since, so another will follow."""


def head(engine: Engine, run_id: str, apps: Apps) -> Head | None:
    """Return None if the run has no generation yet, or if the caller may see a part of it or a join of parts."""
    pieces = "tenant" if apps is None else "tenant, if(tenant = '', service, '')"
    params = {"run": run_id}
    parts = engine.query(
        f"SELECT tenant, {_DISTINCT_RECORDS} FROM {RECORDS} WHERE trace_id = {{run:String}} GROUP BY {pieces}",
        params,
    )
    if parts.num_rows != 1:
        return None
    [(tenant, stored)] = rows(parts)
    latest = engine.query(
        f"SELECT generation, bitShiftRight(generation, 32), toUnixTimestamp64Micro(received_at) FROM {RUNS} "
        "WHERE id = {run:String} AND tenant = {tenant:String} ORDER BY generation DESC LIMIT 1",
        params | {"tenant": tenant},
    )
    return next((Head(tenant, number, count, batch, count < stored) for number, count, batch in rows(latest)), None)


class Replaced(Exception):
    """A later generation has taken this one's place since its head was read."""


def load_without_steps(
    engine: Engine, run_id: str, apps: Apps, latest: Head, with_events: bool
) -> tuple[Run, Iterable[Event]] | None:
    """Load the generation that a head names, or return None if the caller may not see it."""
    runs = run_lists.select(engine, {"among": [run_id], "traces": "all"}, apps, None, 1)
    if not runs:
        return None
    loaded = Assembled(runs[0], [], [], (), (), latest.record_count, [latest.tenant])
    if (events := load_events(engine, loaded, apps) if with_events else ()) is None:
        raise Replaced
    return loaded.run, events


def _columns(*kinds: type) -> list[str]:
    names = [f"`{_NESTED[kind]}.{field}`" for kind in kinds for field in stored_fields(kind)]
    return [f"{_UNPAIRED[name]} AS {name}" if name in _UNPAIRED else name for name in names]


def _row(
    engine: Engine, run_id: str, tenant: str, record_count: int, apps: Apps, columns: list[str], only: str = "1"
) -> pa.Table:
    where = f"id = {{run:String}} AND tenant = {{tenant:String}} AND bitShiftRight(generation, 32) = {record_count:d}"
    where += f" AND derivation = {derivation.version()} AND {only}"
    visible, params = visible_to(apps)
    sql = f"SELECT {', '.join(columns)} FROM {RUNS} WHERE {where} AND {visible} ORDER BY generation DESC LIMIT 1"
    return engine.query(sql, params | {"run": run_id, "tenant": tenant})


def _nested(row: pa.Table, kind: Callable[..., T], first: int = 0, count: int | None = None) -> list[T]:
    assert isinstance(kind, type)
    columns = (row[f"{_NESTED[kind]}.{field}"].chunk(0).flatten().slice(first, count) for field in stored_fields(kind))
    return list(map(kind, *map(_values, columns)))


def _values(column: pa.Array) -> list[Any]:
    if pa.types.is_timestamp(column.type):
        return [Instant(micros * 1000) for micros in column.view(pa.int64()).to_pylist()]
    if pa.types.is_map(column.type):
        return list(map(dict, column.to_pylist()))
    if pa.types.is_string(column.type):  # Equal texts then share one object.
        coded = column.dictionary_encode(null_encoding="encode")
        return list(map(coded.dictionary.to_pylist().__getitem__, coded.indices.to_pylist()))
    return list(column.to_pylist())
