"""Decide which recorded model call a live request is, and keep the first request that is none of them."""

import threading
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct

from spanlane.analysis.recording import RecordedCall, Recording
from spanlane.normalize.messages import Json, text_of
from spanlane.normalize.requests import tool_definitions
from spanlane.rerun.conversation import ASSISTANT, ATTACHMENT, CALL, RESULT, Conversation, Part, Reader, parts_of
from spanlane.rerun.difference import Comparer
from spanlane.rerun.tolerance import Tolerance

_SAMPLE = 2000
"""How much of a text is looked at to find the most similar call."""
_IN_TURN = 0.1
"""What it adds to a call's similarity that nothing had to come before it."""


class Divergence(Struct, frozen=True):
    span_id: str | None
    agent: str | None
    reason: str


class ToolCall(Struct, frozen=True):
    name: str
    arguments: Any


class Outcome(Struct):
    matched: int
    recorded: int
    divergence: Divergence | None
    notes: list[str]
    """What could not be compared, and what changed without being a divergence."""
    tools_called: list[ToolCall]
    """What the served replies asked for, in the order of the recording."""
    answer: str | None
    """The text of the last reply that was served."""
    requests: int = 0


class _Request(Struct):
    forms: list[Conversation]
    tools: set[str]

    def like(self, recorded: Conversation) -> Conversation:
        """Where the provider keeps the history, some senders record all of it, and others only what was sent."""
        return min(self.forms, key=lambda form: abs(len(form.parts) - len(recorded.parts)))


class _Place(Struct):
    """Where a call stands in its run."""

    after: int
    """The call that led to it: its agent's last, or else the one that started its agent, or else the one before."""
    is_certain: bool
    """Agents that no call started may have run side by side, in any order."""
    answers: frozenset[str]
    """The tool calls that its agent's last reply asked for."""
    inherits: frozenset[str] = frozenset()
    """For an agent's first call, those that started it. A handoff passes them on, and a sub-agent starts afresh."""


def _places(recording: Recording, replies: list[list[Part]], asked: dict[int, Conversation]) -> list[_Place]:
    launching = {tool.call_id for tool in recording.tools if tool.runs_agent}
    issued = [frozenset(part.call_id for part in reply if part.kind is CALL) for reply in replies]
    last: dict[str | None, int] = {}
    launcher, places = None, []
    for n, call in enumerate(recording.calls):
        if (own := last.get(call.agent)) is not None:
            # Where a sender names no agents, another prompt may be another agent's.
            is_same = own not in asked or n not in asked or asked[own].system == asked[n].system
            places.append(_Place(own, is_same, issued[own]))
        elif launcher is not None:
            places.append(_Place(launcher, True, frozenset(), issued[launcher]))
        else:
            places.append(_Place(n - 1, False, frozenset()))
        last[call.agent] = n
        launcher = n if issued[n] & launching else launcher
    return places


