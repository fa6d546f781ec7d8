"""Restore the tool calls that a reply left out, from the history in the next prompt."""

from operator import attrgetter

from msgspec.structs import replace

from spanlane.normalize.model import LLM
from spanlane.runs.repairs.overwritten import in_call_order
from spanlane.runs.tree import Node, Tree


def restore_past_calls(tree: Tree) -> None:
    """A call that is new in a prompt was asked for by the model call before. The first prompt's predate the run."""
    if not any(map(attrgetter("facts.past_calls"), tree.timeline)):
        return
    seen: set[str | None] = set()
    previous: Node | None = None
    for node in in_call_order(tree):
        if node.kind != LLM:
            continue
        if new := [call for call in node.facts.past_calls if call.id not in seen]:
            seen.update(call.id for call in new)
            if previous:
                known = {call.id for call in previous.facts.calls if call.name}
                requests = [call for call in new if call.name and call.id not in known]
                previous.facts = replace(previous.facts, calls=(*previous.facts.calls, *requests))
                node.facts = replace(node.facts, calls=tuple(call for call in new if not call.name))
        seen.update(call.id for call in node.facts.calls if not call.name)
        previous = node
