"""What a handler works on, as JSON: chosen fields only, with nothing consumed, opened or fetched."""

import dataclasses
import hashlib
import inspect
import math
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum
from pathlib import PurePath
from types import MemberDescriptorType
from typing import Any

from spanlane_sdk._values import clip, dumps, label

_REQUEST = {
    "prompt": ("prompt",),
    "system_prompt": ("system_prompt", "system"),
    "contexts": ("contexts", "messages"),
    "extra_parts": ("extra_parts", "extra_user_content_parts"),
    "model": ("model",),
    "session": ("session", "session_id"),
    "tool_results": ("tool_results", "tool_calls_result"),
    "tools": ("tools", "func_tool"),
}
_REQUEST_SIGNS = "prompt", "system_prompt", "contexts", "messages"
_RESULT_SIGNS = "components", "chain"
_TOOL = {
    "name": ("name", "__name__"),
    "enabled": ("enabled", "active"),
    "module": ("module", "handler_module_path"),
    "background": ("background", "is_background_task"),
    "parameters": ("parameters", "input_schema"),
}
_NESTED = {"content", "parts", "tool_calls", "function", "args", "arguments", "image_url", "source", *_RESULT_SIGNS}
"""The only fields of an object that are followed into other objects, so that a client or a bot is never reached."""
_MEDIA = "image", "audio", "video", "file", "record", "document", "base64", "blob"
_SCALARS = str, int, float, bytes, bytearray, memoryview, Enum, PurePath, type(None)
_LISTS = list, tuple, deque
_MAX_DEPTH, _MAX_VALUES = 32, 200_000


class _TooMany(Exception):
    pass


def _has(value: object, names: tuple[str, ...]) -> bool:
    """Look for the attribute without running a property."""
    if isinstance(value, Mapping):
        return any(name in value for name in names)
    return any(inspect.getattr_static(value, name, _has) is not _has for name in names)


def is_subject(value: object) -> bool:
    return _has(value, _REQUEST_SIGNS + _RESULT_SIGNS)


def _field(value: object, names: tuple[str, ...]) -> Any:
    for name in names:
        try:
            if _has(value, (name,)):
                return value[name] if isinstance(value, Mapping) else getattr(value, name)
        except Exception as error:
            return f"<unreadable: {type(error).__name__}>"
    return None


def designed(subject: object) -> dict[str, Any]:
    """A request, a result, or for anything else the value alone."""
    if _has(subject, _REQUEST_SIGNS):
        request = {name: _field(subject, names) for name, names in _REQUEST.items()}
        for name in ("contexts", "extra_parts", "tool_results"):
            request[name] = _listed(request[name])
        for name in ("model", "session"):
            if not isinstance(request[name], _SCALARS):
                named = _field(request[name], ("model_name", "model", "name", "id"))
                request[name] = named if isinstance(named, str) else f"<{type(request[name]).__name__}>"
        tools = _field(request["tools"], ("tools",)) if _has(request["tools"], ("tools",)) else request["tools"]
        tools = list(tools.values()) if isinstance(tools, Mapping) else _listed(tools)
        return {"kind": "request", **request, "tools": [_tool(each) for each in tools]}
    if _has(subject, _RESULT_SIGNS) or isinstance(subject, _LISTS):
        chain = _listed(subject if isinstance(subject, _LISTS) else _field(subject, _RESULT_SIGNS))
        return {"kind": "result", "components": [{"type": "text", "text": c} if type(c) is str else c for c in chain]}
    return {"value": subject if isinstance(subject, (Mapping, *_SCALARS)) else f"<{type(subject).__name__}>"}


def _listed(value: object) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, _LISTS) else [value]


def _tool(tool: object) -> dict[str, Any]:
    if isinstance(tool, Mapping) and isinstance(tool.get("function"), Mapping):
        tool = tool["function"]
    fields = {name: _field(tool, names) for name, names in _TOOL.items()}
    return fields | {
        "name": tool if isinstance(tool, str) else fields["name"] or getattr(tool, "__name__", None),
        "enabled": fields["enabled"] is not False,
        "background": fields["background"] is True,
    }


