"""A handler's step without its text: its snapshots keep their shape, and differ exactly where they did."""

import re
from typing import Any

from spanlane.features.export.names import Names
from spanlane.features.export.stored import SNAPSHOTS
from spanlane.normalize.values import dumps, loads

PREFIX = "spanlane.handler."
_NAMES = ("id", "plugin", "method", "category", "hook")
_CHOICES = {"status": ("ok", "error", "skipped"), "limit": ("steps",)}
_is_number = re.compile(r"-?[0-9]{1,9}").fullmatch

_KEYS = "kind prompt system_prompt contexts extra_parts model session tool_results tools name enabled module "
_KEYS += "background parameters components type role content parts text id arguments response tool_calls "
_KEYS += "tool_call_id function properties required description items url mime_type"
_KNOWN_KEYS = frozenset(_KEYS.split())
_KNOWN_VALUES = {
    "kind": ("request", "result"),
    "role": ("system", "developer", "user", "assistant", "tool"),
    "type": ("text", "image", "image_url", "audio", "video", "file", "reasoning", "tool_call", "tool_call_response"),
}
_MAX_DEPTH = 32


def redact_handler(attributes: dict[str, str], names: Names) -> dict[str, Any]:
    if PREFIX + "id" not in attributes and PREFIX + "limit" not in attributes:
        return {}
    kept: dict[str, Any] = {PREFIX + key: names.kept(key, attributes.get(PREFIX + key)) for key in _NAMES}
    for key, choices in _CHOICES.items():
        if attributes.get(PREFIX + key) in choices:
            kept[PREFIX + key] = attributes[PREFIX + key]
    for key in ("priority", "round"):
        if _is_number(attributes.get(PREFIX + key, "")):
            kept[PREFIX + key] = int(attributes[PREFIX + key])
    if attributes.get(PREFIX + "snapshots") == "true":
        kept[PREFIX + "snapshots"] = True
    if rule := attributes.get("spanlane.capture.id"):
        kept["spanlane.capture.id"] = names.stand_in("capture", rule)
    return kept | {key: dumps(_shape(loads(attributes[key]), names)) for key in SNAPSHOTS if key in attributes}


def _shape(value: Any, names: Names, key: str = "", depth: int = 0) -> Any:
    if value is None or value == "" or type(value) is bool or value in _KNOWN_VALUES.get(key, ()):
        return value
    if type(value) is list and depth < _MAX_DEPTH:
        return [_shape(item, names, "", depth + 1) for item in value]
    if type(value) is dict and "$omitted" in value:
        return {"$omitted": "size", "hash": names.stand_in("text", dumps(value))}
    if type(value) is dict and "$cut" not in value and depth < _MAX_DEPTH:
        return {
            name if name in _KNOWN_KEYS else names.stand_in("field", name): _shape(item, names, name, depth + 1)
            for name, item in value.items()
        }
    return f"[{names.stand_in('text', dumps(value))}]"
