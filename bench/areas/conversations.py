"""Long conversations, in each way that they arrive: what storing them costs, and what reading them does."""

import os
from collections.abc import Iterator
from dataclasses import replace

from bench import conversations
from bench.conversations import Shape, requests_of
from bench.harness import DISK_BYTES, JSON, Row, Scale, Server, in_parallel, serving

SHAPES = [
    Shape("JSON text in an attribute", conversations.as_text, conversations=24),
    Shape("Structured attribute", conversations.as_structure),
    Shape("OTLP/JSON", conversations.as_text, media_type=JSON),
    Shape("A span event a call", conversations.as_one_event),
    Shape("A span event a message", conversations.as_events),
    Shape("A log record a call", conversations.as_one_log),
    Shape("A log record a message", conversations.as_logs),
    Shape("A trace for each turn", conversations.as_text, conversations=36, calls=40, calls_a_trace=2),
    Shape("500 calls, a log record each", conversations.as_one_log, conversations=1, calls=500, result_length=1500),
    Shape("500 calls, a log record a message", conversations.as_logs, conversations=1, calls=500, result_length=1500),
]
_MOST_READS, _READ_CPU_SECONDS = 20, 0.3


def _cpu_ms(server: Server, path: str) -> float:
    """The mean of several reads, because the system counts CPU time in hundredths of a second."""
    server.get(path)
    began, reads = server.cpu_seconds(), 0
    while reads < _MOST_READS and server.cpu_seconds() - began < _READ_CPU_SECONDS:
        server.get(path)
        reads += 1
    return 1000 * (server.cpu_seconds() - began) / reads


def measure_shape(shape: Shape) -> Row:
    requests = requests_of(shape)
    run_id, span_id = requests.last_call
    run, step = f"/api/runs/{run_id}", f"/api/runs/{run_id}/spans/{span_id}"
    with serving() as server:
        figures = server.ingest(
            requests.spans, lambda: in_parallel(lambda sent: server.post(*sent, shape.media_type), requests.sent, 8)
        )
        figures["B/span sent"] = sum(len(body) for _, body in requests.sent) / requests.spans
        figures["B/span on disk"] = int(server.sql(DISK_BYTES)) / requests.spans
        for name, path in (("run", run), ("step", step), ("diff", f"{step}/prompt-diff")):
            figures[f"CPU-ms a {name}"] = _cpu_ms(server, path)
        figures["MB peak with reads"] = server.peak_mb
    return Row(f"{shape.name}, {requests.spans:,} spans", figures)


def measure(scale: Scale) -> Iterator[Row]:
    """BENCH_SHAPE keeps to the shapes with that text in their names."""
    for shape in SHAPES:
        if os.environ.get("BENCH_SHAPE", "") not in shape.name:
            continue
        if shape.conversations > 1:
            yield measure_shape(replace(shape, conversations=scale(shape.conversations)))
        else:
            yield measure_shape(replace(shape, calls=1 + scale(shape.calls - 1)))
