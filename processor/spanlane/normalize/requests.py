"""What a step was given besides its input: tools, settings and history."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from spanlane.normalize.convention import POINTER, Keys
from spanlane.normalize.messages import Json, is_tool_definition, message, pick, raw_messages
from spanlane.normalize.plan import PLANS
from spanlane.normalize.pointers import follow
from spanlane.normalize.values import loads, loads_object, pruned

_TOOL_LISTS = ("gen_ai.tool.definitions", "ai.prompt.tools", "mlflow.chat.tools", "gen_ai.request.tools", "tools")
_AGENT_TOOLS = "gen_ai.agent.tools"
_SPREAD_TOOL = re.compile(r"llm\.(?:tools|request\.functions)\.(\d{1,6})\.(?:tool\.)?(\w+)")
_REQUESTS = (
    "llm.invocation_parameters",
    "invocation_params",
    "model_request_parameters",
    "gcp.vertex.agent.llm_request",
    "request_data",
    "input.value",
    "mlflow.spanInputs",
    "langfuse.observation.input",
    "gen_ai.prompt",
    "response",
)
"""Attributes that hold a whole request, or a response that repeats its tools."""
_HOLDERS = ("tools", "functions", "function_tools", "output_tools", "function_declarations", "tools_to_call_from")
_ENVELOPES = ("config", "kwargs", "model_request_parameters")
_SCHEMAS = ("parameters", "parameters_json_schema", "params_json_schema", "input_schema", "inputSchema")
_MORE_INPUT = ("gen_ai.request.", "gen_ai.retrieval.top_k", "reranker.top_k", "reranker.input_documents")
_SETTING = re.compile(
    r"temperature|top_[pk]|max_\w*tokens|seed|stop|\w+_penalty|tool_choice|response_format|reasoning\w*"
)


def history_of(scope: str, attributes: dict[str, Any]) -> list[Json]:
    """An agent's whole conversation."""
    for key in PLANS[scope, tuple(attributes)].fields.history:
        attribute, _, path = key.partition(POINTER)
        if recorded := follow(attributes.get(attribute), path):
            messages: list[Json] = pruned([message(raw, "user") for raw in raw_messages(loads(recorded))])
            return messages
    return []


def settings_of(attributes: dict[str, Any]) -> dict[str, Any]:
    """Those that have an attribute each."""
    return {key: value for key, value in attributes.items() if key.startswith(_MORE_INPUT)}


def parameters_of(attributes: dict[str, Any]) -> dict[str, Any]:
    """The settings that share one attribute, in which some instrumentations put the whole response too."""
    parameters = loads_object(str(attributes.get("llm.invocation_parameters", "")))
    return {key: value for key, value in parameters.items() if _SETTING.fullmatch(key)}


def tools_of(attributes: dict[str, Any]) -> dict[str, Any]:
    spread: dict[int, Json] = {}
    for key, value in attributes.items():
        if match := _SPREAD_TOOL.fullmatch(key):
            spread.setdefault(int(match[1]), {})[match[2]] = _parsed(value)
    sources = [
        *map(attributes.get, _TOOL_LISTS),
        list(spread.values()),
        *(held_tools(attributes[key]) for key in _REQUESTS if key in attributes),
        attributes.get(_AGENT_TOOLS),
    ]
    return next(filter(None, (dict(tool_definitions(source)) for source in sources)), {})


def tool_keys(keys: Collection[str]) -> tuple[Keys, Keys]:
    """Of these attributes, those that hold only tools, and those that hold a whole request."""
    lists = tuple(key for key in keys if key in _TOOL_LISTS or key == _AGENT_TOOLS or _SPREAD_TOOL.fullmatch(key))
    return lists, tuple(key for key in _REQUESTS if key in keys)


def _parsed(value: Any) -> Any:
    return loads(value) if type(value) is str else value


def held_tools(request: Any) -> list[Any]:
    if type(request := _parsed(request)) is list:
        return [raw["content"] for raw in request if is_tool_definition(raw)]
    if type(request) is not dict:
        return []
    holders = [request, *(inner for key in _ENVELOPES if type(inner := request.get(key)) is dict)]
    return [holder[key] for holder in holders for key in _HOLDERS if type(holder.get(key)) is list]


def tool_definitions(raw: Any, depth: int = 0) -> Iterator[tuple[str, Json]]:
    raw = _parsed(raw)
    if type(raw) is list and depth < 5:
        for each in raw:
            yield from tool_definitions(each, depth + 1)
    elif type(raw) is str and depth and re.fullmatch(r"[\w.-]+", raw):
        yield raw, {}
    elif type(raw) is dict and depth < 5:
        inner = pick(raw, "function", "toolSpec", "json_schema")
        if declared := raw.get("function_declarations"):
            yield from tool_definitions(declared, depth + 1)
        elif type(inner) is dict and "name" not in raw:
            yield from tool_definitions(inner, depth + 1)
        elif type(name := pick(raw, "name", "type")) is str:
            rest = {key: value for key, value in raw.items() if key not in ("name", "type") and value is not None}
            yield name, {"parameters" if key in _SCHEMAS else key: _parsed(value) for key, value in rest.items()}
