"""The calls and the command that read one run, of a usual size and of ten times that."""

import json
from collections.abc import Iterator
from functools import partial

from bench.harness import Row, Scale, in_parallel, serving, timed
from bench.workload import long_run


def measure(scale: Scale) -> Iterator[Row]:
    with serving() as server:
        for spans in (scale(200), scale(2000)):
            run_id, traffic = long_run(spans)
            server.ingest(spans, partial(in_parallel, server.export, traffic.bodies, 1))
            path, size = f"/api/runs/{run_id}", f"{spans:,} spans"
            for call in ("", "/events", "/agents", "/spans"):
                yield timed(f"GET /api/runs/ID{call}, {size}", partial(server.get, path + call))
            span_id = json.loads(server.get(f"{path}/spans"))["spans"][-1]["span_id"]
            yield timed(f"GET /api/runs/ID/spans/ID, {size}", partial(server.get, f"{path}/spans/{span_id}"))
            yield timed(f"spanlane show, {size}", partial(server.command, "show", run_id), 3)
