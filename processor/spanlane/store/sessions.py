"""Sessions: the runs that share a session id, totalled on read."""

from msgspec import Struct

from spanlane.runs.model import ERROR, Instant
from spanlane.store import run_rows
from spanlane.store.engine import Engine, Params
from spanlane.store.records import rows
from spanlane.store.run_rows import Apps, Place
from spanlane.store.schema import RUNS

_MAX_ROUNDS = 10


class Session(Struct):
    id: str
    apps: list[str]
    user_id: str | None
    started_at: Instant
    last_run_at: Instant
    last_run_id: str
    run_count: int
    failed_runs: int
    duration_ms: float
    llm_calls: int
    tool_calls: int
    input_tokens: int | None
    output_tokens: int | None
    cached_input_tokens: int | None
    cost_usd: float | None
    input_summary: str | None
    """Of its first run that has one."""


_SUMMED = ("duration_ms", "llm_calls", "tool_calls", "input_tokens", "output_tokens", "cached_input_tokens", "cost_usd")
_TOTALS = {
    "id": "session_id",
    "apps": "arraySort(groupUniqArray(toString(app)))",
    "user_id": "argMax(user_id, started_at)",
    "started_at": "toUnixTimestamp64Nano(min(started_at))",
    "last_run_at": "toUnixTimestamp64Nano(max(started_at))",
    "last_run_id": "argMax(id, (started_at, id))",
    "run_count": "uniqExact(id)",
    "failed_runs": f"uniqExactIf(id, status = '{ERROR}')",
    "input_summary": "argMin(input_summary, started_at)",
} | {name: f"sum({name})" for name in _SUMMED}


def totals(engine: Engine, session_ids: list[str], filters: Params, apps: Apps) -> dict[str, Session]:
    """Of their visible runs that pass the filters."""
    passes, params = run_rows.passing(filters, apps)
    among = "session_id IN {sessions:Array(String)}"
    table = engine.query(
        f"SELECT {', '.join(_TOTALS.values())} FROM spanlane.runs "
        f"WHERE id IN (SELECT id FROM {RUNS} WHERE {among}) AND {among} AND {passes} GROUP BY session_id",
        params | {"sessions": session_ids},
    )
    found = {}
    for values in rows(table):
        row = dict(zip(_TOTALS, values, strict=True))
        row |= {name: Instant(row[name]) for name in ("started_at", "last_run_at")}
        found[row["id"]] = Session(**row)
    return found


def select(
    engine: Engine, filters: Params, apps: Apps, after: Place | None, limit: int
) -> tuple[list[Session], Place | None]:
    """A page of sessions, and where the next begins. Each stands where its newest run does in the list of runs."""
    page, seen = list[Session](), set[str]()
    for _ in range(_MAX_ROUNDS):
        runs = run_rows.select(engine, {**filters, "session_besides": sorted(seen)}, apps, after, 2 * limit)
        found = totals(engine, [run.session_id or "" for run in runs], filters, apps) if runs else {}
        for run in runs:
            session = found.pop(run.session_id or "", None)
            if session and (run.started_at, run.id) == (session.last_run_at, session.last_run_id):
                if len(page) == limit:
                    return page, after
                page.append(session)
            seen.add(run.session_id or "")
            after = run.started_at // 1000, run.id
        if len(runs) < 2 * limit:
            return page, None
    return page, after
