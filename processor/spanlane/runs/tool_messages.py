"""Join each tool's span to the messages around it, which hold what the span lacks, and find the calls that failed."""

from bisect import bisect_left
from collections import defaultdict
from operator import itemgetter

from msgspec.structs import replace

from spanlane.normalize.model import FAILED, FINE, LLM, PAUSED, TOOL, Call, Facts
from spanlane.normalize.spelling import normal_spelling
from spanlane.runs.tree import Agent, Node, Tree

ToolMessages = dict[Node, tuple[Call | None, Call | None]]
"""Each finished tool call in time order, with the model's request for it and the result in a later prompt."""


def find_tool_messages(tree: Tree) -> ToolMessages:
    answers: defaultdict[str | None, list[tuple[int, Call]]] = defaultdict(list)
    for node in tree.timeline:
        for call in node.facts.calls:
            if not call.name:
                answers[call.id].append((node.start, call))
    found: ToolMessages = {}
    requests: dict[Agent | None, list[Call]] = {}
    for node in tree.timeline:
        if node.kind == LLM:
            requests[node.owner] = [call for call in node.facts.calls if call.name]
        elif node.kind == TOOL and not node.running and node.outcome != PAUSED:
            asked = _take_request(requests.get(node.owner, []), node.facts)
            given = answers.get(node.facts.call_id or (asked.id if asked else None))
            found[node] = asked, _next_answer(given, node) if given else None
    return found


def infer_failures(messages: ToolMessages) -> None:
    """A tool whose result is an error has failed. This comes after the run's status, which it must not change."""
    for node, (_, answer) in messages.items():
        failure = node.facts.error_result
        if not failure and answer and (answer.failed or not node.facts.output):
            failure = answer.error
        if failure and node.outcome == FINE:
            node.outcome, node.failure = FAILED, failure
        elif failure and node.outcome == FAILED and not node.error:
            # The span says only that it failed, and the result says why.
            stack = node.failure.stack if node.failure else None
            node.failure = replace(failure, stack=stack or failure.stack, inferred=False)


def _take_request(requests: list[Call], tool: Facts) -> Call | None:
    for call in requests:
        alike = call.name == tool.tool if tool.tool else normal_spelling(call.content) == normal_spelling(tool.input)
        if call.id == tool.call_id if call.id and tool.call_id else alike:
            requests.remove(call)
            return call
    return None


def _next_answer(answers: list[tuple[int, Call]], tool: Node) -> Call:
    """Some models use an id again, so a call's answer is the first after it. A lone one is believed over the clock."""
    return answers[min(bisect_left(answers, tool.start, key=itemgetter(0)), len(answers) - 1)][1]
