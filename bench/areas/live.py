"""From a span's acknowledgement to its event reaching the last of a run's subscribers."""

import json
import secrets
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from threading import Thread
from urllib.request import ProxyHandler, build_opener

from bench.harness import JSON, Row, Scale, in_parallel, percentiles, seconds_of, serving
from bench.workload import long_run

_open = build_opener(ProxyHandler({})).open


def _tool_call(run_id: str, number: int) -> bytes:
    now = time.time_ns()
    facts = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "lookup"}
    span = {
        "traceId": run_id,
        "spanId": f"{number + 2:016x}",
        "parentSpanId": f"{1:016x}",
        "name": "execute_tool lookup",
        "startTimeUnixNano": str(now - 1000),
        "endTimeUnixNano": str(now),
        "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in facts.items()],
    }
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}).encode()


def measure(scale: Scale) -> Iterator[Row]:
    with serving() as server:
        for count in (1, 100):
            run_id, delays = secrets.token_hex(16), []
            with ExitStack() as stack:
                url = f"{server.url}/api/runs/{run_id}/stream?wait=true"
                streams = [stack.enter_context(closing(_open(url, timeout=60))) for _ in range(count)]
                for number in range(scale(200)):
                    server.export(_tool_call(run_id, number), JSON)
                    acknowledged = time.perf_counter()
                    for stream in streams:
                        next(line for line in stream if b'"debug_type":"tool_result"' in line)
                    delays.append(time.perf_counter() - acknowledged)
            yield Row(f"acknowledged span to {count} subscribed", percentiles(delays, 50, 99))
    spans = scale(100_000)
    run_id, traffic = long_run(spans)
    with serving() as server:
        stream = _open(f"{server.url}/api/runs/{run_id}/stream?wait=true", timeout=600)
        whole = b'"span_count":%d,' % spans
        reader = Thread(target=lambda: next(line for line in stream if whole in line), daemon=True)
        reader.start()
        figures = server.ingest(spans, partial(in_parallel, server.export, traffic.bodies, 1))
        figures |= {"s more to the subscriber": seconds_of(reader.join), "MB peak": server.peak_mb}
    yield Row(f"a watched run of {spans:,} spans", figures)
