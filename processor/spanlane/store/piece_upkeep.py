"""Keep the pieces in step with the records that use them, through retention, failed writes and restoring."""

from spanlane.store import slices
from spanlane.store.engines.engine import Engine
from spanlane.store.piece_sql import ALL_IDS
from spanlane.store.pieces import PIECES
from spanlane.store.records import Key, rows
from spanlane.store.schema import RECORDS

_CHECKED_AT_ONCE = 2_000_000
PLACE = "cityHash64(trace_id, tenant) + id"
"""SQL for one number that stands for a piece of a run."""
_USES = f"{RECORDS} ARRAY JOIN {ALL_IDS} AS id"


def renew_used(engine: Engine, trace_ids: list[str], before: int) -> None:
    """Of these runs' pieces from before this batch, store again those that a record uses, as of that record's batch."""
    its = "trace_id IN splitByChar(',', {ids:String})"
    engine.execute(
        f"INSERT INTO {PIECES} (trace_id, tenant, id, batch, text) "
        f"SELECT trace_id, tenant, id, greatest(used_in, {before:d}), text "
        f"FROM (SELECT trace_id, tenant, id, text FROM {PIECES} WHERE {its} AND batch < {before:d}) AS old "
        f"JOIN (SELECT trace_id, tenant, arrayJoin({ALL_IDS}) AS id, max(batch) AS used_in FROM {RECORDS} "
        f"WHERE {its} GROUP BY trace_id, tenant, id) AS used USING (trace_id, tenant, id) "
        "SETTINGS query_plan_join_swap_table = 0, min_insert_block_size_bytes = 8388608",
        {"ids": ",".join(trace_ids)},
    )


def incomplete_runs(engine: Engine) -> set[Key]:
    """The runs that have a record which uses a piece that is not stored."""
    return _runs_with_more(engine, _USES, PIECES)


def runs_with_unused(engine: Engine) -> set[Key]:
    """The runs that have a piece which no record uses."""
    return _runs_with_more(engine, PIECES, _USES)


def unused(engine: Engine, keys: set[Key], limit: int) -> list[int]:
    """The `PLACE` of each piece of these runs that no record uses."""
    its = "trace_id IN {ids:Array(String)} AND concat(trace_id, tenant) IN {keys:Array(String)}"
    params = {"ids": [trace_id for _, trace_id in keys], "keys": [trace_id + tenant for tenant, trace_id in keys]}
    found = engine.query(f"SELECT {PLACE} {_more(PIECES, _USES, its)} LIMIT {limit:d}", params)
    return [place for (place,) in rows(found)]


def _runs_with_more(engine: Engine, source: str, other: str) -> set[Key]:
    count = int(engine.query(f"SELECT count() FROM {PIECES}")[0][0].as_py())
    found = set[Key]()
    for in_slice in slices.by_hash(max(count, 1), _CHECKED_AT_ONCE, "cityHash64(trace_id)"):
        found.update(rows(engine.query(f"SELECT DISTINCT tenant, trace_id {_more(source, other, in_slice)}")))
    return found


def _more(source: str, other: str, where: str) -> str:
    """Clauses for the pieces that are in one source and not in the other."""
    return f"FROM {source} WHERE {where} AND {PLACE} NOT IN (SELECT {PLACE} FROM {other} WHERE {where})"
