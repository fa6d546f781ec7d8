"""Scripted agents that record themselves in the GenAI conventions, on a clock of their own so that nothing waits."""

import json
import random
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

SECOND = 10**9
_MS = 10**6

Json = dict[str, Any]


class ScriptedError(Exception):
    """A failure that is part of a script. It passes up through the spans as a real one would."""


@dataclass(frozen=True)
class Role:
    name: str
    provider: str
    model: str
    instructions: str
    reference_tokens: int = 0  # A long fixed prefix that isn't spelled out here, and that the provider caches.
    caches: bool = True


@dataclass(frozen=True)
class Scenario:
    kind: str
    app: str
    weight: int
    script: Callable[["Stage"], None]
    release: str = ""
    tags: tuple[str, ...] = ()
    user: str | None = None


@dataclass(frozen=True)
class Run:
    id: str
    kind: str
    spans: tuple[ReadableSpan, ...]


class Stage:
    """Where scenarios are played. It holds the clock, in nanoseconds since the epoch."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.now = 0
        self._finished = InMemorySpanExporter()
        self._tracers: dict[tuple[str, str], trace.Tracer] = {}

    def play(self, scenario: Scenario, start: int) -> list[Run]:
        """The scenario's runs, which make up one session of one user."""
        self.now, self._scenario, self._runs = start, scenario, list[Run]()
        number = self.rng.randint(1, 40)
        user = scenario.user or f"user-{number}"
        self._caller: Json = {"gen_ai.conversation.id": uuid.uuid4().hex[:12], "user.id": user}
        if scenario.tags:
            plan = "free" if scenario.user or number % 3 else "pro"
            channel = "api" if scenario.user else self.rng.choice(["web", "mobile"])
            self._caller |= {"tag.tags": scenario.tags, "metadata": _dump({"plan": plan, "channel": channel})}
        with suppress(ScriptedError):
            scenario.script(self)
        return self._runs

    @property
    def release(self) -> str:
        return self._scenario.release

    def wait(self, ms: float) -> None:
        self.now += int(ms * self.rng.lognormvariate(0, 0.25) * _MS)

    @contextmanager
    def span(self, parent: trace.Span | None, operation: str, subject: str, attributes: Json) -> Iterator[trace.Span]:
        span = self._tracer().start_span(
            f"{operation} {subject}",
            trace.set_span_in_context(parent) if parent else Context(),
            trace.SpanKind.CLIENT if operation == "chat" else trace.SpanKind.INTERNAL,
            {"gen_ai.operation.name": operation, **attributes, **({} if parent else self._caller)},
            start_time=self.now,
        )
        self.wait(1)
        try:
            yield span
        except ScriptedError as error:
            # Written out, since the SDK's own traceback would be this file's and not the story's.
            kind = type(error).__name__
            stack = f'Traceback (most recent call last):\n  File "agents.py", in {subject}\n{kind}: {error}'
            details = {"exception.type": kind, "exception.message": str(error), "exception.stacktrace": stack}
            span.add_event("exception", details, self.now)
            span.set_attribute("error.type", kind)
            span.set_status(trace.StatusCode.ERROR, str(error))
            raise
        finally:
            self.wait(1)
            span.end(self.now)
            self.wait(1)
            if not parent:
                run_id = trace.format_trace_id(span.get_span_context().trace_id)
                self._runs.append(Run(run_id, self._scenario.kind, self._finished.get_finished_spans()))
                self._finished.clear()

    @contextmanager
    def agent(
        self, role: Role, task: str, parent: trace.Span | None = None, history: list[Json] | None = None
    ) -> Iterator["Agent"]:
        attributes = {"gen_ai.agent.name": role.name, "gen_ai.input.messages": _dump([_says("user", task)])}
        with self.span(parent, "invoke_agent", role.name, attributes) as span:
            yield Agent(self, role, span, [*(history or ()), _says("user", task)])

    @contextmanager
    def workflow(self, name: str, question: str) -> Iterator["Workflow"]:
        attributes = {"gen_ai.workflow.name": name, "gen_ai.input.messages": _dump([_says("user", question)])}
        with self.span(None, "invoke_workflow", name, attributes) as span:
            workflow = Workflow(self, span, question)
            yield workflow
            span.set_attribute("gen_ai.output.messages", _dump(workflow.last.messages[-1:]))

    def together(self, *branches: Callable[[], None]) -> None:
        """Plays each branch from the same moment, and goes on when the slowest is done."""
        start = end = self.now
        for branch in branches:
            self.now = start
            self.wait(2)
            branch()
            end = max(end, self.now)
        self.now = end

    def _tracer(self) -> trace.Tracer:
        sender = self._scenario.app, self.release
        if sender not in self._tracers:
            version = {"service.version": self.release} if self.release else {}
            resource = Resource.create({"service.name": sender[0], "deployment.environment.name": "demo", **version})
            provider = TracerProvider(resource=resource, shutdown_on_exit=False)
            provider.add_span_processor(SimpleSpanProcessor(self._finished))
            self._tracers[sender] = provider.get_tracer("spanlane.demo")
        return self._tracers[sender]


