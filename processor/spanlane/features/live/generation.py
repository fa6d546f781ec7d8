"""A huge run as the assembler last stored it. Assembling it again for a stream would double its memory."""

from typing import NamedTuple

from spanlane.runs.model import Assembled
from spanlane.store import generations, run_rows
from spanlane.store.engines.engine import Engine
from spanlane.store.records import rows
from spanlane.store.run_rows import Apps
from spanlane.store.schema import RECORDS, RUNS


class Head(NamedTuple):
    """Names a run's latest generation."""

    tenant: str
    number: int
    record_count: int
    batch: int
    """The last that it has records of."""
    behind: bool
    """Records have arrived since, so another will follow."""


def head(engine: Engine, run_id: str, apps: Apps) -> Head | None:
    """None if no generation stands for the whole run: it has none yet, or the caller may see a part or a join."""
    pieces = "tenant" if apps is None else "tenant, if(tenant = '', service, '')"
    params = {"run": run_id}
    parts = engine.query(
        f"SELECT tenant, uniqExact(cityHash64(span_id, fingerprint)) FROM {RECORDS} "
        f"WHERE trace_id = {{run:String}} GROUP BY {pieces}",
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


def load(engine: Engine, run_id: str, apps: Apps, latest: Head, with_events: bool) -> Assembled | None:
    """Without steps. None if the caller may not see it."""
    runs = run_rows.select(engine, {"among": [run_id], "traces": "all"}, apps, None, 1)
    if not runs:
        return None
    loaded = Assembled(runs[0], [], [], (), (), latest.record_count, [latest.tenant])
    if with_events:
        if (events := generations.load_events(engine, loaded, apps)) is None:
            raise Replaced
        loaded.events = events
    return loaded
