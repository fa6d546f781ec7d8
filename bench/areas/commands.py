"""The commands that write, at a usual size and at ten times that. Each time includes the command's own start."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.harness import JSON, Row, Scale, scratch, seconds_of, serving
from bench.workload import recorded_runs


def measure(scale: Scale) -> Iterator[Row]:
    for spans, runs in ((scale(10_000), scale(100)), (scale(100_000), scale(1000))):
        traffic = recorded_runs(spans, JSON)
        size = f"{traffic.spans:,} spans"
        with serving() as server, scratch() as folder:
            file = Path(folder, "traces.jsonl")
            file.write_bytes(b"\n".join(traffic.bodies))
            figures = server.ingest(traffic.spans, partial(server.command, "import", str(file)))
            yield Row(f"spanlane import, {size}", figures)
            yield Row(f"spanlane rebuild, {size}", {"s": seconds_of(partial(server.command, "rebuild"))})
            demo = partial(server.command, "demo", "--runs", str(runs))
            yield Row(f"spanlane demo, {runs:,} runs", {"s": seconds_of(demo)})
