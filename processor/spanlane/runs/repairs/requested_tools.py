"""Join the tool calls that a model asked for to the plain spans in which they ran."""

from msgspec.structs import replace

from spanlane.normalize.model import AGENT, LLM, STEP, TOOL, Call
from spanlane.normalize.transfers import transfer_target, without_namespace
from spanlane.runs.tree import Node, Tree


def find_requested_tools(tree: Tree) -> None:
    """An app's own span is a tool call if it is named after a tool that the latest model call asked for.

    A run whose tools have spans of their own needs no such guess.
    """
    if tools := [node for node in tree.nodes if node.kind == TOOL]:
        _drop_mentions(tools)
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


def _drop_mentions(tools: list[Node]) -> None:
    """A span that was guessed to be a tool call only mentions one, if a convention states that same call."""
    if guessed := [node for node in tools if node.facts.guessed]:
        stated = {node.facts.call_id for node in tools if not node.facts.guessed}
        names = {(node.facts.library, node.facts.tool) for node in tools if not node.facts.guessed}
        for node in guessed:
            facts = node.facts
            if facts.call_id in stated if facts.call_id else (facts.library, facts.tool) in names:
                node.kind, node.facts = STEP, replace(facts, kind=STEP, tool=None)
