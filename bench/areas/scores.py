"""Scores on a store of a usual size: joining by response id, ingest, reading and filtering."""

import json
import secrets
import time
from collections.abc import Iterator
from functools import partial

from bench.filled import filled_copy
from bench.harness import Row, Scale, Server, in_parallel, scratch, seconds_of, serving, timed

_BATCH = 500


def _attributes(values: dict[str, str]) -> list[object]:
    return [{"key": key, "value": {"stringValue": text}} for key, text in values.items()]


def _results(targets: list[tuple[str, str]]) -> bytes:
    """A result for each pair of a trace id and a response id, either of which may be empty."""
    stated = {"gen_ai.evaluation.name": "relevance", "gen_ai.evaluation.score.value": "0.5"}
    common = {"eventName": "gen_ai.evaluation.result", "timeUnixNano": str(time.time_ns())}
    logs = [
        common | {"traceId": run_id, "attributes": _attributes(stated | {"gen_ai.response.id": response_id})}
        for run_id, response_id in targets
    ]
    return json.dumps({"resourceLogs": [{"scopeLogs": [{"logRecords": logs}]}]}).encode()


def _join(server: Server) -> None:
    run_id = secrets.token_hex(16)
    attributes = _attributes({"gen_ai.operation.name": "chat", "gen_ai.response.id": run_id})
    call = {"traceId": run_id, "spanId": run_id[:16], "name": "chat", "attributes": attributes}
    server.post("/v1/traces", json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [call]}]}]}).encode())
    server.post("/v1/logs", _results([("", run_id)]))
    while not json.loads(server.get(f"/api/runs/{run_id}/scores"))["scores"]:
        time.sleep(0.05)


def _join_after_a_miss(server: Server) -> None:
    """The second join follows the search for the unmatched id, whichever round took that up."""
    server.post("/v1/logs", _results([("", secrets.token_hex(16))]))
    _join(server)
    _join(server)


def measure(scale: Scale) -> Iterator[Row]:
    spans = scale(1_000_000)
    with scratch() as folder, serving(filled_copy(spans, folder)) as server:
        yield timed(f"a result joined by response id, {spans:,} spans stored", partial(_join, server), 3)
        yield timed("two more, after an id that matches nothing", partial(_join_after_a_miss, server), 3)
        ids = server.sql(f"SELECT id FROM runs LIMIT {scale(20_000)}").decode().split()
        bodies = [_results([(run_id, "") for run_id in ids[n : n + _BATCH]]) for n in range(0, len(ids), _BATCH)]
        seconds = seconds_of(partial(in_parallel, partial(server.post, "/v1/logs"), bodies, 8))
        yield Row(f"acknowledging {len(ids):,} results", {"results/s": len(ids) / seconds})
        server.settle()
        yield timed("GET /api/runs/ID/scores", partial(server.get, f"/api/runs/{ids[0]}/scores"))
        yield timed("GET /api/runs by score", partial(server.get, "/api/runs?score=relevance&score_max=0.5"))
        yield timed("mean score by name", partial(server.sql, "SELECT name, avg(value) FROM scores GROUP BY name"))
