"""The runs table: generations in, and lists of runs out."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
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
    Run,
    SkillCall,
    Step,
)
from spanlane.store.engines.engine import Engine, Params
from spanlane.store.records import Key, rows
from spanlane.store.schema import RUNS, STATUS
from spanlane.store.sharing import Audience

Apps = frozenset[str] | None
"""The apps that a caller may see; None is all."""
Place = tuple[int, str]
"""In a list of runs: a start in microseconds, and an id."""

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
}
_FIELDS: dict[type, tuple[msgspec.structs.FieldInfo, ...]] = {
    kind: msgspec.structs.fields(kind) for kind in (Run, Step, AgentRun, Event, Finding, SkillCall)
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
    """Of the whole trace, so that all its rows are replaced together."""
    whole: bool = True
    """It is what a caller of all the trace's apps sees."""
    trace_apps: Sequence[str] = ()
    """Empty unless the trace is shared."""
    audience: Audience = _NO_AUDIENCE

    @property
    def root_tenant(self) -> str:
        app = self.assembled.run.app
        return app if app in self.assembled.tenants else ""


def _columns(kind: type[Struct], items: Sequence[Any]) -> dict[str, pa.Array]:
    columns = {}
    fields = _FIELDS[kind]
    transposed: Iterable[Sequence[Any]] = (
        zip(*map(msgspec.structs.astuple, items), strict=True) if items else [()] * len(fields)
    )
    for field, values in zip(fields, transposed, strict=True):
        name = field.name
        if field.type not in _ARROW or (kind, name) == (Step, "parent_span_id"):
            continue
        if (kind, name) == (Step, "span_id"):
            name, values = "ids", [step.span_id + (step.parent_span_id or "") for step in items]
        elif (kind, name) == (Event, "id"):
            values = ["" if event.id == f"{event.debug_type}:{event.span_id}" else event.id for event in items]
        columns[name] = pa.array(list(map(bytes, values)) if field.type is Raw else values, _ARROW[field.type])
    return columns


