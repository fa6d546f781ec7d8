"""Sessions: the runs that share a session id, totalled on read."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from spanlane.runs.model import ERROR, Instant
from spanlane.store import run_filters
from spanlane.store.engines.engine import Engine, Params
from spanlane.store.records import rows
from spanlane.store.run_filters import Apps, Place
from spanlane.store.schema import RUNS

_MAX_ROUNDS = 10
_SPARE = 8
"""Candidates beyond a page's size, for those that turn out to stand elsewhere."""
_ROWS_EACH = 10
_ONE_IN = 128
"""With this share of the runs, a granule of 1,024 holds eight of them on average."""
_AMONG = "session_id IN {sessions:Array(String)}"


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
    unpriced_calls: int
    input_summary: str | None
    """Of its first run that has one."""
    by_app: list["Session"]
    """Each app's part, newest first, if apps with different users happen to use this id. Otherwise empty."""


_SUMMED = (
    "duration_ms",
    "llm_calls",
    "tool_calls",
    "input_tokens",
    "output_tokens",
    "cached_input_tokens",
    "cost_usd",
    "unpriced_calls",
)
_TOTALS = {
    "id": "session_id",
    "apps": "arraySort(groupUniqArrayArray(arrayFilter(name -> name != '', arrayPushBack(tenants, app))))",
    "user_id": "argMax(user_id, started_at)",
    "started_at": "toUnixTimestamp64Nano(min(started_at))",
    "last_run_at": "toUnixTimestamp64Nano(max(started_at))",
    "last_run_id": "argMax(id, (started_at, id))",
    "run_count": "count()",
    "failed_runs": f"countIf(status = '{ERROR}')",
    "input_summary": "argMin(input_summary, started_at)",
} | {name: f"sum({name})" for name in _SUMMED}


def totals(engine: Engine, session_ids: list[str], filters: Params, apps: Apps) -> dict[str, Session]:
    """Of their visible runs that pass the filters."""
    passes, params = run_filters.passing(filters, apps)
    if len(session_ids) == 1 or not _scattered(engine, session_ids):
        passes += f" AND id IN (SELECT id FROM {RUNS} WHERE {_AMONG})"
    found = {each.id: each for each, _ in _grouped(engine, _TOTALS, "session_id", passes, params, session_ids)}
    if shared := [each.id for each in found.values() if len(each.apps) > 1]:
        parts = defaultdict(list)
        for part, users in _grouped(engine, _TOTALS | {"apps": "[app]"}, "session_id, app", passes, params, shared):
            parts[part.id].append((part, users))
        for session_id, of_session in parts.items():
            if len({users for _, users in of_session if users}) > 1:
                found[session_id].by_app = sorted((part for part, _ in of_session), key=_place, reverse=True)
    return found


def _grouped(
    engine: Engine, columns: dict[str, str], keys: str, passes: str, params: Params, session_ids: list[str]
) -> Iterator[tuple[Session, int]]:
    """Each group's totals, and a hash of its set of users, which is 0 if it has none."""
    table = engine.query(
        f"SELECT {', '.join(columns.values())}, sumDistinct(cityHash64(user_id)) FROM {run_filters.LATEST} "
        f"WHERE {_AMONG} AND {passes} GROUP BY {keys}",
        {**params, "sessions": session_ids},
    )
    for *values, users in rows(table):
        row = dict(zip(columns, values, strict=True))
        row |= {name: Instant(row[name]) for name in ("started_at", "last_run_at")}
        yield Session(**row, by_app=[]), users or 0


def _scattered(engine: Engine, session_ids: list[str]) -> bool:
    """Whether they have a run in nearly every granule, so that looking their runs up by id would skip nothing."""
    sql = f"SELECT countIf({_AMONG}) * {_ONE_IN} > count() FROM {RUNS}"
    return bool(engine.query(sql, {"sessions": session_ids})[0][0].as_py())


def _candidates(
    engine: Engine, filters: Params, apps: Apps, after: Place | None, besides: set[str], wanted: int
) -> tuple[list[str], Place | None]:
    """Up to `wanted` sessions with rows older than `after`, and a place down to which no other has one.

    The place is None when there are no others. Rows of every generation count, so a candidate may stand elsewhere.
    """
    found: list[str] = []
    size = _ROWS_EACH * wanted
    for _ in range(_MAX_ROUNDS):
        where, params = run_filters.passing({**filters, "session_besides": [*besides, *found]}, apps, after)
        table = engine.query(
            f"SELECT session_id, toUnixTimestamp64Micro(started_at), id FROM {run_filters.ANY_GENERATION} "
            f"WHERE {where} ORDER BY started_at DESC, id DESC LIMIT {size:d}",
            params,
        )
        seen = set[str]()
        for session_id, start, run_id in rows(table):
            if session_id not in seen:
                if len(found) >= wanted and (start, run_id) != after:
                    return found, after
                seen.add(session_id)
                found.append(session_id)
            after = start, run_id
        if table.num_rows < size:
            return found, None
    return found, after


def _place(session: Session) -> Place:
    return session.last_run_at // 1000, session.last_run_id


def select(
    engine: Engine, filters: Params, apps: Apps, after: Place | None, limit: int
) -> tuple[list[Session], Place | None]:
    """A page of sessions, and where the next begins. Each stands where its newest run does in the list of runs."""
    page, passed = list[Session](), set[str]()
    for _ in range(_MAX_ROUNDS):
        # Further down the list, many candidates have a newer run and stand on an earlier page.
        wanted = (limit + _SPARE) * (2 if after else 1)
        candidates, floor = _candidates(engine, filters, apps, after, passed, wanted)
        found = totals(engine, candidates, filters, apps).values() if candidates else ()
        # One whose newest run has since moved below the floor will be a candidate again.
        reached = [each for each in found if floor is None or _place(each) >= floor]
        page += sorted((each for each in reached if after is None or _place(each) < after), key=_place, reverse=True)
        if len(page) > limit:
            return page[:limit], _place(page[limit - 1])
        if floor is None:
            return page, None
        passed.update(each.id for each in reached)
        after = floor
    return page, after
