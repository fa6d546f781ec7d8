"""What the SDK costs the thread that it traces, and how soon a start is on the server."""

import json
import multiprocessing
import statistics
import time
import timeit
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

import spanlane_sdk as sdk
import urllib3
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from bench.harness import Row, Scale, percentiles, serving

_TARGET = 1.5
_BURST = 200
_ARGUMENTS, _RESULT = {"order": "A-1042", "limit": 3}, "Shipped on Tuesday. " * 5


def _tool() -> None:
    with sdk.tool("look_up", args=_ARGUMENTS) as call:
        call.output(_RESULT)


def _burst(span: Callable[[], None], flush: Callable[[], bool]) -> float:
    """Microseconds a span, by this thread's clock: exporting happens on another, on both sides."""
    began = time.thread_time()
    for _ in range(_BURST):
        span()
    spent = time.thread_time() - began
    if not flush():
        raise RuntimeError("Spans were lost")
    return 1e6 * spent / _BURST


def _cost(url: str, live: bool, bursts: int) -> Row:
    sdk.init("bench", url, "", live=live)
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{url}/v1/traces")))
    tracer = provider.get_tracer("bench")
    # Encoded beforehand, though the SDK encodes its arguments for every span.
    arguments = json.dumps(_ARGUMENTS, separators=(",", ":"))
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "look_up"}
    attributes["gen_ai.tool.call.arguments"] = arguments

    def bare_span() -> None:
        with tracer.start_as_current_span("execute_tool look_up", attributes=attributes) as span:
            span.set_attribute("gen_ai.tool.call.result", _RESULT)

    pairs = [(_burst(_tool, lambda: sdk.flush(60)), _burst(bare_span, provider.force_flush)) for _ in range(bursts)]
    ours, bare = map(statistics.median, zip(*pairs, strict=True))
    failure = f"{ours / bare:.2f}× a bare span, above {_TARGET}×" if not live and ours > _TARGET * bare else ""
    case = f"A tool span, live starts {'on' if live else 'off'}"
    return Row(case, {"µs": ours, "µs bare": bare, "× bare": ours / bare}, failure)


def _delay(url: str, times: int) -> Row:
    sdk.init("bench", url, "")
    http, delays = urllib3.PoolManager(), []
    for _ in range(times):
        began = time.perf_counter()
        with sdk.agent("planner") as agent:
            while http.request("GET", f"{url}/api/runs/{agent.run_id}").status != 200:
                if time.perf_counter() - began > 30:
                    raise TimeoutError("A live start never arrived")
                time.sleep(0.002)
            delays.append(time.perf_counter() - began)
        sdk.flush()
    return Row("From an agent's start until the API has it", percentiles(delays, 50, 95))


def _idle_handler(url: str, calls: int) -> list[Row]:
    """What wrapping adds to a call, inside a run, with the capture connection open and no rule."""

    def plain(request: object) -> None: ...

    async def waited(request: object) -> None: ...

    def per_call(call: Callable[[], object]) -> float:
        return 1e6 * min(timeit.repeat(call, number=calls, repeat=5)) / calls

    def finish(function: Callable[[object], Coroutine[None, None, None]]) -> None:
        with suppress(StopIteration):
            function(_ARGUMENTS).send(None)

    sdk.init("bench", url, "")
    wrapped, wrapped_async = sdk.handler(plain), sdk.handler(waited)
    with sdk.run("chat", session_id="s"):
        added = {
            "sync": per_call(lambda: wrapped(_ARGUMENTS)) - per_call(lambda: plain(_ARGUMENTS)),
            "async": per_call(lambda: finish(wrapped_async)) - per_call(lambda: finish(waited)),
        }
    return [
        Row(f"A wrapped handler, {sort}, not captured", {"µs added": cost}, "above 2 µs" if cost >= 2 else "")
        for sort, cost in added.items()
    ]


def _skill_checks(url: str, bursts: int) -> Row:
    """What a skill adds to the same function traced as a tool."""

    def look_up(order: str, tags: list[str], limit: int = 3, exact: bool = False) -> str:
        return _RESULT

    sdk.init("bench", url, "", live=False)
    checked = sdk.skill("look_up@1.0.0")(look_up)
    checked.register()
    calls: list[Callable[..., Any]] = [checked, sdk.tool(look_up)]
    arguments = "A-1042", ["open", "late"], 3, False
    pairs = [[_burst(partial(call, *arguments), lambda: sdk.flush(60)) for call in calls] for _ in range(bursts)]
    added = statistics.median(skill - tool for skill, tool in pairs)
    return Row("A skill's checks, 4 inputs and 1 output", {"µs added": added}, "above 20 µs" if added >= 20 else "")


def measure(scale: Scale) -> Iterator[Row]:
    # A process for each, because `init` counts once.
    spawn = multiprocessing.get_context("spawn")
    with serving() as server, ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
        for live in (False, True):
            yield pool.submit(_cost, server.url, live, max(5, scale(30))).result()
        yield pool.submit(_skill_checks, server.url, max(9, scale(30))).result()
        yield pool.submit(_delay, server.url, scale(50)).result()
        yield from pool.submit(_idle_handler, server.url, max(5000, scale(50_000))).result()