def insert(engine: Engine, generations: Sequence[Generation]) -> None:
    now = time.time_ns() // 1000
    runs = [generation.assembled for generation in generations]
    columns = _columns(Run, [each.run for each in runs])
    nested: list[tuple[str, type[Struct], Sequence[Sequence[Struct]]]] = [
        ("findings", Finding, [each.run.findings for each in runs]),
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
        "assembled_at": pa.repeat(pa.scalar(now, micros), len(runs)),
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
    engine.insert(RUNS, pa.table(columns))


def existing(engine: Engine, trace_ids: list[str]) -> set[Key]:
    return set(
        rows(engine.query(f"SELECT tenant, id FROM {RUNS} WHERE id IN {{ids:Array(String)}}", {"ids": trace_ids}))
    )


ANY_GENERATION = f"(SELECT * REPLACE ({STATUS} AS status) FROM {RUNS} AS r)"
LATEST = f"(SELECT * REPLACE ({STATUS} AS status) FROM {RUNS} AS r FINAL)"
"""With the condition from `passing`, this is the runs that a caller sees, one row each. Every figure comes from it."""
_PLACE = "(toUnixTimestamp64Micro(started_at), id)"

FILTERS = {
    "app": "app = {app:String}",
    "environment": "environment = {environment:String}",
    "status": "status = {status:String}",
    "agent": "has(agents, {agent:String})",
    "tool": "has(tools, {tool:String})",
    "model": "has(models, {model:String})",
    "skill": """arrayExists(
        (n, v) -> n = {skill:String} OR concat(n, '@', v) = {skill:String}, `skill_calls.skill`, `skill_calls.version`
    )""",
    "finding": "has(`findings.kind`, {finding:String})",
    "session_id": "session_id = {session_id:String}",
    "user_id": "user_id = {user_id:String}",
    "session_besides": "session_id != '' AND session_id NOT IN {session_besides:Array(String)}",
    # JSON: a name, a label, a least and a greatest value, each empty if any will do. One score must meet them all.
    "score": """arrayExists(part -> (id, toString(part)) IN (
        WITH JSONExtract({score:String}, 'Array(String)') AS wanted
        SELECT run_id, toString(tenant) FROM spanlane_store.scores FINAL
        WHERE (wanted[1] = '' OR name = wanted[1]) AND (wanted[2] = '' OR label = wanted[2])
            AND (wanted[3] = '' OR value >= toFloat64OrNull(wanted[3]))
            AND (wanted[4] = '' OR value <= toFloat64OrNull(wanted[4]))
    ), tenants)""",
    # Those with an AI step ("ai"), those without ("other"), or "all".
    "traces": "({traces:String} = 'all' OR has_ai_step = ({traces:String} = 'ai'))",
    "id_prefix": "startsWith(id, {id_prefix:String})",
    "among": "id IN {among:Array(String)}",
    "since": "started_at >= fromUnixTimestamp64Micro({since:Int64})",
    "until": "started_at < fromUnixTimestamp64Micro({until:Int64})",
}


_COVERS_ALL = "hasAll({apps:Array(String)}, trace_apps)"
_IN_AUDIENCE = (
    "notEmpty(seen_having) AND hasAll({apps:Array(String)}, seen_having) "
    "AND NOT hasAny({apps:Array(String)}, seen_lacking)"
)


def of_apps(apps: Apps) -> tuple[str, dict[str, Any]]:
    """The condition for a row of any table whose `app` is one of these."""
    return ("1", {}) if apps is None else ("app IN {apps:Array(String)}", {"apps": sorted(apps)})


def visible_to(apps: Apps) -> tuple[str, dict[str, Any]]:
    """The condition for the one row of each trace that a caller of these apps sees."""
    if apps is None:
        return "whole", {}
    own, params = of_apps(apps)
    return f"if(empty(trace_apps), {own}, if({_COVERS_ALL}, whole, {_IN_AUDIENCE}))", params


def leaves_out(filters: Params) -> bool:
    """Traces with no AI step are left out, unless `traces` asks for them or one is looked for by its id."""
    return filters.get("traces", "all" if "id_prefix" in filters else "ai") == "ai"


def passing(filters: Params, apps: Apps, after: Place | None = None) -> tuple[str, dict[str, Any]]:
    """The condition for a visible run that passes these `FILTERS` and is older than `after`."""
    visible, params = visible_to(apps)
    conditions = ["span_count > 0", visible, *(FILTERS[name] for name in filters)]
    if leaves_out(filters):
        conditions.append("has_ai_step")
    if after:
        conditions.append(f"started_at <= fromUnixTimestamp64Micro({after[0]:d})")  # for the index
        conditions.append(f"{_PLACE} < ({after[0]:d}, {{after:String}})")
        params["after"] = after[1]
    return " AND ".join(conditions), params | dict(filters)


def apps(engine: Engine, among: Apps) -> list[tuple[str, int, int]]:
    """Each app, its count of runs, and the start of its latest trace."""
    visible, params = visible_to(among)
    columns = "app, countIf(has_ai_step), toUnixTimestamp64Nano(max(started_at))"
    return list(
        rows(engine.query(f"SELECT {columns} FROM {LATEST} WHERE span_count > 0 AND {visible} GROUP BY app", params))
    )


def left_out(engine: Engine, filters: Params, apps: Apps) -> int:
    """How many visible traces pass these `FILTERS`, and are in no list because they have no AI step."""
    # Counting has to find each trace's latest generation, which a store with only AI runs can be spared.
    if not engine.query(f"SELECT 1 FROM {RUNS} WHERE NOT has_ai_step LIMIT 1").num_rows:
        return 0
    passes, params = passing({**filters, "traces": "other"}, apps)
    sql = f"SELECT count() FROM {LATEST} WHERE {passes}"
    return int(engine.query(sql, params)[0][0].as_py())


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


def select(engine: Engine, filters: Params, apps: Apps, after: Place | None, limit: int) -> list[Run]:
    """The newest runs that pass these `FILTERS`, older than `after`.

    Finding every run's latest generation would read the whole table. So the newest rows of any generation are
    taken as candidates, and `LATEST` then says which of them still stand.
    """
    passes, _ = passing(filters, apps)
    names = ", ".join(field.name for field in _FIELDS[Run] if field.name not in ("started_at", "findings"))
    names += ", arrayZip(`findings.kind`, `findings.span_id`, `findings.message`) AS found"
    order, runs = "ORDER BY started_at DESC, id DESC", list[Run]()
    wanted = limit + 8
    while len(runs) < limit:
        (where, params), before = passing(filters, apps, after), after
        found = list(
            rows(
                engine.query(
                    f"SELECT untuple({_PLACE}) FROM {ANY_GENERATION} WHERE {where} {order} LIMIT {wanted}", params
                )
            )
        )
        if not found:
            break
        after = found[-1]
        table = engine.query(
            f"SELECT {names}, toUnixTimestamp64Nano(started_at) AS start FROM {LATEST} "
            f"WHERE id IN {{ids:Array(String)}} AND {passes} {order}",
            params | {"ids": [run_id for _, run_id in found]},
        )
        for row in table.to_pylist():
            row["findings"] = [Finding(*finding.values()) for finding in row.pop("found")]
            row["hooks"] = dict(row["hooks"])
            if after <= (here := (row["start"] // 1000, row["id"])) and (before is None or here < before):
                runs.append(Run(started_at=Instant(row.pop("start")), **row))
        if len(found) < wanted:
            break
        wanted = min(4 * wanted, 5000)
    return runs[:limit]
