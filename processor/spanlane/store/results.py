"""Find evaluation results among the records, and the model calls that they are about.

A result is loose if it names no trace, so that only its response id leads to its run.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from spanlane.normalize.model import LLM, NAME_LIMIT
from spanlane.normalize.record import NO_TRACE, Record
from spanlane.store import records
from spanlane.store.engines.engine import Engine
from spanlane.store.records import Key, rows
from spanlane.store.refreshed_facts import REFRESHED_FACTS
from spanlane.store.schema import RECORDS

EVENT, RESPONSE_ID = "gen_ai.evaluation.result", "gen_ai.response.id"

_IS_RESULT = f"is_log AND (name = '{EVENT}' OR name = '' AND attributes['event.name'] = '{EVENT}')"
_HAS_RESULT = f"({_IS_RESULT} OR position(events, '{EVENT}') > 0)"
_IS_LOOSE = f"trace_id = '{NO_TRACE}' AND {_IS_RESULT}"
_ITS_RESPONSE = f"leftUTF8(attributes['{RESPONSE_ID}'], {NAME_LIMIT})"
_FEW = 4
"""Looking for this many ids as text is quicker than parsing each model call's facts."""
_UNESCAPED = re.compile(r"[\w.:-]+", re.ASCII)
_KIND, _CALL_ID = "JSONExtractString(facts, 'kind')", "JSONExtractString(facts, 'call_id')"
_FACT_COLUMNS = "tenant, trace_id, span_id, start, is_log, batch, facts"
_ALL_FACTS = f"(SELECT {_FACT_COLUMNS} FROM {RECORDS} UNION ALL SELECT {_FACT_COLUMNS} FROM {REFRESHED_FACTS})"
"""A response id may have been read only by a later normalizer or mapping than the one that stored its record."""

Response = tuple[str, str]
"""A tenant and a response id."""


class Call(NamedTuple):
    run_id: str
    span_id: str
    batch: int


def traces_with_results(engine: Engine, at_once: int) -> Iterator[dict[Key, int]]:
    """Groups of the traces that hold a result, each with the last batch that brought it one."""
    found = engine.query(
        f"SELECT tenant, trace_id, max(batch) FROM {RECORDS} WHERE trace_id != '{NO_TRACE}' AND {_HAS_RESULT} "
        "GROUP BY tenant, trace_id ORDER BY trace_id"
    )
    for first in range(0, found.num_rows, at_once):
        yield {(tenant, trace_id): batch for tenant, trace_id, batch in rows(found.slice(first, at_once))}


def in_traces(engine: Engine, trace_ids: list[str]) -> Iterator[tuple[str, Record]]:
    """The records of these traces that hold a result, each with its tenant."""
    return records.read(engine, f"trace_id IN {{ids:Array(String)}} AND {_HAS_RESULT}", {"ids": trace_ids})


def last_loose_batch(engine: Engine) -> int:
    """The last batch that brought a loose result, or 0 if none did."""
    return int(engine.query(f"SELECT max(batch) FROM {RECORDS} WHERE {_IS_LOOSE}")[0][0].as_py())


def loose_responses(engine: Engine, after: int, include_joined: bool) -> dict[Response, tuple[int, int]]:
    """The responses that loose results name after this batch, each with the first and last batch that did."""
    joined = (
        f"SELECT tenant, response_id, loose FROM spanlane_store.scores WHERE stored > {after:d} AND loose IS NOT NULL"
    )
    wanted = "1" if include_joined else f"(tenant, response, fingerprint) NOT IN ({joined})"
    found = engine.query(
        f"SELECT tenant, {_ITS_RESPONSE} AS response, min(batch), max(batch) FROM {RECORDS} "
        f"WHERE batch > {after:d} AND {_IS_LOOSE} AND response != '' AND attributes['gen_ai.evaluation.name'] != '' "
        f"AND {wanted} GROUP BY tenant, response"
    )
    return {(tenant, response): (first, last) for tenant, response, first, last in rows(found)}


def loose_records(engine: Engine, response_ids: list[str], since: int) -> Iterator[tuple[str, Record]]:
    """The loose results that name these responses, from this batch on, each with its tenant."""
    where = f"batch >= {since:d} AND {_IS_LOOSE} AND {_ITS_RESPONSE} IN {{ids:Array(String)}}"
    return records.read(engine, where, {"ids": response_ids})


def delete_loose(engine: Engine, tenant: str, hex_response_ids: list[str]) -> None:
    engine.execute(
        f"DELETE FROM {RECORDS} WHERE tenant = {{tenant:String}} AND {_IS_LOOSE} "
        f"AND hex({_ITS_RESPONSE}) IN splitByChar(',', {{responses:String}})",
        {"tenant": tenant, "responses": ",".join(hex_response_ids)},
    )


def calls(engine: Engine, responses: list[Response], after: int | None, through: int | None) -> dict[Response, Call]:
    """The earliest model call that gave each of these responses, within a range of batches whose ends may be open."""
    wanted, ids = set(responses), [response for _, response in responses]
    later = "1" if after is None else f"batch > {after:d}"
    earlier = "1" if through is None else f"batch <= {through:d}"
    found = engine.query(
        f"SELECT tenant, {_CALL_ID} AS response, trace_id, span_id, batch FROM {_ALL_FACTS} "
        f"WHERE {later} AND {earlier} AND tenant IN {{tenants:Array(String)}} AND NOT is_log "
        f"AND ({_likely(ids)}) AND response IN {{ids:Array(String)}} AND {_KIND} = '{LLM}' "
        "ORDER BY start, trace_id, span_id LIMIT 1 BY tenant, response",
        {"tenants": sorted({tenant for tenant, _ in responses}), "ids": ids},
    )
    return {(tenant, response): Call(*call) for tenant, response, *call in rows(found) if (tenant, response) in wanted}


def _likely(ids: list[str]) -> str:
    """A cheap condition that the facts of these responses' calls all meet."""
    if len(ids) <= _FEW and all(map(_UNESCAPED.fullmatch, ids)):
        return " OR ".join(f"position(facts, '\"{each}\"') > 0" for each in ids)
    return f"position(facts, '\"{LLM}\"') > 0"
