"""What must hold of every run, checked on every recording. Those of a failure's origin are in test_origin.py."""

import json
from collections import Counter
from functools import cache

import pytest
from recorded import each_case, run_of
from spanlane.analysis.breakdown import breakdown
from spanlane.analysis.call_tree import TOP, CallTree
from spanlane.analysis.outline import Outline
from spanlane.analysis.tool_calls import spanless_calls
from spanlane.analysis.work import WORK
from spanlane.analysis.work_tree import WorkTree, step_that_matters
from truth import truths_of

ROUNDING_MS = 0.05
INVARIANTS = []


def invariant(check):
    INVARIANTS.append(check)
    return check


class Recorded:
    def __init__(self, case, truth):
        self.truth, self.whole = truth, run_of(case, truth["trace_id"])
        self.run, self.steps = self.whole.run, self.whole.steps
        self.calls, self.breakdown = CallTree.of(self.whole), breakdown(self.whole)

    def events(self, debug_type):
        return [json.loads(bytes(event.data)) for event in self.whole.events if event.debug_type == debug_type]

    def below(self, place):
        """A step's place, and those of its descendants."""
        places = [place]
        for each in places:
            places += self.calls.children.get(each, ())
        return places


@cache
def runs_of(case):
    return [Recorded(case, truth) for truth in truths_of(case)]


@each_case
def test_invariants_hold(case):
    broken = []
    for recorded in runs_of(case):
        for check in INVARIANTS:
            try:
                check(recorded)
            except AssertionError as error:
                broken.append(f"{recorded.truth['scenario']} {recorded.run.id[:8]} {check.__name__}: {error}")
    assert not broken, "\n".join(broken)


@invariant
def without_parallel_work_every_model_call_is_on_the_critical_path(it):
    if it.truth["parallel"]:
        return
    held = {stretch.span_id: stretch.critical_ms for stretch in it.breakdown.critical_path}
    for place, step in enumerate(it.steps):
        if step.kind == "llm":
            # The scripted model takes 50 ms over each request.
            assert sum(held.get(it.steps[each].span_id, 0) for each in it.below(place)) >= 45, step.span_id


@invariant
def the_critical_path_is_as_long_as_the_run(it):
    length = sum(stretch.critical_ms for stretch in it.breakdown.critical_path)
    assert length <= it.run.duration_ms + ROUNDING_MS
    if len(it.calls.children[TOP]) == 1 and not it.calls.orphans:
        assert length == pytest.approx(it.run.duration_ms, abs=ROUNDING_MS)
    assert sum(row.critical_ms for row in it.breakdown.agents) == pytest.approx(length, abs=ROUNDING_MS)
    assert sum(row.critical_ms for row in it.breakdown.models) <= length + ROUNDING_MS


@invariant
def the_header_the_filter_and_the_breakdown_count_the_same_tools(it):
    window = Outline(it.calls, only="tools", spanless=spanless_calls(it.whole)).window(0, 1000)
    assert window.matches == it.run.tool_calls
    results = it.events("tool_result")
    called = Counter(result["tool"] for result in results)
    listed = [row.spanless_tools or [row.step.tool or row.step.name] for row in window.rows if row.matches]
    assert Counter(name for names in listed for name in names) == called
    assert Counter({row.name: row.calls for row in it.breakdown.tools}) == called
    assert sum(row.errors for row in it.breakdown.tools) == sum(not result["success"] for result in results)
    assert set(it.run.tools) == set(called)


@invariant
def the_work_view_has_every_turn_call_and_token_and_the_step_that_matters(it):
    work = WorkTree.of(it.whole)
    keys = [work.key(place) for place in work.members]
    assert [work.named(key) for key in keys] == list(work.members)
    rows = Outline(work, all_open=True).window(0, 1000, keys).rows
    shown = [row.step for row in rows if not row.repeats]
    assert [step for step in it.steps if step.kind in WORK and step not in shown] == []
    turns = [row.title for row in rows if row.key.startswith("t")]
    assert Counter(turns) == Counter(turn.agent for turn in it.whole.agent_runs)
    assert sum(row.totals.input_tokens or 0 for row in rows if not row.depth) == (it.run.input_tokens or 0)
    chosen = it.steps[step_that_matters(it.whole)]
    assert work.place(chosen.span_id) is not None
    assert chosen.status == it.run.status or it.run.status not in ("error", "paused")
    tools = Outline(work, only="tools", spanless=spanless_calls(it.whole)).window(0, 1000)
    assert tools.matches == it.run.tool_calls


@invariant
def no_agent_takes_longer_than_its_run(it):
    for row in it.breakdown.agents:
        assert row.time_ms <= it.run.duration_ms + ROUNDING_MS, row.name
    for turn in it.whole.agent_runs:
        assert 0 <= (turn.started_at - it.run.started_at) / 1e6 <= it.run.duration_ms - turn.duration_ms + ROUNDING_MS


@invariant
def tokens_and_cost_add_up_however_they_are_divided(it):
    roots = [it.calls.totals(place) for place in it.calls.children[TOP]]
    for field in ("input_tokens", "output_tokens", "cost_usd", "unpriced_calls"):
        for parts in (it.steps, roots, it.breakdown.agents, it.breakdown.models):
            assert sum(getattr(part, field) or 0 for part in parts) == pytest.approx(getattr(it.run, field) or 0), field
    assert sum(step.kind in ("llm", "embedding") for step in it.steps) == it.run.llm_calls


@invariant
def whatever_names_a_step_or_a_turn_names_one_that_exists(it):
    shares = [*it.breakdown.agents, *it.breakdown.models, *it.breakdown.tools]
    named = {each.span_id for each in [*it.whole.events, *it.run.findings, *it.whole.agent_runs]}
    named |= {turn.called_by for turn in it.whole.agent_runs if turn.called_by}
    assert named | {row.slowest_span_id for row in shares} <= {step.span_id for step in it.steps}
    for step in it.steps:
        assert step.agent == (None if step.agent_run is None else it.whole.agent_runs[step.agent_run].agent)


@invariant
def an_agent_is_parallel_only_with_a_sibling_that_says_so_too(it):
    turns = it.whole.agent_runs
    for turn in turns:
        beside = {other.agent for other in turns if other.parent == turn.parent and turn.agent in other.parallel_with}
        assert set(turn.parallel_with) <= beside


@invariant
def events_are_in_time_order_and_no_agent_ends_before_it_starts(it):
    times = [event.time for event in it.whole.events]
    assert times == sorted(times)
    working = Counter()
    for event in it.whole.events:
        working[event.agent] += {"agent_start": 1, "agent_end": -1}.get(event.debug_type, 0)
        assert working[event.agent] >= 0


@invariant
def a_failed_run_has_one_origin_which_failed(it):
    origins = [finding.span_id for finding in it.run.findings if finding.kind == "failure_origin"]
    assert [it.steps[it.calls.place(each)].status for each in origins] == (
        ["error"] if it.run.status == "error" else []
    )
