"""One step whole: its content, read from the records that assembly only saw in summary."""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct

from spanlane.analysis.call_layers import layers_of_call
from spanlane.normalize import normalize
from spanlane.normalize.content import Content, as_event
from spanlane.normalize.documents import query_of, returned_documents, stated_documents
from spanlane.normalize.event_senders.restating import restate
from spanlane.normalize.messages import Json, has_content, text_of
from spanlane.normalize.model import LLM, RETRIEVAL, Span
from spanlane.normalize.record import Part, Record, typed
from spanlane.normalize.span import START_EVENT
from spanlane.normalize.values import dumps, pruned
from spanlane.runs.model import Assembled, Instant, Step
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
    documents: list[Json] | None
    """What a retriever or a reranker returned."""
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
    restated = restate(record)
    content = Content(restated.record if restated and restated.record.attributes else record, events)
    asked, replies = pruned(list(content.input_messages())), pruned(content.output_messages())
    if system := pruned(content.system_message()):
        asked = _with_instructions(asked, system)
    is_model = source.facts.kind == LLM
    documents = [] if is_model else pruned(stated_documents(content))
    given = None if is_model else content.input_text()
    made = None if is_model else dumps(documents) if documents else content.output_text()
    if not documents and source.facts.kind == RETRIEVAL:
        documents = pruned(returned_documents(made))
    origin = record.origin
    return StepDetail(
        *msgspec.structs.astuple(step),
        input=given or query_of(content) or _last_text(asked, "user"),
        output=made or _last_text(replies, "assistant"),
        input_messages=asked if is_model else None,
        output_messages=replies if is_model else None,
        documents=documents or None,
        attributes=_typed(record),
        events=[StepEvent(event.name, Instant(min(event.time, 1 << 63)), _typed(event)) for event in events],
        links=[StepLink(link.trace_id, link.span_id, _typed(link)) for link in record.links],
        resource=_typed(origin.resource),
        scope=origin.scope.name,
    )


def with_layers(detail: StepDetail, run: Assembled, index: int, read: Callable[[str], list[Record]]) -> StepDetail:
    """Fills in what this span of a call lacks from the call's other layers. `read` gives a span id's records."""
    for place, shares_output in layers_of_call(run, index):
        layer = step_detail(run.steps[place], run.sources[place], read(run.steps[place].span_id))
        if layer is not None:
            fill_from_layer(detail, layer, shares_output)
    return detail


def fill_from_layer(detail: StepDetail, layer: StepDetail, shares_output: bool) -> None:
    detail.input = detail.input or layer.input
    if shares_output:
        detail.output = detail.output or layer.output
    if detail.input_messages is None or layer.input_messages is None:
        return
    (own_system, own), (system, others) = _apart(detail.input_messages), _apart(layer.input_messages)
    if has_content(others) and not has_content(own):
        detail.input_messages = layer.input_messages if not has_content(own_system) else own_system + others
    elif has_content(system) and not has_content(own_system):
        detail.input_messages = system + own
    if shares_output and has_content(layer.output_messages or []) and not has_content(detail.output_messages or []):
        detail.output_messages = layer.output_messages


def _apart(messages: list[Json]) -> tuple[list[Json], list[Json]]:
    """The system messages, and the rest."""
    system = [message for message in messages if message["role"] == "system"]
    return system, [message for message in messages if message["role"] != "system"]


def _with_instructions(messages: list[Json], instructions: Json) -> list[Json]:
    """Some instrumentations repeat the instructions in the history, where they are shown once."""
    repeated = "\n".join(map(text_of, _apart(messages)[0]))
    parts = [
        part
        for part in instructions["parts"]
        if not (repeated and type(text := part.get("content")) is str and text.strip() in repeated)
    ]
    return [instructions | {"parts": parts}, *messages] if parts else messages


def _typed(holder: Record | Part) -> dict[str, Any]:
    return typed(holder.attributes, holder.types)


def _last_text(messages: list[Json], role: str) -> str | None:
    return next(
        (text for message in reversed(messages) if message["role"] == role and (text := text_of(message))), None
    )
