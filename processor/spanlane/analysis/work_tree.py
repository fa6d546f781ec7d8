"""A run's call tree without its wrappers: the agents' turns, and the calls that they made."""

from collections.abc import Sequence

from msgspec.structs import replace

from spanlane.analysis.call_tree import TOP, CallTree
from spanlane.analysis.work import WORK, arrange, title
from spanlane.common.finding_kinds import ABOUT_THE_AGENT
from spanlane.normalize.model import AGENT, HANDOFF, LLM, TOOL
from spanlane.runs.model import ERROR, PAUSED, AgentRun, Assembled, Event, Step

HIDDEN = -2
"""The parent of the steps that are left out."""
_TURN = "t"
_GIST_CHARS = 120
_MOST_STEPS_WITH_GISTS = 5000
"""A stored run is assembled again for its content, which a long run's tree should not wait for."""


class WorkTree(CallTree):
    """Steps keep their places. Each turn follows as a step of its own, since a turn need not have a span to itself."""

    def __init__(self, run: Assembled) -> None:
        self._run, self._calls = run, CallTree.of(run)
        calls = self._calls
        self.places, self.namesakes, self.orphans = calls.places, calls.namesakes, set(calls.orphans)
        walk = ((place, parent) for parent in calls.branches for place in calls.children[parent])
        shown = arrange(run.steps, walk, run.agent_runs, _notable(run)).parents
        self.steps = list(run.steps)
        self._turn_places: dict[int, int] = {}
        self._stand_ins: dict[int, int] = {}
        for node, turn in enumerate(run.agent_runs, len(run.steps)):
            place = self._turn_places[node] = self._span_of(turn)
            stands_in = place not in shown and self._stand_ins.setdefault(place, node) == node
            self.steps.append(_as_step(turn, run.steps[place], stands_in))
        self.parents = [shown.get(node, HIDDEN) for node in range(len(self.steps))]
        self._root = TOP
        self._time(run)
        # A turn comes before a call that starts with it.
        self._link(sorted(shown, key=lambda node: (self.starts[node], node < len(run.steps), node)))

    @staticmethod
    def of(run: Assembled) -> CallTree:
        """A run with no agent or call has only its call tree."""
        if not run.agent_runs and not any(step.kind in WORK for step in run.steps):
            return CallTree.of(run)
        if "work" not in run.memo:
            run.memo["work"] = WorkTree(run)
        work: WorkTree = run.memo["work"]
        return work

    def place(self, span_id: str, nth: int = 0) -> int | None:
        place = super().place(span_id, nth)
        return place if place is None or self.parents[place] != HIDDEN else self._stand_ins.get(place)

    def nth(self, place: int) -> int:
        return self._calls.nth(self._turn_places.get(place, place))

    def key(self, place: int) -> str:
        return f"{_TURN}{place - len(self._run.steps)}" if place in self._turn_places else super().key(place)

    def named(self, key: str) -> int | None:
        if not key.startswith(_TURN):
            return super().named(key)
        node = len(self._run.steps) + int(key.removeprefix(_TURN))
        return node if node in self._turn_places else None

    def title(self, place: int) -> str:
        return title(self.steps[place])

    def gist(self, place: int) -> str | None:
        step = self.steps[place]
        if step.status == ERROR and step.kind != AGENT:
            return step.error and step.error[:_GIST_CHARS]
        if step.kind not in (LLM, TOOL) or len(self._run.steps) > _MOST_STEPS_WITH_GISTS:
            return None
        facts = self._run.sources[place].facts
        if step.kind == TOOL:
            words = facts.input
        elif asked := dict.fromkeys(call.name for call in facts.calls if call.name):
            words = f"asks for {', '.join(asked)}"
        else:
            words = facts.output
        return words and words[:_GIST_CHARS]

    def _span_of(self, turn: AgentRun) -> int:
        sharing = self.namesakes.get(turn.span_id, ())[:100]
        own = (place for place in sharing if self.steps[place].agent_run == turn.index)
        return next(own, self.places[turn.span_id])


def step_that_matters(run: Assembled) -> int | None:
    """Where the run failed, what it waits for, what was found wrong, or else the model call that ended last."""
    calls, steps = CallTree.of(run), run.steps
    found = sorted(run.run.findings, key=lambda finding: finding.kind != "failure_origin")
    wrong = (each.span_id for each in found if each.kind == "failure_origin" or each.kind in ABOUT_THE_AGENT)
    waiting = [place for place, step in enumerate(steps) if step.status == PAUSED] if run.run.status == PAUSED else []
    if waiting:
        return waiting[-1]
    if (place := calls.place(next(wrong, ""))) is not None:
        return place
    work = WorkTree.of(run)
    replies = (place for place, step in enumerate(steps) if step.kind == LLM)
    first = (calls.place(work.steps[node].span_id, work.nth(node)) for node in work.children[TOP])
    return max(replies, key=calls.ends.__getitem__, default=next(first, None))


def _notable(run: Assembled) -> set[int]:
    """These are the other steps that hand over, wait for a human, use tokens or money, or are where an error began."""
    turns = {turn.span_id for turn in run.agent_runs}
    others = {n: step for n, step in enumerate(run.steps) if step.kind not in WORK and step.span_id not in turns}
    # A stored run's events take another query, which most runs don't need.
    failed = any(step.status == ERROR for step in others.values())
    events: Sequence[Event] = run.events if failed else ()
    origins = {event.span_id for event in events if event.debug_type == "error"}
    return {
        place
        for place, step in others.items()
        if step.kind == HANDOFF
        or step.status == PAUSED
        or step.span_id in origins
        or any((step.input_tokens, step.output_tokens, step.cost_usd))
    }


def _as_step(turn: AgentRun, span: Step, stands_in: bool) -> Step:
    """Only the turn that stands in for a span takes over what that span used."""
    if not stands_in:
        span = replace(
            span, input_tokens=None, output_tokens=None, cached_input_tokens=None, cost_usd=None, cost_source=None
        )
    return replace(
        span,
        kind=AGENT,
        name=turn.agent,
        agent=turn.agent,
        agent_run=turn.index,
        model=None,
        tool=None,
        status=turn.status,
        started_at=turn.started_at,
        duration_ms=turn.duration_ms,
    )
