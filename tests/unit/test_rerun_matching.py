"""Which recorded call a live request is, and what is said when it is none."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from recorded import each_case, recording, traces_of
from spanlane.analysis.recording import CallFailure, RecordedCall, RecordedTool, Recording
from spanlane.normalize.messages import message
from spanlane.rerun.matching import Divergence, Matcher, ToolCall

THEN, NOW = datetime(2026, 3, 5, 9, 14, 20, tzinfo=UTC), datetime(2026, 6, 20, 16, 41, 5, tzinfo=UTC)
KEY = "sk-proj-" + "Ab3dE6gH9jK2mN5pQ8sT1vW4yZ7" * 2


def system(text):
    return {"role": "system", "content": text}


def user(text):
    return {"role": "user", "content": text}


def says(text):
    return {"role": "assistant", "content": text}


def asks(*calls):
    listed = [{"id": id, "function": {"name": name, "arguments": json.dumps(args)}} for id, name, args in calls]
    return {"role": "assistant", "content": None, "tool_calls": listed}


def result(id, text):
    return {"role": "tool", "tool_call_id": id, "content": text}


def call(span_id, request, reply=None, **more):
    asked = request and [message(each, "user") for each in request]
    return RecordedCall(span_id, request=asked, reply=[message(reply, "assistant")] if reply else [], **more)


def failure(span_id, agent, request=None):
    return call(span_id, request, agent=agent, failure=CallFailure(429, "Slow down."))


def matcher(*calls, now=NOW, tools=()):
    return Matcher(Recording("run", "app", THEN, None, None, "ok", list(calls), list(tools)), now)


def served(subject, *messages, **more):
    found = subject.match({"messages": list(messages), **more})
    return found.reason if isinstance(found, Divergence) else found.span_id


def prompt_change(old, new, now=NOW):
    return served(matcher(call("same", [system(old), user("Hi")], says("Hello")), now=now), system(new), user("Hi"))


def result_change(old, new):
    head = [user("Hi"), asks(("c1", "look", {}))]
    return served(matcher(call("same", [*head, result("c1", old)], says("Hello"))), *head, result("c1", new))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Today is 2026-03-05.", "Today is 2026-06-20."),
        ("Today is 2026-03-04.", "Today is 2026-06-21."),
        ("It is Thursday, March 5, 2026.", "It is Saturday, June 20, 2026."),
        ("Date: 05/03/2026", "Date: 20/06/2026"),
        ("今日は2026年3月5日です", "今日は2026年6月20日です"),
        ("Today is Thursday.", "Today is Saturday."),
        ("Now: 2026-03-05T09:14:20.123456+00:00", "Now: 2026-06-20T16:41:05.5+00:00"),
        ("The time is 10:14.", "The time is 5:41 PM."),
        ("Due 2026-03-05, today 2026-03-05", "Due 2026-03-05, today 2026-06-20"),
        (f"At {THEN.timestamp():.0f}", f"At {NOW.timestamp():.0f}"),
        ("Ticket 123e4567-e89b-12d3-a456-426614174000", "Ticket 00000000-1111-2222-3333-44444444abcd"),
        ("Trace 4bf92f3577b34da6a3ce929d0e0e4736", "Trace 00f067aa0ba902b700f067aa0ba902b7"),
        ("Use [redacted:0123456789ab] for it.", f"Use {KEY} for it."),
        ("Use key=[redacted], please.", "Use key=test, please."),
    ],
)
def test_what_differs_in_every_run_is_forgiven(old, new):
    assert prompt_change(old, new) == "same"
    assert prompt_change(f"{old} Be brief.", f"{new} Be kind.").endswith('Be kind."')


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Due 2026-03-05.", "Due 2026-07-01."),
        ("Due 2026-01-09.", "Due 2026-06-20."),
        ("Due 2025-03-05T09:14:20Z", "Due 2025-06-20T16:41:05Z"),
        ("We open at 09:00.", "We open at 10:00."),
        ("We open at 09:00:00.", "We open at 10:00:00."),
        ("Closed on Thursday.", "Closed on Saturday."),
        ("Order 1000000001", "Order 1000000002"),
        ("Wait 100 ms.", "Wait 200 ms."),
        ("Refund up to 50.", "Refund up to 500."),
        ("Use [redacted] for it.", "Use it."),
    ],
)
def test_what_someone_chose_is_a_divergence(old, new):
    assert prompt_change(old, new).startswith("the system prompt was")


def test_another_hour_of_the_same_day_is_a_divergence():
    assert prompt_change("Book 2026-03-05 14:00", "Book 2026-03-05 15:00", now=THEN) != "same"
    assert prompt_change("Now 2026-03-05 09:14:20", "Now 2026-03-05 09:30:07", now=THEN) == "same"


def test_the_reason_has_the_changed_words_on_one_line_and_no_secret():
    assert prompt_change("Be brief.", "Be kind.") == 'the system prompt was "Be brief.", now "Be kind."'
    filler = "word " * 5000
    reason = prompt_change(f"{filler}Be brief.\n{filler}", f"{filler}Be \x1b[2J {KEY}\n{filler}")
    assert "brief" in reason and "[redacted]" in reason and KEY[10:20] not in reason
    assert reason.isprintable() and len(reason) < 250


def test_results_are_compared_as_values():
    assert result_change('{"a": 1, "b": [2.0]}', '{"b":[2],"a":1}') == "same"
    assert result_change('{"a": true}', "{'a': True}") == "same"
    assert result_change("No such item", '{"error": "No such item"}') == "same"
    assert result_change("Done in 12 ms", "Done in 340 ms") == "same"
    assert result_change('{"token": "[redacted]", "n": 1}', '{"token": "two words", "n": 1}') == "same"
    assert result_change('{"a": 1}', '{"a": true}') != "same"
    assert result_change('{"a": 1}', '{"a": "1"}') != "same"
    assert result_change('{"n": 1}', '{"n": 2}') == 'the result of the tool look was "{"n": 1}", now "{"n": 2}"'
    assert result_change("[" * 5000, "[" * 5001) != "same"


def test_the_three_apis_are_one_conversation():
    recorded = [system("Be brief."), user("Hi"), asks(("c1", "look", {"q": 1})), result("c1", "Found")]
    responses = [
        {"role": "user", "content": [{"type": "input_text", "text": "Hi"}]},
        {"type": "reasoning", "summary": []},
        {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "look", "arguments": '{ "q":1 }'},
        {"type": "function_call_output", "call_id": "c1", "output": "Found"},
    ]
    anthropic = [
        user("Hi"),
        says([{"type": "tool_use", "id": "c1", "name": "look", "input": {"q": 1}}]),
        user([{"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "text", "text": "Found"}]}]),
    ]
    for body in (
        {"messages": recorded},
        {"instructions": "Be brief.", "input": responses},
        {"system": [{"type": "text", "text": "Be"}, {"type": "text", "text": "brief."}], "messages": anthropic},
    ):
        assert matcher(call("a", recorded, says("Hello"))).match(body).span_id == "a"
        assert isinstance(matcher(call("a", recorded[:-1], says("Hello"))).match(body), Divergence)


def test_a_request_may_be_recorded_without_the_history_that_the_provider_kept():
    history = [user("Hi"), asks(("c1", "look", {})), result("c1", "Found")]
    for recorded in (history, history[2:]):
        found = matcher(call("a", recorded, says("Hello"))).match({"input": history}, {"input": history[2:]})
        assert isinstance(found, RecordedCall)


def test_results_may_come_in_any_order_but_not_from_another_call():
    calls = [("c1", "look", {"q": 1}), ("c2", "look", {"q": 1}), ("c3", "look", {"q": 2})]

    def answer(*results):
        recorded = [user("Hi"), asks(*calls), result("c1", "A"), result("c2", "B"), result("c3", "C")]
        live = [result(id, text) for id, text in results]
        return served(matcher(call("same", recorded, says("Hello"))), user("Hi"), asks(*calls[::-1]), *live)

    assert answer(("c3", "C"), ("c2", "A"), ("c1", "B")) == "same"
    assert answer(("c1", "C"), ("c2", "B"), ("c3", "A")) == 'the result of the tool look was "A", now "C"'
    assert answer(("c1", "A"), ("c2", "B")) == 'the result of the tool look is gone: it was "C"'


def test_a_removed_tool_diverges_and_other_changes_are_notes():
    def offering(*names):
        subject = matcher(call("same", [user("Hi")], says("Hello"), tool_names=["look"], model="m-1-2026"))
        tools = [{"type": "function", "function": {"name": name}} for name in names]
        return served(subject, system("New."), user("Hi"), tools=tools, model="m-2"), subject.finish().notes

    assert offering("book") == ("the tool look is no longer offered", [])
    found, notes = offering("look", "book")
    assert found == "same"
    assert all(words in " ".join(notes) for words in ("book is new", "system prompt was not compared", "for m-2"))


def test_too_few_calls_and_too_many_diverge():
    first, second = [user("Hi")], [user("Hi"), asks(("c1", "look", {"q": 1})), result("c1", "Found")]
    subject = matcher(call("a", first, second[1]), call("b", second, says("Hello")))
    assert subject.finish().divergence == Divergence("a", None, "no request came from the program")
    served(subject, *first)
    assert subject.finish().divergence.span_id == "b"
    assert "stopped early" in subject.finish().divergence.reason
    served(subject, *second)
    outcome = subject.finish()
    assert (outcome.matched, outcome.recorded, outcome.divergence) == (2, 2, None)
    assert (outcome.tools_called, outcome.answer) == ([ToolCall("look", {"q": 1})], "Hello")
    assert "another model call" in served(subject, *second)
    served(subject, user("Later"))
    assert subject.finish().divergence.span_id == "b"


def test_a_failure_with_no_request_comes_in_its_turn_and_before_its_retry():
    first, second = [user("Hi")], [user("Hi"), asks(("c1", "look", {})), result("c1", "Found")]
    calls = call("a", first, second[1], agent="x"), failure("b", "x"), call("c", second, says("Hello"), agent="x")
    subject = matcher(*calls)
    assert [served(subject, *each) for each in (first, second, second)] == ["a", "b", "c"]
    assert "unverified" in subject.finish().notes[0]
    assert served(matcher(*calls), user("Bye")) == 'the user message was "Hi", now "Bye"'


def test_a_quoted_failure_is_compared_by_its_message():
    def quoting(text):
        recorded = "Failed: 429 - {'error': {'message': 'Slow down.', 'type': 'tokens', 'code': 'rate_limit'}}"
        subject = matcher(failure("a", "x", [user("Hi")]), call("same", [user(recorded)], says("Hello")))
        return served(subject, user(text))

    assert quoting("Failed: 429 - {'error': {'message': 'Slow down.', 'type': 'other', 'param': None}}") == "same"
    assert quoting("Failed: 429 - Slow down.") == "same"
    assert quoting("Gave up: 429 - Slow down.") != "same"


def test_a_sub_agents_failure_does_not_hide_its_callers_change():
    calls = call("a", [system("Lead."), user("Hi")], asks(("c1", "ask", {})), agent="lead"), failure("b", "aide")
    subject = matcher(*calls, tools=[RecordedTool("c1", "ask", runs_agent=True)])
    assert served(subject, system("Lead well."), user("Hi")).startswith("the system prompt was")


def test_the_blame_moves_off_a_call_that_a_parallel_agent_then_makes():
    prompts = {"a": "You steer.", "b": "You moor."}
    subject = matcher(*(call(id, [system(text), user("Hi")], says("Hello"), agent=id) for id, text in prompts.items()))
    served(subject, system("You steer too."), user("Hi"))
    served(subject, system("You steer."), user("Hi"))
    assert subject.finish().divergence.span_id == "b"


def conversations(chance, same_prompts):
    """Each agent's requests and replies, in turn."""
    agents = {}
    for agent in map(str, range(chance.randint(2, 5))):
        history, turns = [system("Help." if same_prompts else f"You are {agent}."), user("Hi")], []
        for turn in range(chance.randint(1, 5)):
            calls = [(f"c{agent}-{turn}-{n}", "look", {"q": chance.randrange(2)}) for n in range(chance.randint(1, 3))]
            turns.append((f"{agent}-{turn}", history, asks(*calls)))
            history = [*history, asks(*calls), *(result(id, f"Found {args}") for id, _, args in calls)]
        agents[agent] = turns
    return agents


