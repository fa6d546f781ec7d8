"""Turn any value into bounded JSON, without raising and without consuming it."""

import dataclasses
import json
import math
from collections.abc import Mapping
from typing import Any

VALUE_LIMIT, SUMMARY_LIMIT, NAME_LIMIT = 200_000, 200, 256
_MAX_DEPTH = 16
_ITEM_COST = 16

dumps = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


def clip(text: str, limit: int = SUMMARY_LIMIT) -> str:
    if len(text) > limit:
        text = text[: limit - 1] + "…"
    # Protobuf refuses a lone surrogate.
    return text if text.isascii() else text.encode(errors="replace").decode()


def label(value: object, limit: int = NAME_LIMIT) -> str:
    try:
        return clip(str(value), limit)
    except Exception:
        return f"<{type(value).__name__}>"


def text(value: object, limit: int = VALUE_LIMIT) -> str:
    """Text as it is, and anything else as JSON."""
    if type(value) is str:
        return clip(value, limit)
    data = plain(value, limit)
    return data if type(data) is str else dumps(data)


def plain(value: object, limit: int = VALUE_LIMIT) -> Any:
    """A copy made of JSON's types, in about `limit` characters. `…` marks each cut."""
    return _visit(value, [limit], ())


def _visit(value: Any, left: list[int], above: tuple[int, ...]) -> Any:
    left[0] -= _ITEM_COST
    kind = type(value)
    if kind is str:
        # One long text leaves room for what follows it.
        value = clip(value, left[0] * 3 // 4 if left[0] > 64 else 48)
        left[0] -= len(value)
        return value
    if value is None or kind is bool or (kind is int and value.bit_length() < 64):
        return value
    if len(above) > _MAX_DEPTH or id(value) in above:
        return "…"
    try:
        return _visit_other(value, left, (*above, id(value)))
    except Exception:
        return f"<{kind.__name__}>"


def _visit_other(value: Any, left: list[int], above: tuple[int, ...]) -> Any:
    if isinstance(value, (dict, Mapping)):
        fields: dict[str, Any] = {}
        for key, inner in value.items():
            if left[0] < 0:
                return fields | {"…": "…"}
            key = label(key)
            left[0] -= len(key)
            fields[key] = _visit(inner, left, above)
        return fields
    if isinstance(value, (list, tuple, set, frozenset)):
        items: list[Any] = []
        for inner in value:
            if left[0] < 0:
                return [*items, "…"]
            items.append(_visit(inner, left, above))
        return items
    if isinstance(value, float) and math.isfinite(value):
        return float(value)
    if isinstance(value, (bytes, bytearray, memoryview)):
        return f"<{len(value)} bytes>"
    if dataclasses.is_dataclass(value):
        shown = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.repr}
        return _visit(shown, left, above)
    if hasattr(type(value), "model_dump"):
        # Iterating a Pydantic model gives its fields. Dumping it would consume those that are iterators.
        hidden = {name for name, field in type(value).model_fields.items() if field.exclude or not field.repr}
        return _visit({name: inner for name, inner in value if name not in hidden}, left, above)
    return _visit(label(value, VALUE_LIMIT), left, above)


def said(role: str, content: str) -> str:
    """One text as the GenAI conventions' list of messages."""
    return f'[{{"role":"{role}","parts":[{{"type":"text","content":{dumps(content)}}}]}}]'


def messages(value: object, role: str) -> str:
    """Plain chat messages take the conventions' shape. The server reads providers' own shapes as they are."""
    if isinstance(value, str):
        return said(role, text(value))
    # Newest first, so that a cut loses the oldest.
    newest_first = plain(value[::-1] if isinstance(value, (list, tuple)) else [value])
    return dumps([_message(each, role) for each in reversed(newest_first)])


def _message(message: Any, role: str) -> Any:
    if type(message) is str:
        message = {"role": role, "content": message}
    if type(message) is dict and message.keys() == {"role", "content"} and type(message["content"]) is str:
        return {"role": message["role"], "parts": [{"type": "text", "content": message["content"]}]}
    return message
