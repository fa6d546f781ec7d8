"""Token counts that only make sense beside another span's: those of two layers of a call, and running totals."""

from msgspec.structs import replace

from spanlane.normalize.model import LLM, TOOL, Usage
from spanlane.runs.tree import Node, Tree


def joined_usage(kept: Usage | None, layer: Usage | None) -> Usage | None:
    """One layer of a call may know its bill, its tier or the kinds of its tokens where the other doesn't."""
    if kept is None or layer is None:
        return kept or layer
    if kept.input is None and kept.output is None:
        kept, layer = layer, kept
    if (kept.input, kept.output) != (layer.input, layer.output) and (layer.input, layer.output) != (None, None):
        # The layer may be a sum of several calls.
        return kept
    return replace(
        kept,
        cache_read=layer.cache_read if kept.cache_read is None else kept.cache_read,
        cache_write=layer.cache_write if kept.cache_write is None else kept.cache_write,
        units=tuple(dict(layer.units + kept.units).items()),
        tier=kept.tier or layer.tier,
        billed=layer.billed if kept.billed is None else kept.billed,
    )


def subtract_running_totals(tree: Tree) -> None:
    """Leave each call of a tool loop its own tokens, where the sender adds the earlier calls' to each later one."""
    latest: dict[str, tuple[Node, Usage]] = {}
    """For each parent, its latest model call and the counts that were sent for it."""
    after_tool: set[str] = set()
    for node in tree.timeline:
        if node.kind == TOOL:
            after_tool.add(node.span.parent_id)
        elif node.kind == LLM and (sent := node.usage) and sent.may_be_running_total:
            parent = node.span.parent_id
            if parent in latest and parent in after_tool and _continues(*latest[parent], node, sent):
                node.usage = _minus(sent, latest[parent][1])
            latest[parent] = node, sent
            after_tool.discard(parent)


def _continues(before: Node, earlier: Usage, call: Node, sent: Usage) -> bool:
    """A loop sends its whole prompt again, so a running total grows by more than the last call's own input."""
    own = before.usage or earlier
    return (
        before.facts.model == call.facts.model
        and (sent.input or 0) - (earlier.input or 0) > (own.input or 0)
        and (sent.output or 0) >= (earlier.output or 0)
    )


def _minus(total: Usage, earlier: Usage) -> Usage:
    return replace(
        total,
        input=_less(total.input, earlier.input),
        output=_less(total.output, earlier.output),
        cache_read=_less(total.cache_read, earlier.cache_read),
        cache_write=_less(total.cache_write, earlier.cache_write),
    )


def _less(total: int | None, earlier: int | None) -> int | None:
    return total - earlier if total is not None and earlier is not None and total >= earlier else total
