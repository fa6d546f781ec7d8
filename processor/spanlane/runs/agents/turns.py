"""Find each turn of each agent, and the steps that it owns."""

from bisect import bisect_left
from collections import defaultdict

from spanlane.normalize.evidence import AgentAbove, MaybeAgent, NamedAbove, TurnOf
from spanlane.normalize.model import AGENT, HANDOFF, LLM, STEP, TOOL, WORKFLOW
from spanlane.normalize.values import fold
from spanlane.runs.tree import Agent, Node, Tree, by_time

WORK = (LLM, TOOL, HANDOFF)
_INSTANT = 1_000_000
_NEARBY = 64
_LEVELS = 3
"""A step that names its agent lies at most this far beneath the agent's span."""


def find_agents(tree: Tree) -> list[Agent]:
    """Return the agents in the order of their starts, and set every node's `owner`."""
    agents = _open_agents(tree)
    for node in tree.timeline:
        if node.kind in WORK and node.owner:
            node.owner.work.append(node)
            if node.kind == LLM:
                node.owner.last_model_call = node
    agents = _drop_wrappers(tree, agents)
    for agent in agents:
        if agent.asked_by and not agent.may_contain(agent.asked_by.owner):
            agent.parent = agent.asked_by.owner
        if not agent.spanless:
            agent.node.kind = AGENT
    agents.sort(key=by_time)
    return agents


def _open_agents(tree: Tree) -> list[Agent]:
    implied = {top for node in tree.nodes if node.facts.agent_evidence and (top := _above(node))}
    has_better_evidence = bool(implied) or any(node.facts.within for node in tree.nodes)
    agents: list[Agent] = []
    lost = _lost_agents(tree, agents)
    # For each node: the inherited name, and the nearest tool beneath its agent's start.
    context: dict[Node | None, tuple[str | None, Node | None]] = {None: (None, None)}
    turns: dict[Node | None, Agent] = {}
    for node in tree.nodes:
        facts, parent = node.facts, node.parent
        within, tool = context[parent]
        owner = parent.owner if parent else lost.get(node)
        evidence = facts.agent_evidence
        turn_of = evidence.agent if type(evidence) is TurnOf else None
        if turn_of or parent in turns:
            turn = turns.get(parent)
            if turn_of and not (turn and turn.name == turn_of):
                turn = turns[parent] = Agent(turn_of, node, owner, tool, inferred=True)
                turn.spanless = True
                agents.append(turn)
            if turn:
                turn.end = max(turn.end, node.end)
                turn.spans = [node] if turn_of else turn.spans
                owner, tool = turn, None

        declared = node.kind == AGENT and not (has_better_evidence and type(evidence) is MaybeAgent)
        if node.kind == AGENT:
            node.kind = STEP if declared else WORKFLOW
        name = facts.agent if declared else None
        if facts.within and facts.within != within:
            name = within = facts.within
        elif node in implied:
            name = (facts.agent if facts.kind == AGENT else None) or node.name
        if name or declared:
            if owner and tool is None and name in (None, owner.name) and (name or owner.name):
                if name:
                    owner.spans.append(node)
            else:
                owner, tool = Agent(name, node, owner, tool, inferred=not declared), None
                owner.spanless = node.kind in WORK
                agents.append(owner)
        node.owner = owner
        if node.children:
            context[node] = within, node if node.kind == TOOL else tool
            if facts.delegates_to and node.kind == TOOL:
                delegate = turns[node] = Agent(facts.delegates_to, node, owner, node, inferred=True)
                delegate.spanless = True
                agents.append(delegate)
    return agents


def _above(node: Node) -> Node | None:
    evidence = node.facts.agent_evidence
    top: Node | None = node
    if type(evidence) is NamedAbove:
        for _ in range(_LEVELS):
            if top and top.name != evidence.agent:
                top = top.parent
        return top if top and top.kind == STEP and top.name == evidence.agent else None
    if type(evidence) is not AgentAbove:
        return None
    for _ in range(evidence.levels):
        top = top and top.parent
    return top


