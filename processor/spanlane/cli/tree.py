"""A run as a tree. Parent links come from the sender, so nothing here recurses or trusts them to end."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from rich.text import Text

from spanlane.cli import units
from spanlane.cli.table import Column, fits, table_lines
from spanlane.cli.terminal import line, out, print_lines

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
_WORK = ("llm", "tool", "embedding", "retrieval")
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
    return _roots(_span_nodes(spans, raw=True))


def by_agent(agents: list[Json], spans: list[Json], events: list[Json]) -> list[Node]:
    """Each agent's work and decisions under it, and each nested agent under the tool that ran it."""
    errors = {event["span_id"]: event for event in events if event["debug_type"] == "error"}
    agent_nodes = {agent["index"]: _agent_node(agent) for agent in agents}
    agent_spans = {agent["span_id"] for agent in agents}

    # Walking the sender's tree finds the tool, if any, inside which an agent's step ran.
    sent = dict(zip(_span_nodes(spans, raw=False), spans, strict=True))
    enclosing: dict[Node | None, tuple[Node, int | None]] = {}
    shown: list[Node] = []
    homes: dict[str, Node] = {}  # By span id: the node that stands for the span, or else its agent's.
    for node, _ in _walk(_roots(list(sent))):
        span = sent[node]
        owner = agent_nodes.get(span["agent_run"])
        if node.parent in enclosing and enclosing[node.parent][1] == span["agent_run"]:
            enclosing[node] = enclosing[node.parent]
            owner = enclosing[node][0]
        if span["kind"] in _WORK or (span["span_id"] in errors and span["span_id"] not in agent_spans):
            owner = Node(node.label, node.start_ms, node.duration_ms, node.span_id, node.style, owner)
            shown.append(owner)
            enclosing[node] = (owner, span["agent_run"])
        if owner:
            homes.setdefault(span["span_id"], owner)

    for agent in agents:
        agent_nodes[agent["index"]].parent = homes.get(agent["called_by"]) or agent_nodes.get(agent["parent"])
    for event in events:
        if label := _event_label(event):
            shown.append(Node(label, _ms(event["time"]), parent=homes.get(event["span_id"])))
    return _roots([*shown, *agent_nodes.values()])  # On a tie, a decision comes before the agent that it starts.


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
    for row in rows.values():
        row.truncate(out.width, overflow="ellipsis")
    print_lines(rows.values())


def _span_nodes(spans: list[Json], raw: bool) -> list[Node]:
    nodes = [_span_node(span, raw) for span in spans]
    by_id = {node.span_id: node for node in reversed(nodes)}  # Of spans that share an id, the first gets the children.
    for node, span in zip(nodes, spans, strict=True):
        node.parent = by_id.get(span["parent_span_id"])
    return nodes


def _span_node(span: Json, raw: bool) -> Node:
    kind = span["kind"]
    name = None if raw else {"llm": span["model"], "embedding": span["model"], "tool": span["tool"]}.get(kind)
    usage = [
        units.tokens(span["input_tokens"], span["output_tokens"], span["cached_input_tokens"]),
        units.cost(span["cost_usd"]),
    ]
    details = [Text(text, "dim") for text in usage if text != units.UNKNOWN]
    if span.get("error_inferred"):
        details.append(Text("(inferred)", "dim"))
    if raw and span["error"]:
        details.append(line(span["error"], "red", _LABEL_WIDTH))
    return _node(kind, name or span["name"], span, details)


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


def _event_label(event: Json) -> Text | None:
    data = event["data"]
    match event["debug_type"]:
        case "error":
            return line(f"✗ {': '.join(filter(None, [data['type'], data['message']])) or 'failed'}", "red", 300)
        case "handoff":
            title, detail = f"→ handoff to {data.get('to_agent')}", data.get("shared_data_summary")
        case _ if event["inferred"]:
            return None  # The tree's own shape already says it.
        case "classification":
            title, detail = f"? classified as {data.get('intent')}", data.get("rationale")
        case "routing":
            title, detail = f"» routed to {data.get('to_agent')}", "in parallel" if data.get("is_parallel") else None
        case "data_sharing":
            title, detail = f"+ shared {data.get('data_key')} with {data.get('to_agent')}", data.get("data_summary")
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

    def bar(node: Node) -> Text:
        left = min(round((node.start_ms - first) / cell_ms), _BAR_WIDTH - 1)
        right = round((node.start_ms + node.duration_ms - first) / cell_ms)
        return Text(" " * left + "━" * max(right - left, 1), node.style)

    return [bar(node) for node in nodes]
