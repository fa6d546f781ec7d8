"""Gives a program's tools their recorded results, in place of running them.

Each framework is patched as it is imported: first where it calls a tool, then where its tools can be seen. The
stand-in serves only calls to tools that were declared to it, so a patch that does not fit stops the rerun.
This is one file because it is imported both from the package and as a top-level module, on Python 3.9 or newer.
"""

from __future__ import annotations

import ast
import builtins
import contextlib
import dataclasses
import functools
import gc
import importlib.util
import inspect
import json
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterable
from typing import Any

URL_VARIABLE = "SPANLANE_RERUN_TOOLS_URL"
_OPENAI_TRACES = "agents.tracing.processors"

REPLACED = "replaced"
INERT = "inert"
"""No code stands behind the tool, which is only the shape of a structured answer."""
OUT_OF_REACH = "out of reach"

_Ask = Callable[[dict[str, Any]], dict[str, Any]]

_ask: _Ask | None = None
_is_rerun = False
_watched: set[str] = set()
_told: set[tuple[str, str]] = set()
_alive: dict[int, tuple[weakref.ref[Any], str, str]] = {}
"""The tools that are declared when they are made, kept so that the next rerun in this process hears of them too."""


class ToolNotRun(Exception):
    """The recording has no result for a call, so the tool was not run."""


class RecordedToolError(Exception):
    """The tool failed in the recorded run."""


def connect(ask: _Ask | None) -> _Ask | None:
    """Put questions about tools to `ask` from now on, and return the one before. With None, tools run as usual."""
    global _ask
    before, _ask = _ask, ask
    _told.clear()
    if ask:
        _watch(_PATCHES.keys())
        for _, name, reach in list(_alive.values()):
            _declare({name: reach})
    return before


def _watch(names: Iterable[str]) -> None:
    """Patch these modules, at once or as they are imported."""
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
    new = set(names) - _watched
    _watched.update(new)
    for name in new & sys.modules.keys():
        _patch(sys.modules[name])


def connect_from_environment() -> None:
    """This whole process is a rerun. Its tools are replaced only if the environment says whom to ask about them."""
    global _is_rerun
    _is_rerun = True
    _watch([_OPENAI_TRACES])
    if url := os.environ.get(URL_VARIABLE):
        connect(functools.partial(_post, url))


