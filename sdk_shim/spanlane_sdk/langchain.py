"""LangChain's agent middleware as handlers. Importing this needs `langchain`."""

import copy
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from langchain.agents.middleware import AgentMiddleware, ModelRequest
from langchain_core.messages import BaseMessage, HumanMessage, ToolMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.graph.message import add_messages
from langgraph.types import Command, Overwrite

from spanlane_sdk import _capture
from spanlane_sdk._capture import Message, captured, messages
from spanlane_sdk._handler import Function, identify, wrap
from spanlane_sdk._snapshot import designed
from spanlane_sdk._step import Identity, Step

M = TypeVar("M", bound=AgentMiddleware[Any, Any, Any])

_STATE_HOOKS = "before_agent", "before_model", "after_model", "after_agent"
_ROLES = {"human": "user", "ai": "assistant"}


def instrument_middleware(middleware: Iterable[M]) -> list[M]:
    """Stand-ins to pass to `create_agent`. They call the originals, which are not changed."""
    stand_ins, handlers = [], []
    for position, original in enumerate(middleware):
        if not isinstance(original, AgentMiddleware):
            raise TypeError(f"Item {position} is a {type(original).__name__}, not an AgentMiddleware.")
        stand_ins.append(stand_in := copy.copy(original))
        for method in (*_STATE_HOOKS, "wrap_model_call"):
            hook = method if method in _STATE_HOOKS else "on_llm_request"
            who = identify(original.name, method, "middleware", position, hook)
            for name in (method, f"a{method}"):
                # The test by which LangChain decides whether to call it.
                if getattr(type(original), name) is not getattr(AgentMiddleware, name):
                    wrapped = _state_hook if method in _STATE_HOOKS else _around if name == method else _around_async
                    vars(stand_in)[name] = wrapped(getattr(original, name), who)
                    handlers.append(who._asdict())
        for name in ("wrap_tool_call", "awrap_tool_call"):
            vars(stand_in)[name] = getattr(original, name)
    _capture.rules.announce(handlers)
    return stand_ins


def _state_hook(function: Function, who: Identity) -> Any:
    def view(args: tuple[Any, ...], kwargs: dict[str, Any], update: Any) -> object:
        history = args[0].get("messages", [])
        update = update.update if isinstance(update, Command) else update
        if isinstance(update, dict) and "messages" in update:
            new = update["messages"]
            # Copies, because the reducer gives an id to each message that has none.
            history = new.value if isinstance(new, Overwrite) else add_messages(*copy.deepcopy((history, new)))
        return designed(_conversation(history))

    options = {name: value for name, value in who._asdict().items() if name != "id"}
    return wrap(function, **options, skipped=lambda *_, **__: None, view=view)[0]


class _Around:
    """`wrap_model_call` as two steps, on the way in and on the way out, so that neither has the model's time."""

    def __init__(self, who: Identity, message: Message, request: ModelRequest[Any]) -> None:
        self._who, self._message = who, message
        self._step: Step | None = None
        self._request, self._calls = request, 0

    def __enter__(self) -> "_Around":
        self._begin(self._who, _request, self._request)
        return self

    def __exit__(self, kind: object, error: BaseException | None, stack: object) -> None:
        self._end(None, error)

    def calling(self, request: ModelRequest[Any]) -> None:
        if self._calls:  # A retry, or a fallback.
            self._end(None)
            self._begin(self._who, _request, self._request)
        self._calls += 1
        self._end(request)

    def answered(self, response: object) -> None:
        self._begin(self._who._replace(hook="on_llm_response"), _response, response)

    def returning(self, response: object) -> None:
        if not (self._calls and self._step):  # The answer is its own: from a cache, or in place of a failure.
            self._end(None)
            self.answered([])
        self._end(response)

    def _begin(self, who: Identity, view: Callable[[Any], object], given: object) -> None:
        self._step = Step(who, self._message, lambda result: view(given if result is None else result))
        self._step.__enter__()

    def _end(self, result: object, error: BaseException | None = None) -> None:
        step, self._step = self._step, None
        if step:
            step._returned(result)
            step.__exit__(None, error, None)


def _recorded(who: Identity, request: ModelRequest[Any]) -> _Around | bool:
    """The recording, or else whether to skip."""
    message = captured()
    if message is None:
        return False
    if message.skips(who.id):
        with Step(who, message, lambda _: _request(request), skipped=True):
            return True
    return _Around(who, message, request)


def _around(function: Function, who: Identity) -> Any:
    @functools.wraps(function)
    def call(request: ModelRequest[Any], handler: Function) -> Any:
        around = _recorded(who, request) if messages else False
        if isinstance(around, bool):
            return handler(request) if around else function(request, handler)

        def inner(request: ModelRequest[Any]) -> Any:
            around.calling(request)
            around.answered(response := handler(request))
            return response

        with around:
            around.returning(response := function(request, inner))
            return response

    return call


def _around_async(function: Function, who: Identity) -> Any:
    @functools.wraps(function)
    async def call(request: ModelRequest[Any], handler: Function) -> Any:
        around = _recorded(who, request) if messages else False
        if isinstance(around, bool):
            return await (handler(request) if around else function(request, handler))

        async def inner(request: ModelRequest[Any]) -> Any:
            around.calling(request)
            around.answered(response := await handler(request))
            return response

        with around:
            around.returning(response := await function(request, inner))
            return response

    return call


def _parts(message: BaseMessage) -> list[Any]:
    content = message.content
    parts = [content] if isinstance(content, str) else content
    return [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts if part]


def _calls(message: BaseMessage) -> list[dict[str, Any]]:
    calls = getattr(message, "tool_calls", ())
    return [{"type": "tool_call", "name": call["name"], "arguments": call["args"]} for call in calls]


def _message(message: BaseMessage) -> dict[str, Any]:
    said = {"role": _ROLES.get(message.type, message.type), "content": message.content}
    return said | {name: value for name, value in (("name", message.name), ("tool_calls", _calls(message))) if value}


def _conversation(history: Sequence[BaseMessage]) -> dict[str, Any]:
    """The prompt is the user's last message, and the tool results are those since."""
    last = max((n for n, message in enumerate(history) if isinstance(message, HumanMessage)), default=-1)
    results = {n for n, message in enumerate(history) if n > last and isinstance(message, ToolMessage)}
    return {
        "prompt": str(history[last].text) if last >= 0 else None,
        "extra_parts": [part for part in _parts(history[last]) if part.get("type") != "text"] if last >= 0 else [],
        "contexts": [_message(message) for n, message in enumerate(history) if n != last and n not in results],
        "tool_results": [_message(history[n]) for n in sorted(results)],
    }


def _tool(tool: object) -> object:
    if not isinstance(tool, BaseTool):
        return tool
    code = getattr(tool, "func", None) or getattr(tool, "coroutine", None) or type(tool)
    return convert_to_openai_tool(tool)["function"] | {"module": getattr(code, "__module__", None)}


def _request(request: ModelRequest[Any]) -> object:
    system = str(request.system_message.text) if request.system_message else None
    rest = {"system_prompt": system, "model": request.model, "tools": [_tool(tool) for tool in request.tools]}
    return designed(_conversation(request.messages) | rest)


def _response(response: Any) -> object:
    response = getattr(response, "model_response", response)
    said = [response] if isinstance(response, BaseMessage) else getattr(response, "result", response)
    return designed([part for message in said for part in (*_parts(message), *_calls(message))])
