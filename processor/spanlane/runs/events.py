"""A run's debug events: those that the sender stated, and those that follow from its spans."""

from bisect import bisect_left
from collections import defaultdict
from typing import Any

import msgspec
from msgspec import Raw

from spanlane.normalize.model import FAILED, FINE, LLM, TOOL, Failure, Stated
from spanlane.normalize.spelling import normal_spelling
from spanlane.normalize.values import clip, fold, label, loads_object
from spanlane.runs.agents.handoffs import Handoff
from spanlane.runs.model import Event, Instant
from spanlane.runs.spanless_tools import calls_without_spans
from spanlane.runs.tool_messages import ToolMessages
from spanlane.runs.tree import Agent, Node, Tree

_encode = msgspec.json.Encoder().encode
_NO_FAILURE = Failure(None, None, None)

_FIELDS = {
    "classification": ("intent", "rationale", "selected_agent"),
    "routing": ("from_agent", "to_agent", "is_parallel"),
    "handoff": ("from_agent", "to_agent", "shared_data_summary"),
    "data_sharing": ("from_agent", "to_agent", "data_key", "data_summary"),
}


def milliseconds(start: int, end: int) -> float:
    return (end - start) // 1000 / 1000


def request_of(agent: Agent) -> str | None:
    if not agent.spanless and agent.node.facts.input:
        return agent.node.facts.input
    for node in agent.work:
        if node.kind == LLM:
            return node.facts.input
    return None


class ToolUse(msgspec.Struct, gc=False):
    node: Node
    """The tool's span or, if it has none, the model call that asked for it."""
    tool: str
    arguments: str | None
    result: str | None
    ok: bool
    failure: Failure | None = None


