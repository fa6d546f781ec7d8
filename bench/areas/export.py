"""Exporting a run, redacted and raw, and importing the file on another server."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.harness import Row, Scale, in_parallel, scratch, seconds_of, serving
from bench.workload import long_run


def measure(scale: Scale) -> Iterator[Row]:
    with serving() as server, scratch() as folder:
        for spans in (scale(100), scale(100_000)):
            run_id, traffic = long_run(spans)
            server.ingest(spans, partial(in_parallel, server.export, traffic.bodies, 1))
            for name, flags in (("redacted", ()), ("raw", ("--raw",))):
                file = Path(folder, f"{name}.json")
                writing = seconds_of(partial(server.command, "export", run_id, "-o", str(file), *flags))
                with serving() as other:
                    reading = seconds_of(partial(other.command, "import", str(file)))
                figures = {"s to export": writing, "s to import": reading, "MB": file.stat().st_size / 1e6}
                yield Row(f"Export, {name}, {spans:,} spans", figures)
    yield from _memory(scale(100_000))


def _memory(spans: int) -> Iterator[Row]:
    """On a server started anew, so that the peak is not that of taking the run in."""
    run_id, traffic = long_run(spans)
    with scratch() as folder:
        with serving(Path(folder, "data")) as server:
            server.ingest(spans, partial(in_parallel, server.export, traffic.bodies, 1))
        for count in (1, 4):
            with serving(Path(folder, "data")) as server:
                seconds = in_parallel(server.get, [f"/api/runs/{run_id}/export"] * count, count)
                figures = {"s for the last": max(seconds), "MB peak": server.peak_mb}
            yield Row(f"Export, redacted, {spans:,} spans, {count} at once", figures)
