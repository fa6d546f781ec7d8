"""Give a step's JSON as text, since a reader that parses it respells numbers and may reorder keys."""

from collections.abc import Iterator
from typing import Any

import msgspec

from spanlane.analysis.detail import StepDetail
from spanlane.normalize.values import dumps, loads

_JSON_FIELDS = {"tool_call": "arguments", "tool_call_response": "response"}
_MAX_DEPTH = 12
"""No sender puts a tool's arguments or result deeper in an attribute."""
_decode_exactly = msgspec.json.Decoder(float_hook=msgspec.Raw).decode


def write_json_as_text(step: StepDetail) -> None:
    """Replace tool calls' arguments and results, and attributes that are not text, with their JSON as recorded."""
    holders = [step.attributes, *(event.attributes for event in step.events)]
    places = [
        (part, field)
        for message in (*(step.input_messages or ()), *(step.output_messages or ()))
        for part in message["parts"]
        if (field := _JSON_FIELDS.get(part["type"])) and type(part.get(field)) not in (str, type(None))
    ]
    wanted = {dumps(part[field]) for part, field in places}
    recorded: dict[str, str] = {}
    if wanted:
        for holder in holders:
            recorded.update(each for each in _spellings(holder, holder, 0) if each[0] in wanted)
    for part, field in places:
        text = dumps(part[field])
        part[field] = recorded.get(text, text)
    step.attributes, step.resource = _as_texts(step.attributes), _as_texts(step.resource)
    for event in step.events:
        event.attributes = _as_texts(event.attributes)


def _as_texts(attributes: dict[str, Any]) -> dict[str, Any]:
    return {key: value if value is None or type(value) is str else dumps(value) for key, value in attributes.items()}


def _spellings(parsed: Any, exact: Any, depth: int) -> Iterator[tuple[str, str]]:
    """Each value within, as it is written once parsed and as it was recorded. JSON inside a text is searched too."""
    if type(parsed) is str:
        if parsed[:1] not in ("{", "[") or (inner := loads(parsed)) is parsed:
            return
        parsed, exact = inner, _decode_exactly(parsed)
    if depth > _MAX_DEPTH or type(parsed) not in (dict, list, float):
        return
    try:
        yield dumps(parsed), dumps(exact)
    except RecursionError:
        return
    if type(parsed) is not float:
        for key in parsed if type(parsed) is dict else range(len(parsed)):
            yield from _spellings(parsed[key], exact[key], depth + 1)
