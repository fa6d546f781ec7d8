"""Lists, look-ups and SQL over a store of a usual size, and of ten times that."""

import json
from collections.abc import Iterator
from functools import partial

from bench.filled import filled
from bench.harness import Row, Scale, serving, timed

_COST = "SELECT model, sum(cost_usd) FROM steps WHERE kind = 'llm' GROUP BY model"
_QUERIES = {
    "runs by hour": "SELECT toStartOfHour(started_at) AS h, count(), quantile(0.95)(duration_ms) FROM runs GROUP BY h",
    "cost by model": _COST,
    "handoffs": "SELECT agent, JSONExtractString(data, 'to_agent') AS target, count() FROM debug_events "
    "WHERE debug_type = 'handoff' GROUP BY agent, target",
    "one trace": "SELECT * FROM otel_traces WHERE TraceId = '{run_id}'",
}


def measure(scale: Scale) -> Iterator[Row]:
    for spans in (scale(1_000_000), scale(10_000_000)):
        size = f"{spans:,} stored"
        with serving(filled(spans)) as server:
            yield Row(f"start, {size}", {"ms": 1000 * server.ready_seconds})
            run_id = json.loads(server.get("/api/runs?limit=1"))["runs"][0]["id"]
            for call in ("", "?status=error", "?model=gpt-4o-mini", "?limit=1000", "/ID"):
                yield timed(
                    f"GET /api/runs{call}, {size}", partial(server.get, "/api/runs" + call.replace("ID", run_id))
                )
            for name, query in _QUERIES.items():
                yield timed(f"SQL port: {name}, {size}", partial(server.sql, query.format(run_id=run_id)), 3)
            body = json.dumps({"sql": _COST}).encode()
            yield timed(f"POST /api/sql: cost by model, {size}", partial(server.post, "/api/sql", body), 3)
            for command in (("runs",), ("sql", _COST)):
                yield timed(f"spanlane {command[0]}, {size}", partial(server.command, *command), 3)
            yield Row(f"memory after all these, {size}", {"MB peak": server.peak_mb})
