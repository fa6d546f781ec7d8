"""Which tool ran an agent when no parent link says so, and which agents ran side by side."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from itertools import islice

from spanlane.normalize.model import LLM, TOOL
from spanlane.normalize.values import fold, label, loads_object
from spanlane.runs.tree import SDK_LIBRARY, Agent, Node, Tree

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
    routed = _stated_routes(tree, agents)
    for agent in agents:
        if agent.caller is None:
            at = bisect_right(starts, agent.start)
            nearby = tools[max(0, at - _NEARBY) : at]
            candidates[agent] = [
                tool for tool in nearby if _may_have_run(tool, agent) and _sender_allows(tool, agent, routed.get(agent))
            ]
            for tool in candidates[agent]:
                covered[tool] += agent.end - agent.start
    used: set[Node] = set()
    for agent, possible in candidates.items():
        ranked = []
        for tool in possible:
            named = _names(tool.facts.delegates_to or tool.facts.tool, agent)
            # Time alone is weak evidence: a slow tool also encloses agents that merely ran meanwhile.
            fills = _is_unplaced(agent, tool) and 2 * covered[tool] >= tool.end - tool.start
            if named or fills or tool.facts.delegates_to is not None or routed.get(agent) == tool.span.span_id:
                ranked.append((named, tool not in used, tool.start, -tool.rank, tool))
        if ranked and not agent.may_contain((tool := max(ranked)[-1]).owner):
            agent.caller, agent.parent, agent.inferred = tool, tool.owner, True
            used.add(tool)


def _stated_routes(tree: Tree, agents: list[Agent]) -> dict[Agent, str]:
    """The turns that the sender says were routed to, each with the id of the span that says so."""
    routes: defaultdict[str, dict[int, str]] = defaultdict(dict)
    holders = [node.span for node in tree.timeline if node.facts.stated]
    for span in holders + tree.loose_notes:
        for event in span.facts.stated:
            if event.debug_type == "routing":
                target = fold(label(loads_object(event.data).get("to_agent")) or "")
                routes[target][event.time or span.start] = span.span_id
    turns: defaultdict[str, list[Agent]] = defaultdict(list)
    for agent in agents if routes else ():
        turns[fold(agent.label)].append(agent)
    routed = {}
    for name in routes.keys() & turns.keys():
        at = -1
        for time, span_id in sorted(routes[name].items()):
            # Each routing starts the next turn of that name. One that was stated late means the last turn.
            following = bisect_left(turns[name], time - _CLOCK_SLACK, key=lambda agent: agent.start)
            at = min(max(following, at + 1), len(turns[name]) - 1)
            routed[turns[name][at]] = span_id
    return routed


def _names(text: str | None, agent: Agent) -> bool:
    name = fold(agent.label)
    return bool(name) and name in fold(text or "")


def _sender_allows(tool: Node, agent: Agent, routed_by: str | None) -> bool:
    """What the sender linked or stated beats a coincidence in time."""
    if tool.facts.library == agent.node.facts.library == SDK_LIBRARY and not agent.spanless:
        return False  # The SDK puts every agent beneath the tool that runs it.
    if routed_by == tool.span.span_id or _names(tool.facts.delegates_to, agent):
        return True
    if routed_by is not None:
        return tool.facts.delegates_to is not None and tool.owner is agent.parent
    return agent.parent in (None, tool.owner)


def _is_unplaced(agent: Agent, tool: Node) -> bool:
    """It has no parent agent, nor shares with the tool's agent a missing parent, which may prove to be one."""
    node = agent.node
    missing = node.span.parent_id if node.parent is None else ""
    return agent.parent is None and not (missing and tool.owner and tool.owner.node.span.parent_id == missing)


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
    chain_start: dict[Agent | None, Agent] = {}
    for agent in agents:
        chain_start[agent] = chain_start.get(agent.handed_from, agent)
        beside = active[agent.parent]
        for other in list(islice(reversed(beside), 2 * _MAX_PARALLEL)):
            overlap = min(other.end, agent.end) - agent.start
            if other.end <= agent.start and not other.running:
                del beside[other]
            elif _in_one_handoff_chain(other, agent, chain_start):
                continue
            elif other.running or agent.running or overlap > min(_CLOCK_SLACK, (agent.end - agent.start) // 2):
                for one, two in ((agent, other), (other, agent)):
                    if len(one.parallel_with) < _MAX_PARALLEL:
                        one.parallel_with[two.label] = None
        beside[agent] = None


def _in_one_handoff_chain(earlier: Agent, later: Agent, chain_start: dict[Agent | None, Agent]) -> bool:
    return chain_start[earlier] is chain_start[later] and earlier.handed_to is not None