def _hash(value: str | bytes | bytearray | memoryview) -> str:
    data = value.encode(errors="surrogatepass") if isinstance(value, str) else bytes(value)
    return hashlib.sha256(data).hexdigest()[:32]


def _stored(value: Any) -> dict[str, Any]:
    """An object's public fields that are there already: a property might open a file or download one."""
    fields: dict[str, Any] = {}
    for kind in type(value).__mro__:
        for name, slot in vars(kind).items():
            if isinstance(slot, MemberDescriptorType):
                with suppress(AttributeError):
                    fields[name] = slot.__get__(value)
    with suppress(AttributeError):
        fields |= object.__getattribute__(value, "__dict__")
    declared = getattr(type(value), "model_fields", {})
    hidden = {name for name, field in declared.items() if field.exclude or not field.repr}
    if dataclasses.is_dataclass(type(value)):
        hidden = {field.name for field in dataclasses.fields(value) if not field.repr}
    shown = {
        name: inner
        for name, inner in fields.items()
        if not name.startswith("_") and name not in hidden and (name in _NESTED or isinstance(inner, _SCALARS))
    }
    named = inspect.getattr_static(value, "type", None)
    kind_name = named if isinstance(named, (str, Enum)) else type(value).__name__
    return shown if "role" in shown else {"type": kind_name} | shown


class _Copy:
    def __init__(self, field_chars: int) -> None:
        self._chars, self._left = field_chars, _MAX_VALUES

    def of(self, value: Any, above: tuple[int, ...] = ()) -> Any:
        self._left -= 1
        if self._left < 0:
            raise _TooMany
        if isinstance(value, Enum):
            return self.of(value.value if isinstance(value.value, str) else value.name)
        if isinstance(value, (str, PurePath)):
            return self._text(str.__str__(value) if isinstance(value, str) else str(value))
        if value is None or isinstance(value, (int, float)):
            fits = value is None or (value.bit_length() < 64 if isinstance(value, int) else math.isfinite(value))
            return value if fits else label(value)
        if isinstance(value, (bytes, bytearray, memoryview)):
            return _inline(value)
        if len(above) > _MAX_DEPTH or id(value) in above:
            return "…"
        above = (*above, id(value))
        if isinstance(value, _LISTS):
            return [self.of(each, above) for each in list(value)]
        if isinstance(value, (set, frozenset)):
            return sorted((self.of(each, above) for each in list(value)), key=dumps)
        if hasattr(type(value), "__next__") or hasattr(type(value), "__anext__"):
            return {"type": type(value).__name__}
        fields = dict(value) if isinstance(value, Mapping) else _stored(value)
        kind = fields.get("type")
        is_media = isinstance(kind, str) and any(word in kind.lower() for word in _MEDIA)
        if is_media or fields.keys() & {"mime_type", "media_type", "format"}:
            fields |= {name: _inline(fields[name]) for name in ("data", "base64") if type(fields.get(name)) is str}
        return {label(name): self.of(inner, above) for name, inner in fields.items()}

    def _text(self, text: str) -> Any:
        if text.startswith("base64://") or (text.startswith("data:") and ";base64," in text[:128]):
            return _inline(text)
        if len(text) > self._chars:
            return {"$cut": clip(text[: self._chars], self._chars), "length": len(text), "hash": _hash(text)}
        return clip(text, self._chars)


def _inline(media: str | bytes | bytearray | memoryview) -> dict[str, Any]:
    """The hash lets a swapped picture show as a change."""
    return {"inline": "media", "length": len(media), "hash": _hash(media)}


def encoded(snapshot: object, field_chars: int) -> str:
    try:
        return dumps(_Copy(field_chars).of(snapshot if isinstance(snapshot, Mapping) else {"value": snapshot}))
    except _TooMany:
        return dumps({"$omitted": "size"})


def omitted(snapshot: str) -> str:
    return dumps({"$omitted": "size", "hash": _hash(snapshot)})
