"""Refreshing stored runs, as after an upgrade. A mapping that matches nothing makes them all stale."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.harness import Row, Scale, Server, percentiles, scratch, seconds_of, serving
from bench.workload import recorded_runs

_MAPPING = '[fields]\nuser = "bench.{}"\n'
_READS = 40


def _read_oldest(case: str, server: Server) -> Row:
    """Each run is read once, so no cache serves it. The CPU time includes any refresh that is under way."""
    oldest = f"SELECT id FROM all_runs ORDER BY received_at, id LIMIT {_READS} FORMAT JSONCompact"
    ids = [run_id for [run_id] in json.loads(server.sql(oldest))["data"]]
    cpu = server.cpu_seconds()
    seconds = [seconds_of(partial(server.get, f"/api/runs/{run_id}")) for run_id in ids]
    return Row(case, percentiles(seconds, 50) | {"ms of CPU a read": 1000 * (server.cpu_seconds() - cpu) / len(ids)})


def measure(scale: Scale) -> Iterator[Row]:
    for spans in (scale(20_000), scale(200_000)):
        traffic = recorded_runs(spans)
        size = f"{traffic.spans:,} spans"
        with scratch() as folder:
            data, mapping = Path(folder, "data"), Path(folder, "mapping.toml")
            with serving(data) as server:
                for body in traffic.bodies:
                    server.export(body)
                server.settle()
                yield _read_oldest(f"read a run as it was stored, {size}", server)
            mapping.write_text(_MAPPING.format("first"), encoding="utf-8")
            with serving(data, SPANLANE_MAPPING=str(mapping)) as server:
                yield _read_oldest(f"read an old run before the refresh, {size}", server)
            mapping.write_text(_MAPPING.format("second"), encoding="utf-8")
            with serving(data, SPANLANE_MAPPING=str(mapping)) as server:
                yield Row(f"refresh, {size}", server.refresh(traffic.spans))
                yield _read_oldest(f"read an old run after the refresh, {size}", server)