class Matcher:
    """Serves each recorded call at most once. Any thread may call it. Calls are known by their place in the list."""

    def __init__(self, recording: Recording, now: datetime | None = None) -> None:
        self.recording = recording
        self._calls = calls = recording.calls
        replies = [[part for said in call.reply for part in parts_of(said)] for call in calls]
        issued = {part.call_id: part for reply in replies for part in reply if part.kind is CALL and part.call_id}
        self._reader = Reader(issued)
        asked = {n: self._reader.recorded(call.request) for n, call in enumerate(calls) if call.request}
        # Of a failed call, some senders record only the system prompt.
        self._asked = {n: each for n, each in asked.items() if each.parts or not calls[n].failure}

        # A kind of part that should have come back in a later request, and never did, is one that the sender drops.
        expected = {part.kind for reply in replies[:-1] for part in reply} & {CALL, ASSISTANT}
        expected |= {RESULT} if CALL in expected else set()
        self._left_out = frozenset(expected.difference(*(each.kinds for each in self._asked.values())) | {ATTACHMENT})
        failures = (call.failure.message for call in calls if call.failure and call.failure.message)
        tolerance = Tolerance(recording.started_at, now or datetime.now(UTC), failures)
        self._comparer = Comparer(tolerance, issued, self._left_out)

        self._places = _places(recording, replies, asked)
        self._lock = threading.Lock()
        self._unserved = dict.fromkeys(range(len(calls)))
        self._served: list[int] = []
        self._requests = 0
        self._notes: dict[str, None] = {}
        self.divergence: Divergence | None = None
        self._blamed: tuple[int, _Request] | None = None

    def match(self, body: Json, as_sent: Json | None = None) -> RecordedCall | Divergence:
        """`body` is a request in any of the stand-in's APIs, with its whole history. `as_sent` may have less of it."""
        with self._lock:
            self._requests += 1
            offered = tool_definitions([body.get("tools"), body.get("functions")])
            request = _Request(
                [self._reader.live(each) for each in (body, as_sent) if each is not None], {name for name, _ in offered}
            )
            found = self._equal(request)
            if (unverified := self._unverified(request, found)) is not None:
                found = unverified
            if found is None:
                closest = self._closest(request)
                divergence = self._explain(closest, request)
                if not self.divergence:
                    self.divergence, self._blamed = divergence, None if closest is None else (closest, request)
                return divergence
            del self._unserved[found]
            self._served.append(found)
            self._take_notes(found, request, body.get("model"))
            return self._calls[found]

    def stop(self, divergence: Divergence) -> Divergence:
        """Keep a reason to stop that is not in a request, unless an earlier one is kept."""
        with self._lock:
            self.divergence = self.divergence or divergence
            return divergence

    def finish(self) -> Outcome:
        """The outcome so far. Calls that were never made are a divergence."""
        with self._lock:
            served = [self._calls[n] for n in sorted(self._served)]
            asked = [part for call in served for said in call.reply for part in said["parts"]]
            last = self._calls[self._served[-1]].reply if self._served else []
            return Outcome(
                matched=len(served),
                recorded=len(self._calls),
                divergence=self._first_divergence(),
                notes=list(self._notes),
                tools_called=[
                    ToolCall(part.get("name"), part.get("arguments") or {})
                    for part in asked
                    if part["type"] == "tool_call"
                ],
                answer="\n".join(filter(None, map(text_of, last))) or None,
                requests=self._requests,
            )

    def _first_divergence(self) -> Divergence | None:
        # A parallel agent may since have made the very call that the request was taken for.
        if self._blamed and self._blamed[0] not in self._unserved:
            closest = self._closest(self._blamed[1])
            if closest is not None and self._difference(closest, self._blamed[1]):
                return self._explain(closest, self._blamed[1])
        if self.divergence or not self._unserved:
            return self.divergence
        call = self._calls[next(iter(self._unserved))]
        made = f"{len(self._served)} of the {len(self._calls)} recorded model calls"
        reason = f"the program stopped early, after {made}" if self._requests else "no request came from the program"
        return Divergence(call.span_id, call.agent, reason)

    def _equal(self, request: _Request) -> int | None:
        """Of the equal calls, the one with the same ids, and then the earliest."""
        ids = [form.ids for form in request.forms]

        def rank(n: int) -> tuple[bool, ...]:
            # Where no ids were recorded in requests, those of the agent's last reply still tell its place.
            place = self._places[n]
            follows = (expected := place.answers or place.inherits) and expected <= ids[0]
            return (
                self._asked[n].ids not in ids,
                not follows,
                place.is_certain and not self._is_due(n),
                bool(place.answers and not follows),
            )

        candidates = sorted((n for n in self._unserved if n in self._asked), key=rank)
        return next((n for n in candidates if not self._differs(n, request)), None)

    def _differs(self, n: int, request: _Request) -> bool:
        return bool(
            self._removed(n, request) or self._comparer.difference(self._asked[n], request.like(self._asked[n]))
        )

    def _removed(self, n: int, request: _Request) -> list[str]:
        return [name for name in self._calls[n].tool_names or () if name not in request.tools]

    def _difference(self, n: int, request: _Request) -> str | None:
        if difference := self._comparer.difference(self._asked[n], request.like(self._asked[n])):
            return difference.sentence()
        removed = self._removed(n, request)
        return f"the tool {removed[0]} is no longer offered" if removed else None

    def _unverified(self, request: _Request, equal: int | None) -> int | None:
        """A call with no recorded request is served in its turn, which is before its retry."""
        ids = request.forms[0].ids
        for n in self._unserved:
            if n in self._asked or not self._is_due(n):
                continue
            if equal is not None:
                is_retry = self._calls[n].agent == self._calls[equal].agent
                is_too_soon = not self._asked[equal].ids and not self._places[equal].answers <= ids
                if n < equal and (is_retry or is_too_soon):
                    return n
            elif not (ids and any(m < n and m in self._asked and self._asked[m].ids == ids for m in self._unserved)):
                return n
        return None

    def _is_due(self, n: int) -> bool:
        return self._places[n].after not in self._unserved

    def _closest(self, request: _Request) -> int | None:
        from rapidfuzz.distance.Indel import normalized_similarity

        def closeness(n: int) -> tuple[bool, float, int]:
            asked = self._asked[n]
            live = request.like(asked)
            texts = zip(_samples(asked), _samples(live), strict=True)
            similarity = sum(normalized_similarity(a, b) for a, b in texts if a)
            is_due = self._is_due(n)
            could_be = is_due or not self._places[n].is_certain
            return asked.ids == live.ids, could_be + similarity + _IN_TURN * is_due, -n

        return max((n for n in self._unserved if n in self._asked), key=closeness, default=None)

    def _explain(self, closest: int | None, request: _Request) -> Divergence:
        if closest is not None and (reason := self._difference(closest, request)):
            call, asked = self._calls[closest], self._asked[closest]
            live = request.like(asked)
            if asked.ids and not live.ids and asked.system != live.system:
                reason = f"a model call that the run did not make came before this one: {reason}"
            return Divergence(call.span_id, call.agent, reason)
        if not self._served:
            return Divergence(None, None, "the program made a model call that the run did not make")
        call = self._calls[self._served[-1]]
        return Divergence(call.span_id, call.agent, "the program made another model call after this one")

    def _take_notes(self, n: int, request: _Request, model: object) -> None:
        call, live, notes = self._calls[n], request.forms[0], []
        if n not in self._asked:
            notes.append(f"Step {call.span_id} has no recorded request, so it was served unverified.")
        elif live.system and not self._asked[n].system:
            notes.append("A system prompt was not compared, since the run recorded none for that call.")
        notes += [
            f"No {kind}s were compared, since the run has no record of them."
            for kind in sorted(self._left_out & live.kinds - {ATTACHMENT})
        ]
        if ATTACHMENT in live.kinds:
            notes.append("Images and files were not compared.")
        if call.tool_names:
            notes += [f"The tool {name} is new." for name in sorted(request.tools.difference(call.tool_names))]
        elif request.tools:
            notes.append("The tools on offer were not compared, since the run recorded none for that call.")
        # A provider answers with a longer name than it was asked for, and a gateway is asked with a longer one.
        if type(model) is str and call.model and model not in call.model and call.model not in model:
            notes.append(f"The program asked for {model}, and was served the replies of {call.model}.")
        self._notes.update(dict.fromkeys(notes))


def _samples(conversation: Conversation) -> tuple[str, str]:
    system = conversation.system.text[:_SAMPLE] if conversation.system else ""
    return system, "\n".join(part.text[: _SAMPLE // 4] for part in conversation.parts[-4:])
