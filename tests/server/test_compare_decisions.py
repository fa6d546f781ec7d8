"""The first decision that differs, and the choice of a run to compare with."""

import json
import random
import subprocess
import sys

import pytest
from playwright.sync_api import expect
from serving import Server
from sketch import agent, chat, request, tool
from spans import JSON, new_id, span_id


def said(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def conversation(question, *turns, system="Help.", spans=True, name="shop", start=0):
    """A turn is what the model says, or a list of the calls that it asks for: a name, arguments and maybe an error."""
    history, steps = [said("system", system), said("user", question)], []
    for n, turn in enumerate([*turns, "Done."]):
        at, calls = start + 1 + 20 * n, [] if type(turn) is str else turn
        parts = [
            {"type": "tool_call", "id": f"call_{n}{k}", "name": c[0], "arguments": c[1]} for k, c in enumerate(calls)
        ]
        reply = {"role": "assistant", "parts": parts} if calls else said("assistant", turn)
        content = {"gen_ai.input.messages": list(history), "gen_ai.output.messages": [reply]}
        steps.append(chat(at, at + 2, attributes=content))
        history.append(reply)
        for k, (called, arguments, *error) in enumerate(calls if spans else ()):
            when = at + 3 + 3 * k
            steps.append(tool(called, when, when + 2, args=arguments, result="ok", error=error[0] if error else None))
    return agent(name, start, start + 30 + 20 * len(turns), *steps)


def send(server, top):
    run = new_id()
    server.http.post("/v1/traces", content=json.dumps(request(top, trace=run)), headers=JSON).raise_for_status()
    return run


@pytest.fixture
def compare(server):
    return lambda a, b: server.get(f"/api/runs/{send(server, a)}/compare/{send(server, b)}")


def order(called, number, *error):
    return [(called, {"order": number}, *error)]


@pytest.mark.parametrize("spans", [True, False])
def test_wording_and_extra_talk_are_no_decision(compare, spans):
    a = conversation("Where is 1001?", order("find", 1001), order("track", 1001), spans=spans)
    b = conversation("Any news of 1001?", "Let me see.", order("find", 1001), order("cancel", 1001), spans=spans)
    found = compare(a, b)
    assert (found["lead"], found["inputs_differ"], found["first_decision"]["kind"]) == ("first_decision", True, "tool")
    assert "A called tool track" in found["first_decision"]["reason"]
    assert "B called tool cancel" in found["first_decision"]["reason"]
    assert found["first_divergence"]["a"] == span_id(2)


@pytest.mark.parametrize("spans", [True, False])
def test_arguments_that_repeat_the_input_are_passed_over(compare, spans):
    def run(asked, cancelled):
        return conversation(f"Cancel {asked}", order("find", asked), order("cancel", cancelled), spans=spans)

    wrong = compare(run(1001, 1001), run(2002, 2020))["first_decision"]
    assert (wrong["kind"], wrong["passed_over"]) == ("arguments", 1)
    assert "cancel" in wrong["reason"] and wrong["reason"].endswith("at order: 1001 → 2020")
    assert "find" in compare(run(1001, 1001), run(2002, 2002))["first_decision"]["reason"]


def test_a_system_prompt_a_handoff_and_a_failure(compare):
    found = compare(conversation("Hi", system="Be kind."), conversation("Hello", system="Be curt."))["first_decision"]
    assert found["kind"] == "system_prompt" and "curt" in found["reason"]
    found = compare(*(agent("triage", 0, 99, conversation(to, name=to, start=1)) for to in ("sales", "refunds")))
    assert found["first_decision"]["reason"] == "A went to agent sales where B went to agent refunds"
    found = compare(conversation("Hi", order("find", 1)), conversation("Hello", order("find", 1, "Timeout")))
    assert found["first_decision"]["kind"] == "failure" and "only in B" in found["first_decision"]["reason"]


def test_a_run_that_stops_early_and_runs_that_decide_alike(compare):
    found = compare(conversation("Hi"), conversation("Hello", order("find", 1)))
    assert (found["first_decision"]["a"], found["first_decision_step"]["b"]["tool"]) == (None, "find")
    found = compare(conversation("Hi", order("find", 1)), conversation("Hello", "Well.", order("find", 1)))
    assert (found["first_decision"], found["lead"], found["inputs_differ"]) == (None, "first_divergence", True)


@pytest.mark.parametrize("seed", range(6))
def test_a_planted_change_is_found_whatever_the_order_of_calls_asked_together(compare, seed):
    rng = random.Random(seed)
    turns = [[(rng.choice("xyz"), {"n": 10 * n + k}) for k in range(rng.randint(1, 4))] for n in range(5)]
    shuffled = [rng.sample(turn, len(turn)) for turn in turns]
    a = conversation("Hi", *turns, spans=seed % 2)
    assert compare(a, conversation("Hello", *shuffled, spans=seed % 2))["first_decision"] is None
    assert compare(a, conversation("Hello", *reversed(turns), spans=seed % 2))["first_decision"]
    turn = rng.choice(shuffled)
    name, arguments = turn.pop(rng.randrange(len(turn)))
    turn.append((name, {"n": 999}))
    found = compare(a, conversation("Hello", *shuffled, spans=seed % 2))["first_decision"]
    assert found["reason"].endswith(f"{arguments['n']} → 999")


def test_the_nearest_success_has_no_such_problem_and_no_bad_score(tmp_path):
    with Server(tmp_path, "--lower-is-better", "toxicity") as server:

        def run(question, *turns, **score):
            run_id = send(server, conversation(question, *turns))
            if score:
                server.http.post(f"/api/runs/{run_id}/scores", json=score).raise_for_status()
            return run_id

        def nearest():
            server.settle()
            return server.get(f"/api/runs/{bad}/nearest-success")

        question, timeout, refusal = "Cancel my order", order("find", 1, "Timeout"), order("pay", 1, "Refused")
        bad = run(question, timeout, refusal, name="stars", value=5)
        run(question, timeout, refusal)
        run(question, name="helpful", value=0.2)
        run(question, name="stars", value=2)
        run(question, name="toxicity", value=0.9)
        run(question, name="feedback", label="down")
        assert nearest()["run"] is None and "bad score" in nearest()["note"]
        partly = run(question, timeout)
        assert nearest()["run"]["id"] == partly and "shares a problem" in nearest()["note"]
        run("What is the weather?", name="helpful", value=1)
        good = run("Cancel an order", name="toxicity", value=0.1)
        assert (nearest()["run"]["id"], nearest()["note"]) == (good, None)


def test_the_command_and_the_page_lead_with_the_decision(server, page, tmp_path):
    a = send(server, conversation("Where is 1001?", order("find", 1001), order("track", 1001)))
    b = send(server, conversation("And 2002?", order("find", 2002), order("<b>cancel</b>", 2002)))
    command = [sys.executable, "-m", "spanlane", "compare", a, b]
    printed = subprocess.run(command, env=server.env, capture_output=True, text=True, check=True).stdout
    assert printed.index("First decision") < printed.index("First divergence") < printed.index("The inputs differ")
    page.goto(f"{server.url}/#/compare/{a}/{b}")
    expect(page.locator(".compare-verdict")).to_contain_text("where B called tool <b>cancel</b>")
    expect(page.locator(".compare-pane h2")).to_have_text("track → <b>cancel</b>")
    expect(page.locator(".compare-row[aria-current]")).to_have_count(2)
    page.screenshot(path=tmp_path / "decision.png")
    page.get_by_role("button", name="Show", exact=True).click()
    expect(page.locator(".compare-pane h2")).to_have_text("gpt-4o-mini")
