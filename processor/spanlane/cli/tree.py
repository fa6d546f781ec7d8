"""A run as a tree. Parent links come from the sender, so nothing here recurses or trusts them to end."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from types import SimpleNamespace
from typing import Any

from rich.text import Text

from spanlane.cli import units
from spanlane.cli.table import Column, fits, table_lines
from spanlane.cli.terminal import crop, line, out, print_lines

Json = dict[str, Any]

_KINDS = {
    "agent": ("●", "bold blue"),
    "llm": ("◆", "magenta"),
    "tool": ("▸", "yellow"),
    "handoff": ("→", "bold cyan"),
    "embedding": ("◇", "magenta"),
    "retrieval": ("▹", "yellow"),
    "workflow": ("○", "blue"),
    "step": ("·", "dim"),
}
_MAX_INDENT = 12
_LABEL_WIDTH = 120
_BAR_WIDTH = 16


@dataclass(eq=False)
class Node:
    label: Text
    start_ms: float
    duration_ms: float = 0
    span_id: str = ""  # Empty for an event.
    style: str = ""
    parent: "Node | None" = None
    children: list["Node"] = field(default_factory=list)


def by_parent(spans: list[Json]) -> list[Node]:
    """Every span, under the parent that it names."""
    return _roots(_span_nodes(spans))


def by_agent(agents: list[Json], spans: list[Json], events: list[Json]) -> list[Node]:
    """Each agent's work and decisions under it, and each nested agent under the tool that ran it."""
    from spanlane.analysis.call_tree import TOP
    from spanlane.analysis.work import arrange, title

    origins = {event["span_id"] for event in events if event["debug_type"] == "error"}
    origins -= {agent["span_id"] for agent in agents}
    steps, turns = ([SimpleNamespace(**each) for each in some] for some in (spans, agents))
    places: dict[Node | None, int] = {node: place for place, node in enumerate(_span_nodes(spans))}
    walk = [(places[node], places.get(node.parent, TOP)) for node, _ in _walk(_roots(list(filter(None, places))))]
    parents, homes = arrange(steps, walk, turns, {n for n, step in enumerate(steps) if step.span_id in origins})

    work = {n: _span_node(spans[n], title(steps[n])) for n in parents if n < len(spans)}
    agent_nodes = {n: _agent_node(agent) for n, agent in enumerate(agents, len(spans))}
    nodes = work | agent_nodes
    for n, node in nodes.items():
        node.parent = nodes.get(parents[n])
    owners = {span["span_id"]: span["agent"] for span in spans}
    decisions = [
        Node(label, _ms(event["time"]), parent=nodes.get(homes.get(event["span_id"], TOP)))
        for event in events
        if (label := _event_label(event, owners.get(event["span_id"])))
    ]
    # On a tie, a decision comes before the agent that it starts.
    return _roots([*work.values(), *decisions, *agent_nodes.values()])


def print_tree(roots: list[Node]) -> None:
    labels = {node: Text.assemble((guides, "dim"), node.label) for node, guides in _walk(roots)}
    steps = [node for node in labels if node.span_id]
    size = units.id_length(node.span_id for node in steps)
    names = Column("", [labels[node] for node in steps], crop_to=48)
    times = Column("", [Text(units.duration(node.duration_ms)) for node in steps], right=True)
    ids = Column("", [line(node.span_id[:size], "dim") for node in steps])
    columns = [names, times, Column("", _bars(steps)), ids]
    if not fits(columns):
        names.crop_to = 20
        columns = [names, times, ids]
    # An event has nothing on its right, so it gets the whole line.
    rows = labels | dict(zip(steps, table_lines(columns), strict=True))
    width = out.width
    for row in rows.values():
        crop(row, width)
    print_lines(rows.values())


def _span_nodes(spans: list[Json]) -> list[Node]:
    nodes = [_span_node(span) for span in spans]
    by_id = {node.span_id: node for node in reversed(nodes)}  # Of spans that share an id, the first gets the children.
    for node, span in zip(nodes, spans, strict=True):
        node.parent = by_id.get(span["parent_span_id"])
    return nodes


