"""Real frameworks' recorded runs come out as they really happened, however their spans arrive."""

import random

from recorded import each_case, traces_of
from sketch import view
from truth import content_mismatches, mismatches, truths_of

KNOWN_MISSES = {
    # The tool has no span, and the failed model call that was given its result recorded no input.
    ("crewai+openlit", "subagent_dies"): "tool_calls",
    ("crewai+openlit", "failed"): "tool_calls",
    # The stream dies of a tool's error, and no span but the tool's says so.
    ("vercel-ai+v4", "tool_error_streaming"): "status",
    # The pipeline outlives the failed call and ends normally. The run gets a `swallowed_error` finding.
    ("pipecat", "failed"): "status",
    # The instrumentation marks the whole workflow as failed, though its agent recovered.
    ("openai-agents+aws", "subagent_dies"): "status",
    ("openai-agents+aws", "tool_error"): "status",
    # generateObject exports no session.
    ("vercel-ai+v7-legacy", "structured_output"): "session_id",
    ("vercel-ai+v7-supplemental", "structured_output"): "session_id",
}
KNOWN_CONTENT_MISSES = {
    # With content off, the model is named only in the settings of the agent that is offered as a tool.
    ("haystack+private", "agent_as_tool", "models"),
    ("haystack+private", "subagent_dies", "models"),
    # A run that is marked as failed has no answer.
    ("openai-agents+aws", "subagent_dies", "answer"),
    ("openai-agents+aws", "tool_error", "answer"),
    # The instrumentation joins all that was streamed, a tool's result included, and records that as the output.
    ("langgraph+openlit", "streaming", "answer"),
}


@each_case
def test_runs_are_true(case, caplog):
    for truth in truths_of(case):
        shown = view(traces_of(case)[truth["trace_id"]])
        wrong = mismatches(shown["run"], shown["events"], truth)
        known = KNOWN_MISSES.get((case.name, truth["scenario"]))
        assert [each.split()[0] for each in wrong] == [known] * bool(known), (truth["scenario"], wrong)
        if truth["status"] == "error" and "status" not in truth["not_in_trace"] and not known:
            assert shown["run"]["error"], truth["scenario"]
    assert not caplog.records


@each_case
def test_models_cost_question_and_answer_are_true(case):
    wrong = {}
    for truth in truths_of(case):
        shown = view(traces_of(case)[truth["trace_id"]])
        for mismatch in content_mismatches(case, shown["run"], shown["steps"], truth):
            wrong[case.name, truth["scenario"], mismatch.split()[0]] = mismatch
    assert set(wrong) == {miss for miss in KNOWN_CONTENT_MISSES if miss[0] == case.name}, wrong


@each_case
def test_order_and_repeats_change_nothing(case):
    rng = random.Random(case.name)
    for spans in traces_of(case).values():
        scrambled = spans + rng.choices(spans, k=len(spans))
        rng.shuffle(scrambled)
        assert view(scrambled) == view(spans)


@each_case
def test_any_part_of_a_run_is_a_sound_run(case):
    rng = random.Random(case.name)
    for spans in traces_of(case).values():
        for _ in range(3):
            shown = view(rng.sample(spans, rng.randint(1, len(spans))))
            ids = [event["id"] for event in shown["events"]]
            assert len(set(ids)) == len(ids)
            assert shown["run"]["span_count"] == len(shown["steps"])
            assert shown["run"]["tool_calls"] == sum(each.startswith("tool_result:") for each in ids)
