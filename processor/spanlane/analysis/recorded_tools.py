"""Join each tool call in a run's replies to its result and its span."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import msgspec

from spanlane.analysis.detail import StepDetail
from spanlane.analysis.recording import Json, RecordedCall, RecordedTool
from spanlane.normalize.messages import plain
from spanlane.normalize.model import HANDOFF, LLM, TOOL
from spanlane.normalize.summaries import result_text
from spanlane.normalize.transfers import delegate, transfer_target
from spanlane.normalize.values import fold, loads, loads_object
from spanlane.runs.model import ERROR, OK, Assembled
from spanlane.runs.tree import SDK_LIBRARY

_canonical = msgspec.json.Encoder(order="sorted").encode
_MAX_CANDIDATES = 200


class _Asked(NamedTuple):
    tool: RecordedTool
    place: int
    """The place of the model call that asked for it, among the run's steps."""


def recorded_tools(
    run: Assembled, calls: Mapping[int, RecordedCall], details: Mapping[int, StepDetail]
) -> list[RecordedTool]:
    """Both maps are keyed by a step's place."""
    asked = {
        place: [
            _Asked(RecordedTool(part["id"], part["name"], part["arguments"]), place)
            for message in call.reply
            for part in message["parts"]
            if part["type"] == "tool_call"
        ]
        for place, call in calls.items()
    }
    _results_from_requests(run, calls, asked)
    _join_spans(run, asked, details)
    tools = [each.tool for some in asked.values() for each in some]
    agents = {fold(name) for name in run.run.agents} - {""}
    for tool in tools:
        # A name alone proves nothing: `transfer_to_savings` may move money.
        target = transfer_target(tool.name, tool.arguments) or delegate(tool.name, tool.arguments)
        tool.runs_agent |= fold(target or "") in agents or (tool.span_id is None and fold(tool.name) in agents)
    return tools


def _results_from_requests(run: Assembled, calls: Mapping[int, RecordedCall], asked: dict[int, list[_Asked]]) -> None:
    uses = Counter(each.tool.call_id for some in asked.values() for each in some)
    waiting: list[_Asked] = []
    for place, call in calls.items():
        turn = run.steps[place].agent_run
        seen = set()
        for request, result in reversed(list(_exchanges(call.request or []))) if waiting else ():
            call_id = result.get("id")
            if call_id in uses and call_id in seen:
                continue
            seen.add(call_id)
            for each in reversed(waiting):
                tool, same_turn = each.tool, run.steps[each.place].agent_run == turn
                if call_id in uses:
                    # Some models use an id again, and then only the agent's latest result counts.
                    found = tool.call_id == call_id and (uses[call_id] == 1 or same_turn)
                else:
                    # Some senders record no id, or another one in the reply than in the history.
                    found = same_turn and request is not None and _is_same(tool, request["name"], request["arguments"])
                if found:
                    tool.result, tool.failed = plain(result["response"]), bool(result.get("is_error"))
                    waiting = [other for other in waiting if other is not each]
                    break
            if not waiting:
                break
        waiting = waiting[-_MAX_CANDIDATES:] + asked[place]


def _exchanges(request: list[Json]) -> Iterator[tuple[Json | None, Json]]:
    """Each result in a request, with the call that it answers if the history has that too."""
    unanswered: list[Json] = []
    for message in request:
        for part in message["parts"]:
            if part["type"] == "tool_call":
                unanswered = [*unanswered[-_MAX_CANDIDATES:], part]
            elif part["type"] == "tool_call_response" and part.get("response") is not None:
                at = next((n for n, call in enumerate(unanswered) if part.get("id") in (None, call["id"])), None)
                yield None if at is None else unanswered.pop(at), part


def _is_same(tool: RecordedTool, name: object, arguments: object) -> bool:
    return tool.name == name and _canonical(tool.arguments) == _canonical(arguments or {})


def _join_spans(run: Assembled, asked: dict[int, list[_Asked]], details: Mapping[int, StepDetail]) -> None:
    above_calls = _above_model_calls(run)
    by_id: dict[str | None, RecordedTool] = {}
    latest: defaultdict[int | None, list[RecordedTool]] = defaultdict(list)
    for place, step in enumerate(run.steps):
        if place in asked:
            latest[step.agent_run] = [each.tool for each in asked[place]]
            by_id |= {tool.call_id: tool for tool in latest[step.agent_run]}
        if step.kind not in (TOOL, HANDOFF):
            continue
        facts = run.sources[place].facts
        name = fold(step.tool or facts.tool or "")
        free = [tool for tool in latest[step.agent_run][:_MAX_CANDIDATES] if tool.span_id is None]
        named = [tool for tool in free if fold(tool.name) == name]
        choices = (
            *(tool for tool in named if tool.call_id == facts.call_id),
            by_id.get(facts.call_id),
            *(tool for tool in named if _is_same(tool, tool.name, loads_object(facts.input))),
            *named,
            *(tool for tool in free if step.kind == HANDOFF and transfer_target(tool.name, tool.arguments) is not None),
        )
        tool = next(filter(None, choices), None)
        if tool is not None:
            _read_step(tool, run, place, details, above_calls)


def direct_tools(run: Assembled, asked: list[RecordedTool], details: Mapping[int, StepDetail]) -> list[RecordedTool]:
    """The calls that the program made with no reply asking for them."""
    joined, above_calls = {tool.span_id for tool in asked}, _above_model_calls(run)
    tools = []
    for place, (step, source) in enumerate(zip(run.steps, run.sources, strict=True)):
        if step.kind == TOOL and step.tool and step.span_id not in joined and not source.facts.call_id:
            given = details[place].input if place in details else None
            tools.append(RecordedTool("", step.tool, loads_object(given) or given))
            _read_step(tools[-1], run, place, details, above_calls)
    return tools


def _read_step(
    tool: RecordedTool, run: Assembled, place: int, details: Mapping[int, StepDetail], above_calls: set[str]
) -> None:
    step, facts = run.steps[place], run.sources[place].facts
    tool.span_id = step.span_id
    tool.failed |= step.status == ERROR
    tool.runs_agent |= step.kind == HANDOFF or step.called_agent is not None or step.span_id in above_calls
    output = details[place].output if place in details else None
    if step.status == OK or step.error_inferred:
        if tool.result is None and output is not None:
            tool.result = result_text(loads(output), output)
        # The SDK records no output for None, and marks with an ellipsis where it cut a long one.
        if facts.library == SDK_LIBRARY and not tool.runs_agent and (tool.result is None or output is not None):
            returned = "null" if output is None else output
            if returned != tool.result and not (tool.result and "…" in returned):
                tool.returned = returned
    elif step.status == ERROR and not tool.runs_agent and (failure := facts.failure):
        tool.error = f"{failure.type or 'Exception'}: {failure.message or ''}"
        tool.result = failure.message if tool.result is None else tool.result


def _above_model_calls(run: Assembled) -> set[str]:
    parents = {step.span_id: step.parent_span_id for step in run.steps}
    above: set[str] = set()
    for step in run.steps:
        span_id = step.parent_span_id if step.kind == LLM else None
        while span_id and span_id not in above:
            above.add(span_id)
            span_id = parents.get(span_id)
    return above
