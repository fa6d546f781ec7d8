"""Turn the message shapes of model providers and frameworks into those of the GenAI conventions."""

from typing import Any

from spanlane.normalize.reprs import read_repr
from spanlane.normalize.values import ABSENT, dumps, loads

Json = dict[str, Any]

_ROLES = {
    "human": "user",
    "ai": "assistant",
    "AIMessageChunk": "assistant",
    "model": "assistant",
    "response": "assistant",
    "SystemMessage": "system",
    "UserMessage": "user",
    "AssistantMessage": "assistant",
    "FunctionExecutionResultMessage": "tool",
    "developer": "system",
    "function": "tool",
    "tool-response": "tool",
    "tool-call": "assistant",
    **{role: role for role in ("system", "user", "assistant", "tool")},
}
_LISTS = (
    "messages",
    "replies",
    "choices",
    "generations",
    "contents",
    "candidates",
    "output",
    "input",
    "prompt",
)
_SPEAKERS = ("user", "assistant", "system")
_KEYED_ROLES = (*_SPEAKERS, "developer", "human", "ai", "tool")
_ROLE_OPENINGS = tuple(f'{{"{role}":' for role in _KEYED_ROLES)
_MESSAGE_KEYS = ("content", "parts", "blocks", "tool_calls", "kwargs")
_SCHEMAS = ("parameters", "input_schema", "description")
_REPLIES = ("output", "choices", "candidates")
_TEXTS = frozenset(("text", "input_text", "output_text", "summary_text", "refusal", "user-prompt"))
_CALLS = frozenset(("tool_call", "tool-call", "tool_use", "function_call", "custom_tool_call"))
_RESULTS = frozenset(("tool_call_response", "tool-result", "tool_result", "function_call_output", "function_result"))
_RESULTS |= {"tool-return", "retry-prompt"}


def pick(holder: Json, *keys: str) -> Any:
    for key in keys:
        if (value := holder.get(key)) is not None:
            return value
    return None


def raw_messages(value: Any) -> list[Any]:
    """The messages in a request, a response or a list, still in their own shape."""
    if type(value) is dict:
        if "role" not in value:
            for key in _LISTS:
                inner = value.get(key)
                if inner and (type(inner) is list or (type(inner) is str and key in ("input", "prompt"))):
                    config = value.get("config")
                    system = pick(value, "system", "instructions") if key != "output" else None
                    system = system or (config.get("system_instruction") if type(config) is dict else None)
                    if type(latest := inner[-1]) is dict and latest.get("kind") == "request":
                        system = system or latest.get("instructions")  # Pydantic AI keeps them in each request.
                    listed = raw_messages(inner)
                    return [{"role": "system", "content": system}, *listed] if system else listed
            if _is_response(value) and not any(map(value.get, _LISTS)):
                return []
        return [value] if value else []
    if type(value) is list:
        # A streamed call is recorded as a list that holds its whole response.
        if value and type(value[0]) is dict and "role" not in value[0] and _is_response(value[0]):
            responses = (each for each in value if type(each) is dict and _is_response(each))
            return [raw for each in responses for raw in pick(each, *_REPLIES) or ()]
        raws: list[Any] = value[0] if value and type(value[0]) is list else value
        # Langfuse's callback for LangChain appends the definitions of the tools on offer, as if they were messages.
        end = len(raws)
        while end and is_tool_definition(raws[end - 1]):
            end -= 1
        return raws if end == len(raws) else raws[:end]
    return [] if value is None else [value]


def is_tool_definition(raw: Any) -> bool:
    if type(raw) is not dict or raw.get("role") != "tool" or "tool_call_id" in raw:
        return False
    content = raw.get("content")
    definition = content.get("function", content) if type(content) is dict else None
    return type(definition) is dict and "name" in definition and not definition.keys().isdisjoint(_SCHEMAS)


def _is_response(value: Json) -> bool:
    """Tell whether this is a provider's envelope around a list of replies, which may be empty."""
    if "type" in value or value.keys().isdisjoint(_REPLIES):
        return False
    replies = pick(value, *_REPLIES)
    is_labelled = not value.keys().isdisjoint(("object", "usage", "model", "usage_metadata", "usageMetadata"))
    return (replies is None or type(replies) is list) and (is_labelled or (len(value) == 1 and not replies))


