"""Untangle a caller's span, on which an instrumentation described its model calls, each over the one before."""

from operator import attrgetter

from msgspec.structs import replace

from spanlane.normalize.model import FAILED
from spanlane.runs.tree import Node, Tree

_is_overwritten = attrgetter("facts.overwritten")


def in_call_order(tree: Tree) -> list[Node]:
    """The timeline, with a caller's span at its end, since it describes the last call made in it."""
    if not any(map(_is_overwritten, tree.timeline)):
        return tree.timeline
    return sorted(tree.timeline, key=lambda node: node.end if node.facts.overwritten else node.start)


def separate_calls(tree: Tree, caller: Node) -> Node | None:
    """The child that records the same call as the caller's span. A failed call has no span but the caller's."""
    calls = [node for node in caller.children if node.kind == caller.facts.kind and not node.facts.overwritten]
    if not calls and caller.outcome != FAILED:
        tree.find(
            "overwritten_calls",
            caller.span.span_id,
            f"LiteLLM describes each call on {caller.name} over the one before, so only the last is counted. "
            "Set USE_OTEL_LITELLM_REQUEST_SPAN=true to give each call a span.",
        )
    for call in calls:
        if not call.facts.provider and call.facts.model == caller.facts.model:
            call.facts = replace(call.facts, provider=caller.facts.provider)
    if not calls or (caller.outcome == FAILED and not caller.usage):
        return None
    return max(reversed(calls), key=lambda call: _likeness(caller, call))


def _likeness(caller: Node, call: Node) -> tuple[bool, ...]:
    a, b = caller.facts, call.facts
    same_results = [each.id for each in a.calls if not each.name] == [each.id for each in b.calls if not each.name]
    same_output = bool(a.usage and b.usage and a.usage.output == b.usage.output)
    return a.call_id == b.call_id, a.input == b.input and same_results, same_output