def _post(url: str, question: dict[str, Any]) -> dict[str, Any]:
    import urllib.request  # It is slow to import, and most Python processes have no tools.

    request = urllib.request.Request(url, json.dumps(question).encode(), {"Content-Type": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        answer: dict[str, Any] = json.load(response)
    return answer


def _declare(tools: dict[str, str]) -> None:
    if _ask and not _told.issuperset(tools.items()):
        _ask({"declared": tools})
        _told.update(tools.items())


def _declare_while_alive(tool: object, name: str, reach: str) -> None:
    key = id(tool)
    _alive[key] = weakref.ref(tool, lambda _: _alive.pop(key, None)), name, reach
    _declare({name: reach})


def _recorded(name: str, call_id: str | None, arguments: Any) -> dict[str, Any] | None:
    """The call's `result` and whether it `failed`, or None if the tool is to run. Raises what ended the call."""
    if _ask is None:
        return None
    answer = _ask({"name": name, "id": call_id, "arguments": _plain(arguments)})
    if answer.get("run"):
        return None
    if "refused" in answer:
        raise ToolNotRun(answer["refused"])
    if answer["raised"]:
        raise _exception(answer)
    return answer


def _plain(value: Any) -> Any:
    """Arguments as JSON values. One that has no such form, like a connection, is left out."""
    if not isinstance(value, dict):
        return value if isinstance(value, str) else None
    plain = {}
    for key, each in value.items():
        with contextlib.suppress(Exception):
            plain[str(key)] = json.loads(json.dumps(each, default=lambda model: model.model_dump(mode="json")))
    return plain


def _exception(answer: dict[str, Any]) -> Exception:
    """The recorded exception. Only a built-in type is made again, since the name comes from a trace."""
    name, _, message = (answer["error"] or ": The tool failed in the recorded run.").partition(": ")
    kind = getattr(builtins, name, None)
    if isinstance(kind, type) and issubclass(kind, Exception):
        with contextlib.suppress(TypeError):
            return kind(_parsed(message) if kind is KeyError else message)
    return RecordedToolError(message)


def _parsed(text: str) -> Any:
    """The value that a program wrote as JSON or with `str`, or else the text."""
    for parse in (json.loads, ast.literal_eval):
        with contextlib.suppress(Exception):
            return parse(text)
    return text


def _openai_agents(module: Any) -> None:
    tools, execution = sys.modules["agents.tool"], sys.modules["agents.run_internal.tool_execution"]
    invoke, list_tools = tools._invoke_function_tool_with_metadata, module.AgentBase.get_all_tools
    result_type = tools._FunctionToolInvocationResult
    if execution._invoke_function_tool_with_metadata is not invoke:
        return

    async def invoke_recorded(*, function_tool: Any, context: Any, arguments: str, **rest: Any) -> Any:
        answer = _recorded(function_tool.name, getattr(context, "tool_call_id", None), _parsed(arguments))
        if answer is None:
            return await invoke(function_tool=function_tool, context=context, arguments=arguments, **rest)
        if answer["failed"] and (span := module.get_current_span()):
            data = {"tool_name": function_tool.name, "error": answer["error"] or answer["result"]}
            span.set_error({"message": "Error running tool (non-fatal)", "data": data})
        # The flag skips the tool's output schema, which the recorded text has already been through.
        return result_type(answer["result"], is_sdk_generated_error=True)

    @functools.wraps(list_tools)
    async def get_all_tools(*args: Any, **kwargs: Any) -> Any:
        found = await list_tools(*args, **kwargs)
        _declare({tool.name: REPLACED if isinstance(tool, tools.FunctionTool) else OUT_OF_REACH for tool in found})
        return found

    vars(tools)["_invoke_function_tool_with_metadata"] = invoke_recorded
    vars(execution)["_invoke_function_tool_with_metadata"] = invoke_recorded
    module.AgentBase.get_all_tools = get_all_tools


def _openai_traces(module: Any) -> None:
    """Keep a rerun out of OpenAI's trace store. The framework's own switch would silence OpenTelemetry too."""
    processor = module.BatchTraceProcessor

    def unless_rerun(enqueue: Callable[[Any, Any], None]) -> Callable[[Any, Any], None]:
        def guarded(self: Any, item: Any) -> None:
            if not ((_is_rerun or _ask) and isinstance(self._exporter, module.BackendSpanExporter)):
                enqueue(self, item)

        return guarded

    processor.on_trace_start = unless_rerun(processor.on_trace_start)
    processor.on_span_end = unless_rerun(processor.on_span_end)


def _pydantic_ai(module: Any) -> None:
    """An agent's toolsets, MCP servers among them, are combined into one, which is where they are intercepted."""
    combined, outputs = module.toolsets.CombinedToolset, module._output.OutputToolset
    call, list_tools, list_outputs = combined.call_tool, combined.get_tools, outputs.get_tools

    @functools.wraps(call)
    async def call_tool(self: Any, name: str, tool_args: Any, ctx: Any, tool: Any) -> Any:
        answer = _recorded(name, ctx.tool_call_id, tool_args)
        if answer is None:
            return await call(self, name, tool_args, ctx, tool)
        if answer["failed"]:
            message = _parsed(answer["result"])
            message = message["error"] if isinstance(message, dict) and list(message) == ["error"] else answer["result"]
            raise module.ToolFailed(message)
        return answer["result"]

    @functools.wraps(list_tools)
    async def get_tools(self: Any, ctx: Any) -> Any:
        found = await list_tools(self, ctx)
        # The program itself runs an external tool, after the agent has returned.
        reach = {"function": REPLACED, "unapproved": REPLACED, "external": OUT_OF_REACH}
        _declare({name: reach[tool.tool_def.kind] for name, tool in found.items() if tool.tool_def.kind in reach})
        return found

    @functools.wraps(list_outputs)
    async def get_outputs(self: Any, ctx: Any) -> Any:
        for name, processor in self.processors.items():
            runs_code = getattr(processor, "_function_schema", True) or getattr(processor, "_choice_values", None)
            _declare({name: OUT_OF_REACH if runs_code else INERT})
        return await list_outputs(self, ctx)

    combined.call_tool = call_tool
    combined.get_tools, outputs.get_tools = get_tools, get_outputs


def _langchain(module: Any) -> None:
    base = module.BaseTool
    run, arun = base.run, base.arun

    def replaced(tool: Any, tool_input: Any, call_id: str | None) -> Any:
        """A copy with another body, so that validation, callbacks and tracing go on as usual."""
        if _ask is None:
            return tool
        try:
            answer, error = _recorded(tool.name, call_id, tool_input), None
        except Exception as raised:
            answer, error = {}, raised
        if answer is None:
            return tool

        def body(*args: Any, **kwargs: Any) -> Any:
            if error:
                raise error
            if answer["failed"]:
                raise module.ToolException(answer["result"])
            return answer["result"]

        async def async_body(*args: Any, **kwargs: Any) -> Any:
            return body()

        copy = tool.model_copy(update={"response_format": "content", "handle_tool_error": True})
        vars(copy).update(_run=body, _arun=async_body)
        return copy

    @functools.wraps(run)
    def run_recorded(self: Any, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        return run(replaced(self, tool_input, kwargs.get("tool_call_id")), tool_input, *args, **kwargs)

    @functools.wraps(arun)
    async def arun_recorded(self: Any, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        return await arun(replaced(self, tool_input, kwargs.get("tool_call_id")), tool_input, *args, **kwargs)

    def declare(tool: Any) -> None:
        doors = [getattr(type(tool), method) for method in ("invoke", "ainvoke", "run", "arun")]
        if not all(door.__module__.startswith("langchain_core.") for door in doors):
            reach = OUT_OF_REACH
        elif type(tool).__name__ == "StructuredTool" and not (tool.func or tool.coroutine):
            reach = INERT
        else:
            reach = REPLACED
        _declare_while_alive(tool, tool.name, reach)

    base.run, base.arun = run_recorded, arun_recorded
    _for_each_instance(base, declare)


def _langchain_parsers(module: Any) -> None:
    """`with_structured_output` may offer its schema as a tool, and then reads the one call with this parser."""

    def declare(parser: Any) -> None:
        if parser.first_tool_only and len(parser.tools) == 1:
            _declare_while_alive(parser, parser.tools[0].__name__, INERT)

    _for_each_instance(module.PydanticToolsParser, declare)


def _for_each_instance(model: Any, declare: Callable[[Any], None]) -> None:
    init = model.__init__

    @functools.wraps(init)
    def init_and_declare(self: Any, *args: Any, **kwargs: Any) -> None:
        init(self, *args, **kwargs)
        declare(self)

    model.__init__ = init_and_declare
    # In a test, the program may be imported before the hook is. LangChain keeps no list of what it has made.
    for each in gc.get_objects():
        if model in type(each).__mro__ and vars(each):
            declare(each)


def _sdk(module: Any) -> None:
    """Only a decorated function can be replaced. The block of a `with tool(...)` cannot."""
    tool = module._Tool
    note = tool._note

    def body(scope: Any, function: Callable[..., Any]) -> Callable[..., Any]:
        answer = _recorded(str(scope._name), None, scope._input)
        if answer is None:
            return function
        if answer["error"]:
            raise _exception(answer)
        result = _as_returned_by(function, answer["result"] if answer["returned"] is None else answer["returned"])

        async def async_body(*args: Any, **kwargs: Any) -> Any:
            return result

        return async_body if inspect.iscoroutinefunction(function) else lambda *args, **kwargs: result

    def declare() -> None:
        for function, name in list(tool._decorated.items()):
            streams = inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)
            _declare_while_alive(function, str(name), OUT_OF_REACH if streams else REPLACED)

    def note_and_declare(*args: Any) -> None:
        note(*args)
        declare()

    tool._body, tool._note = body, note_and_declare
    declare()


def _as_returned_by(function: Callable[..., Any], text: str) -> Any:
    """A trace holds a result as text. The return annotation tells what it was before."""
    kind, value = inspect.signature(function).return_annotation, _parsed(text)
    if isinstance(kind, str):
        kind = {**vars(builtins), **getattr(function, "__globals__", {})}.get(kind, kind)
    if kind is str or (kind is inspect.Signature.empty and not (value is None or isinstance(value, (dict, list)))):
        return text
    if isinstance(value, dict) and hasattr(kind, "model_validate"):
        return kind.model_validate(value)
    if isinstance(value, dict) and isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return kind(**value)
    return value


_PATCHES: dict[str, Callable[[Any], None]] = {
    "agents": _openai_agents,
    _OPENAI_TRACES: _openai_traces,
    "pydantic_ai": _pydantic_ai,
    "langchain_core.tools.base": _langchain,
    "langchain_core.output_parsers.openai_tools": _langchain_parsers,
    "spanlane_sdk._kinds": _sdk,
}


def _patch(module: Any) -> None:
    # Another version, or a program's own module called `agents`, declares no tools, so none of its calls is served.
    with contextlib.suppress(AttributeError, KeyError):
        _PATCHES[module.__name__](module)


class _Loader:
    """Stands in for a module's loader until the module has run."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _patch(module)


class _Finder(threading.local):
    _searching = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> Any:
        if name not in _watched or self._searching:
            return None
        self._searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._searching = False
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader)
        return spec


_FINDER = _Finder()
