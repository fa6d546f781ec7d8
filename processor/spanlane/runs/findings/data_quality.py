"""Findings about the data: the signs that a run may have been misread, each with what the user can do about it."""

from itertools import pairwise

from spanlane.normalize.model import AGENT, FINE, HANDOFF, LLM, REDACTED_SCOPE, STEP, TOOL, WORKFLOW
from spanlane.normalize.transfers import delegate, transfer_target
from spanlane.normalize.values import fold
from spanlane.runs import model
from spanlane.runs.answers import is_finishing
from spanlane.runs.events import ToolUse
from spanlane.runs.repairs.layers import MODEL_KINDS
from spanlane.runs.tree import Agent, Node, Tree

_TEACH = "teach spanlane the sender's keys with a mapping file"
_NOUNS = {LLM: "a model call", TOOL: "a tool call", AGENT: "an agent"}
_EXPLAINED_BY = {LLM: MODEL_KINDS, TOOL: (TOOL, HANDOFF), AGENT: (AGENT, WORKFLOW)}
_MAX_NAMES = 3
_SELF_TRACING_SDK = "com.anthropic.sdk"


def check_data_quality(tree: Tree, run: model.Run, agents: list[Agent], uses: list[ToolUse]) -> None:
    """A run has at most one finding of each kind. What is missing from a run in progress may still arrive."""
    if uncertain := [node for node in tree.timeline if node.facts.looks_like or node.facts.guessed]:
        _find_unread(tree, run, uncertain)
        _find_guessed(tree, uncertain)
    if run.status == model.RUNNING or tree.nodes[0].facts.library == REDACTED_SCOPE:
        return
    calls = [node for node in tree.timeline if node.kind == LLM]
    answered = [node for node in calls if node.outcome == FINE and not node.running]
    _find_missing_usage(tree, answered)
    _find_missing_content(tree, answered)
    _find_missing_tools(tree, calls, agents, uses)
    if len(calls) == 1 and not (agents or uses):
        _find_split_loop(tree, calls[0])
    _find_repeated_calls(tree, answered)
    _find_stray_call(tree, answered)
    if run.status == model.OK:
        _find_missing_calls(tree, calls, agents)
    _find_missing_agents(tree, calls, agents)


def _some(nodes: list[Node]) -> str:
    others = len(nodes) - 1
    return nodes[0].name + (f" (and {others:,} more)" if others else "")


def _find_unread(tree: Tree, run: model.Run, uncertain: list[Node]) -> None:
    """A span is explained by a step of the kind that it looks like, above or beneath it."""
    candidates = [node for node in uncertain if node.facts.looks_like and node.kind == STEP]
    if not candidates:
        return
    explained = {
        kind: _related(tree, _EXPLAINED_BY[kind]) for kind in {node.facts.looks_like or LLM for node in candidates}
    }
    unread = [
        node
        for node in candidates
        if node not in explained[node.facts.looks_like or LLM] and not (node.facts.looks_like == AGENT and run.agents)
    ]
    if unread:
        tree.find(
            "unread_spans",
            unread[0].span.span_id,
            f"{_some(unread)} looks like {_NOUNS[unread[0].facts.looks_like or LLM]}, but was not understood and is "
            f"not counted as one. Send the GenAI conventions' attributes, or {_TEACH}.",
        )


def _related(tree: Tree, kinds: tuple[str, ...]) -> set[Node | None]:
    """The steps of these kinds, with their ancestors and descendants."""
    above: set[Node | None] = set()
    beneath: set[Node | None] = set()
    for node in tree.nodes:
        if node.kind in kinds or node.facts.kind in kinds or node.parent in beneath:
            beneath.add(node)
    for node in reversed(tree.nodes):
        if node.kind in kinds or node in above:
            above.add(node.parent)
    return above | beneath


def _find_guessed(tree: Tree, uncertain: list[Node]) -> None:
    if guessed := [node for node in uncertain if node.facts.guessed and node.kind != STEP]:
        tree.find(
            "guessed_spans",
            guessed[0].span.span_id,
            f"{_some(guessed)} follows no convention that spanlane knows, and was read by the names of its "
            f"attributes. Check the agents and the counts. To be sure of them, {_TEACH}.",
        )


def _find_missing_usage(tree: Tree, answered: list[Node]) -> None:
    uncounted = [node for node in answered if not (node.usage and (node.usage.input or node.usage.output))]
    if not uncounted:
        return
    summed: set[Node | None] = set()
    for node in tree.nodes:
        if node.parent in summed or (node.usage and node.kind not in MODEL_KINDS):
            summed.add(node)
    if uncounted := [node for node in uncounted if node not in summed]:
        tree.find(
            "missing_tokens",
            uncounted[0].span.span_id,
            f"{len(uncounted):,} of {len(answered):,} model calls reported no tokens, so the run's tokens and cost "
            "leave them out. If they are streamed, ask the provider for usage (with OpenAI, set "
            f"stream_options.include_usage). If the span has the counts, {_TEACH}.",
        )


def _find_missing_content(tree: Tree, answered: list[Node]) -> None:
    for node in answered:
        if node.facts.input or node.facts.output or any(call.content for call in node.facts.calls):
            return
    if answered:
        tree.find(
            "missing_content",
            answered[0].span.span_id,
            "No prompt or reply was found in the model calls, so tools and handoffs that have no span can't be "
            "seen. To see them, turn on content capture in the instrumentation, and export its logs too.",
        )


