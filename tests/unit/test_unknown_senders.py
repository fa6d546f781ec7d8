"""The rules that know no sender, and the notes that a run carries when it may have been misread."""

import pytest
from recorded import CASES, details_of, each_case, run_of
from sketch import Sketch, agent, chat, spans_of, step, tool
from spanlane.common.finding_kinds import ABOUT_THE_AGENT
from spanlane.normalize.model import DIVERTED, FAILED, PAUSED
from truth import CONVERSATIONS, exported_text, truths_of

ASKED = [{"role": "user", "content": "Is it raining?"}]
SAID = {"gen_ai.input.messages": ASKED}
RESPONSE = {
    "model": "gpt-4o-mini",
    "choices": [{"message": {"role": "assistant", "content": "No."}}],
    "usage": {"prompt_tokens": 30, "completion_tokens": 2},
}


def notes(sketch):
    return [finding["kind"] for finding in sketch.run["findings"] if finding["kind"] not in ABOUT_THE_AGENT]


@pytest.mark.parametrize(
    "attributes",
    [
        {"acme.modelName": "gpt-4o-mini", "acme.promptTokens": 30, "acme.completionTokens": 2, "max_input_tokens": 9},
        {"model": "gpt-4o-mini", "tokens.in": 30, "tokens.out": 2, "llm.vendor": "openai"},
        {"acme.llm.input": {"messages": ASKED}, "acme.llm.output": RESPONSE},
        {"acme.llm.input": repr(ASKED), "acme.llm.output": repr(RESPONSE)},
        {"component.input": ASKED, "component.output": RESPONSE},
        {"acme:span_type": "model", "acme:input": ASKED, "acme:output": RESPONSE},
    ],
)
def test_a_model_call_is_known_by_the_last_words_of_its_keys(attributes):
    seen = Sketch(step("ask", 0, 9, attributes=attributes))
    assert [seen.run[name] for name in ("models", "input_tokens", "output_tokens")] == [["gpt-4o-mini"], 30, 2]
    assert "guessed_spans" in notes(seen)


def test_an_unknown_framework_has_its_agents_and_tools():
    call = step("acme.llm", 1, 2, attributes={"acme.llm.input": ASKED, "acme.llm.output": RESPONSE})
    look = step("acme.tool", 3, 4, attributes={"acme.tool.name": "look", "acme.tool.error": True})
    seen = Sketch(step("acme.agent.run", 0, 9, call, look, attributes={"acme.agent.name": "scout"}))
    assert seen.data("tool_result", "tool", "success") == [("scout", "look", False)]
    assert (seen.run["input_summary"], seen.run["output_summary"]) == ("Is it raining?", "No.")


@pytest.mark.parametrize(("operation", "calls"), [("chat.completions", 1), ("tts", 0), ("transcription", 0)])
def test_any_operation_but_speech_is_a_call(operation, calls):
    seen = Sketch(chat(0, 9, attributes=SAID | {"gen_ai.operation.name": operation}))
    assert (seen.run["llm_calls"], notes(seen)) == (calls, [])


@pytest.mark.parametrize(
    ("name", "attributes"),
    [
        ("GET /cars", {"user_agent.name": "curl", "car.model": "Beetle", "device.model.name": "Pixel"}),
        ("agent run", {"agent.version": "7", "input": "metrics"}),
        ("run tool", {"build.result": "ok", "memory.usage": 12}),
        ("query", {"span.type": "sql", "input": "SELECT 1", "model": "Order"}),
    ],
)
def test_ordinary_software_stays_a_plain_trace(name, attributes):
    seen = Sketch(step(name, 0, 9, attributes=attributes))
    assert (seen.run["has_ai_step"], notes(seen)) == (False, [])


def test_a_span_named_after_a_requested_tool_is_that_call():
    seen = Sketch(step("job", 0, 9, chat(1, 2, asks=["look"]), step("tools.look", 3, 4), step("save", 5, 6)))
    assert seen.run["tools"] == ["look"]


def test_a_mention_of_a_stated_tool_call_is_not_another():
    ran = tool("look", 1, 2, attributes={"gen_ai.tool.call.id": "c1"})
    chunk = step("chunk", 3, 4, attributes={"acme.toolName": "look", "acme.toolCallId": "c1"})
    seen = Sketch(step("job", 0, 9, ran, chunk))
    assert (seen.run["tool_calls"], notes(seen)) == (1, [])


def test_a_transfer_and_a_finishing_tool_may_have_a_namespace():
    first = agent("desk", 1, 4, chat(1, 2), tool("Team-transfer_to_clerk", 3, 4))
    second = agent("clerk", 5, 9, chat(5, 6), tool("Team-complete_task", 7, 8, args={"summary": "Filed."}))
    seen = Sketch(step("job", 0, 9, first, second))
    assert (seen.data("handoff", "to_agent"), seen.run["output_summary"]) == ([("desk", "clerk")], "Filed.")


