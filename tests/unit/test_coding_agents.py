"""Claude Code, Codex and Gemini CLI, as recorded: runs and sessions are made of their log events."""

import json
import random
from collections import Counter

import pytest
from recorded import details_of, run_of, traces_of
from sketch import view
from spanlane.ingest.prepare import prepare
from spanlane.otlp import from_json
from spanlane.otlp.encode import to_json, to_protobuf
from truth import RECORDINGS, mismatches, requests_of

CASES = sorted(path.parent for path in RECORDINGS.glob("*/sessions.json"))
SESSIONS = [(case, truth) for case in CASES for truth in json.loads((case / "sessions.json").read_bytes())]
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
each_session = pytest.mark.parametrize(
    ("case", "truth"), SESSIONS, ids=[f"{case.name}-{truth['scenario']}" for case, truth in SESSIONS]
)


def runs_of(case, truth):
    shown = [view(spans, run_id) for run_id, spans in traces_of(case).items()]
    its = [each for each in shown if each["run"]["session_id"] == truth["session_id"]]
    return sorted(its, key=lambda each: each["run"]["started_at"])


def session_named(name, scenario):
    return next(pair for pair in SESSIONS if (pair[0].name, pair[1]["scenario"]) == (name, scenario))


def faults_of(case, truth):
    shown = runs_of(case, truth)
    runs = [each["run"] for each in shown]
    if len(runs) != len(truth["questions"]):
        return [f"there are {len(runs)} runs"]
    counts = ("llm_calls", "input_tokens", "output_tokens")
    total = runs[-1] | {name: sum(run[name] or 0 for run in runs) for name in counts}
    wrong = mismatches(total, [event for each in shown for event in each["events"]], truth)
    for name, field in (("questions", "input_summary"), ("answers", "output_summary")):
        if (got := [run[field] for run in runs]) != truth[name]:
            wrong.append(f"{name} are {got}")
    return wrong


@each_session
def test_sessions_are_true(case, truth, caplog):
    assert faults_of(case, truth) == []
    for run in (each["run"] for each in runs_of(case, truth)):
        assert run["cost_usd"] > 0
        assert ("missing_content" in [each["kind"] for each in run["findings"]]) == (truth["scenario"] == "private")
        assert bool(run["error"]) == (truth["status"] == "error")
        assert "orphan_span" not in [finding["kind"] for finding in run["findings"]]
    assert not caplog.records


@each_case
def test_spans_beside_the_events_add_no_run_and_no_tokens(case):
    runs = [run_of(case, run_id).run for run_id in traces_of(case)]
    truths = [truth for each, truth in SESSIONS if each == case]
    assert sum(run.has_ai_step for run in runs) == sum(len(truth["questions"]) for truth in truths)
    assert sum(run.input_tokens or 0 for run in runs) == sum(truth["input_tokens"] for truth in truths)


@pytest.mark.parametrize("scenario", ["tool_error_with_spans", "subagent_with_spans", "failed_with_spans"])
@pytest.mark.parametrize("scope", ["tracing", "events"])
def test_either_of_claude_codes_signals_is_enough(scenario, scope):
    case, truth = session_named("claude-code", scenario)
    [whole] = runs_of(case, truth)
    shown = view([span for span in traces_of(case)[whole["run"]["id"]] if span.facts.library.endswith(scope)])
    assert mismatches(shown["run"], shown["events"], truth) == []


@each_case
def test_order_and_repeats_change_nothing_and_no_part_counts_too_much(case):
    rng = random.Random(case.name)
    for spans in traces_of(case).values():
        whole = view(spans)
        scrambled = spans + rng.choices(spans, k=len(spans))
        rng.shuffle(scrambled)
        assert view(scrambled) == whole
        for _ in range(10):
            part = view(rng.sample(spans, rng.randint(1, len(spans))))
            ids = [event["id"] for event in part["events"]]
            assert len(set(ids)) == len(ids)
            assert (part["run"]["input_tokens"] or 0) <= (whole["run"]["input_tokens"] or 0)


@each_case
def test_a_prompt_is_running_until_the_model_has_the_last_word(case):
    [whole] = runs_of(*session_named(case.name, "tool_error"))
    events = sorted(traces_of(case)[whole["run"]["id"]], key=lambda span: span.start or span.end)
    after_tools = [n + 1 for n, span in enumerate(events) if span.facts.kind == "tool"]
    assert {view(events[:n])["run"]["status"] for n in after_tools} == {"running"}


@each_case
def test_steps_show_their_content(case):
    [whole] = runs_of(*session_named(case.name, "tool_error"))
    details = details_of(case, run_of(case, whole["run"]["id"]))
    assert "café" in details[0].input
    assert ["gone" in each.input for each in details if each.kind == "tool"].count(True) == 2
    assert "It opens at nine." in [each.output for each in details]


def _sent(body):
    records = from_json.decode(body, "logs")[0]
    return Counter((each.trace_id, each.span_id, each.fingerprint) for each in records)


@each_case
def test_events_are_passed_on_as_they_were_sent(case):
    for body in (body for signal, body in requests_of(case) if signal == "logs"):
        filed = prepare(body, "logs", True, "")[0]
        assert _sent(to_json(filed.records, "logs")) == _sent(body)
        again = prepare(to_protobuf(filed.records, "logs"), "logs", False, "")[0]
        assert _sent(to_json(again.records, "logs")) == _sent(body)
