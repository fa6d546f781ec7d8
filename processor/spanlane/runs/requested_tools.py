"""Join the tool calls that a model asked for to the plain spans in which they ran."""

from msgspec.structs import replace

from spanlane.normalize.model import AGENT, LLM, STEP, TOOL, Call
from spanlane.normalize.transfers import transfer_target, without_namespace
from spanlane.runs.tree import Tree


def find_requested_tools(tree: Tree) -> None:
    """An app's own span is a tool call if it is named after a tool that the latest model call asked for.

    A run whose tools have spans of their own needs no such guess.
    """
    if any(node.kind == TOOL for node in tree.nodes):
        return
    agents = {node.facts.agent for node in tree.nodes if node.kind == AGENT}
    waiting: dict[str, list[Call]] = {}
    since = 0
    for node in tree.timeline:
        if node.kind == LLM:
            waiting, since = {}, node.end
            for call in reversed(node.facts.calls):
                if call.name and call.name not in agents and transfer_target(call.name, None) is None:
                    waiting.setdefault(call.name, []).append(call)
        elif waiting and node.kind == STEP and node.start >= since:
            calls = waiting.get(node.name) or waiting.get(without_namespace(node.name))
            if calls:
                call = calls.pop()
                node.kind = TOOL
                node.facts = replace(node.facts, tool=call.name, call_id=call.id, input=call.content)
