"""The server's capture rules, and which messages they apply to."""

import math
import os
import threading
import time
from collections.abc import Iterable
from typing import Any, NamedTuple
from urllib.parse import quote

from opentelemetry import baggage, trace
from opentelemetry.sdk.trace import ReadableSpan

from spanlane_sdk._batch_queue import BatchQueue
from spanlane_sdk._guard import guarded
from spanlane_sdk._link import Link
from spanlane_sdk._values import label

_SESSION_KEYS = "session.id", "gen_ai.conversation.id"
_OPEN_MESSAGES = 10_000


class Limits(NamedTuple):
    steps: int = 100
    field_chars: int = 20_000
    run_bytes: int = 2_000_000


class Rule(NamedTuple):
    id: str
    once: bool
    session: str | None
    until: float
    skips: frozenset[str]


class Message:
    """A request to the app that began while there were rules. Its first handler decides whether it is captured."""

    def __init__(self, span: ReadableSpan, rules: "Rules") -> None:
        self.span, self.session = span, _session(span)
        self.offered, self.limits, self.stream = {rule.id for rule in rules.current}, rules.limits, rules.stream
        self.rule: Rule | None = None
        self.decided = False
        self.steps = self.bytes = 0
        self.rounds: dict[str, tuple[int, set[str]]] = {}
        self.lock = threading.RLock()

    def skips(self, handler: str) -> bool:
        if self.rule is None or self.stream is not rules.stream:
            return False
        # A rule for one message is gone once it is taken.
        rule = self.rule if self.rule.once else rules.fitting({self.rule.id}, self.session)
        return rule is not None and handler in rule.skips

    def round(self, hook: str, handler: str) -> int:
        """A hook's next round begins when one of its handlers comes again."""
        with self.lock:
            number, seen = self.rounds.get(hook, (1, set()))
            self.rounds[hook] = (number + 1, {handler}) if handler in seen else (number, seen | {handler})
            return self.rounds[hook][0]


class Rules:
    """What one process knows. It connects once there are both a server and a handler."""

    def __init__(self, link: Link | None = None, handlers: dict[str, dict[str, Any]] | None = None) -> None:
        self.link, self.handlers = link, handlers or {}
        self.current: list[Rule] = []
        """A rule for all sessions comes again, with its id, for each session that has skips of its own."""
        self.limits = Limits()
        self.stream: object = None
        """Stands for the open stream, so that what an earlier one said can lapse."""
        self._taken: set[str] = set()
        self._lock = threading.RLock()
        self._outbox: BatchQueue[tuple[str, str] | None] | None = None

    def connect(self, link: Link | None) -> None:
        with self._lock:
            self.link = link
            if link and self.handlers and not self._outbox:
                self._outbox = BatchQueue(self._send, 0.01)
                link.listen("/v1/sdk/capture", self.heard, self.lost)

    def announce(self, added: Iterable[dict[str, Any]] = (), removed: Iterable[str] = ()) -> None:
        with self._lock:
            gone = set(removed)
            kept = {id: each for id, each in self.handlers.items() if id not in gone}
            handlers = kept | {each["id"]: each for each in added}
            changed, self.handlers = handlers != self.handlers, handlers
            self.connect(self.link)
            if changed and self.stream and self._outbox:
                self._outbox.put(None)

    def heard(self, state: dict[str, Any]) -> None:
        rules = [_rule(each) for each in state["rules"]]
        with self._lock:
            self.limits = Limits(*(int(state["limits"][name]) for name in Limits._fields))
            self._taken &= {rule.id for rule in rules}
            self.current = [rule for rule in rules if rule.id not in self._taken]
            if not self.stream:
                self.stream = object()
                if self._outbox:
                    self._outbox.put(None)

    def lost(self) -> None:
        with self._lock:
            self.current, self.stream = [], None

    def fitting(self, ids: set[str], session: str | None) -> Rule | None:
        now = time.monotonic()
        found = [
            rule for rule in self.current if rule.id in ids and rule.session in (None, session) and now < rule.until
        ]
        return min(found, key=lambda rule: (rule.session is None, not rule.once), default=None)

    def decide(self, message: Message, span: trace.Span) -> None:
        said = baggage.get_baggage(_SESSION_KEYS[0])
        session = message.session or _session(message.span) or _session(span) or said
        with self._lock:
            if message.decided:
                return
            message.session = None if session is None else label(session)
            rule = message.rule = self.fitting(message.offered, message.session)
            message.decided = True
            if rule and rule.once:
                self._taken.add(rule.id)
                self.current = [each for each in self.current if each.id != rule.id]
                if self._outbox:
                    self._outbox.put((rule.id, f"{span.get_span_context().trace_id:032x}"))

    def _send(self, items: list[tuple[str, str] | None]) -> bool:
        """An item is a rule and the run that took it, or None for the list of handlers."""
        for item in dict.fromkeys(items):
            if item:
                self._post(f"/v1/sdk/capture/{quote(item[0], safe='')}/used", {"run_id": item[1]})
            else:
                self._post("/v1/sdk/handlers", {"handlers": list(self.handlers.values())})
        return True

    def _post(self, path: str, body: object) -> None:
        if self.link:
            self.link.tell(path, body)


rules = Rules()
messages: dict[int, Message] = {}
"""By trace id. Empty while there are no rules, which is all that a handler checks then."""


def _rule(said: dict[str, Any]) -> Rule:
    left = math.inf if said["seconds_left"] is None else said["seconds_left"]
    return Rule(said["id"], said["mode"] == "next", said["session"], time.monotonic() + left, frozenset(said["skips"]))


def _session(span: object) -> str | None:
    attributes = getattr(span, "attributes", None) or {}
    return next((label(attributes[key]) for key in _SESSION_KEYS if key in attributes), None)


@guarded
def started(span: ReadableSpan) -> None:
    """A message is a `run`, or else the first span of its trace in this process, whoever made it."""
    if not (span.context and span.context.trace_flags.sampled):
        return
    if message := messages.get(span.context.trace_id):
        if not message.decided:
            message.session = message.session or _session(span)
        return
    is_run = (span.attributes or {}).get("gen_ai.operation.name") == "invoke_workflow"
    if rules.current and (is_run or span.parent is None or span.parent.is_remote):
        if len(messages) >= _OPEN_MESSAGES:
            messages.pop(next(iter(messages)), None)
        messages[span.context.trace_id] = Message(span, rules)


def ended(span: ReadableSpan) -> None:
    if span.context and (message := messages.get(span.context.trace_id)) and message.span.context == span.context:
        messages.pop(span.context.trace_id, None)


def captured() -> Message | None:
    """The current message, if it is captured."""
    span = trace.get_current_span()
    message = messages.get(span.get_span_context().trace_id)
    if message is None:
        return None
    if not message.decided:
        rules.decide(message, span)
    return message if message.rule else None


def _forked() -> None:
    global rules
    messages.clear()
    rules = Rules(rules.link, rules.handlers)
    rules.connect(rules.link)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forked)
