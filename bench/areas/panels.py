"""Every query of the Grafana dashboards and alerts, through the SQL port."""

from collections.abc import Iterator
from functools import partial

from bench.filled import filled
from bench.harness import Row, Scale, serving, timed
from tests.support.grafana_queries import all_queries

_DEFAULT_RANGE = 6 * 3600


def measure(scale: Scale) -> Iterator[Row]:
    with serving(filled(scale(10_000_000))) as server:
        bounds = "SELECT toUnixTimestamp(min(started_at)), toUnixTimestamp(max(received_at)) + 1 FROM runs"
        first, last = map(int, server.sql(bounds).split())
        run_id = server.sql("SELECT argMax(run_id, span_count) FROM runs").decode().strip()
        recent = all_queries(run_id, last - _DEFAULT_RANGE, last)
        for short, long in zip(recent, all_queries(run_id, first, last), strict=True):
            cases = {"": short} if short.sql == long.sql else {", 6 hours": short, ", all time": long}
            for span, query in cases.items():
                yield timed(query.name + span, partial(server.sql, query.sql), 3)
