"""A run from its spans. The result depends only on the set of spans: not on their order, nor on repeats."""

from collections.abc import Iterable
from operator import attrgetter

from spanlane.normalize.model import EMBEDDING, FAILED, LLM, PAUSED, SKILL_TEST, STEP, TOOL, Span
from spanlane.runs import model
from spanlane.runs.agents.handoffs import find_handoffs
from spanlane.runs.agents.nesting import find_callers, find_parallel
from spanlane.runs.agents.turns import find_agents
from spanlane.runs.answers import finishing_answer
from spanlane.runs.dimensions import add_dimensions
from spanlane.runs.events import Events, milliseconds, request_of
from spanlane.runs.failures import failure_origins
from spanlane.runs.findings.data_quality import check_data_quality
from spanlane.runs.findings.faults import fatal_origin, find_faults
from spanlane.runs.model import AgentRun, Assembled, Instant, Run, Step
from spanlane.runs.outcomes import run_status, settle_agents, settle_steps
from spanlane.runs.path import find_path
from spanlane.runs.prices import Prices, total_source
from spanlane.runs.problems.occurrences import add_problems
from spanlane.runs.prompts import prompt_versions
from spanlane.runs.repairs.clock import correct_clock
from spanlane.runs.repairs.layers import MODEL_KINDS, merge_layers
from spanlane.runs.repairs.past_calls import restore_past_calls
from spanlane.runs.repairs.requested_tools import find_requested_tools
from spanlane.runs.repairs.token_counts import subtract_running_totals
from spanlane.runs.rounds import count_rounds
from spanlane.runs.skill_calls import find_skill_calls
from spanlane.runs.sums import known_sum
from spanlane.runs.tool_messages import find_tool_messages, infer_failures
from spanlane.runs.tree import MAX_SPANS, Agent, Node, Tree

_STATUS = {FAILED: model.ERROR, PAUSED: model.PAUSED}


def assemble(
    run_id: str, tenant: str, records: Iterable[Span], prices: Prices, limit: int = MAX_SPANS, *, last_batch: int = 0
) -> Assembled:
    """`last_batch` is when the last record arrived, in microseconds. Without it, the sender's clock is believed."""
    wrong_clock = None
    if last_batch:
        records, wrong_clock = correct_clock(list(records), last_batch * 1000)
    tree = Tree(records, limit)
    if wrong_clock:
        tree.findings.insert(0, wrong_clock)
    if not tree.nodes:
        nothing = Run(run_id, tenant, None, "", None, None, model.RUNNING, Instant(0), 0, 0, [], [], [], 0, 0)
        return Assembled(nothing, [], [], [], [], tree.record_count)
    settle_steps(tree)
    merge_layers(tree)
    subtract_running_totals(tree)
    restore_past_calls(tree)
    find_requested_tools(tree)
    agents = find_agents(tree)
    if len(agents) > 1:
        find_callers(tree, agents)
    handoffs = find_handoffs(tree, agents)
    if len(agents) > 1:
        find_parallel(agents)
    for index, agent in enumerate(agents):
        agent.index = index
        if agent.caller and agent.caller.kind == TOOL:
            agent.caller.called = agent.caller.called or agent
    status = run_status(tree, agents, settle_agents(tree, agents))
    messages = find_tool_messages(tree)
    infer_failures(messages)
    origins = failure_origins(tree, agents)
    events = Events(tree, agents, handoffs, origins, messages)
    steps = [_step(node, prices) for node in tree.timeline]
    run = _run(run_id, tenant, tree, agents, status, events)
    run.prompts = prompt_versions(tree)
    _add_totals(run, [step for step, node in zip(steps, tree.timeline, strict=True) if node.usage])
    if status == model.ERROR and origins:
        run.error = fatal_origin(origins).error or "failed"
    find_faults(tree, run, events.uses, handoffs, origins)
    check_data_quality(tree, run, agents, events.uses)
    if rerun := next((node.facts.rerun for node in tree.nodes if node.facts.rerun), None):
        run.rerun_of, run.rerun_id = rerun.of, rerun.id
    add_problems(tree, run, (rerun and rerun.app) or run.app, events.uses, origins)
    add_dimensions(tree, run)
    run.path = find_path(tree, agents, events.uses)
    sources = [node.span for node in tree.timeline]
    assembled = Assembled(run, steps, _agent_runs(agents), events.in_order(), sources, tree.record_count)
    if any(map(attrgetter("skill"), steps)):
        assembled.skill_calls = find_skill_calls(tree, steps)
    run.has_ai_step = _has_ai_step(assembled)
    _break_reference_cycles(tree, agents)
    return assembled


def _add_totals(run: Run, paid: list[Step]) -> None:
    run.input_tokens = known_sum([step.input_tokens for step in paid])
    run.output_tokens = known_sum([step.output_tokens for step in paid])
    run.cached_input_tokens = known_sum([step.cached_input_tokens for step in paid])
    run.cost_usd = known_sum([step.cost_usd for step in paid])
    run.cost_source = total_source([step.cost_source for step in paid])
    run.unpriced_calls = sum([step.unpriced_calls for step in paid if step.cost_usd is None])


