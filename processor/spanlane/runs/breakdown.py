"""Where a run's time and money went, and the steps that its length depended on."""

import heapq
from collections import defaultdict
from collections.abc import Callable

from msgspec import Struct

from spanlane.normalize.model import TOOL
from spanlane.runs.calls import TOP, Calls, known_sum
from spanlane.runs.layers import MODEL_KINDS
from spanlane.runs.model import ERROR, Assembled

MAX_ROWS = 200
_CLOCK_ERROR_MS = 1


class Share(Struct):
    name: str | None
    calls: int
    errors: int
    time_ms: float
    critical_ms: float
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
    """Its longest steps, in the order in which they first held the run up."""
    critical_steps: int


def breakdown(run: Assembled) -> Breakdown:
    calls = Calls.of(run)
    steps, critical = calls.steps, _critical_path(calls)
    held = [0.0] * len(steps)
    for place, (_, ms) in critical.items():
        held[place] = ms
    held_below = _with_descendants(calls, held)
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

    agents = [share(name, places, lambda n: _own_ms(calls, n), held) for name, places in by_agent.items()]
    turns = defaultdict(list)
    for turn in run.agent_runs:
        turns[turn.agent].append(turn.status)
    for row in agents:
        if row.name is not None:
            row.calls, row.errors = len(turns[row.name]), turns[row.name].count(ERROR)
    models = [share(name, places, whole, held_below) for name, places in by_model.items()]
    tools = [share(name, places, whole, held_below) for name, places in by_tool.items()]
    for row in tools:
        spent = calls.sum(by_tool[row.name])
        row.input_tokens, row.output_tokens, row.cost_usd = spent.input_tokens, spent.output_tokens, spent.cost_usd
        row.unpriced_calls = spent.unpriced_calls
    longest = sorted(heapq.nlargest(MAX_ROWS, critical, key=held.__getitem__), key=critical.__getitem__)
    path = [
        Stretch(step.span_id, step.kind, step.name, step.agent, round(critical[n][0], 3), round(held[n], 3))
        for n in longest
        for step in [steps[n]]
    ]
    return Breakdown(run.run.duration_ms, _ranked(agents), _ranked(models), _ranked(tools), path, len(critical))


def _ranked(shares: list[Share]) -> list[Share]:
    return heapq.nlargest(MAX_ROWS, shares, key=lambda share: share.time_ms)


def _with_descendants(calls: Calls, values: list[float]) -> list[float]:
    sums = list(values)
    for place in reversed(calls.branches[1:]):
        sums[place] += sum(map(sums.__getitem__, calls.children[place]))
    return sums


def _own_ms(calls: Calls, place: int) -> float:
    """The part of a step in which none of its children ran."""
    reached = calls.starts[place]
    end, own = reached + calls.steps[place].duration_ms, 0.0
    for child in calls.children.get(place, ()):
        own += max(min(calls.starts[child], end) - reached, 0)
        reached = max(reached, calls.ends[child])
    return own + max(end - reached, 0)


def _critical_path(calls: Calls) -> dict[int, tuple[float, float]]:
    """Walk back from the end, each time into the child that finished last. Gives each step's first moment and time."""
    starts, ends = calls.starts, calls.ends
    path: dict[int, tuple[float, float]] = {}

    def credit(place: int, since: float, until: float) -> None:
        if place != TOP and until - since > 1e-4:
            path[place] = since, until - since + path.get(place, (0, 0))[1]

    work = [(TOP, 0.0, max(ends, default=0))]
    while work:
        place, since, until = work.pop()
        for child in sorted(calls.children.get(place, ()), key=ends.__getitem__, reverse=True):
            start, end = max(starts[child], since), min(ends[child], until)
            # One that was still running when the next began was not waited for.
            if end > start and ends[child] - until <= min(_CLOCK_ERROR_MS, (end - start) / 10):
                credit(place, end, until)
                work.append((child, start, end))
                until = start
        credit(place, since, until)
    return path
