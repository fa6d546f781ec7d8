"""Find the tool calls that nothing instrumented: one model call asked for them, and a later one got their results."""

from collections.abc import Iterator

from spanlane.normalize.model import LLM, Call
from spanlane.normalize.transfers import delegate, transfer_target
from spanlane.normalize.values import fold
from spanlane.runs.repairs.overwritten import in_call_order
from spanlane.runs.tree import Agent, Node, Tree


def calls_without_spans(tree: Tree, agents: list[Agent]) -> Iterator[tuple[Node, Node, Call, Call]]:
    """Yield the model call that asked, the one that got the result, the request and the result."""
    spanned: set[str] = set()
    for asker, later, call, result in _answered_requests(tree):
        name = call.name or ""
        spanned = spanned or {fold(x) for x in {n.facts.tool or "" for n in tree.timeline} | {a.label for a in agents}}
        if fold(name) not in spanned and transfer_target(name, None) is None and delegate(name, None) is None:
            yield asker, later, call, result


def _answered_requests(tree: Tree) -> Iterator[tuple[Node, Node, Call, Call]]:
    waiting: dict[Agent | None, dict[str | None, tuple[Node, Call]]] = {}
    for node in in_call_order(tree):
        if node.kind == LLM:
            requests = waiting.setdefault(node.owner, {})
            for result in node.facts.calls:
                if not result.name and (request := requests.pop(result.id, None)):
                    yield request[0], node, request[1], result
            for call in node.facts.calls:
                if call.name:
                    requests[call.id] = node, call
        elif node.facts.tool:
            waiting.pop(node.owner, None)