def message(raw: Any, role: str) -> Json:
    """One message as `{role, parts}`. `role` is for a shape that doesn't say."""
    if type(raw) is not dict:
        return _under_its_role(raw) or {"role": role, "parts": _parts(raw)}
    # Most messages are only a role and what was said.
    if len(raw) == 2 and (said := raw.get("role")) in _SPEAKERS and (content := raw.get("parts") or raw.get("content")):
        return {"role": said, "parts": _parts(content)}
    finish = raw.get("finish_reason")
    if "role" not in raw:
        if keyed := _under_its_role(raw):
            return keyed
        for key in ("message", "kwargs", "data", "content"):
            inner = raw.get(key)
            if type(inner) is dict and not inner.keys().isdisjoint(_MESSAGE_KEYS):
                raw = inner
        kind = raw.get("type") or raw.get("kind")
        if type(kind) is str and kind in _ROLES:
            role = _ROLES[kind]
        elif kind == "TextMessage":
            role = "user" if raw.get("source") == "user" else "assistant"
        elif raw.keys().isdisjoint(("role", "parts", "tool_calls", "message")) and (kind or "content" not in raw):
            part = _part(raw)
            roles = {"tool_call": "assistant", "reasoning": "assistant", "tool_call_response": "tool"}
            return {"role": roles.get(part["type"], role), "parts": [part]}
    if type(said := raw.get("role")) is str:
        role = _ROLES.get(said, said)
    if (content := raw.get("parts")) is None and (content := raw.get("content")) is None:
        # A tool call of the Responses API is an item by itself, to which a sender may have added a role.
        content = [raw] if raw.get("type") == "function_call" else pick(raw, "contents", "blocks", "message")
    parts = _parts(content)
    if role == "tool" and "tool_call_response" not in (types := {part["type"] for part in parts}):
        response = text_of({"parts": parts}) if types <= {"text"} else content
        holder = extra | raw if type(extra := raw.get("additional_kwargs")) is dict else raw
        parts = [{"type": "tool_call_response", "id": pick(holder, "tool_call_id", "id"), "response": response}]
    if type(calls := raw.get("tool_calls")) is list:
        seen = [part.get("id") for part in parts if part["type"] == "tool_call"] if parts else []
        parts += [_call(call) for call in calls if type(call) is dict and (call.get("id") or 0) not in seen]
    result = {"role": role, "parts": parts}
    if finish := finish or raw.get("finish_reason"):
        result["finish_reason"] = finish
    return result


def _under_its_role(raw: Any) -> Json | None:
    """Read a message such as `{"human": "Hello"}`, which may itself be JSON text, as may the tool calls in it."""
    if type(raw) is str and raw.startswith(_ROLE_OPENINGS):
        raw = loads(raw)
    if type(raw) is not dict or len(raw) != 1 or raw.keys().isdisjoint(_KEYED_ROLES):
        return None
    [(role, content)] = raw.items()
    if role == "ai" and type(content) is str and content.startswith('[{"name"'):
        content = loads(content)
    return message({"role": role, "content": content}, role)


def with_printed_calls(reply: Json) -> Json:
    """Read the tool calls that a sender recorded as text, by printing the objects of OpenAI's client."""
    for at, part in enumerate(reply["parts"]):
        text = part.get("content")
        if type(text) is str and text.startswith("ResponseFunctionToolCall(") and type(call := read_repr(text)) is dict:
            reply["parts"][at] = _call(call)
    return reply


def text_of(message: Json) -> str:
    texts = []
    for part in message["parts"]:
        if part["type"] == "text" and type(text := part.get("content")) is str:
            texts.append(text)
    return "\n".join(texts)


def is_bare(said: Json) -> bool:
    """Whether a message holds nothing but tool calls."""
    return said["role"] != "tool" and all(part["type"] == "tool_call" for part in said["parts"])


def has_content(messages: list[Json]) -> bool:
    """With capture off, some instrumentations still record each message's role and the shape of its parts."""
    fields = ("content", "arguments", "response", "uri")
    return any(
        part.get(field) not in (None, "") for message in messages for part in message["parts"] for field in fields
    )


