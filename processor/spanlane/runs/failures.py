"""Where each failure began."""

import re
from collections import defaultdict
from operator import attrgetter

from msgspec.structs import replace

from spanlane.normalize.model import (
    AGENT,
    EMBEDDING,
    FAILED,
    LLM,
    RETRIEVAL,
    STEP,
    TOOL,
    Failure,
)
from spanlane.runs.tree import SDK_LIBRARY, Agent, Node, Tree

_CALLS = (LLM, TOOL, EMBEDDING, RETRIEVAL)
_is_http = re.compile(r"(?:HTTP|GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS)\b").match
"""OpenTelemetry's conventions begin the name of an HTTP span with its method."""
_by_end = attrgetter("end", "rank")


def _failed_internals(tree: Tree) -> dict[Node, Node]:
    """The failed steps that are only the internals of a call, such as its HTTP request, each with that call."""
    calls: dict[Node | None, Node] = {}
    internals = {}
    for node in tree.nodes:
        if node.kind in _CALLS:
            calls[node] = node
        elif node.kind == STEP and (call := calls.get(node.parent)):
            calls[node] = call
            if node.outcome == FAILED and not _stands_alone(node, call):
                internals[node] = call
    return internals


def _stands_alone(step: Node, call: Node) -> bool:
    """A step that the app's author marked, or that raised an exception in a tool's own code."""
    if step.facts.library == SDK_LIBRARY or step.facts.skill:
        return True
    is_layer = step.facts.kind == call.kind
    raised = bool(step.failure and step.failure.stack)
    return raised and call.kind == TOOL and not is_layer and not _is_http(step.span.name)


def failure_origins(tree: Tree, agents: list[Agent]) -> list[Node]:
    """The failed steps that are not just passing on a failure from beneath them."""
    if FAILED not in [node.outcome for node in tree.nodes]:
        return []
    # A failure also reaches the tool that ran its agent, and a marker of that agent, without a parent link.
    failed_callers = {agent.caller for agent in agents if agent.outcome == FAILED}
    failed_names = {agent.name for agent in agents if agent.outcome == FAILED and agent.work}
    last_failure: dict[Node | None, int] = {}
    last_success: dict[Node | None, int] = {}
    origins, internals = [], _failed_internals(tree)
    for node in reversed(tree.nodes):
        failure, success = last_failure.get(node, -1), last_success.get(node, -1)
        if call := internals.get(node):
            # A call that succeeded all the same has not passed this failure on.
            if call.outcome != FAILED and failure < 0 and node.parent not in internals:
                origins.append(node)
        elif node.outcome == FAILED:
            marker = not node.children and node.kind not in (LLM, TOOL) and node.facts.agent in failed_names
            if (failure < 0 or success >= failure) and node not in failed_callers and not marker:
                origins.append(node)
            if not node.returned_error:
                failure = max(failure, node.end)
        elif node.kind == LLM:
            success = max(success, node.start)
        last_failure[node.parent] = max(failure, last_failure.get(node.parent, -1))
        last_success[node.parent] = max(success, last_success.get(node.parent, -1))
    _fill_in_failures(origins, internals)
    return origins


def _recovered(node: Node) -> bool:
    """A call or an agent that ended well. Other spans often say nothing of a failure that passes through them."""
    if node.kind == AGENT and node.owner:
        return FAILED not in (node.outcome, node.owner.outcome)
    return node.kind in _CALLS and (node.outcome != FAILED or node.returned_error)


def _fill_in_failures(origins: list[Node], internals: dict[Node, Node]) -> None:
    """An origin that recorded no stack takes that of its internals, or of the nearest step that it made fail."""
    internals_of: defaultdict[Node, list[Node]] = defaultdict(list)
    for detail, call in internals.items():
        internals_of[call].append(detail)
    taken = set(origins)
    # A step passes on only the last failure beneath it, so each is climbed through once.
    for origin in sorted(origins, key=_by_end, reverse=True):
        related = sorted(internals_of.get(origin, []), key=_by_end, reverse=True)
        above = None if origin.returned_error else origin.parent
        while above and above not in taken and not _recovered(above):
            taken.add(above)
            related.append(above)
            above = above.parent
        failure = origin.failure or Failure(None, None, None)
        if not failure.stack:
            stack = next((node.failure.stack for node in related if node.failure and node.failure.stack), None)
            origin.failure = failure = replace(failure, stack=stack)
        # A step that says only that it failed takes its reason from the same places.
        reason = next((node.failure for node in related if node.error), None)
        if reason and not (failure.type or failure.message or origin.facts.output):
            origin.failure = replace(reason, stack=failure.stack)
