"""Give a step's JSON as it was recorded, since a reader that parses it respells numbers and may reorder keys."""

from typing import Any

from spanlane.analysis.detail import StepDetail
from spanlane.normalize.messages import Json
from spanlane.normalize.spelling import as_recorded
from spanlane.normalize.values import dumps

_JSON_FIELDS = {"tool_call": "arguments", "tool_call_response": "response"}


def restore_spelling(step: StepDetail) -> None:
    """Give the numbers in tool calls' arguments and results the spelling that they were recorded with."""
    places = _parsed_fields(step)
    holders = (step.attributes, *(event.attributes for event in step.events))
    sources = (value for holder in holders for value in holder.values())
    for (part, field), spelt in zip(places, as_recorded([part[f] for part, f in places], sources), strict=True):
        part[field] = spelt


def write_json_as_text(step: StepDetail) -> None:
    """Replace tool calls' arguments and results, and attributes that are not text, with their JSON as recorded."""
    restore_spelling(step)
    for part, field in _parsed_fields(step):
        part[field] = dumps(part[field])
    step.attributes, step.resource = _as_texts(step.attributes), _as_texts(step.resource)
    for event in step.events:
        event.attributes = _as_texts(event.attributes)


def _parsed_fields(step: StepDetail) -> list[tuple[Json, str]]:
    return [
        (part, field)
        for message in (*(step.input_messages or ()), *(step.output_messages or ()))
        for part in message["parts"]
        if (field := _JSON_FIELDS.get(part["type"])) and type(part.get(field)) not in (str, type(None))
    ]


def _as_texts(attributes: dict[str, Any]) -> dict[str, Any]:
    return {key: value if value is None or type(value) is str else dumps(value) for key, value in attributes.items()}
