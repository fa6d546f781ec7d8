"""What became of each agent and of the run."""

from spanlane.normalize.model import (
    DIVERTED,
    FAILED,
    FINE,
    LLM,
    PAUSED,
    TOOL,
)
from spanlane.runs import model
from spanlane.runs.tree import Agent, Node, Tree


def settle_steps(tree: Tree) -> None:
    """A span that only says "error" above an exception that was control flow saw that same exception."""
    for node in reversed(tree.nodes):
        parent = node.parent
        if node.outcome in (PAUSED, DIVERTED) and parent and parent.outcome == FAILED:
            failure = parent.failure
            bare = not (failure and (failure.type or failure.message))
            if bare and not any(child.outcome == FAILED for child in parent.children[-20:]):
                parent.outcome, parent.failure = node.outcome, None


def settle_agents(tree: Tree, agents: list[Agent]) -> bool:
    """Set each agent's outcome, and tell whether the run is waiting for a person."""
    for agent in agents:
        last = agent.work[-1] if agent.work else None
        facts = agent.node.facts
        # Its span may report success after a fatal model call. With no answer to show, the call is believed.
        silent = agent.spanless or facts.hides_failure or (facts.input and not facts.output)
        died = silent and not agent.running and last and last.kind == LLM and last.outcome == FAILED
        # Each round of its loop may have a span in its name, and it can outlive a round that failed.
        busy_until = agent.last_model_call.start if agent.last_model_call else 0
        if died or any(n.outcome == FAILED and (n is agent.node or n.end >= busy_until) for n in agent.spans):
            # One that has handed off only passes on its successor's exception.
            inherited = agent.handed_to and agent.handed_to.end <= agent.node.end
            agent.outcome = FINE if inherited else FAILED
        elif agent.node.outcome == PAUSED and last and last.kind == TOOL and not (last.facts.output or last.outcome):
            last.outcome = PAUSED
    waiting = [node for node in tree.timeline if node.outcome == PAUSED]
    if not waiting:
        return False
    resumed = {
        (node.owner and node.owner.name, node.facts.tool): node.start
        for node in tree.timeline
        if node.kind in (LLM, TOOL) and node.outcome != PAUSED
    }
    latest = {_identity(node): node for node in tree.timeline}
    paused = False
    for node in waiting:
        again = latest[_identity(node)]
        # The same step of the same conversation ran again in a later call of its graph, so this pause is over.
        if node.kind not in (LLM, TOOL) and again.start >= node.end and again.parent is not node.parent:
            continue
        name = node.owner and node.owner.name
        later = [resumed.get((name, None), 0), resumed.get((name, node.facts.tool), 0)]
        if max(later if name else resumed.values(), default=0) < node.end:
            paused, agent_up = True, node.owner
            while agent_up and agent_up.outcome == FINE:
                agent_up.outcome, agent_up = PAUSED, agent_up.parent
    return paused


def _identity(node: Node) -> tuple[str | None, ...]:
    return node.name, node.facts.session, node.owner.name if node.owner else None


def run_status(tree: Tree, agents: list[Agent], paused: bool) -> str:
    finished = [root for root in tree.roots if not root.running]
    if finished:
        failed = any(root.outcome == FAILED for root in finished)
        # An agent whose ancestors are missing may have had a caller that recovered.
        beneath_root = _beneath(tree.roots) if tree.orphans else None
        failed = failed or any(
            agent.outcome == FAILED and not agent.parent and not agent.caller
            for agent in agents
            if beneath_root is None or agent.node in beneath_root
        )
    else:
        last = next((node for node in reversed(tree.timeline) if node.kind == LLM), None)
        # A root that is known to be running may yet retry a call of its own.
        tops = [node for root in tree.roots for node in root.children if node.kind != LLM]
        # The caller of a downstream service may yet recover from its failure.
        tops += [node for node in tree.orphans if not node.facts.remote_parent]
        failed = bool(last and last.outcome == FAILED and any(top.outcome == FAILED for top in tops))
    if failed:
        return model.ERROR
    if paused:
        return model.PAUSED
    return model.OK if finished and len(finished) == len(tree.roots) else model.RUNNING


def _beneath(tops: list[Node]) -> set[Node]:
    found, stack = set(), list(tops)
    while stack:
        found.add(node := stack.pop())
        stack += node.children
    return found
