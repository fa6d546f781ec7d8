"""The way that a run took through its agents and tools. Runs that did the same thing have the same path."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter

from msgspec import Struct

from spanlane.normalize.model import LLM, TOOL
from spanlane.runs.events import ToolUse
from spanlane.runs.tree import Agent, Node, Tree

MAX_PATH = 1000
_CLOCK_SLACK = 2_000_000
"""Some runtimes read a span's start from a clock of whole milliseconds."""

Path = tuple[str, ...]


class _Visit(Struct, gc=False):
    """An agent's turn or a tool call."""

    source: Agent | Node
    path: Path
    """At first this is only the visit's own item. The items of all that it ran are added later."""
    start: int
    end: int
    asked_by: Node | None = None
    """The model call that asked for this tool call together with others."""


def find_path(tree: Tree, agents: list[Agent], uses: list[ToolUse]) -> list[str]:
    if not uses and len(agents) < 2:
        return [f"agent:{agent.label}" for agent in agents]
    inside = _visits(tree, agents, uses)
    visits = list(inside[None])
    for visit in visits:  # The list grows as it is read, so that each visit comes before those inside it.
        visits += inside.get(visit.source, ())
    while visits:
        visit = visits.pop()
        if visit.source in inside:
            visit.path = _joined([visit.path, *_in_order(inside.pop(visit.source))])
    path = _joined(_in_order(inside[None]))
    if len(path) > MAX_PATH:
        tree.find("path_cut", tree.nodes[0].span.span_id, f"The run's path has only its first {MAX_PATH:,} items.")
    return list(path[:MAX_PATH])


def _visits(tree: Tree, agents: list[Agent], uses: list[ToolUse]) -> defaultdict[Agent | Node | None, list[_Visit]]:
    """The visits directly inside each agent and tool, and under None those at the top."""
    inside: defaultdict[Agent | Node | None, list[_Visit]] = defaultdict(list)
    tools = {use.node for use in uses if use.node.kind == TOOL}
    asked_by = _asked_together(tree) if len(tools) > 1 else {}
    tool_above: dict[Node, Node] = {}
    for node in tree.nodes if len(tools) > 1 else ():
        if node.children and (outer := node if node in tools else tool_above.get(node)):
            tool_above |= dict.fromkeys(node.children, outer)
    for use in uses:
        node, item = use.node, (f"tool:{use.tool}",)
        if node in tools:
            holder = outer if (outer := tool_above.get(node)) and outer.owner is node.owner else node.owner
            inside[holder].append(_Visit(node, item, node.start, node.end, asked_by.get(node)))
        else:  # The tool has no span, so this is the model call that asked for it.
            inside[node.owner].append(_Visit(node, item, node.end, node.end, node))
    for agent in agents:
        caller = agent.caller if agent.caller in tools and agent.caller.owner is agent.parent else agent.parent
        inside[caller].append(_Visit(agent, (f"agent:{agent.label}",), agent.start, agent.end))
    return inside


def _asked_together(tree: Tree) -> dict[Node, Node]:
    """Tool calls that one reply asked for are parallel work, even if each ended before the next began."""
    replies: dict[Agent | None, tuple[Node, set[str]]] = {}
    asked_by = {}
    for node in tree.timeline:
        if node.kind == LLM:
            names = [call.name for call in node.facts.calls if call.name]
            replies[node.owner] = node, set(names if len(names) > 1 else ())
        elif node.kind == TOOL and node.owner in replies:
            reply, together = replies[node.owner]
            if node.facts.tool in together:
                asked_by[node] = reply
    return asked_by


def _in_order(visits: list[_Visit]) -> list[Path]:
    """Their paths by time, with those of parallel visits in the order of the alphabet."""
    if len(visits) < 2:
        return [visits[0].path] if visits else []
    visits.sort(key=attrgetter("start", "end", "path"))
    groups, longest = [{visits[0].path}], visits[0]
    for visit in visits[1:]:
        if _is_parallel(longest, visit):
            groups[-1].add(visit.path)
            longest = visit if visit.end >= longest.end else longest
        else:
            groups.append({visit.path})
            longest = visit
    return [path for group, _ in groupby(groups) for path in sorted(group)]


def _is_parallel(earlier: _Visit, later: _Visit) -> bool:
    if type(earlier.source) is not type(later.source):
        return False
    if isinstance(later.source, Agent) and not later.source.parallel_with:
        return False
    if later.asked_by and later.asked_by is earlier.asked_by:
        return True
    return min(earlier.end, later.end) - later.start > min(_CLOCK_SLACK, (later.end - later.start) // 2)


def _joined(paths: Iterable[Path]) -> Path:
    """It keeps one item more than the limit, to show that it was passed."""
    joined: list[str] = []
    for path in paths:
        joined += path[1:] if joined and joined[-1] == path[0] else path
    return tuple(joined[: MAX_PATH + 1])
