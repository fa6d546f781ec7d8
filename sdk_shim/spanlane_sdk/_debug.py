"""Debug events made in this process, in the server's shape and with its ids."""

import json
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from opentelemetry import context, trace
from opentelemetry.sdk.trace import ReadableSpan

from spanlane_sdk._values import VALUE_LIMIT, clip, plain, text

Event = dict[str, Any]

FEED = context.create_key("spanlane-feed")
MAX_EVENTS = 10_000
_MAX_PARALLEL, _ARGUMENTS_LIMIT, _MESSAGE_LIMIT, _STACK_LIMIT = 100, 2000, 1000, 6000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Failure(NamedTuple):
    type: str
    message: str
    stack: str


class Feed:
    """Where the events of one stream gather, from any task or thread."""

    def __init__(self, notify: Callable[[Event | None], None]) -> None:
        self.notify = notify
        """This is called with each event, and with None when the last open scope ends."""
        self.lock = threading.RLock()
        self.run_id: str | None = None
        self.open = self.count = 0
        self.running: list[Watch] = []
        self.starts: dict[str, Event] = {}
        """Each `agent_start` by its id, revised as other agents start beside it."""
        self.followed: set[object] = set()
        """The open spans that began inside the stream, whoever made them."""

    def join(self, span: trace.Span) -> None:
        if not self.run_id and (trace_id := span.get_span_context().trace_id):
            self.run_id = f"{trace_id:032x}"

    def add(self, kind: str, key: str, agent: str | None, when: int, span_id: str, data: dict[str, Any]) -> Event:
        moment = (_EPOCH + timedelta(microseconds=when // 1000)).isoformat().replace("+00:00", "Z")
        event = {"type": "debug", "id": f"{kind}:{key}", "debug_type": kind, "agent": agent, "time": moment}
        whole = {**event, "span_id": span_id, "inferred": False, "data": data}
        with self.lock:
            self.count += 1
            if self.count <= MAX_EVENTS:
                self.notify(whole)
        return whole


class Watch:
    """Follows one scope for a feed."""

    def __init__(
        self, feed: Feed, kind: str, name: str, span: trace.Span, given: object, parent: "Watch | None"
    ) -> None:
        self._feed, self._kind, self.name, self._span, self._parent = feed, kind, name, span, parent
        # A span that nothing records may have no id, or its parent's.
        own_id = span.get_span_context().span_id if isinstance(span, ReadableSpan) or span.is_recording() else 0
        self._id = f"{own_id:016x}" if own_id else os.urandom(8).hex()
        self._start: int = getattr(span, "start_time", None) or time.time_ns()
        self.turn: Watch | None = parent.turn if parent else None
        self._tool: Watch | None = parent._tool if parent else None
        self._above: Watch | None = None
        self._called: str | None = None
        self._tool_calls = 0
        self._last_failure = self._last_success = -1
        self.handed_to: str | None = None
        if kind == "tool":
            self._tool, self._arguments = self, arguments_of(given)
        summary = None if given is None or kind != "agent" else clip(text(given, 100 * _ARGUMENTS_LIMIT)) or None
        with feed.lock:
            feed.join(span)
            feed.open += 1
            # An agent that re-enters itself with no tool between is still on the same turn.
            if kind == "agent" and not (self.turn and self.turn.name == name and not self._tool):
                self._begin_turn(summary)

    def _begin_turn(self, summary: str | None) -> None:
        feed, above = self._feed, self.turn
        if self._tool:
            self._tool._called = self._tool._called or self.name
        if above and above._hands_to(self.name):
            # The target of a handoff takes its source's place.
            above._end_turn(self._start, True)
            above = above._above
        self.turn, self._above, self._tool = self, above, None
        beside = [each for each in feed.running if each._above is above and not each._hands_to(self.name)]
        for other in beside:
            start = feed.starts[f"agent_start:{other._id}"]
            names = start["data"]["parallel_with"]
            if self.name not in names and len(names) < _MAX_PARALLEL:
                feed.starts[start["id"]] = start | {"data": start["data"] | {"parallel_with": [*names, self.name]}}
        others = list(dict.fromkeys(other.name for other in reversed(beside)))[:_MAX_PARALLEL]
        data = {"input_summary": summary, "parent_agent": above and above.name, "parallel_with": others}
        if feed.count < MAX_EVENTS:
            feed.starts[f"agent_start:{self._id}"] = self._add("agent_start", self._start, data)
            feed.running.append(self)

    def _hands_to(self, name: str) -> bool:
        """A tool's name keeps neither the case nor the punctuation of the agent that it transfers to."""
        return self.handed_to is not None and _letters(self.handed_to) == _letters(name)

    def hand_off(self, target: str, span: trace.Span) -> None:
        """Report a span inside this one that passes control on."""
        source = self.turn.name if self.turn else None
        if self.turn:
            self.turn.handed_to = target
        key, when = f"{span.get_span_context().span_id:016x}", getattr(span, "start_time", None) or time.time_ns()
        data = {"from_agent": source, "to_agent": target, "shared_data_summary": None}
        self._feed.add("handoff", key, source, when, key, data)

    def end(self, output: str | None, failure: Failure | None) -> None:
        end = getattr(self._span, "end_time", None) or time.time_ns()
        with self._feed.lock:
            self._trace_failure(end, failure)
            if self._kind == "tool":
                self._end_tool(end, output or (failure and failure.message), not failure)
            self._end_turn(end, not failure)
            self._feed.open -= 1
            if not self._feed.open:
                self._feed.notify(None)

    def _trace_failure(self, end: int, failure: Failure | None) -> None:
        """An error is reported where it began: not above a failed step, unless a model call has succeeded since."""
        if failure:
            if self._last_success >= self._last_failure:
                stack = failure.stack
                if len(stack) > _STACK_LIMIT:
                    stack = f"{stack[: _STACK_LIMIT // 3]}\n…\n{stack[-_STACK_LIMIT * 2 // 3 :]}"
                message = clip(failure.message, _MESSAGE_LIMIT) or None
                self._add("error", end, {"type": failure.type, "message": message, "stack": stack or None})
            self._last_failure = end
        elif self._kind == "llm":
            self._last_success = max(self._last_success, self._start)
        if parent := self._parent:
            parent._last_failure = max(parent._last_failure, self._last_failure)
            parent._last_success = max(parent._last_success, self._last_success)

    def _end_tool(self, end: int, result: str | None, success: bool) -> None:
        if self.turn:
            self.turn._tool_calls += 1
        data = {"tool": self.name, "args": self._arguments, "result_summary": clip(result) if result else None}
        outcome = {"duration_ms": self._milliseconds(end), "success": success, "called_agent": self._called}
        self._add("tool_result", end, {**data, **outcome})

    def _end_turn(self, end: int, success: bool) -> None:
        if self.turn is self and self in self._feed.running:
            self._feed.running.remove(self)
            data = {"duration_ms": self._milliseconds(end), "tool_calls_count": self._tool_calls, "success": success}
            self._add("agent_end", end, data)

    def _milliseconds(self, end: int) -> float:
        return (end - self._start) // 1000 / 1000

    def _add(self, kind: str, when: int, data: dict[str, Any]) -> Event:
        return self._feed.add(kind, self._id, self.turn.name if self.turn else None, when, self._id, data)


def _letters(name: object) -> str:
    return "".join(filter(str.isalnum, str(name))).casefold() or str(name)


def arguments_of(given: object) -> dict[str, Any] | None:
    """The result is always an object, though models give arguments as JSON text."""
    if type(given) is str and given[:1] in "{[" and len(given) <= VALUE_LIMIT:
        with suppress(ValueError, RecursionError):
            given = json.loads(given)
    value = plain(given, _ARGUMENTS_LIMIT)
    return value if value is None or type(value) is dict else {"input": value}
