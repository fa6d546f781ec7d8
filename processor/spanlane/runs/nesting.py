"""Which tool ran an agent when no parent link says so, and which agents ran side by side."""

from bisect import bisect_right
from collections import defaultdict
from itertools import islice

from spanlane.normalize.model import LLM, TOOL
from spanlane.normalize.values import fold
from spanlane.runs.tree import Agent, Node, Tree

_NEARBY = 64
_MAX_PARALLEL = 100
_CLOCK_SLACK = 2_000_000
"""Some runtimes read a span's start from a clock of whole milliseconds."""


def find_callers(tree: Tree, agents: list[Agent]) -> None:
    linked = {agent.caller for agent in agents}
    tools = [node for node in tree.timeline if node.kind == TOOL and node.owner and node not in linked]
    starts = [tool.start for tool in tools]
    candidates: dict[Agent, list[Node]] = {}
    covered: defaultdict[Node, int] = defaultdict(int)
    for agent in agents:
        if agent.caller is None:
            at = bisect_right(starts, agent.start)
            candidates[agent] = [tool for tool in tools[max(0, at - _NEARBY) : at] if _may_have_run(tool, agent)]
            for tool in candidates[agent]:
                covered[tool] += agent.end - agent.start
    used: set[Node] = set()
    for agent, possible in candidates.items():
        name, ranked = fold(agent.label), []
        for tool in possible:
            named = bool(name) and name in fold(tool.facts.delegates_to or tool.facts.tool or "")
            # Time alone is weak evidence: a slow tool also encloses agents that merely ran meanwhile.
            fills = 2 * covered[tool] >= tool.end - tool.start
            if named or fills or tool.facts.delegates_to is not None:
                ranked.append((named, tool not in used, tool.start, -tool.rank, tool))
        if ranked and not agent.may_contain((tool := max(ranked)[-1]).owner):
            agent.caller, agent.parent, agent.inferred = tool, tool.owner, True
            used.add(tool)


def _may_have_run(tool: Node, agent: Agent) -> bool:
    owner = tool.owner
    # An agent that started no later than the tool's owner was not started by that owner.
    if owner is None or owner.rank >= agent.rank or (agent.parent and not agent.parent.may_contain(owner)):
        return False
    if agent.end <= tool.end + _CLOCK_SLACK and agent.start < tool.end and tool.facts.transfer_to is None:
        return True
    # A delegation may only queue the work, which is done before its caller's next model call.
    if tool.facts.delegates_to is None or owner is not agent.parent:
        return False
    at = bisect_right(owner.work, agent.start, key=lambda node: node.start)
    return not any(node.kind == LLM and node.start > tool.start for node in owner.work[max(0, at - _NEARBY) : at])


def find_parallel(agents: list[Agent]) -> None:
    """Agents with the same parent that overlap in time, unless one's control passed to the other."""
    active: defaultdict[Agent | None, dict[Agent, None]] = defaultdict(dict)
    relay: dict[Agent | None, Agent] = {}
    for agent in agents:
        relay[agent] = relay.get(agent.handed_from, agent)
        beside = active[agent.parent]
        for other in list(islice(reversed(beside), 2 * _MAX_PARALLEL)):
            overlap = min(other.end, agent.end) - agent.start
            if other.end <= agent.start and not other.running:
                del beside[other]
            elif _relayed(other, agent, relay):
                continue
            elif other.running or agent.running or overlap > min(_CLOCK_SLACK, (agent.end - agent.start) // 2):
                for one, two in ((agent, other), (other, agent)):
                    if len(one.parallel_with) < _MAX_PARALLEL:
                        one.parallel_with[two.label] = None
        beside[agent] = None


def _relayed(earlier: Agent, later: Agent, relay: dict[Agent | None, Agent]) -> bool:
    return relay[earlier] is relay[later] and earlier.handed_to is not None
