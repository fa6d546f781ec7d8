"""Runs, agents, steps, model calls and tool calls, in the GenAI conventions."""

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any, ClassVar, overload
from weakref import WeakKeyDictionary

from opentelemetry.trace import SpanKind

from spanlane_sdk._scope import F, Scope
from spanlane_sdk._values import messages, said, text

_OPERATION = "gen_ai.operation.name"
_TAGS, _METADATA = "tag.tags", "metadata"


class _Task(Scope):
    _input_key, _output_key = "gen_ai.input.messages", "gen_ai.output.messages"

    def _encode_input(self, value: object) -> str:
        return said("user", text(value))

    def _encode_output(self, value: object) -> str:
        return said("assistant", text(value))


class _Run(_Task):
    _kind = "run"

    def _describe(self, name: str) -> tuple[str, dict[str, Any]]:
        return name, {_OPERATION: "invoke_workflow"}

    def _encode_attribute(self, key: str, value: object) -> str:
        return text(value) if key in (_TAGS, _METADATA) else super()._encode_attribute(key, value)


class _Agent(_Task):
    _kind = "agent"

    def _describe(self, name: str) -> tuple[str, dict[str, Any]]:
        return f"invoke_agent {name}", {_OPERATION: "invoke_agent", "gen_ai.agent.name": name}


class _Llm(_Task):
    _kind, _span_kind = "llm", SpanKind.CLIENT

    def _default_name(self, function: object) -> None:
        """A function's name is not a model's."""

    def _from_arguments(self, arguments: dict[str, Any]) -> object:
        return arguments["messages"] if "messages" in arguments else super()._from_arguments(arguments)

    def _describe(self, name: str) -> tuple[str, dict[str, Any]]:
        if self._name is None:
            return "chat", {_OPERATION: "chat"}
        return f"chat {name}", {_OPERATION: "chat", "gen_ai.request.model": name}

    def _encode_input(self, value: object) -> str:
        return messages(value, "user")

    def _encode_output(self, value: object) -> str:
        return messages(value, "assistant")


class _Tool(Scope):
    _kind = "tool"
    _input_key, _output_key = "gen_ai.tool.call.arguments", "gen_ai.tool.call.result"
    _decorated: ClassVar[WeakKeyDictionary[Callable[..., Any], object]] = WeakKeyDictionary()
    """The name of each decorated tool, for a rerun's hook."""

    def _note(self, function: Callable[..., Any], name: object) -> None:
        function = getattr(function, "__func__", function)
        if inspect.isfunction(function):
            self._decorated[function] = name

    def _from_arguments(self, arguments: dict[str, Any]) -> object:
        return arguments

    def _describe(self, name: str) -> tuple[str, dict[str, Any]]:
        return f"execute_tool {name}", {_OPERATION: "execute_tool", "gen_ai.tool.name": name}


def _scope(kind: type[Scope], name: Any, input: object, attributes: dict[str, object] | None = None) -> Any:
    """A function in the name's place means a bare decorator."""
    if callable(name) or isinstance(name, classmethod):
        return kind(None, input, attributes)(name)
    return kind(name, input, attributes)


@overload
def run(
    name: str | None = None,
    session_id: object = None,
    user_id: object = None,
    input: object = None,
    *,
    tags: Collection[str] | None = None,
    metadata: Mapping[str, object] | None = None,
) -> Scope: ...
@overload
def run(
    name: F,
    session_id: object = None,
    user_id: object = None,
    input: object = None,
    *,
    tags: Collection[str] | None = None,
    metadata: Mapping[str, object] | None = None,
) -> F: ...
def run(
    name: Any = None,
    session_id: object = None,
    user_id: object = None,
    input: object = None,
    *,
    tags: Collection[str] | None = None,
    metadata: Mapping[str, object] | None = None,
) -> Any:
    """One request to the app. Inside another span, it joins that span's run."""
    return _scope(_Run, name, input, {"session.id": session_id, "user.id": user_id, _TAGS: tags, _METADATA: metadata})


@overload
def agent(name: str | None = None, input: object = None) -> Scope: ...
@overload
def agent(name: F, input: object = None) -> F: ...
def agent(name: Any = None, input: object = None) -> Any:
    """One turn of an agent."""
    return _scope(_Agent, name, input)


@overload
def step(name: str | None = None, input: object = None) -> Scope: ...
@overload
def step(name: F, input: object = None) -> F: ...
def step(name: Any = None, input: object = None) -> Any:
    """Any other piece of work."""
    return _scope(Scope, name, input)


@overload
def llm(model: str | None = None, provider: str | None = None, messages: object = None) -> Scope: ...
@overload
def llm(model: F, provider: str | None = None, messages: object = None) -> F: ...
def llm(model: Any = None, provider: str | None = None, messages: object = None) -> Any:
    """One request to a model."""
    return _scope(_Llm, model, messages, {"gen_ai.provider.name": provider})


@overload
def tool(name: str | None = None, args: object = None) -> Scope: ...
@overload
def tool(name: F, args: object = None) -> F: ...
def tool(name: Any = None, args: object = None) -> Any:
    """One call of a tool."""
    return _scope(_Tool, name, args)
