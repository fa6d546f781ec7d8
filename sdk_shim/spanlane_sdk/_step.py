"""One call of a handler in a captured message, as a span with a snapshot on each side."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

from spanlane_sdk._capture import Message
from spanlane_sdk._guard import guarded, log
from spanlane_sdk._scope import Scope
from spanlane_sdk._snapshot import encoded, omitted

_PREFIX = "spanlane.handler."

View = Callable[[Any], object]
"""Gives the snapshot, from what the handler returned: None before it has."""


class Identity(NamedTuple):
    id: str
    plugin: str
    method: str
    category: str
    priority: int
    hook: str


class Step(Scope):
    def __init__(
        self, who: Identity, message: Message, view: View, skipped: bool = False, generates: bool = False
    ) -> None:
        super().__init__(who.id)
        self._who, self._message, self._view, self._skipped = who, message, view, skipped
        self._generates = generates
        self._result: object = None

    def _describe(self, name: str) -> tuple[str, dict[str, Any]]:
        return name, self._first

    def _returned(self, value: object) -> None:
        # The text that a generator yields is not its subject.
        self._result = None if self._generates and type(value) is str else value

    @guarded
    def _begin(self) -> None:
        message = self._message
        with message.lock:
            message.steps += 1
            over = message.steps - message.limits.steps
        if over > 1 or message.rule is None:
            return
        self._first: dict[str, Any] = {"spanlane.capture.id": message.rule.id}
        if over == 1:
            self._name, self._first[f"{_PREFIX}limit"] = "handler limit", "steps"
            super()._begin()
            super()._end(None)
            return
        self._first |= {_PREFIX + name: value for name, value in self._who._asdict().items()}
        self._first[f"{_PREFIX}round"] = message.round(self._who.hook, self._who.id)
        # Outside the span, so that its duration is the handler's own.
        self._entry = self._take(None)
        super()._begin()

    @guarded
    def _end(self, error: BaseException | None) -> None:
        if self._before is None:
            return
        failed = error is not None and not isinstance(error, GeneratorExit)
        self._ended_at = time.time_ns()
        try:
            self.span.set_attribute(f"{_PREFIX}status", "skipped" if self._skipped else "error" if failed else "ok")
            self._keep({"before": self._entry, "after": None if self._skipped else self._take(self._result)})
        finally:
            super()._end(error)

    def _take(self, result: object) -> str | None:
        try:
            return encoded(self._view(result), self._message.limits.field_chars)
        except Exception:
            log.exception("spanlane could not take a snapshot for %s; the app is unaffected", self._who.id)
            return None

    def _keep(self, sides: dict[str, str | None]) -> None:
        """Both sides or neither, so that the budget never looks like a change."""
        taken = {side: text for side, text in sides.items() if text is not None}
        size, message = sum(len(text.encode()) for text in taken.values()), self._message
        with message.lock:
            if fits := message.bytes + size <= message.limits.run_bytes:
                message.bytes += size
        self.span.set_attributes({_PREFIX + side: text if fits else omitted(text) for side, text in taken.items()})
