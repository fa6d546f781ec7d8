"""Usage of skills, over many calls."""

import json
import secrets
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.harness import Row, Scale, in_parallel, scratch, serving, timed

_CALLS_A_RUN, _RUNS_A_REQUEST = 10, 100


def _request(number: int) -> bytes:
    """One app's runs, which call 100 skills in 3 versions."""
    now, spans = time.time_ns(), []
    for run in range(_RUNS_A_REQUEST):
        run_id = secrets.token_hex(16)
        for call in range(_CALLS_A_RUN):
            skill = {"stringValue": f"skill_{(run + call) % 100}@{1 + number % 3}.0.0"}
            ids = {"traceId": run_id, "spanId": f"{call + 1:016x}", "parentSpanId": f"{1:016x}" if call else ""}
            times = {"startTimeUnixNano": str(now), "endTimeUnixNano": str(now + run * 10**6)}
            spans.append(ids | times | {"name": "call", "attributes": [{"key": "agent.skill", "value": skill}]})
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": f"app-{number % 10}"}}]}
    return json.dumps({"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]}).encode()


def measure(scale: Scale) -> Iterator[Row]:
    bodies = [_request(number) for number in range(max(1, scale(100)))]
    calls = len(bodies) * _RUNS_A_REQUEST * _CALLS_A_RUN
    with scratch() as folder, serving(Path(folder, "data")) as server:
        in_parallel(partial(server.post, "/v1/traces"), bodies, 2)
        server.settle()
        yield timed(f"GET /api/skills/usage, {calls:,} calls stored", partial(server.get, "/api/skills/usage"))
        yield timed("GET /api/runs by skill", partial(server.get, "/api/runs?skill=skill_7@1.0.0"))