def _find_missing_tools(tree: Tree, calls: list[Node], agents: list[Agent], uses: list[ToolUse]) -> None:
    """A request in an agent's last reply may be its structured answer, or be left for a later run to carry out."""
    last = {node.owner: node for node in calls}
    used = {use.tool for use in uses}
    requests = [
        (node, call)
        for node in calls
        if node is not last[node.owner]
        for call in node.facts.calls
        if call.name and call.name not in used
    ]
    if not requests:
        return
    ids = {node.facts.call_id for node in tree.timeline if node.facts.call_id}
    names = used | {node.facts.tool for node in tree.timeline if node.facts.tool}
    seen = {fold(name) for name in names | {agent.label for agent in agents}}
    lost: dict[str, Node] = {}
    for node, call in requests:
        name = call.name or ""
        if name in names or name in lost or call.id in ids or fold(name) in seen:
            continue
        if transfer_target(name, None) is None and delegate(name, None) is None and not is_finishing(name):
            lost[name] = node
    if lost:
        tree.find(
            "missing_tool_calls",
            next(iter(lost.values())).span.span_id,
            f"A model asked for {', '.join(list(lost)[:_MAX_NAMES])}, but the trace has no span or result for that, "
            "so the run's tool calls leave it out. Instrument the tools, or record the prompts with their results.",
        )


def _find_split_loop(tree: Tree, call: Node) -> None:
    """A tool with the name of a class is most likely the schema of a structured answer, and is never run."""
    asked = [each.name for each in call.facts.calls if each.name and not each.name[0].isupper()]
    if asked := [name for name in asked if not is_finishing(name)]:
        sign = f"asked for {asked[0]}"
    elif any(each.name is None for each in call.facts.calls):
        sign = "was given a tool's result"
    else:
        return
    tree.find(
        "split_loop",
        call.span.span_id,
        f"This run's only model call {sign}, so the rest of its loop is probably in other runs. To see it as one "
        "run, start a span around the loop, or instrument the agent framework as well.",
    )


def _find_repeated_calls(tree: Tree, answered: list[Node]) -> None:
    """Two instrumentations recorded calls with the same counts at the same time, and nothing proves them one call."""
    for one, other in pairwise(answered):
        alike = one.usage and other.usage and one.usage.output and one.usage.output == other.usage.output
        if alike and one.facts.library != other.facts.library and other.start < one.end:
            tree.find(
                "repeated_calls",
                other.span.span_id,
                f"{one.facts.library} and {other.facts.library} may have recorded the same model call, which is then "
                "counted twice. Turn one of them off.",
            )
            return


def _find_stray_call(tree: Tree, answered: list[Node]) -> None:
    """Anthropic's SDK traces itself unasked. Where a framework sets no current span, each call is a trace apart."""
    if answered and not (call := answered[0]).span.parent_id and call.facts.library.startswith(_SELF_TRACING_SDK):
        tree.find(
            "repeated_calls",
            call.span.span_id,
            "Anthropic's SDK recorded this call by itself, outside any trace. If a framework such as LangChain "
            "recorded it in another run, totals count it twice. Start a span around the agent, or set "
            "ANTHROPIC_OPEN_TELEMETRY=false.",
        )


def _find_missing_calls(tree: Tree, calls: list[Node], agents: list[Agent]) -> None:
    if agents and not calls:
        advice = f"Instrument the model's client as well, or {_TEACH}."
        tree.find(
            "missing_model_calls",
            agents[0].node.span.span_id,
            f"{agents[0].label} ran, but the trace shows no model call. {advice}",
        )


def _find_missing_agents(tree: Tree, calls: list[Node], agents: list[Agent]) -> None:
    unnamed = next((agent for agent in agents if not (agent.name or agent.caller) and agent.work), None)
    if unnamed:
        tree.find(
            "missing_agents",
            unnamed.node.span.span_id,
            f"An agent has no name in the trace, so it is shown as {unnamed.label}, and may be confused with others. "
            "Name it in the framework, or set gen_ai.agent.name on its span.",
        )
    elif sign := _sign_of_unseen_agent(tree, calls, agents) or _unfollowed_transfer(agents):
        tree.find(
            "missing_agents",
            sign.span.span_id,
            f"{sign.name} looks like an agent's work, but no span around it was understood as an agent. "
            f"Instrument the agent framework as well, or {_TEACH}.",
        )


def _asks_for_transfer(node: Node) -> bool:
    return any(call.name and transfer_target(call.name, None) is not None for call in node.facts.calls)


def _unfollowed_transfer(agents: list[Agent]) -> Node | None:
    """A model call with other instructions, straight after a transfer that no agent took up, is its target's."""
    for agent in agents:
        instructions, transferred = None, False
        for node in agent.work:
            if node.kind != LLM:
                transferred = transferred or (node.kind == TOOL and node.facts.transfer_to is not None)
            elif transferred and instructions and node.facts.system_hash not in (None, instructions):
                return node
            else:
                instructions, transferred = node.facts.system_hash, False
    return None


def _sign_of_unseen_agent(tree: Tree, calls: list[Node], agents: list[Agent]) -> Node | None:
    """A loop that an app writes by hand has no agent, and its tools lie directly under its root."""
    if not calls:
        return None
    for node in tree.timeline:
        if node.owner or node.kind not in (LLM, TOOL):
            continue
        if not agents and (node.facts.agent or node.facts.transfer_to is not None or _asks_for_transfer(node)):
            return node
        if node.kind == TOOL and node.parent and (agents or node.parent.parent):
            return node
    return None
