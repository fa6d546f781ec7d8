"""Report a framework's spans to a stream, as the SDK's own scopes are reported.

This reads only what the GenAI conventions and OpenInference say outright. Whatever takes knowledge of one framework,
or inference, is the server's work.
"""

import json
import re
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, cast
from weakref import WeakSet, WeakValueDictionary

from opentelemetry import context, trace
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor

from spanlane_sdk._debug import FEED, Failure, Feed, Watch, arguments_of
from spanlane_sdk._guard import guarded
from spanlane_sdk._values import label, text

OWN_SCOPE = "spanlane_sdk"

_KINDS = {
    "gen_ai.operation.name": {
        "invoke_agent": "agent",
        "execute_tool": "tool",
        "agent_handoff": "handoff",
        "handoff": "handoff",
        "chat": "llm",
        "generate_content": "llm",
        "text_completion": "llm",
    },
    "openinference.span.kind": {"agent": "agent", "tool": "tool", "llm": "llm"},
}
_NAMES = {
    "agent": ("gen_ai.agent.name", "agent.name", "graph.node.name", "graph.node.id"),
    "tool": ("gen_ai.tool.name", "tool.name"),
}
_INPUT = ("gen_ai.tool.call.arguments", "input.value")
_OUTPUT = ("gen_ai.tool.call.result", "output.value")
_transfer = re.compile(r"(?:transfer(?:_back)?|hand_?off)[_ ]to[_ ](.+)", re.I).fullmatch

_open_spans: "WeakValueDictionary[int, Followed]" = WeakValueDictionary()
"""Their feeds keep them alive, so a span that never ends is forgotten with its stream."""
_providers: WeakSet[Any] = WeakSet()
_providers_lock = threading.Lock()


class Followed:
    """An open span of a stream.

    Many instrumentations describe a span only after starting it, so it is read as late as will do: when it has a child
    or ends. A named agent is reported at once. One with no name may only group others, so it waits for work of its own.
    """

    def __init__(self, feed: Feed, span: Span, parent: "Followed | None") -> None:
        self.feed, self._span = feed, span
        self.watch: Watch | None = None
        self._parent = parent
        # The SDK's scopes report themselves.
        self._own = bool(span.instrumentation_scope and span.instrumentation_scope.name == OWN_SCOPE)
        self._reported = self._own
        kind = self._kind()
        self.above(working=kind in ("tool", "llm"))
        if kind == "agent":
            self._report()

    def innermost(self, working: bool) -> Watch | None:
        """What follows this span, or else the nearest above it. `working` says that an agent's work is inside."""
        seen: Followed | None = self
        while seen:
            seen._report(working)
            if seen.watch:
                return seen.watch
            seen = seen._parent
        return None

    def above(self, working: bool) -> Watch | None:
        return self._parent.innermost(working) if self._parent else None

    def repeats(self, kind: str, name: str) -> bool:
        """Whether this is the tool call that the span just above has recorded too, for another instrumentation."""
        parent = self._parent
        if not (kind == "tool" and parent and parent._kind() == "tool" and parent._name("tool") == name):
            return False
        return parent._span.instrumentation_scope != self._span.instrumentation_scope

    def end(self) -> None:
        self.feed.followed.discard(self)
        self._report()
        self._reported = True
        if self.watch and not self._own:
            output = self._first(_OUTPUT)
            self.watch.end(None if output is None else text(output), self._failure())

    def _report(self, working: bool = False) -> None:
        with self.feed.lock:
            if self._reported or not (kind := self._kind()):
                return
            if kind == "agent" and not (working or self._first(_NAMES["agent"])):
                return
            self._reported = True
            name, given, above = self._name(kind), self._first(_INPUT), self.above(working=kind != "agent")
            target = None if kind in ("agent", "llm") or self._failure() else self._target(name, given)
            if target and above:
                above.hand_off(target, self._span)
            elif kind != "handoff" and not self.repeats(kind, name):
                if kind == "agent" and given is None:
                    given = _last_text(self._attributes.get("gen_ai.input.messages"))
                self.watch = Watch(self.feed, kind, name, self._span, given, above)

    @property
    def _attributes(self) -> Mapping[str, Any]:
        return self._span.attributes or {}

    def _first(self, keys: tuple[str, ...]) -> Any:
        attributes = self._attributes
        return next((attributes[key] for key in keys if attributes.get(key) not in (None, "")), None)

    def _kind(self) -> str | None:
        attributes = self._attributes
        said = (kinds.get(str(attributes.get(key)).lower()) for key, kinds in _KINDS.items())
        return next(filter(None, said), None)

    def _name(self, kind: str) -> str:
        from_title = self._span.name.removeprefix("invoke_agent ").removeprefix("execute_tool ")
        return label(self._first(_NAMES.get(kind, ())) or from_title)

    def _target(self, name: str, given: object) -> str | None:
        """The agent that this span hands control to, if it is a handoff or a transfer tool."""
        target = self._attributes.get("gen_ai.handoff.to_agent")
        if not target and (found := _transfer(name)):
            target = (arguments_of(given) or {}).get("agent_name") if found[1] == "agent" else found[1]
        return label(target) if target else None

    def _failure(self) -> Failure | None:
        status = self._span.status
        if status.status_code is not trace.StatusCode.ERROR:
            return None
        raised = [event.attributes or {} for event in self._span.events if event.name == "exception"]
        said = raised[-1] if raised else {}
        return Failure(
            label(said.get("exception.type") or self._attributes.get("error.type") or "Error"),
            text(said.get("exception.message") or status.description or ""),
            text(said.get("exception.stacktrace") or ""),
        )


def _last_text(messages: object) -> object:
    with suppress(ValueError, TypeError, LookupError, RecursionError):
        return [part["content"] for part in json.loads(cast(str, messages))[-1]["parts"] if part["type"] == "text"][-1]
    return None


def followed(span: trace.Span) -> Followed | None:
    return _open_spans.get(span.get_span_context().span_id)


class _Observer(SpanProcessor):
    def on_start(self, span: Span, parent_context: context.Context | None = None) -> None:
        _started(span, parent_context)

    def on_end(self, span: ReadableSpan) -> None:
        _ended(span)


@guarded
def _started(span: Span, within: context.Context | None) -> None:
    parent = _open_spans.get(span.parent.span_id) if span.parent else None
    feed = cast("Feed | None", context.get_value(FEED, within) or (parent.feed if parent else context.get_value(FEED)))
    if feed:
        feed.join(span)
        found = Followed(feed, span, parent if parent and parent.feed is feed else None)
        feed.followed.add(found)
        _open_spans[span.get_span_context().span_id] = found


@guarded
def _ended(span: ReadableSpan) -> None:
    if span.context and (found := _open_spans.pop(span.context.span_id, None)):
        found.end()


@guarded
def observe(provider: Any) -> None:
    """Follow the spans that this tracer provider starts inside a stream. A placeholder provider starts none."""
    with _providers_lock:
        if hasattr(provider, "add_span_processor") and provider not in _providers:
            _providers.add(provider)
            provider.add_span_processor(_Observer())
