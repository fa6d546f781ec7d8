"""Find where control passed from one agent to another. Order alone is never a handoff."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from spanlane.normalize.evidence import HandedBack, MayTakeOver, ReturnsResult, SentTo
from spanlane.normalize.model import FAILED, HANDOFF, LLM, PAUSED, STEP, TOOL, Stated
from spanlane.normalize.transfers import transfer_target
from spanlane.normalize.values import fold, label, loads_object
from spanlane.runs.tree import Agent, Node, Tree

_ASKED, _TOOL, _SPAN, _STATED = range(4)
"""Kinds of evidence, weakest first: a model asked for it, a tool ran, a handoff span, the sender's own event."""

_NEARBY = 64
_CLOCK_SLACK = 1_000_000


@dataclass
class Handoff:
    node: Node
    strength: int
    time: int
    source: Agent | None
    target_name: str
    shared: str | None = None
    source_name: str | None = None
    stated: Stated | None = None
    target: Agent | None = None

    @property
    def names(self) -> tuple[str | None, str]:
        source, target = self.source, self.target
        return source.label if source else self.source_name, target.label if target else self.target_name

    @property
    def inferred(self) -> bool:
        return self.strength < _SPAN or not self.target_name


def find_handoffs(tree: Tree, agents: list[Agent]) -> list[Handoff]:
    """Return one handoff for each transfer, in time order. A transfer tool becomes a handoff step."""
    signs = list(_signs(tree, agents))
    if not signs:
        return []
    index = _AgentIndex(agents)
    found: dict[object, Handoff] = {}
    for sign in sorted(signs, key=lambda sign: (-sign.strength, -sign.time, sign.node.rank)):
        if sign.source_name and not (sign.source and fold(sign.source.label) == fold(sign.source_name)):
            sign.source = index.latest(sign.source_name, sign.time) or (None if sign.stated else sign.source)
        sign.target = sign.target or index.target(sign)
        node, source, target = sign.node, sign.source, sign.target
        if sign.strength < _SPAN and not (source and target):
            if type(node.facts.handoff_evidence) is ReturnsResult:
                node.kind = STEP
            elif node.kind == TOOL and fold(sign.target_name) in ("user", "human"):
                node.kind, node.outcome = STEP, PAUSED
            continue
        if sign.strength == _TOOL and node.kind == TOOL:
            node.kind = HANDOFF
        if not (target or sign.target_name) or not (source or sign.source_name):
            continue
        if sign.strength == _ASKED and source and source.handed_to:
            if (same := found.get(target)) and same.source is source:
                same.shared = same.shared or sign.shared
            continue
        key = target or (source or sign.source_name, fold(sign.target_name))
        if (known := found.get(key)) and not sign.stated:
            known.shared = known.shared or sign.shared
            continue
        found[key if not known else id(sign)] = sign
        if source and target and not known:
            source.handed_to, target.handed_from = target, source
    for agent in agents:
        _take_over(agent)
    return sorted(found.values(), key=lambda handoff: (handoff.time, handoff.node.rank))


def _take_over(target: Agent) -> None:
    """The target takes its source's place, even where its span lies inside the source's."""
    source = target.handed_from
    if source is None:
        return
    above, inside = source.parent, target.parent is source
    unplaced = target.parent is None and target.caller is None
    if inside:
        source.end = max(source.start, min(source.end, target.start))
    if inside or (unplaced and above and target.end <= above.end and not target.may_contain(above)):
        target.parent, target.caller = above, source.caller


def _signs(tree: Tree, agents: list[Agent]) -> Iterator[Handoff]:
    for node in tree.timeline:
        facts = node.facts
        if node.kind == HANDOFF:
            if node.outcome != FAILED:
                yield Handoff(node, _SPAN, node.start, node.owner, facts.transfer_to or "", None, facts.transfer_from)
        elif node.kind == TOOL:
            if type(facts.handoff_evidence) is ReturnsResult or facts.transfer_to is not None:
                yield Handoff(node, _TOOL, node.start, node.owner, facts.transfer_to or "", _shared(facts.input))
        elif node.kind == LLM:
            for call in facts.calls:
                if call.name and transfer_target(call.name, None) is not None:
                    target = transfer_target(call.name, loads_object(call.content)) or ""
                    yield Handoff(node, _ASKED, node.start, node.owner, target, _shared(call.content))
        elif type(facts.handoff_evidence) is SentTo and node.parent and (sender := node.parent.facts.transfer_from):
            yield Handoff(node, _TOOL, node.start, None, facts.handoff_evidence.agent, None, sender)
        if facts.stated:
            yield from _stated(node)
    for note in tree.loose_notes:
        if note.facts.stated:
            yield from _stated(Node(note, 0))
    for before, agent in pairwise(agents):
        if agent.work and type(agent.work[0].facts.handoff_evidence) is HandedBack:
            source: Agent | None = before
            while source and source.parent is not agent.parent:
                source = source.parent
            yield Handoff(agent.node, _ASKED, agent.start, source, agent.label, target=agent)
        elif type(agent.node.facts.handoff_evidence) is MayTakeOver and not agent.caller:
            above = agent.parent
            if above and above.last_model_call and not _goes_on(above, agent.start):
                yield Handoff(agent.node, _ASKED, agent.start, above, agent.label, target=agent)


