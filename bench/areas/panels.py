"""Every query of the Grafana dashboards and alerts, through the SQL port."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import chdb
from spanlane.store.schema import RUNS

from bench.filled import filled_copy
from bench.harness import Row, Scale, scratch, serving, timed
from tests.support.grafana_queries import all_queries

_DEFAULT_RANGE = 6 * 3600


def _scored_copy(spans: int, folder: str) -> Path:
    """An evaluator has scored every run, which is the most work for the panels that join scores to runs."""
    data = filled_copy(spans, folder)
    with closing(chdb.connect(str(data / "clickhouse"))) as engine:
        engine.query(
            "INSERT INTO spanlane_store.scores (run_id, tenant, source, id, name, value, time) "
            "SELECT id, arrayJoin(tenants), 'feedback', '1', 'helpful', cityHash64(id) % 7 / 6, started_at "
            f"FROM {RUNS} WHERE whole"
        )
    return data


def measure(scale: Scale) -> Iterator[Row]:
    with scratch() as folder, serving(_scored_copy(scale(10_000_000), folder)) as server:
        bounds = "SELECT toUnixTimestamp(min(started_at)), toUnixTimestamp(max(received_at)) + 1 FROM runs"
        first, last = map(int, server.sql(bounds).split())
        run_id = server.sql("SELECT argMax(run_id, span_count) FROM runs").decode().strip()
        recent = all_queries(run_id, last - _DEFAULT_RANGE, last)
        for short, long in zip(recent, all_queries(run_id, first, last), strict=True):
            cases = {"": short} if short.sql == long.sql else {", 6 hours": short, ", all time": long}
            for span, query in cases.items():
                yield timed(query.name + span, partial(server.sql, query.sql), 3)
