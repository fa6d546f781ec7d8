"""Replies that were cut off, or that asked for a tool call which can't be made."""

import re
from bisect import bisect_left
from collections import defaultdict

from spanlane.normalize.model import BY_LENGTH, LLM, NOT_OFFERED, TOOL, Call
from spanlane.normalize.spelling import normal_spelling
from spanlane.normalize.transfers import transfer_target
from spanlane.normalize.values import fold
from spanlane.runs.events import ToolUse
from spanlane.runs.tree import Node, Tree

_denies_tool = re.compile(r"unknown|no such|not (?:found|a valid|exist|available|registered)|n't exist", re.I).search


def find_cut_replies(tree: Tree) -> None:
    for node in tree.timeline:
        if node.kind != LLM or not node.facts.cut_off_by:
            continue
        if node.facts.cut_off_by != BY_LENGTH:
            advice = "Check what it was asked, and give the user an answer of your own in this case."
            tree.find("filtered_reply", node.span.span_id, f"{node.actor}'s reply was stopped by a filter. {advice}")
        # A classifier or a health check asks for one token on purpose.
        elif not (node.usage and node.usage.output == 1):
            advice = "Raise the limit on output tokens, or ask for a shorter reply."
            tree.find("truncated_reply", node.span.span_id, f"{node.actor}'s reply hit its length limit. {advice}")


def find_bad_requests(tree: Tree, uses: list[ToolUse]) -> None:
    requests = [(node, call) for node in tree.timeline if node.kind == LLM for call in node.facts.calls if call.fault]
    if not requests:
        return
    made: defaultdict[tuple[str | None, str | None], list[Node]] = defaultdict(list)
    for use in sorted(uses, key=lambda use: use.node.rank):
        if use.node.kind == TOOL:
            made[use.tool, use.node.facts.call_id or use.arguments].append(use.node)
    # A recorded list may leave out tools that exist, such as handoffs and those that are loaded on demand.
    existing = {fold(use.tool) for use in uses if use.ok and not _denies_tool(use.result or "")}
    existing |= {fold(node.owner.label) for node in tree.timeline if node.owner}
    for node, call in requests:
        name, span_id = call.name or "", _step_of(node, call, made).span.span_id
        if call.fault != NOT_OFFERED:
            tree.find(
                "invalid_arguments",
                span_id,
                f"{node.actor} called {name} with arguments that break its schema: {call.fault}. "
                "Describe the parameter better, or turn on the provider's strict mode.",
                name,
            )
        elif fold(name) not in existing and transfer_target(name, None) is None:
            tree.find(
                "unknown_tool",
                span_id,
                f"{node.actor} asked for {name}, which is not among the tools that it was offered. "
                "Offer the tool, or take it out of the instructions.",
                name,
            )


def _step_of(asker: Node, call: Call, made: dict[tuple[str | None, str | None], list[Node]]) -> Node:
    """The span in which the requested call ran or, if there is none, the model call that asked for it."""
    steps = made.get((call.name, call.id)) or made.get((call.name, normal_spelling(call.content)), [])
    at = bisect_left(steps, asker.rank, key=lambda step: step.rank)
    return steps[at] if at < len(steps) else asker
