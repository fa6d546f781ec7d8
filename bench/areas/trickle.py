"""One run that grows a request at a time, root last. Its cost a span should not grow with it."""

from collections.abc import Iterator
from functools import partial

from bench.harness import Row, Scale, in_parallel, seconds_of, serving
from bench.workload import long_run


def measure(scale: Scale) -> Iterator[Row]:
    for spans in (scale(10_000), scale(100_000)):
        run_id, traffic = long_run(spans)
        with serving() as server:
            figures = server.ingest(spans, partial(in_parallel, server.export, traffic.bodies, 1))
            figures["ms to read"] = 1000 * seconds_of(partial(server.get, f"/api/runs/{run_id}"))
        yield Row(f"a run of {spans:,} spans", figures)