class Events:
    def __init__(
        self, tree: Tree, agents: list[Agent], handoffs: list[Handoff], origins: list[Node], messages: ToolMessages
    ) -> None:
        self._ordered: list[tuple[int, int, int, int, Event]] = []
        self._ids: set[str] = set()
        self._tool_counts: defaultdict[Agent | None, int] = defaultdict(int)
        self.tools: dict[str, None] = {}
        self.uses: list[ToolUse] = []
        self._add_tools(tree, agents, messages)
        routed = self._add_stated(tree)
        for agent in agents:
            self._add_agent(agent, routed)
        for handoff in handoffs:
            if not handoff.stated:
                self._add_handoff(handoff)
        for node in origins:
            failure = node.failure or _NO_FAILURE
            message = failure.message or (node.facts.output if node.kind == TOOL else None)
            data = {"type": failure.type, "message": message, "stack": failure.stack}
            self._add("error", node.key, node, node.owner, (node.end, 1, -node.depth), failure.inferred, data)
        self.tool_calls = len(self.uses)

    def in_order(self) -> list[Event]:
        return [entry[-1] for entry in sorted(self._ordered)]

    def _add(
        self,
        kind: str,
        key: str,
        node: Node,
        agent: Agent | None,
        when: tuple[int, int, int],
        inferred: bool,
        data: Any,
    ) -> None:
        """`when` is the time and, among events of the same instant, the order in which they make sense."""
        name, span_id = agent.label if agent else None, node.span.span_id
        event_id = f"{kind}:{key}"
        while event_id in self._ids:
            event_id += "+"
        self._ids.add(event_id)
        event = Event(event_id, kind, name, Instant(when[0]), span_id, inferred, Raw(_encode(data)))
        self._ordered.append((*when, len(self._ordered), event))

    def _add_tools(self, tree: Tree, agents: list[Agent], messages: ToolMessages) -> None:
        for node, (asked, given) in messages.items():
            facts = node.facts
            if asked and not facts.tool:
                facts = node.facts = msgspec.structs.replace(facts, tool=asked.name)
            arguments = facts.input
            if asked and asked.content and (not arguments or _is_bare_value_of(arguments, asked.content)):
                arguments = asked.content
            result = facts.output or (given.content if given else None)
            if result is None and node.failure:
                result = node.failure.message and clip(node.failure.message)
            failure = (node.failure or _NO_FAILURE) if node.outcome == FAILED else None
            data = self._tool(node, facts.tool or node.name, arguments, result, failure)
            data["duration_ms"] = milliseconds(node.start, node.end)
            data["called_agent"] = node.called and node.called.label
            self._add("tool_result", node.key, node, node.owner, (node.end, 2, -2 * node.depth), False, data)
        for node, later, call, answer in calls_without_spans(tree, agents):
            data = self._tool(node, call.name or "", call.content, answer.content, answer.error)
            at = bisect_left(agents, node.end, key=lambda agent: agent.start)
            meanwhile = (agent for agent in agents[at : at + 16] if agent.end <= later.start and not agent.caller)
            data["called_agent"] = next((a.label for a in meanwhile if node.owner and a.parent is node.owner), None)
            when = node.end if later.facts.overwritten else later.start
            self._add("tool_result", f"{node.key}:{call.id}", node, node.owner, (when, 2, 0), True, data)

    def _tool(
        self, node: Node, name: str, arguments: str | None, result: str | None, failure: Failure | None
    ) -> dict[str, Any]:
        ok = failure is None
        self.uses.append(ToolUse(node, name, normal_spelling(arguments), result, ok, failure))
        self._tool_counts[node.owner] += 1
        self.tools[name] = None
        args = Raw(arguments) if arguments else None
        return {
            "tool": name,
            "args": args,
            "result_summary": result,
            "duration_ms": None,
            "success": ok,
            "called_agent": None,
        }

    def _add_stated(self, tree: Tree) -> set[str]:
        routed: set[str] = set()
        seen: set[str] = set()
        holders = [(node, node.facts.stated) for node in tree.timeline if node.facts.stated]
        holders += [(Node(note, 0), note.facts.stated) for note in tree.loose_notes if note.facts.stated]
        for node, events in holders:
            for position, event in enumerate(events):
                key = event.id or f"{node.key}:{event.time if node.facts.form else position}"
                if f"{event.debug_type}:{key}" not in seen:
                    seen.add(f"{event.debug_type}:{key}")
                    data = self._add_one_stated(key, node, event)
                    if event.debug_type == "routing":
                        routed.add(fold(str(data["to_agent"])))
        return routed

    def _add_one_stated(self, key: str, node: Node, event: Stated) -> dict[str, Any]:
        data = dict.fromkeys(_FIELDS[event.debug_type]) | loads_object(event.data)
        if "from_agent" in data and data["from_agent"] is None and node.owner:
            data["from_agent"] = node.owner.label
        self._add(
            event.debug_type, key, node, node.owner, (event.time or node.start, 3, 2 * node.depth + 1), False, data
        )
        added = self._ordered[-1][-1]
        added.agent = added.agent or label(data.get("from_agent"))
        return data

    def _add_agent(self, agent: Agent, routed: set[str]) -> None:
        node, parent, others = agent.node, agent.parent, list(agent.parallel_with)
        is_delegate = agent.caller is node
        key = f"{node.key}+" if is_delegate else node.key
        when = agent.start, 3, 2 * node.depth
        if parent and not agent.caller and not agent.handed_from and fold(agent.label) not in routed:
            routing = {"from_agent": parent.label, "to_agent": agent.label, "is_parallel": bool(others)}
            self._add("routing", key, node, parent, when, True, routing)
        start = {"input_summary": request_of(agent), "parent_agent": parent and parent.label, "parallel_with": others}
        self._add("agent_start", key, node, agent, when, agent.inferred, start)
        # An agent known only from its steps is not known to have ended, unless it died.
        if not agent.running and (agent.spans or agent.outcome != FINE):
            end = {
                "duration_ms": milliseconds(agent.start, agent.end),
                "tool_calls_count": self._tool_counts[agent],
                "success": agent.outcome != FAILED,
            }
            when = (
                (agent.end, 2, -2 * node.depth - (1 if is_delegate else 0))
                if agent.end > agent.start
                else (agent.end, 4, 0)
            )
            self._add("agent_end", key, node, agent, when, agent.inferred, end)

    def _add_handoff(self, handoff: Handoff) -> None:
        source, target, node = handoff.source, handoff.target, handoff.node
        sender, receiver = handoff.names
        data = {
            "from_agent": sender,
            "to_agent": receiver,
            "shared_data_summary": handoff.shared and clip(handoff.shared),
        }
        time = node.end if node.kind == LLM else node.start
        when = min(time, target.start) if target else time, 2, -(1 << 30)
        self._add("handoff", node.key, node, source, when, handoff.inferred, data)


def _is_bare_value_of(arguments: str, requested: str) -> bool:
    """Some instrumentations record a lone argument without its name."""
    if not arguments.startswith('{"input":'):
        return False
    return list(loads_object(requested).values()) == [loads_object(arguments)["input"]]
