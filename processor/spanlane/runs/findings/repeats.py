"""Tool calls that fall short of a loop: an error or a result that comes again, and a tool that never recovers."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterator

from spanlane.normalize.model import LLM
from spanlane.normalize.values import clip
from spanlane.runs.events import ToolUse
from spanlane.runs.findings.loops import call_key, one_after_another
from spanlane.runs.tree import Node, Tree


def find_repeats(tree: Tree, uses: list[ToolUse], looping: set[Hashable]) -> None:
    """`looping` holds the keys of the calls that are already reported as a loop."""
    if len(uses) < 2:
        return
    uses = sorted(uses, key=lambda use: use.node.rank)
    last_success = {(use.tool, use.arguments): use for use in uses if use.ok}
    errors: defaultdict[Hashable, list[ToolUse]] = defaultdict(list)
    for use in uses:
        if not use.ok and _error(use) and not use.node.cancelled and call_key(use) not in looping:
            errors[use.node.actor, use.tool, use.failure and use.failure.message, _error(use)].append(use)
    for calls in errors.values():
        # If the very same call worked in the end, these were retries of a passing fault.
        retried = last_success.get((calls[-1].tool, calls[-1].arguments))
        if not (retried and retried.node.rank > calls[-1].node.rank):
            _report_error(tree, one_after_another(calls))
    for key, use in _revisits(tree, uses) if len(last_success) < len(uses) else ():
        # Polling ends with another result for the same call.
        if key not in looping and call_key(last_success[use.tool, use.arguments]) == key:
            tree.find(
                "redundant_call",
                use.node.span.span_id,
                f"{use.node.actor} called {use.tool} again with {clip(use.arguments or '', 80)} after other work, and "
                "got the same result. Check that the earlier result is still in the prompt.",
                use.tool,
            )


def _report_error(tree: Tree, calls: list[ToolUse]) -> None:
    if len(calls) > 1:
        use = calls[1]
        tree.find(
            "repeated_error",
            use.node.span.span_id,
            f"{use.node.actor} got the same error from {use.tool} {len(calls)} times ({_error(use)}). "
            "This is the first repeat. Make the error say what to change.",
            use.tool,
        )


def _revisits(tree: Tree, uses: list[ToolUse]) -> Iterator[tuple[Hashable, ToolUse]]:
    """Each call that a turn comes back to after seeing the result of another, once and with its key."""
    model_calls: defaultdict[object, list[int]] = defaultdict(list)
    for node in tree.timeline:
        if node.kind == LLM:
            model_calls[node.owner or node.parent].append(node.rank)
    latest: dict[object, Hashable] = {}
    other_work: dict[tuple[object, Hashable], Node] = {}
    seen: set[tuple[object, Hashable]] = set()
    for use in uses:
        node, key = use.node, call_key(use)
        turn = node.owner or node.parent
        if (before := latest.get(turn, key)) != key:
            other_work.setdefault((turn, before), node)
        latest[turn] = key
        other = other_work.get((turn, key))
        if not other or not use.ok or use.result is None or node.called or node.facts.transfer_to is not None:
            continue
        ranks = model_calls[turn]
        is_same_reply = ranks and bisect_right(ranks, other.rank) == bisect_right(ranks, node.rank)
        if other.end <= node.start and not is_same_reply and (turn, key) not in seen:
            seen.add((turn, key))
            yield key, use


def find_unrecovered_tools(tree: Tree, uses: list[ToolUse]) -> None:
    """This is for a run that ended as a success. A swallowed error has a finding already."""
    failures = [use for use in uses if not use.ok and not use.node.cancelled]
    if not failures:
        return
    last_failure = {use.tool: use for use in sorted(failures, key=lambda use: use.node.rank)}
    recovered = {
        use.tool
        for use in uses
        if use.ok and (failure := last_failure.get(use.tool)) and use.node.end > failure.node.start
    }
    swallowed = {finding.span_id for finding in tree.findings if finding.kind == "swallowed_error"}
    for tool, use in last_failure.items():
        if tool not in recovered and use.node.span.span_id not in swallowed:
            tree.find(
                "unrecovered_tool",
                use.node.span.span_id,
                f"{tool} failed ({_error(use) or 'no reason given'}) and never succeeded afterwards, yet the run ended "
                "as a success. Check that the answer doesn't claim what the tool didn't do.",
                tool,
            )


def _error(use: ToolUse) -> str | None:
    return clip((use.failure and (use.failure.message or use.failure.type)) or use.result or "") or None
