"""Read what a span says of its prompt's version: the one stated, and hashes of its system prompt and its tools."""

from typing import Any

import msgspec
from xxhash import xxh32_intdigest

from spanlane.common.memo import Cache, Memo
from spanlane.normalize.content import Content
from spanlane.normalize.convention import Keys
from spanlane.normalize.digests import role_and_text
from spanlane.normalize.messages import message, text_of
from spanlane.normalize.model import LLM, Facts
from spanlane.normalize.plan import Plan
from spanlane.normalize.prompt_text import authored, masked
from spanlane.normalize.requests import held_tools, tool_keys, tools_of
from spanlane.normalize.values import ABSENT, dumps, first, label, loads, pruned

_BUDGET = 4 << 20
_canonical = msgspec.json.Encoder(order="sorted").encode


def read_prompt(content: Content, facts: Facts) -> None:
    """This reads a model call or an agent's span, which may list the tools for its calls."""
    if content.plan.details.get("prompt_version") and (version := label(content.detail("prompt_version"))):
        facts.prompt_version = f"{label(content.detail('prompt_name')) or ''}@{version}"
    facts.tools_hash = _tools_hash(content)
    if facts.kind == LLM and (text := _system_text(content)):
        facts.system_hash = _system_hashes[text]


def _system_text(content: Content) -> str:
    keys = content.plan.fields.system
    if keys and (stated := first(content.attributes, keys)) and (text := _instructions[stated]):
        return text
    texts = []
    for raw in content.opening():
        if type(raw) is dict and raw.get("role") == "user":
            break
        role, text = role_and_text(raw)
        if role != "system":
            break
        if text not in ABSENT:
            texts.append(text)
    return "\n".join(texts)


def _tools_hash(content: Content) -> int | None:
    attributes = content.attributes
    if (keys := _keys.get(content.plan)) is None:
        keys = tool_keys(attributes)
        _keys.keep(content.plan, keys, 1000 + 100 * len(attributes))
    lists, requests = keys
    if lists and (found := _tool_hashes[lists, tuple(map(attributes.__getitem__, lists))]) is not None:
        return found
    for key in requests:
        # The input is different in each call, while settings that are recorded apart from it come again and again.
        text = attributes[key]
        if (found := _hash_request(text) if key in content.plan.fields.input else _request_hashes[text]) is not None:
            return found
    return None


def _hash_request(text: str) -> int | None:
    held = held_tools(text) if 'tools"' in text or '"function' in text else []
    return _tool_hashes[("tools",), (dumps(held),)] if held else None


def _hash_tools(attributes: tuple[Keys, Keys]) -> int | None:
    tools: dict[str, Any] = tools_of(dict(zip(*attributes, strict=True)))
    if not tools:
        return None
    return xxh32_intdigest("\n".join([_masked(name, tools[name]) for name in sorted(tools)]).encode())


def _masked(name: str, tool: dict[str, Any]) -> str:
    rest = {key: value for key, value in tool.items() if key != "description"}
    return f"{name} {masked(str(tool.get('description', '')))} {_canonical(pruned(rest)).decode()}"


def _hash_system(text: str) -> int:
    """Wrapping the lines anew is no edit."""
    return xxh32_intdigest(authored(text).replace("\n", " ").encode())


def _read_instructions(stated: str) -> str:
    return text_of(message({"role": "system", "content": loads(stated)}, "system"))


_keys: Cache[Plan, tuple[Keys, Keys]] = Cache(_BUDGET)
_instructions: Memo[str, str] = Memo(_read_instructions, len, _BUDGET)
_request_hashes: Memo[str, int | None] = Memo(_hash_request, len)
_system_hashes: Memo[str, int] = Memo(_hash_system, len, _BUDGET)
_tool_hashes: Memo[tuple[Keys, Keys], int | None] = Memo(_hash_tools, lambda key: sum(map(len, key[1])), _BUDGET)