def interleaved(chance, agents):
    order = [agent for agent, turns in agents.items() for _ in turns]
    chance.shuffle(order)
    left = {agent: iter(turns) for agent, turns in agents.items()}
    return [(agent, *next(left[agent])) for agent in order]


@pytest.mark.parametrize("seed", range(30))
def test_parallel_agents_get_their_own_replies_in_any_order(seed):
    chance = random.Random(seed)
    agents = conversations(chance, same_prompts=False)
    calls = [call(id, request, reply, agent=agent) for agent, id, request, reply in interleaved(chance, agents)]
    subject = matcher(*calls)
    with ThreadPoolExecutor(len(agents)) as pool:
        got = pool.map(lambda turns: [served(subject, *request) for _, request, _ in turns], agents.values())
    assert list(got) == [[id for id, _, _ in turns] for turns in agents.values()]
    assert subject.finish().divergence is None


@pytest.mark.parametrize("seed", range(30))
def test_ids_keep_apart_agents_whose_words_are_the_same(seed):
    chance = random.Random(seed)
    agents = conversations(chance, same_prompts=True)
    calls = [call(id, request, reply, agent=agent) for agent, id, request, reply in interleaved(chance, agents)]
    subject = matcher(*calls)
    for _, id, request, _ in interleaved(chance, agents):
        found = served(subject, *request)
        assert found.endswith("-0") if id.endswith("-0") else found == id


@each_case
def test_every_recording_matches_its_own_requests(case):
    for run_id in traces_of(case):
        recorded = recording(case, run_id)
        if recorded.lacks:
            continue
        subject = Matcher(recorded)
        for each in recorded.calls:
            tools = [{"name": name} for name in each.tool_names or ()]
            found = subject.match({"messages": each.request or [user("Unrecorded")], "tools": tools})
            # Some senders record so little that several calls have the very same request.
            assert isinstance(found, RecordedCall) and found.request == each.request, (run_id, found)
        assert subject.finish().divergence is None
