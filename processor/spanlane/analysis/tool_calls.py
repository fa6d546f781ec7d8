"""The tool calls that a run's `tool_calls` counts, as the tree and the breakdown find them among its steps."""

from collections import defaultdict

import msgspec

from spanlane.analysis.call_tree import CallTree
from spanlane.normalize.model import TOOL
from spanlane.runs.model import PAUSED, RUNNING, Assembled, Step


class SpanlessCall(msgspec.Struct):
    """A tool call that is known only from the model's messages."""

    tool: str
    success: bool


def is_tool_call(step: Step) -> bool:
    """A tool that is still running, or waits for approval, is counted once it has a result."""
    return step.kind == TOOL and step.status not in (RUNNING, PAUSED)


def spanless_calls(run: Assembled) -> dict[int, list[SpanlessCall]]:
    """Group the calls by the place of the model call that asked for them."""
    # A stored run's events take another query, which most runs don't need.
    if sum(map(is_tool_call, run.steps)) == run.run.tool_calls:
        return {}
    places = CallTree.of(run).places
    found: defaultdict[int, list[SpanlessCall]] = defaultdict(list)
    for event in run.events:
        if event.debug_type == "tool_result" and event.inferred and event.span_id in places:
            found[places[event.span_id]].append(msgspec.json.decode(event.data, type=SpanlessCall))
    return dict(found)
