"""The scores table: rows in, and a run's scores out."""

from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from spanlane.features.scores.model import FEEDBACK, Score
from spanlane.features.scores.quality import Mark
from spanlane.runs.model import Instant
from spanlane.store import cursors, results
from spanlane.store.engines.engine import Engine
from spanlane.store.records import Key, rows

SCORES = "spanlane_store.scores"

_TYPES = dict.fromkeys(Score.__struct_fields__, pa.string()) | {
    "value": pa.float64(),
    "time": pa.timestamp("ns", "UTC"),
}


class Row(NamedTuple):
    key: Key
    score: Score
    batch: int
    loose: int | None = None


def insert(engine: Engine, scores: Sequence[Row]) -> None:
    if not scores:
        return
    columns = {name: pa.array([getattr(row.score, name) for row in scores], kind) for name, kind in _TYPES.items()}
    columns |= {
        "tenant": pa.array([row.key[0] for row in scores], pa.string()),
        "run_id": pa.array([row.key[1] for row in scores], pa.string()),
        "loose": pa.array([row.loose for row in scores], pa.uint32()),
        "batch": pa.array([row.batch for row in scores], pa.int64()),
        "stored": pa.repeat(pa.scalar(cursors.now(), pa.int64()), len(scores)),
    }
    engine.insert(SCORES, pa.table(columns))


def of_run(engine: Engine, run_id: str, tenants: list[str]) -> list[Score]:
    """Newest first."""
    names = [name for name in _TYPES if name != "time"]
    table = engine.query(
        f"SELECT {', '.join(names)}, toUnixTimestamp64Nano(time) FROM {SCORES} FINAL "
        "WHERE run_id = {run:String} AND tenant IN {tenants:Array(String)} ORDER BY time DESC, name, id",
        {"run": run_id, "tenants": tenants},
    )
    return [Score(**dict(zip(names, fields, strict=True)), time=Instant(time)) for *fields, time in rows(table)]


def delete_feedback(engine: Engine, run_id: str, tenants: list[str], score_id: str) -> None:
    engine.execute(
        f"DELETE FROM {SCORES} WHERE run_id = {{run:String}} AND tenant IN {{tenants:Array(String)}} "
        f"AND source = '{FEEDBACK}' AND id = {{id:String}}",
        {"run": run_id, "tenants": tenants, "id": score_id},
    )


def marks(engine: Engine, run_ids: list[str], tenants: list[str]) -> list[Mark]:
    table = engine.query(
        f"SELECT {', '.join(Mark._fields)} FROM {SCORES} FINAL "
        "WHERE run_id IN {ids:Array(String)} AND tenant IN {tenants:Array(String)}",
        {"ids": run_ids, "tenants": tenants},
    )
    return [Mark(*row) for row in rows(table)]


def delete_loose_records(engine: Engine, keys: set[Key], run_ids: list[str]) -> None:
    """Results that were joined by response id are stored under no run, and only its scores lead to them."""
    found = engine.query(
        f"SELECT tenant, run_id, groupUniqArray(hex(response_id)) FROM {SCORES} "
        "WHERE run_id IN {ids:Array(String)} AND loose IS NOT NULL GROUP BY tenant, run_id",
        {"ids": run_ids},
    )
    tenants: dict[str, list[str]] = {}
    for tenant, run_id, responses in rows(found):
        if (tenant, run_id) in keys:
            tenants.setdefault(tenant, []).extend(responses)
    for tenant, responses in tenants.items():
        results.delete_loose(engine, tenant, responses)