def _lost_agents(tree: Tree, agents: list[Agent]) -> dict[Node, Agent]:
    """Agents whose own span has not arrived, or never will, known from the steps that they left behind."""
    by_parent: dict[str, Agent] = {}
    owners: dict[Node, Agent] = {}
    for top in tree.orphans:
        first, agent = top, by_parent.get(top.span.parent_id)
        while first.kind not in (LLM, TOOL, AGENT) and first.children:
            first = first.children[0]
        if not agent and first.kind in (LLM, TOOL) and not first.facts.within:
            name = first.facts.agent
            caller = _unanswered_call(tree, top) if not name and first.kind == LLM and tree.roots else None
            # An agent's steps may hang from several missing parents, one for each turn of its loop.
            if name and agents and agents[-1].name == name:
                agent = agents[-1]
            elif name or caller:
                agent = Agent(name or (caller and caller[0]), top, None, None, inferred=True)
                agent.spanless, agent.spans, agent.asked_by = True, [], caller and caller[1]
                agents.append(agent)
        if agent:
            agent.end = max(agent.end, top.end)
            owners[top] = by_parent[top.span.parent_id] = agent
    return owners


def _unanswered_call(tree: Tree, orphan: Node) -> tuple[str, Node] | None:
    """The one tool that a model asked for, in a step that was open around the orphan and has no span for it."""
    at = bisect_left(tree.timeline, by_time(orphan), key=by_time)
    for node in reversed(tree.timeline[max(0, at - _NEARBY) : at]):
        step = node.parent
        if node.kind == LLM and step and node.end <= orphan.start and orphan.end <= step.end:
            asked = {call.name for call in node.facts.calls if call.name}
            asked -= {child.facts.tool or child.facts.agent for child in step.children[:_NEARBY] if child is not node}
            return (asked.pop(), node) if len(asked) == 1 else None
    return None


def _drop_wrappers(tree: Tree, agents: list[Agent]) -> list[Agent]:
    """Remove what only wraps or marks an agent whose work is elsewhere."""
    if all(agent.work and agent.caller is not agent.node for agent in agents):
        return agents
    busy = defaultdict(list)
    for agent in sorted(agents, key=by_time):
        if agent.work and agent.name:
            busy[fold(agent.name)].append(agent)
    any_named = any(agent.name for agent in agents)
    parents = {agent.parent for agent in agents}
    replacements: dict[Agent | None, Agent | None] = {}
    for agent in agents:
        if agent.parent and agent.parent in replacements:
            agent.caller, agent.parent = agent.caller or agent.parent.caller, replacements[agent.parent]
        if agent.work:
            continue
        if agent.name is None:
            wrapper = any_named or agent in parents
        elif agent.caller is agent.node:
            wrapper = True  # a delegation to an agent that has a span of its own, or that never ran
        elif type(agent.node.facts.agent_evidence) is MaybeAgent and agent in parents:
            wrapper = True  # a graph or a node that only runs agents
        else:
            wrapper = agent not in parents and _is_marker(agent, busy.get(fold(agent.name), []))
        if wrapper:
            replacements[agent] = agent.parent
            if agent.name is None and not agent.node.parent:
                agent.node.kind = WORKFLOW
            if agent.name and not agent.spanless:
                agent.node.usage = None
    if replacements:
        for node in tree.nodes:
            node.owner = replacements.get(node.owner, node.owner)
    kept = [agent for agent in agents if agent not in replacements]
    # A model wrote the delegate's name, perhaps in another case than its author did.
    spelled = {fold(agent.name): agent.name for agent in kept if agent.name and not agent.inferred}
    for agent in kept:
        if agent.name and agent.caller is agent.node:
            agent.name = spelled.get(fold(agent.name), agent.name)
    return kept


def _is_marker(agent: Agent, same_name: list[Agent]) -> bool:
    if same_name and agent.end - agent.start < _INSTANT and not agent.running:
        return True
    at = bisect_left(same_name, agent.end, key=lambda other: other.start)
    return any(other.end > agent.start for other in same_name[max(0, at - _NEARBY) : at])
