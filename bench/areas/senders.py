"""What real exporters send: a few spans a request, from many senders or from one."""

from collections.abc import Iterator

from bench.harness import Row, Scale, in_parallel, percentiles, serving
from bench.workload import recorded_runs

_BATCH = 4


def _send(case: str, spans: int, senders: int) -> Row:
    traffic, waits = recorded_runs(spans, batch=_BATCH), list[float]()
    with serving() as server:
        figures = server.ingest(
            traffic.spans, lambda: waits.extend(in_parallel(server.export, traffic.bodies, senders))
        )
    return Row(f"{case}, {len(waits):,} requests of up to {_BATCH} spans", figures | percentiles(waits, 50, 99))


def measure(scale: Scale) -> Iterator[Row]:
    yield _send("200 senders", scale(50_000), 200)
    yield _send("a lone sender", scale(2000), 1)