def _span_node(span: Json, title: str | None = None) -> Node:
    """Without a title, the span is shown as it was sent."""
    usage = [
        units.tokens(span["input_tokens"], span["output_tokens"], span["cached_input_tokens"]),
        units.cost(span["cost_usd"]),
    ]
    details = [Text(text, "dim") for text in usage if text != units.UNKNOWN]
    if span.get("error_inferred"):
        details.append(Text("(inferred)", "dim"))
    if title is None and span["error"]:
        details.append(line(span["error"], "red", _LABEL_WIDTH))
    return _node(span["kind"], title or span["name"], span, details)


def _agent_node(agent: Json) -> Node:
    beside = ", ".join(agent["parallel_with"])
    return _node("agent", agent["agent"], agent, [line(f"∥ {beside}", "cyan", _LABEL_WIDTH)] if beside else [])


def _node(kind: str, name: str | None, step: Json, details: list[Text]) -> Node:
    mark, style = _KINDS.get(kind, _KINDS["step"])
    parts = [line(f"{mark} {name or '(unnamed)'}", style, _LABEL_WIDTH)]
    if step["status"] != "ok":
        parts.append(units.status(step["status"]))
    bar_style = "red" if step["status"] == "error" else style
    return Node(
        Text("  ").join(parts + details), _ms(step["started_at"]), step["duration_ms"], step["span_id"], bar_style
    )


def _event_label(event: Json, owner: str | None) -> Text | None:
    """The line stands under `owner`, so it names its source only if that is another agent."""
    data = event["data"]
    source = "" if data.get("from_agent") in (None, owner) else f" from {data['from_agent']}"
    match event["debug_type"]:
        case "error":
            return line(f"✗ {': '.join(filter(None, [data['type'], data['message']])) or 'failed'}", "red", 300)
        case "handoff":
            title, detail = f"→ handoff{source} to {data.get('to_agent')}", data.get("shared_data_summary")
        case _ if event["inferred"]:
            return None  # The tree's own shape already says it.
        case "classification":
            title, detail = f"? classified as {data.get('intent')}", data.get("rationale")
        case "routing":
            title = f"» routed{source} to {data.get('to_agent')}"
            detail = "in parallel" if data.get("is_parallel") else None
        case "data_sharing":
            title = f"+ shared {data.get('data_key')}{source} with {data.get('to_agent')}"
            detail = data.get("data_summary")
        case _:
            return None
    return Text.assemble(line(title, "cyan", _LABEL_WIDTH), "  ", line(detail or "", "dim", _LABEL_WIDTH))


def _ms(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp() * 1000


def _roots(nodes: list[Node]) -> list[Node]:
    """Hangs the nodes on their parents in time order, cutting each cycle at one link."""
    nodes = sorted(nodes, key=lambda node: node.start_ms)
    climbed_from: dict[Node, Node] = {}
    for start in nodes:
        node: Node | None = start
        while node and node not in climbed_from:
            climbed_from[node] = start
            node = node.parent
        if node and climbed_from[node] is start:
            node.parent = None
    for child in nodes:
        if child.parent:
            child.parent.children.append(child)
    return [node for node in nodes if not node.parent]


def _walk(roots: list[Node]) -> Iterator[tuple[Node, str]]:
    """Each node with the guides that go before it. Past a depth, a number stands in for more indentation."""
    stack = [(root, 0, "", "") for root in reversed(roots)]
    while stack:
        node, depth, guides, below = stack.pop()
        yield node, guides
        for child in reversed(node.children):
            last = child is node.children[-1]
            if depth < _MAX_INDENT:
                stack.append((child, depth + 1, below + ("└─ " if last else "├─ "), below + ("   " if last else "│  ")))
            else:
                stack.append((child, depth + 1, f"{below}[{depth + 1}] ", below))


def _bars(nodes: list[Node]) -> list[Text]:
    """When each step ran, on one scale."""
    first = min((node.start_ms for node in nodes), default=0)
    last = max((node.start_ms + node.duration_ms for node in nodes), default=0)
    cell_ms = max(last - first, 0.001) / _BAR_WIDTH

    @cache
    def drawn(left: int, right: int, style: str) -> Text:
        return Text(" " * left + "━" * max(right - left, 1), style)

    def bar(node: Node) -> Text:
        left = min(round((node.start_ms - first) / cell_ms), _BAR_WIDTH - 1)
        right = round((node.start_ms + node.duration_ms - first) / cell_ms)
        return drawn(left, right, node.style)

    return [bar(node) for node in nodes]
