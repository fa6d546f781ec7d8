"""The stand-in model on a run of 200 long turns: its start in a new process, and each call's round trip.

Also the server's work to make the recording of the longest run that it accepts.
"""

import random
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import msgspec
from spanlane.analysis.recording import RecordedCall, Recording
from spanlane.api.recording import MAX_STEPS
from spanlane.normalize.messages import Json, message
from spanlane.rerun import saved
from spanlane.rerun.stand_in import StandIn

from bench.harness import Refused, Row, Scale, in_parallel, percentiles, scratch, seconds_of, serving, timed
from bench.workload import long_run

_RESULT_WORDS = 600
_START = """
import pathlib, sys
from spanlane.rerun import saved, stand_in
stand_in.StandIn().__enter__().use(saved.load(pathlib.Path(sys.argv[1])))
"""


def _turn(path: str, n: int, result: str) -> list[Json]:
    """A tool call and its result, as this API's requests hold them."""
    call_id, arguments = f"call_{n}", f'{{"page": {n}}}'
    if path == "responses":
        return [
            {"type": "function_call", "call_id": call_id, "name": "read", "arguments": arguments},
            {"type": "function_call_output", "call_id": call_id, "output": result},
        ]
    if path == "messages":
        return [
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": call_id, "name": "read", "input": {"page": n}}],
            },
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call_id, "content": result}]},
        ]
    call = {"id": call_id, "type": "function", "function": {"name": "read", "arguments": arguments}}
    return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": call_id, "content": result}]


def _history(path: str, results: list[str]) -> list[Json]:
    turns = (said for n, result in enumerate(results) for said in _turn(path, n, result))
    return [{"role": "user", "content": "Read the report."}, *turns]


def _recording(results: list[str]) -> Recording:
    history = [message(said, "user") for said in _history("chat/completions", results)]
    calls = [
        RecordedCall(f"{n + 1:016x}", request=history[: 2 * n + 1], reply=[history[2 * n + 1]])
        for n in range(len(results))
    ]
    return Recording("a" * 32, "bench", datetime.now(UTC), None, None, "ok", calls)


def _calls(recording: Recording, path: str, results: list[str], **settings: Any) -> dict[str, float]:
    history, field = _history(path, results), "input" if path == "responses" else "messages"
    with StandIn() as stand_in, closing(HTTPConnection(stand_in.host, stand_in.port)) as connection:
        stand_in.use(recording)

        def ask(body: bytes) -> None:
            connection.request("POST", f"/v1/{path}", body, {"x-api-key": stand_in.key})
            response = connection.getresponse()
            content = response.read()
            if response.status != 200:
                raise Refused(content.decode())

        bodies = (msgspec.json.encode({field: history[: 2 * n + 1], **settings}) for n in range(len(results)))
        seconds = [seconds_of(partial(ask, body)) for body in bodies]
    return {"ms mean": 1000 * sum(seconds) / len(seconds), **percentiles(seconds, 50, 95)}


def _longest_recording(steps: int) -> Row:
    run_id, traffic = long_run(steps)
    with serving() as server:
        server.ingest(steps, partial(in_parallel, server.export, traffic.bodies, 1))
        cpu = server.cpu_seconds()
        server.get(f"/api/runs/{run_id}/recording")
        return Row(
            f"the recording of {steps:,} steps", {"CPU-s": server.cpu_seconds() - cpu, "MB peak": server.peak_mb}
        )


def measure(scale: Scale) -> Iterator[Row]:
    chance = random.Random(1)
    words = ["".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=6)) for _ in range(2000)]
    results = [" ".join(chance.choices(words, k=_RESULT_WORDS)) for _ in range(scale(200))]
    recording = _recording(results)
    with scratch() as folder:
        file = Path(folder, "run.json")
        saved.save(recording, file)
        start = partial(subprocess.run, [sys.executable, "-c", _START, file], check=True)
        yield timed(f"start with {len(results)} turns of 4 KB, from a saved file", start, times=3)
    for path in ("chat/completions", "responses", "messages"):
        yield Row(f"a call to {path}", _calls(recording, path, results))
    yield Row("a streamed call to responses", _calls(recording, "responses", results, stream=True))
    # Each result has a fresh id, so no request is the same text as its recording.
    then, now = ([f"{result} request {chance.getrandbits(128):032x}" for result in results] for _ in range(2))
    yield Row("a call whose every result has a fresh id", _calls(_recording(then), "chat/completions", now))
    yield _longest_recording(scale(MAX_STEPS))
