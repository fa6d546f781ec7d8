"""Decide what a merged stream sends next. No waiting happens here."""

import json
import re
import time
from collections.abc import Callable
from typing import Any

from opentelemetry import context, trace

from spanlane_sdk._debug import FEED, MAX_EVENTS, Event, Feed
from spanlane_sdk._guard import guarded
from spanlane_sdk._standard_spans import observe

Message = tuple[str, Any]
"""`debug` with an event or None, `item` with the app's own, `end` with its exception or None, or `late`."""

_MAX_HELD = 100
_DATA_LINE = re.compile(r"(?<![^\r\n])data: ?([^\r\n]*)(?:\r\n|\r|\n)")
_FRAME = re.compile(r"(?:[^\r\n]+(?:\r\n|\r(?!\n)|\n))+(?:\r\n|\r|\n)|[^\r\n]+|[\r\n]")
_BOUNDARIES = ("\n\n", "\r\r", "\n\r\n")


class Merger:
    def __init__(self, post: Callable[[Message], None], sse: bool, done_wait: float) -> None:
        self._sse, self._done_wait = sse, done_wait
        self._feed = Feed(lambda event: None if self.closed else post(("debug", event)))
        # An app that exports its spans by itself has never called `init`.
        observe(trace.get_tracer_provider())
        self._feed.join(trace.get_current_span())
        self.context = context.set_value(FEED, self._feed)
        self.closed = False
        self._events: list[Event] = []
        self._sent = 0
        self._held: list[Any] = []
        """`done` and what follows it, while scopes that will have more to report are open."""
        self._deadline = 0.0
        self._tail = "\n\n"

    def patience(self) -> float | None:
        """Seconds until a held `done` must go."""
        return max(0, self._deadline - time.monotonic()) if self._held else None

    def take(self, kind: str, value: Any, backlog: Callable[[], bool]) -> list[Any]:
        out: list[Any] = []
        if kind == "debug" and value:
            self._events.append(value)
        elif kind == "item" and (self._held or self._completed(value, {}) is not None):
            if not self._held:
                self._deadline = time.monotonic() + self._done_wait
            self._held.append(value)
        elif kind == "item":
            out.append(self._passing(value))
        # A debug event must not land inside a frame that the app has only begun.
        if self._tail.endswith(_BOUNDARIES):
            fresh, self._sent = self._events[self._sent :], len(self._events)
            out += [f"data: {json.dumps(event)}\n\n" for event in fresh] if self._sse else fresh
        if self._held:
            with self._feed.lock:
                settled = not self._feed.open and not backlog()
            if settled or kind in ("end", "late") or len(self._held) > _MAX_HELD:
                out += self._release()
        return out

    def _release(self) -> list[Any]:
        feed, (done, *rest), self._held = self._feed, self._held, []
        events = [feed.starts.get(event["id"], event) for event in self._events]
        metadata: dict[str, Any] = {"debug_events": sorted(events, key=_moment), "run_id": feed.run_id}
        if feed.count > MAX_EVENTS:
            metadata["debug_events_truncated"] = True
        return [self._passing(item) for item in (self._completed(done, metadata) or done, *rest)]

    def _passing(self, item: Any) -> Any:
        if self._sse and isinstance(item, str):
            self._tail = (self._tail + item[-3:])[-3:]
        return item

    @guarded
    def _completed(self, item: Any, metadata: dict[str, Any]) -> Any:
        """A copy of a `done` item with this metadata added, or None for any other item."""
        if not self._sse:
            return _with_metadata(item, metadata)
        if isinstance(item, str) and '"done"' in item:
            for frame in _FRAME.finditer(item):
                try:
                    done = _with_metadata(json.loads("\n".join(_DATA_LINE.findall(frame[0]))), metadata)
                except ValueError:
                    continue
                if done:
                    fields = _DATA_LINE.sub("", frame[0]).rstrip("\r\n")
                    lines = f"{fields}\ndata: {json.dumps(done)}\n\n".lstrip("\n")
                    return item[: frame.start()] + lines + item[frame.end() :]
        return None


def _with_metadata(event: object, metadata: dict[str, Any]) -> Event | None:
    if isinstance(event, dict) and event.get("type") == "done" and isinstance(own := event.get("metadata") or {}, dict):
        return event | {"metadata": own | metadata}
    return None


def _moment(event: Event) -> str:
    return str(event["time"]).removesuffix("Z")