def _stated(node: Node) -> Iterator[Handoff]:
    for event in node.facts.stated:
        if event.debug_type == "handoff":
            data = loads_object(event.data)
            to, sender = label(data.get("to_agent")) or "", label(data.get("from_agent"))
            yield Handoff(node, _STATED, event.time or node.start, node.owner, to, None, sender, event)


def _shared(arguments: str | None) -> str | None:
    return None if arguments == "{}" else arguments


class _AgentIndex:
    """The run's agents, by name and by time."""

    def __init__(self, agents: list[Agent]) -> None:
        self._agents = agents
        self._named: defaultdict[str, list[Agent]] = defaultdict(list)
        for agent in agents:
            self._named[fold(agent.label)].append(agent)

    def latest(self, name: str, time: int) -> Agent | None:
        same_name = self._named.get(fold(name), [])
        at = bisect_left(same_name, time + 1, key=_start)
        return same_name[at - 1] if at else None

    def target(self, sign: Handoff) -> Agent | None:
        node, source, name = sign.node, sign.source, fold(sign.target_name)
        if type(node.facts.handoff_evidence) is ReturnsResult:
            return next((agent for agent in self._after(self._agents, sign) if agent.caller is node), None)
        if sign.strength == _ASKED and _ran_as_tool(sign):
            return None
        later = self._after(self._named.get(name, []), sign) if name else []
        if not later:
            # An agent that the source merely calls is no successor.
            others = [
                agent
                for agent in self._after(self._agents, sign)
                if agent.caller in (None, node, source and source.caller)
                and (not source or agent.parent in (None, source, source.parent))
            ]
            later = [agent for agent in others if name and (name in fold(agent.label) or fold(agent.label) in name)]
            if not later and (not name or (sign.strength == _TOOL and not _goes_on(source, node.end))):
                later = others
        if not later:
            return None
        target = _own_successor(later, source)
        if sign.strength == _TOOL and node.outcome == FAILED and target.caller is not node:
            return None
        # A source that takes up the work again afterwards has called the other agent, whatever the tool's name.
        return None if sign.strength < _SPAN and target.parent is source and _goes_on(source, target.end) else target

    def _after(self, agents: list[Agent], sign: Handoff) -> list[Agent]:
        since = sign.time - _CLOCK_SLACK
        if sign.strength >= _SPAN and sign.target_name and sign.source:
            # It is reported once the transfer is under way, so the target may have started already.
            at = bisect_left(agents, since, key=_start)
            if at and agents is not self._agents and sign.source.start < agents[at - 1].start:
                last = agents[at - 1]
                since = last.start if since <= last.end or (sign.stated and at == len(agents)) else since
        at = bisect_left(agents, since, key=_start)
        source = sign.source
        return [a for a in agents[at : at + _NEARBY] if not source or (a.start, a.rank) > (source.start, source.rank)]


def _own_successor(candidates: list[Agent], source: Agent | None) -> Agent:
    """The first, unless chains run side by side: each source then has its own, on its own branch if there is one."""
    first = candidates[0]
    if not source or len(candidates) == 1:
        return first
    if source.handed_to in candidates:
        return source.handed_to
    rivals = [agent for agent in candidates if agent is first or agent.start < first.end]
    free = [agent for agent in rivals if not agent.handed_from] or [first]
    return next((agent for agent in free if agent.node.parent is source.node.parent), free[0])


def _start(agent: Agent) -> int:
    return agent.start


def _goes_on(agent: Agent | None, time: int) -> bool:
    last = agent and agent.last_model_call
    return bool(last and last.start >= time)


def _ran_as_tool(sign: Handoff) -> bool:
    """The span of the tool, or of a handoff that failed, has the last word on what a model asked for."""
    work = sign.source.work if sign.source else []
    at = bisect_left(work, sign.time, key=lambda node: node.start)
    return any(
        (node.kind == TOOL or node.outcome == FAILED) and fold(target) == fold(sign.target_name)
        for node in work[at : at + _NEARBY]
        if (target := node.facts.delegates_to or node.facts.transfer_to) is not None
    )
