"""Find a phrase in runs' content. There is no index: ever bigger slices of time are scanned, newest first."""

import threading
import time
from itertools import chain, repeat
from typing import Any

from msgspec import Struct

from spanlane.normalize.model import NAME_LIMIT
from spanlane.normalize.record import NO_TRACE
from spanlane.runs.model import Instant
from spanlane.store import phrase, piece_sql, snippets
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
_HIT = f"""arrayFirst(v -> match(v, {{pattern:String}}), {phrase.TEXTS}) AS hit,
    extract(hit, {{pattern:String}}) AS words, toInt64(position(hit, words)) AS place"""
_BEFORE, _AFTER = snippets.WINDOW
_SNIPPET = f"""toValidUTF8(substring(hit, greatest(place - {_BEFORE}, 1), least(place - 1, {_BEFORE}))),
    leftUTF8(words, 4000), toValidUTF8(substring(hit, place + toInt64(length(words)), {_AFTER})),
    match(hit, {{json_start:String}})"""
_RECORD = "hex(sipHash128(toString(tenant), toString(service), trace_id, start, span_id, fingerprint))"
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
    run_ids = f"SELECT id FROM {ANY_GENERATION} WHERE {runs}"
    likely, clues = phrase.likely(text, "clue")
    in_pieces, patterns = phrase.in_pieces(text, "clue", run_ids)
    table = engine.query(
        f"""
        SELECT toUnixTimestamp64Micro(min(started_at)) AS run_start, id, untuple(argMin(found, first))
        FROM (SELECT id, started_at, tenants, services FROM {ANY_GENERATION} WHERE {runs}) AS runs
        JOIN (
            WITH {_HIT}
            SELECT tenant, service, trace_id AS id, min(start) AS first, argMin((
                span_id, leftUTF8(toString(name), {NAME_LIMIT}), if(in_pieces, {_RECORD}, ''), {_SNIPPET}
            ), start) AS found
            FROM (
                SELECT tenant, service, trace_id, span_id, start, fingerprint, name, message, events,
                    attributes.values AS contents, {in_pieces} AS in_pieces
                FROM {RECORDS}
                PREWHERE {records} AND trace_id IN ({run_ids})
                WHERE in_pieces OR {likely} LIMIT 1e15  -- keeps the slow outer condition from being pushed in here
            ) WHERE in_pieces OR hit != '' GROUP BY tenant, service, trace_id
        ) AS matches USING (id)
        WHERE if(tenant = '', has(services, service), has(tenants, tenant))
        GROUP BY id ORDER BY run_start DESC, id DESC LIMIT {limit:d}
        SETTINGS max_execution_time = {seconds:.3f}, use_index_for_in_with_subqueries_max_values = 1000
        """,
        {**params, **clues, **patterns, **_snippet_params(text)},
    )
    whole = _whole_snippets(engine, text, {run_id: cut for _, run_id, _, _, cut, *_ in rows(table) if cut})
    found = []
    for start, run_id, span_id, name, cut, *around in rows(table):
        found.append(((start, run_id), Match(span_id or None, name, *snippets.snippet(*whole.get(cut, around)))))
    return found


def _snippet_params(text: str) -> dict[str, str]:
    return {"pattern": phrase.pattern(text), "json_start": _JSON_START}


def _whole_snippets(engine: Engine, text: str, records: dict[str, str]) -> dict[str, list[Any]]:
    """The snippets of records that have the phrase in their pieces, given by run id. Only these are made whole."""
    if not records:
        return {}
    whole = piece_sql.whole_records(
        "tenant, service, trace_id, span_id, start, fingerprint, name, message",
        f"trace_id IN {{ids:Array(String)}} AND {_RECORD} IN {{records:Array(String)}}",
    )
    table = engine.query(
        f"WITH mapValues(attributes) AS contents, {_HIT} SELECT {_RECORD}, {_SNIPPET} FROM ({whole})",
        {"ids": list(records), "records": list(records.values()), **_snippet_params(text)},
    )
    return {record: around for record, *around in rows(table)}
