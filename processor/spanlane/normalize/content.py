"""Find a span's input and output, whether they came as attributes, span events or log records."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, repeat
from typing import Any

from spanlane.normalize.abridging import LONG_CONVERSATION, abridged, has_stand_ins
from spanlane.normalize.convention import Keys
from spanlane.normalize.messages import Json, message, raw_messages, text_of, with_printed_calls
from spanlane.normalize.model import LLM
from spanlane.normalize.plan import PLANS, Plan
from spanlane.normalize.pointers import Pointed
from spanlane.normalize.record import BODY, Part, Record
from spanlane.normalize.values import dumps, first, label, literal, loads, loads_object, pruned

ROLE_OF_EVENT = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_NOT_USERS = ("assistant", "tool")
_AS_USER = repeat("user")
_ATTRIBUTE_LIMIT = 128
"""By default, OpenTelemetry's SDKs keep this many attributes of a span."""
_LARGE_PROMPT = 32_000
"""A shorter prompt is too small to count as growth, so it is not searched for media."""
_encoded_media = re.compile(r"[A-Za-z0-9+/]{256,}").sub
_CHOICE = "gen_ai.choice"
_CARRIERS = frozenset(
    (
        *("gen_ai.client.inference.operation.details", "gen_ai.content.prompt", "gen_ai.content.completion"),
        *("data.input", "data.output", "metadata"),
    )
)
"""Events whose attributes are as good as the span's own."""


def event_name(log: Record) -> str:
    return log.name or log.attributes.get("event.name", "")


def as_event(log: Record) -> Part:
    return Part(log.attributes, log.types, name=event_name(log), time=log.start or log.end)


def _tells_of_model_call(event: Part) -> bool:
    return PLANS["", tuple(event.attributes)].names.looks_like == LLM


