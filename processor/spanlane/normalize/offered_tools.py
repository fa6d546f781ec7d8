"""The tools that a model call or an agent was offered. The same list comes with every call, and is read once."""

from typing import Any

import msgspec
from xxhash import xxh32_intdigest

from spanlane.common.memo import Cache, Memo
from spanlane.normalize.abridging import LONG_CONVERSATION
from spanlane.normalize.content import Content
from spanlane.normalize.convention import Keys
from spanlane.normalize.messages import Json
from spanlane.normalize.plan import Plan
from spanlane.normalize.prompt_text import masked
from spanlane.normalize.requests import held_tools, tool_keys, tools_of
from spanlane.normalize.values import dumps, pruned

_BUDGET = 4 << 20
_canonical = msgspec.json.Encoder(order="sorted").encode


class OfferedTools(msgspec.Struct, frozen=True):
    hash: int
    schemas: dict[str, Json]
    """The schema of each tool's arguments, which is empty if none was recorded."""


def offered_tools(content: Content) -> OfferedTools | None:
    attributes = content.attributes
    if (keys := _keys.get(content.plan)) is None:
        keys = tool_keys(attributes)
        _keys.keep(content.plan, keys, 1000 + 100 * len(attributes))
    lists, requests = keys
    if lists and (found := _listed[lists, tuple(map(attributes.__getitem__, lists))]):
        return found
    for key in requests:
        # The input is different in each call, while settings that are recorded apart from it come again and again.
        text = attributes[key]
        if key not in content.plan.fields.input:
            found = _requested[text]
        else:
            found = _read_request(*content.long_input(text)) if len(text) > LONG_CONVERSATION else _read_request(text)
        if found:
            return found
    return None


def _read_request(text: str, value: Any = None) -> OfferedTools | None:
    held = held_tools(value if type(value) in (dict, list) else text) if 'tools"' in text or '"function' in text else []
    return _listed[("tools",), (dumps(held),)] if held else None


def _read_lists(attributes: tuple[Keys, Keys]) -> OfferedTools | None:
    tools: dict[str, Any] = tools_of(dict(zip(*attributes, strict=True)))
    if not tools:
        return None
    text = "\n".join([_masked(name, tools[name]) for name in sorted(tools)])
    return OfferedTools(xxh32_intdigest(text.encode()), {name: _schema(tool) for name, tool in tools.items()})


def _masked(name: str, tool: Json) -> str:
    rest = {key: value for key, value in tool.items() if key != "description"}
    return f"{name} {masked(str(tool.get('description', '')))} {_canonical(pruned(rest)).decode()}"


def _schema(tool: Json) -> Json:
    schema = tool.get("parameters")
    if type(schema) is dict and schema.keys() == {"json"}:
        schema = schema["json"]  # Bedrock wraps it.
    # Some senders record only a map of the parameters, whose names must not be taken for keywords.
    return schema if type(schema) is dict and type(schema.get("properties")) is dict else {}


_keys: Cache[Plan, tuple[Keys, Keys]] = Cache(_BUDGET)
_requested: Memo[str, OfferedTools | None] = Memo(_read_request, len)
_listed: Memo[tuple[Keys, Keys], OfferedTools | None] = Memo(_read_lists, lambda key: sum(map(len, key[1])), _BUDGET)
