"""Failures in a successful run that nothing made good and nobody was told of."""

import re
from bisect import bisect_left
from collections import defaultdict

from spanlane.normalize.model import FAILED, LLM, RETRIEVAL, TOOL
from spanlane.runs.tree import Node, Tree

_CALLS = (LLM, TOOL, RETRIEVAL)
_says_nothing = re.compile(r"(?:\W|status|results?|data|null|none|ok|done|success|true)*+", re.I).fullmatch
_mentions_failure = re.compile(
    r"error|exception|fail|sorry|unable|unavailable|cannot|n['’]t\b|\bnot\b|timed? ?out|抱歉|失败|无法|错误", re.I
).search


def find_swallowed(tree: Tree, origins: list[Node], answer: str | None) -> None:
    if not origins or (answer and _mentions_failure(answer)):
        return
    models: defaultdict[object, list[Node]] = defaultdict(list)
    last_success: dict[tuple[object, str], int] = {}
    for node in tree.timeline:
        if node.kind in _CALLS and node.outcome != FAILED:
            last_success[node.owner, node.kind] = last_success[None, node.kind] = node.start
            if node.kind == LLM:
                models[node.owner].append(node)
    for node in reversed(origins):
        # A later success is a retry or a way round, and a cancelled call was given up on purpose.
        if node.kind not in _CALLS or last_success.get((node.owner, node.kind), -1) >= node.start:
            continue
        if node.cancelled or _passed_on(node):
            continue
        calls = models[node.owner]
        at = bisect_left(calls, node.end, key=lambda call: call.start)
        if at < len(calls):
            how = _kept_from(node, calls[at - 1] if at else None, calls[at])
        else:
            # Another agent may have been told, and an answer may be from a call that wasn't traced.
            unheard = calls and not answer and last_success[None, LLM] < node.start
            how = "no model call came after it" if unheard else None
        if how:
            tree.find(
                "swallowed_error",
                node.span.span_id,
                f"{node.facts.tool or node.name} failed ({node.error or 'no reason given'}), but {how}, and the run "
                "ended as a success. Pass the error to the model, retry, or let the run fail.",
            )


def _passed_on(node: Node) -> bool:
    owner = node.owner
    return bool(owner and (owner.outcome == FAILED or _mentions_failure(owner.node.facts.output or "")))


def _kept_from(failed: Node, before: Node | None, after: Node) -> str | None:
    """How the next prompt is known to lack the failure."""
    facts = after.facts
    for call in facts.calls:
        if not call.name and call.id == failed.facts.call_id:
            silent = not call.failed and _says_nothing(call.content or "")
            return f"the model was given {call.content or 'nothing'} as its result" if silent else None
    earlier = before or (failed.owner and failed.owner.node)
    if facts.input is None:
        unmentioned = failed.kind == TOOL and facts.output and not facts.calls and not _mentions_failure(facts.output)
        return "nothing shows that the model was told, its answer doesn't mention it" if unmentioned else None
    asked = earlier and earlier.facts.input
    same = facts.input == asked if asked else not _mentions_failure(facts.input)
    if failed.kind == TOOL and facts.only_request and same and not facts.input.endswith("…"):
        return "the model's next prompt has no result for it"
    return None