class Content:
    """A span's attributes and events, read through its plan. Rules are given one as their `Reading`."""

    __slots__ = (
        "_abridging",
        "_long",
        "_metadata",
        "_raws",
        "attributes",
        "events",
        "may_be_cut",
        "model_events",
        "name",
        "plan",
    )

    def __init__(self, record: Record, events: Sequence[Part], for_summary: bool = False) -> None:
        """For a summary, the old messages of a long conversation may be mere stand-ins."""
        self._abridging = record if for_summary else None
        self._long: tuple[str, str, Any] | None = None
        """The long input that was read last: its whole text, the text that was parsed, and its value."""
        attributes = record.attributes
        for event in events:
            if event.name in _CARRIERS:
                attributes = event.attributes | attributes
        self.plan: Plan = PLANS[record.origin.scope.name, tuple(attributes)]
        self.model_events: list[Part] = []
        """The events that tell of a model call, on a span whose own attributes say nothing of AI."""
        if events and not (self.plan.kinds or self.plan.names.about_ai):
            self.model_events = [event for event in events if _tells_of_model_call(event)]
        # Events of one name would be about several calls, which can't all be this span.
        if self.model_events and len({event.name for event in self.model_events}) == len(self.model_events):
            for event in reversed(self.model_events):
                attributes = event.attributes | attributes
            self.plan = PLANS[record.origin.scope.name, tuple(attributes)]
        self.may_be_cut = record.dropped_attributes > 0 or len(attributes) >= _ATTRIBUTE_LIMIT
        self._raws: list[Any] | None = None
        self.attributes = Pointed(attributes) if self.plan.has_pointers else attributes
        self.name, self.events = record.name, events
        self._metadata: Json | None = None

    def field(self, name: str) -> str | None:
        keys = getattr(self.plan.fields, name)
        return first(self.attributes, keys) if keys else None

    def detail(self, name: str) -> str | None:
        keys = self.plan.details.get(name)
        return first(self.attributes, keys) if keys else None

    def metadata(self, name: str) -> str | None:
        if key := self.plan.metadata_keys.get(name):
            return label(self.attributes[key])
        if not self.plan.metadata_objects:
            return None
        found = self.metadata_object()
        return label(found[name]) if name in found else None

    def metadata_object(self) -> Json:
        if self._metadata is None:
            self._metadata = {}
            for key in self.plan.metadata_objects:
                self._metadata = loads_object(self.attributes[key]) | self._metadata
        return self._metadata

    def input_messages(self, newest_first: bool = False) -> Iterator[Json]:
        """The messages are converted one at a time, because a summary needs only the last few."""
        raws, flat = self._raw_input(), self.plan.flat_input
        if not raws and flat:
            return map(message, map(self.unflatten, reversed(flat) if newest_first else flat), _AS_USER)
        return map(message, reversed(raws) if newest_first else raws, _AS_USER)

    def latest_request(self, skip: int = 0, limit: int | None = None) -> str:
        """The last text from a user, among the newest `limit` messages and before the newest `skip`."""
        raws = self._raw_input()
        for raw in islice(reversed(raws or self.plan.flat_input), skip, limit):
            role = raw.get("role") if type(raw) is dict else None
            if (self.attributes[role] if not raws and type(role) is str else role) not in _NOT_USERS:
                said = message(raw if raws else self.unflatten(raw), "user")
                if said["role"] == "user" and (text := text_of(said)):
                    return text
        return ""

    def long_input(self, text: str) -> tuple[str, Any]:
        """A long input's text and its value, both perhaps abridged. It is parsed once, however many parts read it."""
        if not self._long or self._long[0] is not text:
            found = self._abridging and abridged(self._abridging.trace_id, text)
            self._long = text, *(found or (text, loads(text)))
        return self._long[1:]

    def opening(self) -> list[Any]:
        """The first two input messages in their own shape."""
        return self._raw_input()[:2] or list(map(self.unflatten, self.plan.flat_input[:2]))

    def _raw_input(self) -> list[Any]:
        """The list is empty where the messages are spread over numbered attributes."""
        if self._raws is None:
            fields = self.plan.fields
            self._raws = self._listed(fields.input_messages, output=False) if fields.input_messages else []
            if not self._raws and not self.plan.flat_input:
                self._raws = self._from_events(output=False) or self._listed(fields.input, output=False)
            elif not self._raws and self.may_be_cut:
                self._raws = self._uncut_input()
        return self._raws

    def _uncut_input(self) -> list[Any]:
        """The messages of the whole request, unless it holds fewer than the numbered attributes that survived."""
        whole = self._listed(self.plan.fields.input, output=False)
        if not all(type(raw) is dict for raw in whole):
            return []
        # A request may leave out the instructions, which the numbered messages begin with.
        opening = self.unflatten(self.plan.flat_input[0])
        if whole and message(opening, "user")["role"] == "system" != message(whole[0], "user")["role"]:
            whole = [opening, *whole]
        return whole if len(whole) >= len(self.plan.flat_input) else []

    def input_count(self) -> int:
        return len(self._raw_input() or self.plan.flat_input)

    def input_size(self) -> int:
        """The characters of the prompt as it was recorded. A large one's media are left out: they take few tokens."""
        text = self.field("input_messages")
        if not text and self.input_count():
            if self._long and has_stand_ins(self._raw_input()):
                self._abridging = self._long = self._raws = None
            text = dumps(pruned(self._raw_input() or list(map(self.unflatten, self.plan.flat_input))))
        if text and len(text) > _LARGE_PROMPT and ("base64" in text or "mime" in text):
            text = _encoded_media("", text)
        return len(text or "")

    def output_messages(self) -> list[Json]:
        fields = self.plan.fields
        raws = (
            (fields.output_messages and self._listed(fields.output_messages, output=True))
            or self._flat_replies()
            or (self.events and self._from_events(output=True))
            or self._listed(fields.output, output=True)
        )
        if fields.output_calls and (calls := loads(first(self.attributes, fields.output_calls) or "[]")):
            raws = [*raws, {"role": "assistant", "tool_calls": calls}]
        return [with_printed_calls(message(raw, "assistant")) for raw in raws]

    def _flat_replies(self) -> list[Any]:
        """Numbered attributes that hold only a role give way to the whole response, which may have tool calls."""
        raws = list(map(self.unflatten, self.plan.flat_output))
        if len(raws) == 1 and raws[0].keys() == {"role"}:
            return self._listed(self.plan.fields.output, output=True) or raws
        return raws

    def reply_sources(self) -> Iterator[str]:
        """The texts that the reply may have been read from. The prompt is left out, because it can be long."""
        prompt = self.plan.fields.input_messages + self.plan.fields.input
        for holder in (self.attributes, *(event.attributes for event in self.events)):
            yield from (text for key, text in holder.items() if key not in prompt)

    def system_message(self) -> Json | None:
        text = first(self.attributes, self.plan.fields.system)
        return message({"role": "system", "content": loads(text)}, "system") if text else None

    def input_text(self) -> str | None:
        fields = self.plan.fields
        return first(self.attributes, fields.arguments + fields.input) or self._event_text("gen_ai.tool.message")

    def output_text(self) -> str | None:
        fields = self.plan.fields
        return first(self.attributes, fields.result + fields.output) or self._event_text(_CHOICE)

    def _event_text(self, name: str) -> str | None:
        for event in self.events:
            if event.name == name:
                return first(event.attributes, tuple(k for k in ("content", "message") if k in event.attributes))
        return None

    def _listed(self, keys: Keys, output: bool) -> list[Any]:
        text = first(self.attributes, keys) if keys else None
        if text and len(text) > LONG_CONVERSATION and not output:
            raws = raw_messages(self.long_input(text)[1])
        else:
            raws = raw_messages(literal(text)) if text else []
        if raws and type(raws[0]) is dict and "event.name" in raws[0]:
            # One list holds the whole exchange, and the reply is at its end.
            split = len(raws)
            while split and type(last := raws[split - 1]) is dict and last.get("role", "assistant") == "assistant":
                split -= 1
            return raws[split:] if output else raws[:split]
        return raws

    def _from_events(self, output: bool) -> list[Any]:
        raws = []
        for event in self.events:
            role = ("assistant" if event.name == _CHOICE else None) if output else ROLE_OF_EVENT.get(event.name)
            if role:
                whole = event.attributes.get(BODY) or event.attributes.get("gen_ai.event.content")
                raw = loads(whole) if whole else {key: _structured(text) for key, text in event.attributes.items()}
                raw = raw if type(raw) is dict else {"content": raw}
                inner = raw.get("message") or raw.get("content")
                if type(inner) is dict and not inner.keys().isdisjoint(("parts", "content", "tool_calls", "role")):
                    raw = raw | {"message": None, "content": None} | inner
                raws.append(raw | {"role": raw.get("role") or role})
        return raws

    def unflatten(self, shape: Any) -> Any:
        if type(shape) is list:
            return [self.attributes[inner] if type(inner) is str else self.unflatten(inner) for inner in shape]
        filled = {}
        for name, inner in shape.items():
            filled[name] = self.attributes[inner] if type(inner) is str else self.unflatten(inner)
        return filled


def _structured(text: str) -> Any:
    return loads(text) if text[:2] == "[{" else text
