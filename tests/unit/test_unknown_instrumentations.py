"""A framework is still understood when an instrumentation that we don't know renames its keys."""

import pytest
from sketch import Sketch, agent, chat, step, tool

RUNNABLE = {"scope": "acme.langchain"}


def instructed(start, end, instructions, **options):
    return chat(start, end, attributes={"gen_ai.system_instructions": instructions}, **options)


@pytest.mark.parametrize(
    "keys_of",
    [
        lambda metadata: {"acme.run.metadata": metadata},
        lambda metadata: {f"acme.run.{name}": value for name, value in metadata.items()},
    ],
    ids=["one object", "a key each"],
)
def test_a_frameworks_metadata_is_read_under_any_prefix(keys_of):
    def graph(name, start):
        keys = {"gen_ai.operation.name": "execute_task"} | keys_of({"lc_agent_name": name})
        return step("graph", start, start + 3, chat(start + 1, start + 2), attributes=keys)

    assert Sketch(step("job", 0, 9, graph("buyer", 1), graph("seller", 5))).run["agents"] == ["buyer", "seller"]


def test_a_step_is_the_agent_that_a_step_beneath_it_names_and_handoff_keys_join_two():
    def turn(name, start, *more):
        inner = step("turn", start, start + 3, chat(start, start + 1), *more, attributes={"acme.turn.agentName": name})
        return step(name, start, start + 3, inner)

    keys = {"acme.ai.handoff.from": "desk", "acme.ai.handoff.to": "clerk"}
    seen = Sketch(step("job", 0, 9, turn("desk", 1, step("acme.handoff", 3, 4, attributes=keys)), turn("clerk", 5)))
    assert (seen.run["agents"], seen.data("handoff", "to_agent")) == (["desk", "clerk"], [("desk", "clerk")])


def test_a_span_labelled_as_an_agent_is_no_call_though_it_copies_one():
    copied = {"gen_ai.request.model": "gpt-4o-mini", "gen_ai.usage.input_tokens": 10, "acme.span.kind": "AGENT"}
    seen = Sketch(step("job", 0, 9, agent("desk", 1, 4, chat(2, 3)), attributes=copied))
    assert (seen.run["llm_calls"], seen.run["input_tokens"]) == (1, 10)


def test_a_graph_that_is_called_an_agent_but_only_runs_one_is_none():
    inner = agent("pilot", 2, 5, chat(3, 4), **RUNNABLE)
    assert Sketch(agent("route", 0, 9, inner, **RUNNABLE)).run["agents"] == ["pilot"]


@pytest.mark.parametrize(("after", "warned"), [("You pay.", True), ("You greet.", False)])
def test_other_instructions_after_a_transfer_suggest_an_agent_with_no_span(after, warned):
    work = instructed(1, 2, "You greet."), tool("transfer_to_cashier", 3, 4), instructed(5, 6, after)
    findings = Sketch(agent("shop", 0, 9, *work)).run["findings"]
    assert ("missing_agents" in [finding["kind"] for finding in findings]) == warned


@pytest.mark.parametrize("asked", [[{"human": "Is it raining?"}], ['{"user": "Is it raining?"}']])
def test_a_message_may_stand_under_its_role(asked):
    seen = Sketch(chat(0, 9, attributes={"gen_ai.input.messages": asked, "gen_ai.output.messages": {"ai": "No."}}))
    assert (seen.run["input_summary"], seen.run["output_summary"]) == ("Is it raining?", "No.")


BEGUN = ("acme.begun", {"messages": [{"role": "user", "content": "Is it raining?"}], "llm.model_name": "gpt-4o-mini"})
ENDED = ("acme.ended", {"reply.usage.prompt_tokens": 30, "reply.usage.completion_tokens": 2})


def kinds_of_findings(sketch):
    return [finding["kind"] for finding in sketch.run["findings"]]


def test_a_model_call_may_be_told_in_its_spans_events():
    seen = Sketch(step("job", 0, 9, step("Client.ask", 1, 2, events=[BEGUN, ENDED, ("acme.cached", {"hit": False})])))
    assert (seen.run["llm_calls"], seen.run["input_tokens"], seen.run["models"]) == (1, 30, ["gpt-4o-mini"])
    assert (seen.run["input_summary"], kinds_of_findings(seen)) == ("Is it raining?", ["guessed_spans"])


def test_a_span_whose_events_tell_of_several_calls_is_not_taken_for_one():
    seen = Sketch(step("job", 0, 9, events=[BEGUN, ENDED, BEGUN, ENDED]))
    assert (seen.run["llm_calls"], kinds_of_findings(seen)) == (0, ["unread_spans"])


def test_a_step_that_logs_the_counts_of_the_call_beneath_it_adds_no_call():
    seen = Sketch(step("job", 0, 9, step("ask", 1, 4, chat(2, 3, tokens=30), events=[BEGUN, ENDED])))
    assert (seen.run["llm_calls"], seen.run["input_tokens"]) == (1, 30)


@pytest.mark.parametrize(("asked", "warned"), [("look_up", True), ("WeatherReport", False), ("final_answer", False)])
def test_a_lone_call_that_asks_for_a_tool_is_part_of_a_split_loop(asked, warned):
    assert ("split_loop" in kinds_of_findings(Sketch(chat(0, 9, asks=[asked])))) == warned


def test_a_lone_call_that_is_given_a_result_is_part_of_a_split_loop():
    history = [{"role": "user", "content": "Rain?"}, {"role": "tool", "tool_call_id": "7", "content": "Dry."}]
    assert kinds_of_findings(Sketch(chat(0, 9, attributes={"gen_ai.input.messages": history}))) == ["split_loop"]
