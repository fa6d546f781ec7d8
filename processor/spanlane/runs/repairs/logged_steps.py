"""Make spans of log events: each prompt is a turn of the agent, and holds the calls that followed it.

An event is logged when its work ends, and says how long that took. Where the sender also exported a span for the same
work, the event goes beneath it, as one more layer of a call that is counted once.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from copy import copy
from dataclasses import dataclass, field

from msgspec.structs import replace

from spanlane.normalize.model import AGENT, FAILED, FINE, FINISHED, LLM, STARTED, STEP, TOOL, Logged, Span

NO_PROMPT = "f" * 16
"""The parent of the steps whose prompt has not arrived."""
_MAX_OPEN = 32
_SLACK = 20_000_000
"""Times and durations are rounded to milliseconds, and an event is logged a moment after its work ends."""


@dataclass(eq=False)
class Item:
    """A copy of a record, which may be changed."""

    span: Span
    logged: Logged
    members: list["Item"] = field(default_factory=list)
    ran_subagent: bool = False


def with_logged_steps(spans: list[Span], events: list[Span]) -> list[Span]:
    items = [_item(event, event.facts.logged) for event in events if event.facts.logged]
    items.sort(key=lambda item: (item.span.end, not item.logged.started, item.span.span_id))
    items, requests = _join_starts(items)
    _give_answers(items)
    # The sender's own spans are copied, since they may get other parents too.
    traced = [Item(copy(span), span.facts.logged) for span in spans if span.facts.logged]
    others = [span for span in spans if not span.facts.logged]
    turns = _make_turns(items)
    _nest_subagents(items, traced)
    if spans:
        _join_spans(items, turns, traced, {span.span_id for span in spans})
    for request, call in requests:
        request.parent_id, call.parent_id = call.parent_id, request.span_id
    return others + [item.span for item in traced + items] + [request for request, _ in requests]


def _item(event: Span, logged: Logged) -> Item:
    facts, end = copy(event.facts), event.start or event.end
    facts.form = STARTED if logged.started else FINISHED
    start = end - logged.duration if logged.duration < end else end
    return Item(Span(event.span_id, NO_PROMPT, facts.title or "", start, end, event.fingerprint, facts), logged)


def _join_starts(items: list[Item]) -> tuple[list[Item], list[tuple[Span, Span]]]:
    """Keep one record of each call, and also return each start that holds a request with the call that it began."""
    last_of_tool = {
        item.span.facts.call_id: item
        for item in sorted(items, key=lambda item: not item.logged.started)
        if item.span.facts.kind == TOOL
    }
    open_calls: list[Item] = []
    closed, requests = set(), []
    for item in items:
        span, facts = item.span, item.span.facts
        if facts.kind == TOOL and facts.call_id and last_of_tool[facts.call_id] is not item:
            # Some models number their calls afresh in each reply, so two results with one id are two calls.
            is_refusal = facts.outcome == FAILED and not item.logged.duration and not facts.output
            if item.logged.started or is_refusal:
                closed.add(item)
        elif facts.kind == LLM and item.logged.started:
            open_calls = [*open_calls[-_MAX_OPEN:], item]
        elif facts.kind == LLM and (same := [each for each in open_calls if each.span.facts.model == facts.model]):
            start = min(same, key=lambda each: abs(each.span.start - span.start))
            open_calls.remove(start)
            closed.add(start)
            span.start = min(span.start, start.span.start)
            if start.span.facts.input or start.span.facts.calls:
                start.span.start, start.span.end, start.span.facts.form = span.start, span.end, FINISHED
                requests.append((start.span, span))
    return [item for item in items if item not in closed], requests


def _give_answers(items: list[Item]) -> None:
    """An answer is logged just before or just after the end of the call that gave it."""
    calls: defaultdict[tuple[str, bool], list[Span]] = defaultdict(list)
    for item in items:
        if item.span.facts.kind == LLM and item.span.facts.outcome != FAILED:
            calls[item.logged.subagent_id, item.logged.aside].append(item.span)
    for item in items:
        if item.logged.kind == "answer" and (own := calls[item.logged.subagent_id, item.logged.aside]):
            at = bisect_left(own, item.span.end, key=lambda call: call.end)
            call = min(own[max(0, at - 1) : at + 1], key=lambda call: abs(call.end - item.span.end))
            call.facts.output = item.span.facts.output or call.facts.output


def _make_turns(items: list[Item]) -> list[Item]:
    turns = [item for item in items if item.logged.kind == "prompt"]
    if not turns:
        return []
    starts = [turn.span.start for turn in turns]
    for item in items:
        if item.logged.kind != "prompt":
            turn = turns[max(0, bisect_right(starts, item.span.end) - 1)]
            turn.members.append(item)
            item.span.parent_id = turn.span.span_id
    for turn in turns:
        turn.span.parent_id = ""
        turn.span.start = min(each.span.start for each in [turn, *turn.members])
        turn.span.end = max(each.span.end for each in [turn, *turn.members])
        _settle(turn, is_last=turn is turns[-1])
    return turns


def _settle(turn: Item, is_last: bool) -> None:
    """No event says that a prompt is done. It is, once the model has replied and no tool has started since."""
    own = [item for item in turn.members if not (item.logged.aside or item.logged.subagent_id)]
    work = [item.span for item in own if item.span.facts.kind in (LLM, TOOL)]
    ends = [item.span for item in own if item.logged.kind == "end"]
    last = ends[-1] if ends else max(work, key=lambda span: (span.start, span.facts.kind == TOOL), default=None)
    facts = turn.span.facts
    if first_call := next((span for span in work if span.facts.kind == LLM), None):
        first_call.facts.input = first_call.facts.input or facts.input
    if last and last.facts.kind != TOOL and last.facts.form == FINISHED and not _asks_for_tools(last):
        facts.outcome, facts.failure = last.facts.outcome, last.facts.failure
        # The run's answer is that of its last turn.
        facts.output = last.facts.output if is_last else None
    elif is_last:
        facts.form = STARTED


def _asks_for_tools(call: Span) -> bool:
    return any(each.name for each in call.facts.calls)


def _nest_subagents(items: list[Item], traced: list[Item]) -> None:
    """A sub-agent holds the work that names it, and was run by the delegating tool that ended soonest after it."""
    subagents = {item.logged.subagent_id: item.span for item in items if item.logged.kind == "subagent"}
    subagents.pop("", None)
    if not subagents:
        return
    for item in items + traced:
        subagent = subagents.get(item.logged.subagent_id)
        if subagent and item.logged.kind != "subagent":
            item.span.parent_id = subagent.span_id
    tools = [item for item in items if item.span.facts.delegates_to is not None]
    ends = [tool.span.end for tool in tools]
    for subagent_id, subagent in subagents.items():
        first = bisect_left(ends, subagent.end)
        for tool in tools[first : first + _MAX_OPEN]:
            is_own = tool.logged.subagent_id == subagent_id
            if not tool.ran_subagent and not is_own and tool.span.start <= subagent.start + _SLACK:
                tool.ran_subagent = True
                subagent.parent_id = tool.span.span_id
                break


def _join_spans(items: list[Item], turns: list[Item], traced: list[Item], known: set[str]) -> None:
    by_call: defaultdict[object, list[Span]] = defaultdict(list)
    # Of a tool's spans, the outermost comes last.
    for item in sorted(traced, key=lambda item: (item.span.start, -item.span.end, item.span.span_id), reverse=True):
        if item.span.facts.kind in (LLM, TOOL):
            by_call[_identity(item.span)].append(item.span)
    for item in items:
        if item.span.facts.kind in (LLM, TOOL) and (twins := by_call.get(_identity(item.span))):
            twin = twins.pop()
            item.span.parent_id = twin.span_id
            if item.ran_subagent:
                # The sub-agent has a step of its own, so the tool's span need not stand for it.
                twin.facts = replace(twin.facts, delegates_to="")
    prompts = {item.span.span_id: item.span for item in traced if item.span.facts.kind == AGENT}
    stand_ins = {}
    for turn in turns:
        span, sent_in = turn.span, turn.logged.sent_in
        if real := prompts.get(sent_in):
            real.facts = copy(real.facts)
            real.facts.input, real.facts.output = real.facts.input or span.facts.input, span.facts.output
            stand_ins[span.span_id] = span.parent_id = sent_in
            span.end, span.facts = span.start, copy(span.facts)
            span.facts.kind, span.facts.form, span.facts.outcome, span.facts.failure = STEP, FINISHED, FINE, None
            span.name = span.facts.title = "prompt"
        elif sent_in in known:
            span.parent_id = sent_in
        elif sent_in:
            # The prompt's own span is exported last, and the event stands in for it until then.
            stand_ins[sent_in] = span.span_id
    for item in items + traced:
        item.span.parent_id = stand_ins.get(item.span.parent_id, item.span.parent_id)


def _identity(call: Span) -> object:
    """A model call's event has no id. Its counts tell it from others, and calls with the same counts pair in order."""
    facts = call.facts
    if facts.kind == TOOL:
        return TOOL, facts.call_id or facts.tool
    usage = facts.usage if facts.outcome != FAILED else None
    return LLM, usage and (usage.input, usage.output)