@dataclass
class Workflow:
    """Code that runs agents, and is not one itself."""

    stage: Stage
    span: trace.Span
    question: str

    @contextmanager
    def agent(self, role: Role, task: str | None = None) -> Iterator["Agent"]:
        with self.stage.agent(role, task or self.question, self.span) as self.last:
            yield self.last


@dataclass
class Agent:
    stage: Stage
    role: Role
    span: trace.Span
    messages: list[Json]

    def answer(self, text: str) -> None:
        self._chat({"type": "text", "content": text}, "stop")
        self.span.set_attribute("gen_ai.output.messages", _dump(self.messages[-1:]))

    def fail(self, error: ScriptedError) -> None:
        """A model call that the provider refuses."""
        with self._model_span():
            self.stage.wait(300)
            raise error

    def use(self, tool: str, arguments: Json, result: object, ms: float = 80) -> None:
        """The model asks for a tool, which gives this result, or raises it."""
        with self._tool(tool, arguments) as (_, reply):
            self.stage.wait(ms)
            reply(str(result) if isinstance(result, ScriptedError) else result)
            if isinstance(result, ScriptedError):
                raise result

    @contextmanager
    def ask(self, role: Role, task: str) -> Iterator["Agent"]:
        """The model asks for a tool that runs another agent."""
        with self._tool(f"ask_{role.name}", {"task": task}) as (span, reply):
            with self.stage.agent(role, task, span) as other:
                yield other
            reply(other.messages[-1]["parts"][0]["content"])

    def use_skill(self, reference: str, role: Role, arguments: Json, result: Json | ScriptedError) -> None:
        """The model asks for a prompt skill, whose own model gives this result, or one that breaks the contract."""
        with self._tool(reference.partition("@")[0], arguments) as (span, reply):
            failed = isinstance(result, ScriptedError)
            outcome = "invalid_output" if failed else "ok"
            span.set_attributes({"agent.skill": reference, "spanlane.skill.outcome": outcome})
            prompt = Agent(self.stage, role, span, [_says("user", _dump(arguments))])
            prompt._chat({"type": "text", "content": "{}" if failed else _dump(result)}, "stop")
            reply(str(result) if failed else result)
            if isinstance(result, ScriptedError):
                raise result

    def hand_off(self, to: Role, summary: str) -> None:
        self._call(f"transfer_to_{to.name}", {"summary": summary})
        self.state("handoff", from_agent=self.role.name, to_agent=to.name, shared_data_summary=summary)

    def score(self, name: str, value: float) -> None:
        result: Json = {"gen_ai.evaluation.name": name, "gen_ai.evaluation.score.value": value}
        self.span.add_event("gen_ai.evaluation.result", result, self.stage.now)

    def state(self, event: str, **data: Any) -> None:
        """Says what the conventions have no words for."""
        self.span.add_event(f"agent.{event}", data, self.stage.now)
        self.stage.wait(0.2)

    @contextmanager
    def _tool(self, name: str, arguments: Json) -> Iterator[tuple[trace.Span, Callable[[object], None]]]:
        call_id = self._call(name, arguments)
        attributes = {
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.id": call_id,
            "gen_ai.tool.call.arguments": _dump(arguments),
        }
        with self.stage.span(self.span, "execute_tool", name, attributes) as span:

            def reply(result: object) -> None:
                span.set_attribute("gen_ai.tool.call.result", result if isinstance(result, str) else _dump(result))
                part = {"type": "tool_call_response", "id": call_id, "response": result}
                self.messages.append({"role": "tool", "parts": [part]})

            yield span, reply

    def _call(self, tool: str, arguments: Json) -> str:
        call_id = f"call_{self.stage.rng.getrandbits(48):012x}"
        self._chat({"type": "tool_call", "id": call_id, "name": tool, "arguments": arguments}, "tool_call")
        return call_id

    def _chat(self, part: Json, finish_reason: str) -> None:
        role, reply = self.role, {"role": "assistant", "parts": [part]}
        written = _tokens(part)
        with self._model_span() as span:
            self.stage.wait(450 + 14 * written)
            span.set_attributes(
                {
                    "gen_ai.response.model": role.model,
                    "gen_ai.output.messages": _dump([{**reply, "finish_reason": finish_reason}]),
                    "gen_ai.usage.input_tokens": role.reference_tokens + _tokens([role.instructions, self.messages]),
                    "gen_ai.usage.output_tokens": written,
                }
            )
            if role.reference_tokens and role.caches and len(self.messages) > 1:
                span.set_attribute("gen_ai.usage.cache_read.input_tokens", role.reference_tokens)
        self.messages.append(reply)

    def _model_span(self) -> AbstractContextManager[trace.Span]:
        attributes = {
            "gen_ai.provider.name": self.role.provider,
            "gen_ai.request.model": self.role.model,
            "gen_ai.system_instructions": _dump([{"type": "text", "content": self.role.instructions}]),
            "gen_ai.input.messages": _dump(self.messages),
        }
        return self.stage.span(self.span, "chat", self.role.model, attributes)


def _says(role: str, text: str) -> Json:
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def _dump(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _tokens(value: object) -> int:
    return len(_dump(value).encode()) // 4
