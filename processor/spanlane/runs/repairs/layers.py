"""Count each model call, tool call and token once, however many layers recorded or summed it."""

from copy import copy

from msgspec.structs import replace

from spanlane.normalize.evidence import HandedBack
from spanlane.normalize.model import AGENT, DIVERTED, EMBEDDING, FAILED, FINE, LLM, STEP, TOOL
from spanlane.normalize.values import fold
from spanlane.runs.repairs.overwritten import separate_calls
from spanlane.runs.repairs.token_counts import joined_usage
from spanlane.runs.tree import Node, Tree, fill_prompt

MODEL_KINDS = (LLM, EMBEDDING)
_MAX_OPEN = 32


def merge_layers(tree: Tree) -> None:
    """Every span but one of a call becomes a plain step."""
    _merge_nested(tree)
    _merge_side_by_side(tree)
    _keep_own_tokens(tree)


def _merge_nested(tree: Tree) -> None:
    """Of a model call the innermost span is kept, for its latency; of a tool call the outermost, for its name."""
    above: dict[Node, Node] = {}
    inner_calls: dict[Node, Node] = {}
    for node in tree.nodes:
        outer = above.get(node.parent) if node.parent else None
        kind = node.kind
        if kind in MODEL_KINDS:
            if outer and outer.kind == kind:
                inner_calls[outer] = node
            if node.facts.overwritten:
                if same := separate_calls(tree, node):
                    _absorb(same, node)
                    # An earlier call's words are not the caller's answer.
                    node.facts = replace(node.facts, input=None, output=None, calls=())
                continue
        elif kind == TOOL:
            if outer and outer.kind == TOOL and _same_tool(outer, node):
                _absorb(outer, node)
                above[node] = outer
                continue
        elif kind != AGENT:
            if outer:
                above[node] = outer
            continue
        above[node] = node
    for outer, inner in inner_calls.items():
        _absorb(inner, outer)


def _same_tool(outer: Node, inner: Node) -> bool:
    a, b = outer.facts, inner.facts
    if a.call_id and b.call_id:
        return a.call_id == b.call_id
    # A client may prefix a remote tool's name with its server's.
    return a.tool == b.tool or (a.library != b.library and fold(a.tool or "").endswith(fold(b.tool or "")))


def _absorb(kept: Node, layer: Node) -> None:
    facts, other = copy(kept.facts), layer.facts
    for name in ("input", "output", "model", "provider", "call_id", "calls", "transfer_to", "delegates_to"):
        if not getattr(facts, name) and getattr(other, name) is not None:
            setattr(facts, name, getattr(other, name))
    fill_prompt(facts, other)
    facts.error_result = facts.error_result or other.error_result
    facts.cut_off_by = facts.cut_off_by or other.cut_off_by
    facts.prefix = facts.prefix or other.prefix
    facts.digest = other.digest if facts.digest is None else facts.digest
    if isinstance(other.handoff_evidence, HandedBack):
        facts.handoff_evidence = other.handoff_evidence
    kept.facts, kept.usage = facts, joined_usage(kept.usage, layer.usage)
    if kept.outcome in (FINE, DIVERTED) and layer.outcome != FINE and kept.kind == TOOL:
        kept.outcome, kept.failure = layer.outcome, layer.failure
    layer.kind, layer.usage = STEP, None


def _merge_side_by_side(tree: Tree) -> None:
    """Two instrumentations that don't share a context record one call side by side."""
    calls = [node for node in tree.timeline if node.kind in (LLM, TOOL)]
    if len({node.facts.library for node in calls}) < 2:
        return
    around: list[Node] = []
    for node in calls:
        around = [other for other in around[-_MAX_OPEN:] if other.end >= node.start]
        for outer in around:
            if outer.end >= node.end and _are_same_call(outer, node):
                around.remove(outer)
                # The outer one is the framework's, and knows which agent made the call.
                _absorb(outer, node)
                break
        else:
            around.append(node)


def _are_same_call(outer: Node, inner: Node) -> bool:
    a, b = outer.facts, inner.facts
    if outer.kind != inner.kind or a.library == b.library:
        return False
    if a.call_id and b.call_id:
        return a.call_id == b.call_id and a.tool == b.tool
    if outer.kind == TOOL:
        return a.tool == b.tool and (a.input == b.input or not (a.input and b.input))
    if outer.usage and inner.usage:
        return (outer.usage.input, outer.usage.output) == (inner.usage.input, inner.usage.output)
    both_failed = outer.outcome == inner.outcome == FAILED
    return (both_failed or a.input == b.input is not None) and outer.outcome == inner.outcome


def _keep_own_tokens(tree: Tree) -> None:
    """Any other span's count is a sum, which is used only where nothing beneath it reports one."""
    kinds = {node.kind for node in tree.nodes if node.usage}
    if kinds.issubset(MODEL_KINDS):
        return
    models_report = not kinds.isdisjoint(MODEL_KINDS)
    reported: set[Node | None] = set()
    for node in reversed(tree.nodes):
        if node.usage and node.kind not in MODEL_KINDS and (node in reported or (models_report and node.kind != AGENT)):
            node.usage = None
        if node.usage or node in reported:
            reported.add(node.parent)