def _has_ai_step(assembled: Assembled) -> bool:
    """Any trace may have plain steps and errors. Every other kind of step or event comes from an AI convention."""
    return (
        assembled.run.llm_calls > 0
        or any(step.kind != STEP for step in assembled.steps)
        or any(event.debug_type != "error" for event in assembled.events)
        or bool(assembled.skill_calls)
        or any(finding.kind == "unread_spans" for finding in assembled.run.findings)
        or assembled.run.input_tokens is not None
        or assembled.run.output_tokens is not None
    )


def _break_reference_cycles(tree: Tree, agents: list[Agent]) -> None:
    """Nodes without cycles are freed at once. The garbage collector would reach a big run's only much later."""
    for node in tree.nodes:
        node.parent = node.owner = node.called = None
    for agent in agents:
        agent.handed_to = None


def _step(node: Node, prices: Prices) -> Step:
    facts, usage, owner, span = node.facts, node.usage, node.owner, node.span
    step = Step(
        span.span_id,
        span.parent_id or None,
        node.kind,
        facts.title or span.name,
        owner.label if owner else None,
        owner.index if owner else None,
        facts.model if usage or node.kind in MODEL_KINDS else None,
        facts.tool if node.kind == TOOL else None,
        node.called.label if node.called else None,
        model.RUNNING if facts.form else _STATUS.get(node.outcome, model.OK),
        Instant(node.start),
        milliseconds(node.start, node.end),
    )
    if usage:
        step.input_tokens, step.output_tokens, step.cached_input_tokens = usage.input, usage.output, usage.cache_read
        step.cost_usd, step.cost_source = prices.cost(facts, usage, node.start)
        # The stand-in refuses embeddings, so any that a rerun made were paid for.
        if facts.rerun and not facts.rerun.live and node.kind != EMBEDDING:
            step.cost_usd, step.cost_source = 0.0, model.REPLAYED
    if facts.handler and facts.handler.skipped:
        step.status = model.SKIPPED
    if node.failure:
        step.error, step.error_inferred = node.error, node.failure.inferred
    if facts.skill:
        stated = facts.skill_outcome not in (None, model.OK) and step.status != model.PAUSED
        step.skill, step.skill_outcome = facts.skill, facts.skill_outcome if stated else step.status
    return step


def _agent_runs(agents: list[Agent]) -> list[AgentRun]:
    depths: dict[Agent | None, int] = {None: -1}
    for agent in agents:
        chain = []
        above: Agent | None = agent
        while above and above not in depths:
            chain.append(above)
            above = above.parent
        for each in reversed(chain):
            depths[each] = depths[each.parent] + 1
    return [
        AgentRun(
            agent.index,
            agent.label,
            agent.node.span.span_id,
            agent.parent.index if agent.parent else None,
            agent.parent.label if agent.parent else None,
            depths[agent],
            agent.caller.span.span_id if agent.caller else None,
            _STATUS.get(agent.outcome) or (model.RUNNING if agent.running or not agent.spans else model.OK),
            Instant(agent.start),
            milliseconds(agent.start, agent.end),
            list(agent.parallel_with),
        )
        for agent in agents
    ]


def _nearest_root(tree: Tree, field: str) -> str | None:
    best, depth = None, len(tree.nodes) + 1
    for node in tree.timeline:
        if node.depth < depth and (value := getattr(node.facts, field)):
            best, depth = value, node.depth
            if not depth:
                break
    return best


def _run(run_id: str, tenant: str, tree: Tree, agents: list[Agent], status: str, events: Events) -> Run:
    top, start = tree.nodes[0], tree.timeline[0].start
    calls = [node for node in tree.timeline if node.kind in MODEL_KINDS]
    is_test = SKILL_TEST in [node.facts.environment for node in tree.nodes]
    run = Run(
        run_id,
        tenant or top.facts.service,
        SKILL_TEST if is_test else top.facts.environment or None,
        top.name,
        _nearest_root(tree, "session"),
        _nearest_root(tree, "user"),
        status,
        Instant(start),
        milliseconds(start, max([node.end for node in tree.nodes])),
        len(tree.nodes),
        list(dict.fromkeys([agent.label for agent in agents])),
        list(dict.fromkeys([node.facts.model for node in calls if node.facts.model])),
        list(events.tools),
        len(calls),
        events.tool_calls,
        findings=tree.findings,
    )
    if handlers := [node.facts.handler for node in tree.timeline if node.facts.handler]:
        run.hooks = count_rounds(handlers)
    run.input_summary = top.facts.input or (request_of(agents[0]) if agents else None)
    run.input_summary = run.input_summary or next((node.facts.input for node in calls if node.facts.input), None)
    if status == model.OK:
        outermost = [agent for agent in agents if not agent.parent]
        last = max(outermost, key=lambda agent: (agent.end, agent.start)) if outermost else None
        # An agent that only runs others, as in a sequence, answers with their last words.
        inside = (node for node in reversed(calls) if not last or (node.kind == LLM and last.may_contain(node.owner)))
        call = (last and last.last_model_call) or next(inside, None)
        speakers = (top, last.node if last and not last.spanless else None, call)
        run.output_summary = next((node.facts.output for node in speakers if node and node.facts.output), None)
        run.output_summary = run.output_summary or finishing_answer(last.work[-1] if last and last.work else call)
    return run
