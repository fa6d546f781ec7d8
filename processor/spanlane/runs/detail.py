"""One step whole: its content, read from the records that assembly only saw in summary."""

from typing import Any

import msgspec
from msgspec import Struct

from spanlane.normalize import normalize
from spanlane.normalize.content import Content, as_event
from spanlane.normalize.messages import Json, text_of
from spanlane.normalize.model import LLM, Span
from spanlane.normalize.record import Part, Record, typed
from spanlane.normalize.span import START_EVENT
from spanlane.normalize.values import pruned
from spanlane.runs.model import Instant, Step
from spanlane.runs.tree import Tree


class StepEvent(Struct):
    name: str
    time: Instant
    attributes: dict[str, Any]


class StepLink(Struct):
    trace_id: str
    span_id: str
    attributes: dict[str, Any]


class StepDetail(Step, kw_only=True):
    input: str | None
    output: str | None
    input_messages: list[Json] | None
    output_messages: list[Json] | None
    attributes: dict[str, Any]
    events: list[StepEvent]
    """The span's own events, then the log records that belong to it."""
    links: list[StepLink]
    resource: dict[str, Any]
    scope: str


def sources_of(records: list[Record]) -> list[Span]:
    """The spans in the records of one span id, in the order of their steps, without assembling the whole run."""
    return [node.span for node in Tree(map(normalize, records)).timeline]


def step_detail(step: Step, source: Span, records: list[Record]) -> StepDetail | None:
    record = next((each for each in records if each.fingerprint == source.fingerprint), None)
    if record is None:
        return None
    logs = [as_event(each) for each in records if each.is_log]
    events = record.events + [event for event in logs if event.name != START_EVENT]
    content = Content(record, events)
    asked, replies = pruned(list(content.input_messages())), pruned(content.output_messages())
    system = pruned(content.system_message())
    if system and not any(message["role"] == "system" for message in asked):
        asked.insert(0, system)
    is_model = source.facts.kind == LLM
    origin = record.origin
    return StepDetail(
        *msgspec.structs.astuple(step),
        input=(None if is_model else content.input_text()) or _last_text(asked, "user"),
        output=(None if is_model else content.output_text()) or _last_text(replies, "assistant"),
        input_messages=asked if is_model else None,
        output_messages=replies if is_model else None,
        attributes=_typed(record),
        events=[StepEvent(event.name, Instant(min(event.time, 1 << 63)), _typed(event)) for event in events],
        links=[StepLink(link.trace_id, link.span_id, _typed(link)) for link in record.links],
        resource=_typed(origin.resource),
        scope=origin.scope.name,
    )


def _typed(holder: Record | Part) -> dict[str, Any]:
    return typed(holder.attributes, holder.types)


def _last_text(messages: list[Json], role: str) -> str | None:
    return next(
        (text for message in reversed(messages) if message["role"] == role and (text := text_of(message))), None
    )