@pytest.mark.parametrize("name", ["RunnableAssign<agent_scratchpad>", "ToolsAgentOutputParser"])
def test_langchains_building_blocks_are_not_agents(name):
    labelled = {"attributes": {"openinference.span.kind": "AGENT"}, "scope": "openinference.instrumentation.langchain"}
    seen = Sketch(step("AgentExecutor", 0, 9, chat(1, 2), step(name, 3, 4, **labelled), **labelled))
    assert seen.run["agents"] == ["AgentExecutor"]


@pytest.mark.parametrize(
    ("message", "outcome"),
    [
        ("\n\nParentCommand\n    at run (graph.js:1)", DIVERTED),
        ('[{"value": "Go?"}]\n\nGraphInterrupt: [{"value": "Go?"}]\n    at run', PAUSED),
        ("<class 'langgraph.errors.GraphInterrupt'>: Go?", PAUSED),
        ("git failed\n\nCommand: git push", FAILED),
    ],
)
def test_control_flow_however_it_is_printed(message, outcome):
    [span] = spans_of(step("node", 0, 9, events=[("exception", {"exception.message": message})]))
    assert span.facts.outcome == outcome


@pytest.mark.parametrize(("later", "status"), [("approve", "ok"), ("other", "paused")])
def test_a_pause_is_over_once_its_step_has_run_again(later, status):
    before = step("graph", 1, 4, step("approve", 2, 3, error="GraphInterrupt"))
    assert Sketch(step("job", 0, 9, before, step("graph", 5, 8, step(later, 6, 7)))).run["status"] == status


def twin(start, end, scope):
    return chat(start, end, attributes=SAID | {"gen_ai.usage.output_tokens": 7}, scope=scope)


DOUBTFUL = {
    "unread_spans": step("ask", 0, 9, attributes={"llm.temperature": 0.2}),
    "missing_tokens": chat(0, 9, tokens=None, attributes=SAID),
    "missing_content": chat(0, 9),
    "missing_tool_calls": agent("a", 0, 9, chat(1, 2, asks=["look"], attributes=SAID), chat(3, 4)),
    "missing_model_calls": agent("a", 0, 9, tool("look", 1, 2)),
    "missing_agents": step("job", 0, 9, chat(1, 2, attributes=SAID | {"gen_ai.agent.name": "a"})),
    "split_loop": step("job", 0, 9, chat(1, 2, asks=["look"], attributes=SAID)),
    "repeated_calls": step("job", 0, 9, twin(1, 5, "one"), twin(2, 6, "other")),
}


@pytest.mark.parametrize("kind", DOUBTFUL)
def test_each_note_on_its_own_case_in_a_run_that_is_listed(kind):
    seen = Sketch(DOUBTFUL[kind])
    assert (notes(seen), seen.run["has_ai_step"]) == ([kind], True)


@each_case
def test_the_notes_on_recordings_are_true(case):
    for truth in truths_of(case):
        whole = run_of(case, truth["trace_id"])
        run, lacks = whole.run, set(truth["not_in_trace"])
        question = CONVERSATIONS.get(case.name.partition("+")[0], ("",))[0]
        is_private = "private" in case.name or truth["scenario"].startswith(("private", "no_content"))
        nameless = {span.name for span in whole.sources if span.facts.kind == "agent" and not span.facts.agent}
        holds = {
            "unread_spans": bool(lacks),
            "guessed_spans": any(span.facts.guessed for span in whole.sources),
            "missing_tokens": "input_tokens" in lacks,
            "missing_content": is_private or question not in exported_text(case).get(truth["trace_id"], ""),
            # The tool may never have run, because the run failed first.
            "missing_tool_calls": "tool_calls" in lacks or any(each.status == "error" for each in whole.steps),
            "missing_model_calls": "llm_calls" in lacks,
            "missing_agents": "agents" in lacks or not truth["agents"] or not nameless.isdisjoint(truth["agents"]),
            "split_loop": truth["llm_calls"] > 1,
            "repeated_calls": False,
        }
        untrue = [finding for finding in run.findings if not holds.get(finding.kind, True)]
        assert not untrue, truth["scenario"]


def test_the_tools_that_langfuse_lists_in_a_prompt_are_not_results():
    [case] = [each for each in CASES if each.name == "langgraph+langfuse-double"]
    prompts = [
        detail.input_messages or []
        for truth in truths_of(case)
        for detail in details_of(case, run_of(case, truth["trace_id"]))
    ]
    results = [part for prompt in prompts for said in prompt if said["role"] == "tool" for part in said["parts"]]
    assert results
    assert not [part for part in results if "parameters" in str(part["response"])]
