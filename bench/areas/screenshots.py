"""A computer-using agent, whose every call holds all its screenshots so far. Memory must stay under 1 GB."""

import base64
import json
import random
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from bench.harness import Refused, Row, Scale, Server, in_parallel, scratch, serving

_TURNS, _AGENTS = 30, 2
_SCREENSHOT_BYTES = 750_000
"""It takes a megabyte as base64, so the last span has 30."""


def _run_id(agent: int) -> str:
    return f"{agent + 1:032x}"


def _span_id(turn: int) -> str:
    return f"{turn + 1:016x}"


def _calls(agent: int, turns: int) -> Iterator[bytes]:
    rng, history, began = random.Random(agent), [], time.time_ns() - turns * 10**9
    for turn in range(turns):
        image = base64.b64encode(rng.randbytes(_SCREENSHOT_BYTES)).decode()
        part = {"type": "blob", "modality": "image", "mime_type": "image/png", "content": image}
        history.append({"role": "user", "parts": [{"type": "text", "content": f"Screen {turn}"}, part]})
        request = ExportTraceServiceRequest()
        resource = request.resource_spans.add()
        resource.resource.attributes.add(key="service.name").value.string_value = "screenshots"
        span = resource.scope_spans.add().spans.add(name="chat gpt-4o")
        span.trace_id, span.span_id = bytes.fromhex(_run_id(agent)), bytes.fromhex(_span_id(turn))
        span.start_time_unix_nano, span.end_time_unix_nano = began + turn * 10**9, began + (turn + 1) * 10**9
        facts = {"operation.name": "chat", "request.model": "gpt-4o", "input.messages": json.dumps(history)}
        for key, value in facts.items():
            span.attributes.add(key=f"gen_ai.{key}").value.string_value = value
        yield request.SerializeToString()


def _send(server: Server, turns: int, agent: int) -> None:
    for body in _calls(agent, turns):
        server.export(body)


def _watched(server: Server, case: str, action: Callable[[], object]) -> Row:
    cpu = server.cpu_seconds()
    try:
        action()
    except Refused as error:
        return Row(case, {}, " ".join(str(error).split())[:100])
    return Row(case, {"s CPU": server.cpu_seconds() - cpu, "MB peak so far": server.peak_mb})


def measure(scale: Scale) -> Iterator[Row]:
    turns = scale(_TURNS)
    with scratch() as folder, serving() as server:

        def send(agents: range) -> None:
            in_parallel(partial(_send, server, turns), agents, _AGENTS)
            server.settle()

        def send_while_read() -> None:
            step = f"/api/runs/{_run_id(0)}/spans/{_span_id(turns - 1)}"
            with ThreadPoolExecutor(1) as pool:
                sending = pool.submit(send, range(_AGENTS, 2 * _AGENTS))
                while not sending.done():
                    in_parallel(server.get, [step, step, f"{step}/prompt-diff"], 3)
                sending.result()

        def one_attribute() -> None:
            found = server.sql(
                "SELECT count() FROM otel_traces WHERE SpanAttributes['gen_ai.request.model'] = 'gpt-4o'"
            )
            if int(found) != 2 * _AGENTS * turns:
                raise RuntimeError(f"Sent {2 * _AGENTS * turns} spans, and otel_traces has {int(found)}")

        yield _watched(server, f"{_AGENTS} agents, spans of up to {turns} MB", partial(send, range(_AGENTS)))
        yield _watched(server, "as many again, while three read the largest step", send_while_read)
        yield _watched(server, "spanlane backup", partial(server.command, "backup", str(Path(folder, "backup"))))
        yield _watched(server, "one attribute of every span, from otel_traces", one_attribute)
