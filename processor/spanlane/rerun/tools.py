"""Recorded tools: decide which tool calls may be served, and give the program's hook their results."""

import contextlib
import os
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from spanlane.analysis.recording import RecordedTool, Recording
from spanlane.rerun.hook import spanlane_tool_hook as hook
from spanlane.rerun.matching import Divergence

Json = dict[str, Any]

_INSTEAD = "Rerun with live tools to let it run"


def hook_path(environment: Mapping[str, str]) -> dict[str, str]:
    """The variable that makes a Python program load the hook. With only this, its tools run as usual."""
    paths = [str(Path(hook.__file__).parent), environment.get("PYTHONPATH")]
    return {"PYTHONPATH": os.pathsep.join(filter(None, paths))}


def hook_environment(url: str, environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that make a Python program load the hook, and ask the stand-in at `url` about its tools."""
    return hook_path(environment) | {hook.URL_VARIABLE: f"{url}/spanlane/tool"}


@contextlib.contextmanager
def intercepting(tools: "RecordedTools | None") -> Iterator[None]:
    """Replace this process's own tools for the length of the block. With None they run, but it is still a rerun."""
    before = hook.connect(tools.answer if tools else lambda _: {"run": True})
    try:
        yield
    finally:
        hook.connect(before)


def run_for_real(recording: Recording) -> list[str]:
    """The tools that hand off or run another agent. Replacing one would leave out that agent's model calls."""
    return sorted({tool.name for tool in recording.every_tool if tool.runs_agent})


class RecordedTools:
    """The tools of one rerun. Each recorded result is given once, and no call runs unless it starts an agent."""

    def __init__(self, recording: Recording) -> None:
        self.refusal: Divergence | None = None
        """The first call that the program made by itself, and that the hook did not let run."""
        self._recording = recording
        self._lock = threading.Lock()
        self._declared: dict[str, set[str]] = defaultdict(set)
        self._unused: dict[str, list[RecordedTool]] = defaultdict(list)
        for tool in recording.every_tool:
            self._unused[tool.name].append(tool)
        self._agents = {name for name, tools in self._unused.items() if all(tool.runs_agent for tool in tools)}
        self._served: list[tuple[Json, RecordedTool]] = []
        """The calls that the program was sent and has yet to make."""

    def check(self, calls: list[Json]) -> str | None:
        """Why a reply with these tool calls must not be served, or None if it may be."""
        with self._lock:
            for call in calls:
                name = call["name"]
                declared = self._declared[name]
                if name in self._agents or declared == {hook.INERT}:
                    continue
                tool = self._take(name, call.get("id"), call.get("arguments"))
                if tool and tool.runs_agent:
                    pass
                elif hook.REPLACED not in declared or hook.OUT_OF_REACH in declared:
                    return self._out_of_reach(name)
                elif tool is None or not _has_result(tool):
                    return _no_result(name)
                self._served.append((call, tool))
            return None

    def answer(self, question: Json) -> Json:
        """Hear which tools the hook has found, or tell it what to do about one call."""
        with self._lock:
            if "declared" in question:
                for name, reach in question["declared"].items():
                    self._declared[name].add(reach)
                return {}
            name, call_id, arguments = question["name"], question.get("id"), question.get("arguments")
            if name in self._agents:
                return {"run": True}
            tool = self._take_served(name, call_id, arguments) or self._take(name, call_id, arguments)
            tool = tool or self._take_direct(name, arguments)
            if tool and tool.runs_agent:
                return {"run": True}
            if tool is None or not _has_result(tool):
                reason = _no_result(name)
                self.refusal = self.refusal or Divergence(tool.span_id if tool else None, None, reason)
                return {"refused": reason}
            return {
                "result": tool.result,
                "returned": tool.returned,
                "failed": tool.failed,
                "error": tool.error,
                "raised": tool.failed and (tool.result is None or (bool(tool.error) and not self._was_read(tool))),
            }

    def _take(self, name: str, call_id: str | None, arguments: object) -> RecordedTool | None:
        """Ids alone won't do: some providers repeat them, and a live model makes new ones."""
        unused = self._unused[name]
        equal = [n for n, tool in enumerate(unused) if (tool.arguments or {}) == (arguments or {})]
        same_id = [n for n, tool in enumerate(unused) if call_id and tool.call_id == call_id]
        best = [n for n in same_id if n in equal] or equal
        if not best and (call_id, name, arguments or {}) in self._recorded_calls():
            best = same_id
        return unused.pop(best[0]) if best else None

    def _recorded_calls(self) -> Iterator[tuple[str | None, str, object]]:
        for call in self._recording.calls:
            for part in _parts(call.reply, "tool_call"):
                yield part.get("id"), part.get("name", ""), part.get("arguments") or {}

    def _take_served(self, name: str, call_id: str | None, arguments: object) -> RecordedTool | None:
        """A plain function is given no id, and may be given more arguments than the model wrote."""

        def likeness(n: int) -> tuple[bool, bool]:
            call = self._served[n][0]
            return call_id is not None and call.get("id") == call_id, _includes(arguments, call.get("arguments"))

        waiting = [n for n, (call, _) in enumerate(self._served) if call["name"] == name]
        return self._served.pop(max(waiting, key=likeness))[1] if waiting else None

    def _take_direct(self, name: str, arguments: object) -> RecordedTool | None:
        """The hook leaves out arguments that are not JSON, while a span has some text for them."""
        for n, tool in enumerate(self._unused[name]):
            if not tool.call_id and _includes(tool.arguments, arguments):
                return self._unused[name].pop(n)
        return None

    def _was_read(self, tool: RecordedTool) -> bool:
        """Whether the agent went on after the call. If not, a failure was an exception that ended it."""
        calls = self._recording.calls
        for n, call in enumerate(calls):
            if any(part.get("id") == tool.call_id for part in _parts(call.reply, "tool_call")):
                return any(later.agent == call.agent for later in calls[n + 1 :])
        return False

    def _out_of_reach(self, name: str) -> str:
        cause = (
            "It is not a function tool of spanlane's SDK, OpenAI Agents, Pydantic AI or LangChain."
            if any(self._declared.values())
            else "The program has no tool of spanlane's SDK, OpenAI Agents, Pydantic AI or LangChain, "
            "or is not a Python that reads PYTHONPATH."
        )
        return f"the call to the tool {name} was not served, since it could not be intercepted. {cause} {_INSTEAD}"


def _parts(messages: list[Json], kind: str) -> Iterator[Json]:
    return (part for message in messages for part in message.get("parts", ()) if part.get("type") == kind)


def _includes(whole: object, part: object) -> bool:
    return isinstance(whole, dict) and isinstance(part, dict) and part.items() <= whole.items()


def _has_result(tool: RecordedTool) -> bool:
    return tool.result is not None or tool.returned is not None or tool.failed


def _no_result(name: str) -> str:
    return f"the tool {name} was not run, since the recording has no result for this call of it. {_INSTEAD}"
