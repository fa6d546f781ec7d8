"""Where a run's time and money went, and the steps that its length depended on."""

import heapq
from collections import defaultdict
from collections.abc import Callable

from msgspec import Struct

from spanlane.analysis.call_tree import CallTree
from spanlane.analysis.timing import Timing, covered_ms
from spanlane.analysis.tool_calls import is_tool_call, spanless_calls
from spanlane.normalize.model import AGENT, HANDOFF, TOOL
from spanlane.runs.model import ERROR, Assembled
from spanlane.runs.repairs.layers import MODEL_KINDS
from spanlane.runs.sums import known_sum

MAX_ROWS = 200


class Share(Struct):
    name: str | None
    calls: int
    errors: int
    time_ms: float | None
    """Null, like `critical_ms`, for a tool none of whose calls has a span."""
    critical_ms: float | None
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    unpriced_calls: int
    slowest_span_id: str


class Stretch(Struct):
    span_id: str
    kind: str
    name: str
    agent: str | None
    start_ms: float
    critical_ms: float


class Breakdown(Struct):
    duration_ms: float
    agents: list[Share]
    models: list[Share]
    tools: list[Share]
    critical_path: list[Stretch]
    """These are the path's longest steps, in the order in which they first held the run up."""
    critical_steps: int


def breakdown(run: Assembled) -> Breakdown:
    calls = CallTree.of(run)
    timing = Timing(calls, run.agent_runs)
    steps, critical = calls.steps, timing.critical_path()
    held = [0.0] * len(steps)
    for place, (_, ms) in critical.items():
        held[place] = ms
    held_below = _with_descendants(timing, held, lambda _: True)
    # Some frameworks keep a model call's span open while its tools run. That time is not the model's.
    held_by_model = _with_descendants(timing, held, lambda n: steps[n].kind not in (AGENT, HANDOFF, TOOL, *MODEL_KINDS))
    by_agent: defaultdict[str | None, list[int]] = defaultdict(list)
    by_model: defaultdict[str | None, list[int]] = defaultdict(list)
    by_tool: defaultdict[str | None, list[int]] = defaultdict(list)
    for place, step in enumerate(steps):
        by_agent[step.agent].append(place)
        if step.kind == TOOL:
            by_tool[step.tool or step.name].append(place)
        if step.kind in MODEL_KINDS or step.input_tokens is not None or step.output_tokens is not None:
            by_model[step.model].append(place)

    def share(name: str | None, places: list[int], time: Callable[[int], float], path: list[float]) -> Share:
        own = [steps[place] for place in places]
        return Share(
            name,
            len(own),
            [step.status for step in own].count(ERROR),
            round(sum(map(time, places)), 3),
            round(sum(map(path.__getitem__, places)), 3),
            known_sum([step.input_tokens for step in own]),
            known_sum([step.output_tokens for step in own]),
            known_sum([step.cost_usd for step in own]),
            sum(step.unpriced_calls for step in own),
            steps[max(places, key=time)].span_id,
        )

    def whole(place: int) -> float:
        return steps[place].duration_ms

    def own_ms(place: int) -> float:
        if place not in timing.children:
            return whole(place)
        return sum(end - start for start, end in timing.own_intervals(place))

    agents = [share(name, places, own_ms, held) for name, places in by_agent.items()]
    turns = defaultdict(list)
    for turn in run.agent_runs:
        turns[turn.agent].append(turn.status)
    for row in agents:
        row.time_ms = round(covered_ms(part for n in by_agent[row.name] for part in timing.own_intervals(n)), 3)
        if row.name is not None:
            row.calls, row.errors = len(turns[row.name]), turns[row.name].count(ERROR)
    models = [share(name, places, whole, held_by_model) for name, places in by_model.items()]
    tools = [share(name, places, whole, held_below) for name, places in by_tool.items()]
    for row in tools:
        spent = calls.sum(by_tool[row.name])
        row.input_tokens, row.output_tokens, row.cost_usd = spent.input_tokens, spent.output_tokens, spent.cost_usd
        row.unpriced_calls = spent.unpriced_calls
        row.calls = sum(is_tool_call(steps[place]) for place in by_tool[row.name])
    _add_spanless(tools, run)
    longest = sorted(heapq.nlargest(MAX_ROWS, critical, key=held.__getitem__), key=critical.__getitem__)
    path = [
        Stretch(step.span_id, step.kind, step.name, step.agent, round(critical[n][0], 3), round(held[n], 3))
        for n in longest
        for step in [steps[n]]
    ]
    return Breakdown(run.run.duration_ms, _ranked(agents), _ranked(models), _ranked(tools), path, len(critical))


def _ranked(shares: list[Share]) -> list[Share]:
    return heapq.nlargest(MAX_ROWS, shares, key=lambda share: share.time_ms or 0)


def _with_descendants(timing: Timing, values: list[float], included: Callable[[int], bool]) -> list[float]:
    sums = list(values)
    for place in reversed(timing.branches[1:]):
        sums[place] += sum(sums[child] for child in timing.children[place] if included(child))
    return sums


def _add_spanless(tools: list[Share], run: Assembled) -> None:
    """Their time is unknown, and their step is the model call that asked for them."""
    rows = {row.name: row for row in tools}
    for place, asked in spanless_calls(run).items():
        for call in asked:
            if call.tool not in rows:
                rows[call.tool] = Share(call.tool, 0, 0, None, None, None, None, None, 0, run.steps[place].span_id)
                tools.append(rows[call.tool])
            rows[call.tool].calls += 1
            if not call.success:
                rows[call.tool].errors += 1
