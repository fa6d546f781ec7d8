"""Find a phrase in runs' content. There is no index: ever bigger slices of time are scanned, newest first."""

import threading
import time
from itertools import chain, repeat

from msgspec import Struct

from spanlane.normalize.model import NAME_LIMIT
from spanlane.normalize.record import NO_TRACE
from spanlane.runs.model import Instant
from spanlane.store import phrase, snippets
from spanlane.store.cursors import SECOND
from spanlane.store.engines.engine import Engine, Params, StoreError
from spanlane.store.records import rows
from spanlane.store.run_filters import ANY_GENERATION, Apps, Place, passing
from spanlane.store.schema import RECORDS

BUDGET_SECONDS = 3.0
_SLICES = (64, 4000)
_LARGEST_SLICE = 150_000
"""In runs. A slice costs about as much as the parts that it touches, so there are few."""
_EARLY = 600 * SECOND
"""How long before its run's start a record may be dated."""
_JSON_START = r"""(?s)^\s*(?:\{\s*["']|\[\s*[\[{"']|".*"\s*$)"""
_TIMEOUT_EXCEEDED = 159
_scanning = threading.Semaphore(2)


class Match(Struct):
    """The earliest place in a run that has the phrase. `name` is the span's, or the log record's."""

    span_id: str | None
    name: str
    before: str
    text: str
    after: str


class Work(Struct):
    """How many runs a page's search went through, and the start of the oldest."""

    runs: int = 0
    back_to: Instant | None = None
    timed_out: bool = False


def search(
    engine: Engine, text: str, filters: Params, apps: Apps, after: Place | None, limit: int
) -> tuple[dict[str, Match], Place | None, Work]:
    """Matches by run id, where to go on from, and the work done. The first slice is scanned however long it takes."""
    matches, work = dict[str, Match](), Work()
    with _scanning:
        deadline = time.monotonic() + BUDGET_SECONDS
        for size in chain(_SLICES, repeat(_LARGEST_SLICE)):
            where, params = passing(filters, apps, after)
            count, distinct, oldest, last_batch = _slice(engine, where, params, size)
            if not count:
                break
            where += f" AND started_at >= fromUnixTimestamp64Micro({oldest:d})"
            # A log record may have only the time at which it was observed.
            records = f"(start >= {(oldest - _EARLY) * 1000:d} OR start = 0) AND batch <= {last_batch:d}"
            seconds = max(deadline - time.monotonic(), 0.001) if work.runs else 0
            try:
                found = _scan(engine, text, where, records, params, limit + 1 - len(matches), seconds)
            except StoreError as error:
                if error.code != _TIMEOUT_EXCEEDED or not seconds:
                    raise
                work.timed_out = True
                return matches, after, work
            work.runs, work.back_to = work.runs + distinct, Instant(oldest * 1000)
            for place, match in found:
                if len(matches) == limit:
                    return matches, after, work
                matches[place[1]], after = match, place
            if count < size:
                break
            after = oldest, NO_TRACE
            if len(matches) == limit:
                return matches, after, work
    return matches, None, work


def _slice(engine: Engine, where: str, params: Params, size: int) -> tuple[int, ...]:
    """Of the newest rows: their count, the runs among them, the oldest start, and a batch that none is later than."""
    newest = f"SELECT started_at FROM {ANY_GENERATION} WHERE {where} ORDER BY started_at DESC LIMIT {size:d}"
    count, oldest = next(
        rows(engine.query(f"SELECT count(), toUnixTimestamp64Micro(min(started_at)) FROM ({newest})", params))
    )
    within = f"{ANY_GENERATION} WHERE {where} AND started_at >= fromUnixTimestamp64Micro({oldest:d})"
    sql = f"SELECT uniqExact(id), toUnixTimestamp64Micro(max(received_at)) FROM {within}"
    distinct, last_batch = next(rows(engine.query(sql, params)))
    return count, distinct, oldest, last_batch


def _scan(
    engine: Engine, text: str, runs: str, records: str, params: Params, limit: int, seconds: float
) -> list[tuple[Place, Match]]:
    likely, clues = phrase.likely(text, "clue")
    before, after = snippets.WINDOW
    table = engine.query(
        f"""
        SELECT toUnixTimestamp64Micro(min(started_at)) AS run_start, id, untuple(argMin(found, first))
        FROM (SELECT id, started_at, tenants, services FROM {ANY_GENERATION} WHERE {runs}) AS runs
        JOIN (
            WITH arrayFirst(v -> match(v, {{pattern:String}}), {phrase.TEXTS}) AS hit,
                extract(hit, {{pattern:String}}) AS words, toInt64(position(hit, words)) AS place
            SELECT tenant, service, trace_id AS id, min(start) AS first, argMin((
                span_id, leftUTF8(toString(name), {NAME_LIMIT}),
                toValidUTF8(substring(hit, greatest(place - {before}, 1), least(place - 1, {before}))),
                leftUTF8(words, 4000),
                toValidUTF8(substring(hit, place + toInt64(length(words)), {after})),
                match(hit, {{json_start:String}})
            ), start) AS found
            FROM (
                SELECT tenant, service, trace_id, span_id, start, name, message, events, attributes.values AS contents
                FROM {RECORDS}
                PREWHERE {records} AND trace_id IN (SELECT id FROM {ANY_GENERATION} WHERE {runs})
                WHERE {likely} LIMIT 1e15  -- keeps the slow outer condition from being pushed in here
            ) WHERE hit != '' GROUP BY tenant, service, trace_id
        ) AS matches USING (id)
        WHERE if(tenant = '', has(services, service), has(tenants, tenant))
        GROUP BY id ORDER BY run_start DESC, id DESC LIMIT {limit:d}
        SETTINGS max_execution_time = {seconds:.3f}, use_index_for_in_with_subqueries_max_values = 1000
        """,
        {**params, **clues, "pattern": phrase.pattern(text), "json_start": _JSON_START},
    )
    found = []
    for start, run_id, span_id, name, *pieces in rows(table):
        found.append(((start, run_id), Match(span_id or None, name, *snippets.snippet(*pieces))))
    return found