def plain(value: Any) -> str:
    """A tool's result as text."""
    if type(value) is str:
        return value
    if type(value) is list and value and all(type(part) is dict and type(part.get("text")) is str for part in value):
        return "\n".join(part["text"] for part in value)
    if type(value) is dict and value.keys() == {"type", "value"}:
        return plain(value["value"])
    return dumps(value)


def _parts(content: Any) -> list[Json]:
    if type(content) is str:
        return [] if len(content) < 17 and content in ABSENT else [{"type": "text", "content": content}]
    if type(content) is list:
        parts = []
        for raw in content:
            if (part := _part(raw)) != _NO_TEXT:
                parts.append(part)
        return parts
    return [] if content is None else [_part(content)]


_NO_TEXT = {"type": "text", "content": ""}


def _part(raw: Any) -> Json:
    if type(raw) is not dict:
        return {"type": "text", "content": raw if type(raw) is str else dumps(raw)}
    kind = raw.get("type") or raw.get("block_type") or raw.get("part_kind")
    if type(kind) is not str:
        # Gemini and Bedrock name a part by its one key.
        if type(inner := pick(raw, "toolUse", "function_call", "functionCall", "tool_call", "toolRequest")) is dict:
            return _call(inner)
        if type(inner := pick(raw, "toolResult", "function_response", "functionResponse", "toolResponse")) is dict:
            return _result(inner)
        if type(inner := raw.get("tool_call")) is dict:
            return _call(inner)
        if type(inner := raw.get("tool_call_result")) is dict:
            asked = inner["origin"] if type(inner.get("origin")) is dict else {}
            return _result({"id": asked.get("id"), "result": inner.get("result"), "is_error": inner.get("error")})
        if type(inner := pick(raw, "inline_data", "inlineData")) is dict:
            return {"type": "blob", "mime_type": pick(inner, "mime_type", "mimeType"), "content": inner.get("data")}
        # AutoGen's and Monocle's are known by their fields.
        if raw.keys() in ({"id", "name", "arguments"}, {"tool_id", "tool_name", "tool_arguments"}):
            return _call(raw)
        if "call_id" in raw and "content" in raw:
            return _result(raw)
        text = raw.get("text")
        return {"type": "reasoning" if raw.get("thought") else "text", "content": dumps(raw) if text is None else text}
    if kind in _TEXTS:
        return {"type": "text", "content": raw.get("content") or pick(raw, "content", "text", "refusal")}
    if kind in _CALLS:
        return _call(raw)
    if kind in _RESULTS:
        return _result(raw)
    if kind in ("reasoning", "thinking"):
        return {"type": "reasoning", "content": pick(raw, "content", "text", "thinking", "summary")}
    if kind in ("image_url", "input_image", "image"):
        address = pick(raw, "image_url", "image", "url")
        while type(address) is dict:
            address = pick(address, "url", "image")
        if type(address) is str:
            head, inline, data = address.partition(";base64,")
            if inline:
                return {"type": "blob", "modality": "image", "mime_type": head.removeprefix("data:"), "content": data}
            return {"type": "uri", "modality": "image", "uri": address}
    return raw if "type" in raw and raw["type"] == kind else raw | {"type": kind}


def _call(raw: Json) -> Json:
    function = raw["function"] if type(raw.get("function")) is dict else raw
    arguments = pick(function, "arguments", "args", "input", "tool_kwargs", "tool_arguments")
    return {
        "type": "tool_call",
        "id": pick(raw, "call_id", "toolCallId", "toolUseId", "tool_call_id", "tool_id", "id", "ref"),
        "name": pick(function, "name", "toolName", "tool_name"),
        "arguments": loads(arguments) if type(arguments) is str else arguments,
    }


def _result(raw: Json) -> Json:
    result = {
        "type": "tool_call_response",
        "id": pick(raw, "call_id", "toolCallId", "toolUseId", "tool_use_id", "tool_call_id", "id", "ref"),
        "response": pick(raw, "response", "result", "output", "content"),
    }
    if raw.get("is_error") is True or raw.get("status") == "error":
        result["is_error"] = True
    return result
