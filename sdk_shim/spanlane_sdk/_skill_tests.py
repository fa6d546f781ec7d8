"""Run the tests that an admin asks for, in an app that has opted in."""

import asyncio
import os
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

from opentelemetry import context
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace import StatusCode

from spanlane_sdk import _setup, _skill, _skill_source
from spanlane_sdk._batch_queue import BatchQueue
from spanlane_sdk._export import TEST, Processor
from spanlane_sdk._guard import guarded, log
from spanlane_sdk._skill import Call, PromptSkill, Skill
from spanlane_sdk._values import label, plain

Offered = Collection[str] | Callable[[str], object] | None
"""The names that are available, or a function that says whether one is. None leaves them unknown."""

MAX_RUNNING = 200
_OUTPUT_LIMIT, _ERROR_LIMIT = 100_000, 2000


class _TestIds(RandomIdGenerator):
    """The server names the run, so that it can point to that of a test that never answers."""

    def generate_trace_id(self) -> int:
        return int(str(context.get_value(TEST)), 16)


class Tester:
    def __init__(self, processor: Processor, model: Callable[[str], Any] | None, offered: dict[str, Offered]) -> None:
        self._link, self._model, self._offered = _skill_source.link(), model, offered
        self._environment = processor.environment
        provider = TracerProvider(ALWAYS_ON, shutdown_on_exit=False, id_generator=_TestIds())
        provider.add_span_processor(processor)
        self._tracer = provider.get_tracer("spanlane_sdk")
        self._room = threading.Semaphore(MAX_RUNNING)
        self._id: str | None = None
        self._loop: asyncio.AbstractEventLoop | None = None
        with suppress(RuntimeError):
            self._loop = asyncio.get_running_loop()
        self._offers: BatchQueue[None] = BatchQueue(self._offer, 0.01)

    def start(self) -> None:
        _skill.watchers.append(lambda: self._offers.put(None))
        self._link.listen("/v1/sdk/skill-tests", self._heard, lambda: None)

    def _heard(self, event: dict[str, Any]) -> None:
        if "tests" in event:
            _spawn(self._take, event)
        else:
            self._id = event["tester"]
            self._offers.put(None)

    def _offer(self, _: list[None]) -> bool:
        if self._id:
            offer = {"environment": self._environment, "skills": [*_skill.defined], "prompts": bool(self._model)}
            self._link.tell("/v1/sdk/skill-testers", offer | {"id": self._id})
        return True

    def _take(self, job: dict[str, Any]) -> None:
        ref, tests, seconds = job["skill"], job["tests"], job["seconds_left"]
        deadline = time.monotonic() + seconds
        available = [self._available(**each) for each in job["dependencies"]]
        taken = [{"id": test["id"], "outcome": "running"} for test in tests]
        self._link.tell("/v1/sdk/skill-tests", {"results": taken, "available": available})
        skill = _skill.defined.get(ref) or (PromptSkill(ref, self._model, job["contract"]) if self._model else None)
        for test in tests:
            if skill and time.monotonic() < deadline:
                # In turn while they are quick, and side by side once one is slow, so that all begin in time.
                _spawn(self._answer, skill, test).join(min(1, seconds / 2 / len(tests)))

    def _available(self, kind: str, name: str, prompt: bool) -> bool | None:
        if kind == "skill":
            return name in _skill.defined or (prompt and self._model is not None)
        if (offered := self._offered[kind]) is None:
            return None
        try:
            return bool(offered(name)) if callable(offered) else name in offered
        except Exception as error:
            log.warning("spanlane could not tell whether the %s %s is available: %r", kind, name, error)
            return None

    def _answer(self, skill: Skill, test: dict[str, Any]) -> None:
        if self._room.acquire(blocking=False):
            try:
                result = self._run(skill, test)
            finally:
                self._room.release()
            _setup.flush(1)  # So that the run is there when its link is shown.
        else:
            result = {"outcome": "busy", "error": f"{MAX_RUNNING} earlier tests are still running in this process."}
        self._link.tell("/v1/sdk/skill-tests", {"results": [result | {"id": test["id"]}]})

    def _run(self, skill: Skill, test: dict[str, Any]) -> dict[str, Any]:
        context.attach(context.set_value(TEST, test["id"], context.Context()))
        call, problem, began = Call(skill.ref), None, time.perf_counter()
        attributes = {"gen_ai.operation.name": "invoke_workflow"}
        with self._tracer.start_as_current_span(f"test {skill.ref}", attributes=attributes) as run:
            try:
                started = skill.invoke(call, (), test["input"])
                if skill.is_async and self._loop and self._loop.is_running():
                    asyncio.run_coroutine_threadsafe(started, self._loop).result()
                elif skill.is_async:
                    asyncio.run(started)
            except BaseException as error:
                problem = f"{type(error).__name__}: {label(error, _ERROR_LIMIT)}"
                run.set_status(StatusCode.ERROR, problem)
        spent = 1000 * (time.perf_counter() - began)
        output = plain(call.result, _OUTPUT_LIMIT)
        return {"outcome": call.outcome, "output": output, "error": problem, "duration_ms": spent}


def _spawn(function: Callable[..., None], *arguments: object) -> threading.Thread:
    """This uses no pool, whose threads a hanging skill would use up, and which exit would wait for."""
    thread = threading.Thread(target=guarded(function), args=arguments, name="spanlane-sdk-test", daemon=True)
    thread.start()
    return thread


def accept_tests(
    *,
    model: Callable[[str], Any] | None = None,
    tools: Offered = None,
    models: Offered = None,
    services: Offered = None,
) -> None:
    """Let admins run this process's skills, with their real effects. With `model`, any prompt skill too."""
    offered = {"tool": tools, "model": models, "service": services}
    if any(isinstance(each, str) for each in offered.values()):
        raise TypeError("tools, models and services each take a list of names, or a function of a name.")
    if _setup.processor is None:
        raise RuntimeError("Call spanlane_sdk.init before accept_tests.")
    if _skill.watchers:
        log.warning("spanlane_sdk.accept_tests was called again; the first call's settings stay")
    else:
        Tester(_setup.processor, model, offered).start()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_skill.watchers.clear)  # A child has no stream, and may open its own.
