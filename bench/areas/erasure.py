"""Erasing runs from a store of a usual size, and what ingest costs while the files are rewritten."""

from collections.abc import Iterator
from functools import partial

from bench.filled import filled_copy
from bench.harness import Row, Scale, in_parallel, scratch, seconds_of, serving
from bench.workload import recorded_runs


def measure(scale: Scale) -> Iterator[Row]:
    spans, traffic = scale(1_000_000), recorded_runs(scale(200_000))
    with scratch() as folder, serving(filled_copy(spans, folder)) as server:
        # The oldest, because the workload's ids repeat those of the newest.
        run_id = server.sql("SELECT argMin(id, started_at) FROM runs").decode().strip()
        for case, arguments in (("a user with no runs", ["--user", run_id]), ("a run", [run_id])):
            seconds = seconds_of(partial(server.command, "erase", "--yes", *arguments))
            yield Row(f"spanlane erase: {case}, {spans:,} stored", {"ms": 1000 * seconds})
        seconds = seconds_of(partial(in_parallel, server.export, traffic.bodies, 8))
        figures = {"spans/s": traffic.spans / seconds, "MB peak": server.peak_mb}
        yield Row("acknowledging spans right after it", figures)
