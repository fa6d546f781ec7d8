"""The step where a failure began, with the input and stack that the trace holds for it on other spans."""

from collections.abc import Callable, Iterator
from itertools import islice

import msgspec
from msgspec import UNSET, Struct, UnsetType

from spanlane.analysis.call_tree import TOP, CallTree
from spanlane.analysis.detail import StepDetail
from spanlane.analysis.work import title_in
from spanlane.normalize.messages import text_of
from spanlane.normalize.model import AGENT, LLM, TOOL
from spanlane.normalize.reasons import Reason
from spanlane.normalize.requests import history_of
from spanlane.normalize.values import dumps
from spanlane.runs.model import ERROR, Assembled

_MAX_READS = 16
"""How many other steps are read in search of an input."""


class Source(Struct):
    span_id: str
    name: str


class ShownStep(StepDetail, kw_only=True):
    title: str
    """What the tree of the agents' work calls it."""
    stack: str | UnsetType = UNSET
    """A step where a failure began has its stack here, whichever span recorded it."""
    input_from: Source | UnsetType = UNSET
    """If a failure began at a step that recorded no input, this is the step whose input is given instead."""
    read_as: list[Reason] = msgspec.field(default_factory=list)
    """Why it was read as it was."""


def shown_step(run: Assembled, place: int, read: Callable[[int], StepDetail | None]) -> ShownStep | None:
    """`read` gives the step at a place in the run, as its own records tell it."""
    detail = read(place)
    if detail is None:
        return None
    step = ShownStep(**msgspec.structs.asdict(detail), title=title_in(run, detail))
    if step.status != ERROR:
        return step
    events = {event.debug_type: event.data for event in run.events if event.span_id == step.span_id}
    if "error" not in events:
        return step
    step.stack = msgspec.json.decode(events["error"])["stack"] or UNSET
    if step.input or step.input_messages:
        return step
    # A tool's event has the arguments that the model asked for.
    result = events.get("tool_result") if step.kind == TOOL else None
    if result and (arguments := msgspec.json.decode(result)["args"]) is not None:
        step.input = dumps(arguments)
        return step
    for other in filter(None, map(read, islice(_related(run, place), _MAX_READS))):
        messages = other.input_messages or []
        if not messages and other.status == ERROR:
            # If a model call ended an agent, the agent's history is what that call was sent.
            messages = history_of(other.scope, other.attributes)
        if other.input or messages:
            asked = (text_of(each) for each in reversed(messages) if each["role"] == "user")
            step.input = other.input or next(filter(None, asked), None) or dumps(messages)
            step.input_messages = messages if step.kind == LLM else None
            step.input_from = Source(other.span_id, other.name)
            break
    return step


def _related(run: Assembled, place: int) -> Iterator[int]:
    """Nearest first: the steps above it up to its agent, that agent's last model calls, then the steps further up."""
    steps, parents = run.steps, CallTree.of(run).parents
    origin, above = steps[place], parents[place]
    reached_agent = origin.kind == AGENT
    while above != TOP and not reached_agent:
        yield above
        reached_agent, above = steps[above].kind == AGENT, parents[above]
    # An agent's own calls begin after it does, and any other step is explained by those before it.
    latest = len(steps) if origin.kind == AGENT else place
    calls = (n for n in reversed(range(latest)) if steps[n].kind == LLM and steps[n].agent_run == origin.agent_run)
    yield from islice(calls, 3)
    while above != TOP:
        yield above
        above = parents[above]
