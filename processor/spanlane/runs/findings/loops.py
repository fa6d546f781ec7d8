"""Tool calls and handoffs that go round with nothing new coming of them."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise

from spanlane.normalize.model import AGENT, LLM, RETRIEVAL
from spanlane.normalize.values import clip
from spanlane.runs.agents.handoffs import Handoff
from spanlane.runs.events import ToolUse
from spanlane.runs.tree import Node, Tree

_TIMES, _CALLS, _CALLS_WHILE_RUNNING = 3, 4, 10
_LONGEST_ROUND = 8
_TRANSFER_TOKENS = 100
"""A reply that is longer than this did more than ask for a transfer."""


def _cycles(keys: Sequence[Hashable]) -> Iterator[tuple[int, int, int]]:
    """The start, end and period of each stretch that repeats until its first key has come three times."""
    if len(keys) - len(set(keys)) < _TIMES - 1:
        return
    start = 0
    while start < len(keys):
        for period in range(1, _LONGEST_ROUND + 1):
            end = start + period
            while end < len(keys) and keys[end] == keys[end - period]:
                end += 1
            if end - start > (_TIMES - 1) * period:
                yield start, end, period
                start = end - 1
                break
        start += 1


def call_key(use: ToolUse) -> Hashable:
    """Two calls have equal keys only if they are known to be the same."""
    arguments, result = use.arguments, use.result
    # With capture off, some instrumentations write an empty object for both.
    if not arguments or (arguments == "{}" and result in (None, "{}")):
        return object()
    digest = use.node.facts.digest
    if digest is None and ("…" in arguments or (result or "").endswith("…")):
        return object()
    return use.tool, arguments, result, use.ok, digest


def one_after_another(calls: list[ToolUse]) -> list[ToolUse]:
    """Calls made at once could not have learned from each other, so only the first of them is kept."""
    return calls[:1] + [b for a, b in pairwise(calls) if a.node is not b.node and a.node.end <= b.node.start]


def find_tool_loops(tree: Tree, uses: list[ToolUse], running: bool) -> set[Hashable]:
    """Return the keys of the calls that are in a loop."""
    looping: set[Hashable] = set()
    if len(uses) < _CALLS:
        return looping
    turns: defaultdict[object, list[ToolUse]] = defaultdict(list)
    for use in uses:
        turns[use.node.owner or use.node.parent].append(use)
    for calls in turns.values():
        if len(calls) < _CALLS:
            continue
        calls.sort(key=lambda use: use.node.rank)
        keys = list(map(call_key, calls))
        latest: dict[tuple[str, str | None], int] = {}
        for start, end, period in _cycles(keys):
            repeats, use = calls[start:end:period], calls[start]
            latest = latest or {(each.tool, each.arguments): at for at, each in enumerate(calls)}
            # Polling and retries end with another result for the same call.
            answers = ((latest[calls[at].tool, calls[at].arguments], at) for at in range(start, start + period))
            if any(last >= end and calls[last].ok and keys[last] != keys[at] for last, at in answers):
                continue
            times = len(one_after_another(repeats))
            known = use.result is not None or not use.ok
            if times < (_CALLS_WHILE_RUNNING if running else _CALLS):
                continue
            looping.update(keys[start:end])
            outcome = "" if not known else " and got the same result" if use.ok else " and it failed each time"
            tree.find(
                "tool_loop",
                repeats[1].node.span.span_id,
                f"{use.node.actor} called {use.tool} {times} times with {clip(use.arguments or '', 80)}{outcome}. "
                "This is the first repeat. Make the result say what to do next, or limit the repeats.",
                use.tool,
            )
    return looping


def find_handoff_loops(tree: Tree, handoffs: list[Handoff], uses: list[ToolUse]) -> None:
    if len(handoffs) < _TIMES:
        return
    times = [handoff.time for handoff in handoffs]
    work: list[list[Hashable]] = [[] for _ in range(len(handoffs) + 1)]
    for use in uses:
        work[bisect_right(times, use.node.start - 1)].append(call_key(use))
    for node in tree.timeline:
        if (said := _said(node)) is not None:
            work[bisect_right(times, node.start - 1)].append(said)
    names = [handoff.names for handoff in handoffs]
    keys = [(names[at], _asked(handoff), *work[at]) for at, handoff in enumerate(handoffs)]
    for start, end, period in _cycles(keys):
        circle = names[start : start + period + 1]
        if all(a[1] == b[0] for a, b in pairwise(circle)):
            tree.find(
                "handoff_loop",
                handoffs[start + period].node.span.span_id,
                f"Control went round {' → '.join(str(source) for source, _ in circle)} for {end - start} handoffs "
                "with no new work between them. This is the first repeat. "
                "Say in the instructions which agent owns this request, or limit the handoffs.",
            )


def _asked(handoff: Handoff) -> Hashable:
    return handoff.stated.data if handoff.stated else handoff.shared


def _said(node: Node) -> Hashable:
    if node.kind == RETRIEVAL:
        return object()
    if node.kind not in (LLM, AGENT):
        return None
    text = node.facts.output
    if text:
        return object() if text.endswith("…") else text
    unseen = node.kind == LLM and not any(call.name for call in node.facts.calls)
    return object() if unseen and node.usage and (node.usage.output or 0) > _TRANSFER_TOKENS else None
