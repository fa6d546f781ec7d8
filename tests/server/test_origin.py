"""Where a failure began is a step that means something, and it shows the input and stack that the trace holds."""

import asyncio
import json
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters
from playwright.sync_api import expect
from recorded import CASES, details_of, each_case, run_of, traces_of
from serving import clean_environment
from sketch import Sketch, agent, chat, step, tool
from spanlane.analysis.origin import shown_step
from spans import agent as agent_span
from spans import event, llm, new_id, send, span, span_id


def raised(stack, kind="E"):
    return [("exception", {"exception.type": kind, "exception.stacktrace": stack})]


def origin_of(*children, **options):
    """The name and stack of the origin, in a run whose agent fails."""
    run = Sketch(agent("a", 0, 99, *children, **(options or {"error": "E"})))
    [origin] = [finding["span_id"] for finding in run.run["findings"] if finding["kind"] == "failure_origin"]
    [error] = [each for each in run.events if each["debug_type"] == "error" and each["span_id"] == origin]
    return next(each["name"] for each in run.steps if each["span_id"] == origin), error["data"]["stack"]


@pytest.mark.parametrize("depth", [0, 1])
def test_a_failure_begins_at_the_call_and_not_at_its_request(depth):
    request = step("POST", 3, 8, events=raised("in connect"))
    beneath = step("client", 2, 8, request, error="E") if depth else request
    assert origin_of(tool("order", 1, 9, beneath, events=raised("in order"))) == ("order", "in order")
    assert origin_of(chat(1, 9, beneath, error="E")) == ("chat", "in connect")


def test_a_step_that_raised_inside_a_tool_is_the_origin():
    assert origin_of(tool("order", 1, 9, step("parse", 2, 8, events=raised("in parse")), error="E"))[0] == "parse"


def test_a_request_that_its_call_retried_did_not_fail_the_agent():
    assert origin_of(chat(1, 9, step("POST", 2, 3, error="429")), events=raised("in a")) == ("a", "in a")


def test_only_the_last_failure_takes_its_agents_stack():
    run = Sketch(agent("a", 0, 99, tool("t", 1, 2, error="Early"), chat(3, 9, error="Late"), events=raised("in a")))
    assert run.data("error", "type", "stack") == [("a", "Early", None), ("a", "Late", "in a")]


@each_case
def test_every_recorded_origin_has_what_its_trace_holds(case):
    for run_id, spans in traces_of(case).items():
        whole = run_of(case, run_id)
        if whole.run.status != "error":
            continue
        [origin] = [finding.span_id for finding in whole.run.findings if finding.kind == "failure_origin"]
        details = details_of(case, whole)
        shown = shown_step(whole, [each.span_id for each in details].index(origin), details.__getitem__)
        assert shown.kind in ("llm", "tool", "agent"), run_id
        assert bool(shown.stack) == any(each.facts.failure and each.facts.failure.stack for each in spans), run_id
        by_id, above = {each.span_id: each for each in details}, origin
        # An earlier tool's arguments are no input of the step that failed.
        related = [each for each in details if each.agent_run == shown.agent_run and each.kind != "tool"]
        while above in by_id:
            related.append(by_id[above])
            above = by_id[above].parent_span_id
        if any(each.input or each.input_messages for each in related):
            assert shown.input or shown.input_messages, run_id


def test_a_failed_call_shows_the_conversation_that_its_agent_recorded():
    [case] = [case for case in CASES if case.name == "pydantic-ai"]
    whole = run_of(case, next(run_id for run_id in traces_of(case) if run_id.startswith("e320c2b1")))
    place = max(n for n, each in enumerate(whole.steps) if each.kind == "llm")
    shown = shown_step(whole, place, details_of(case, whole).__getitem__)
    assert shown.input.startswith("Is there any メロンパン left?")
    assert [message["role"] for message in shown.input_messages][:2] == ["user", "assistant"]


@pytest.fixture(scope="module")
def failed(server):
    """The agent has the input and the stack. Its model call, and the request under that, have neither."""
    run, failure = new_id(), {"code": 2}
    asked = json.dumps([{"role": "user", "parts": [{"type": "text", "content": "Where is order 7?"}]}])
    thrown = event("exception", {"exception.type": "Refused", "exception.stacktrace": "at clerk.py line 7"})
    top = agent_span(
        run, 1, None, "clerk", attributes={"gen_ai.input.messages": asked}, status=failure, events=[thrown]
    )
    send(server, [top, llm(run, 2, 1, status=failure), span(run, 3, 2, "POST", status=failure)])
    return run


def test_the_api_gives_both_and_says_whose_input_it_is(server, failed):
    shown = server.get(f"/api/runs/{failed}/spans/{span_id(2)}")
    assert (shown["input"], shown["stack"]) == ("Where is order 7?", "at clerk.py line 7")
    assert shown["input_from"] == {"span_id": span_id(1), "name": "invoke_agent clerk"}
    request = server.get(f"/api/runs/{failed}/spans/{span_id(3)}")
    assert (request["input"], request.get("stack")) == (None, None)


@pytest.mark.parametrize("flags", [[], ["--span", span_id(2)]])
def test_show_prints_both(server, failed, flags):
    command = [sys.executable, "-m", "spanlane", "show", failed, *flags]
    printed = subprocess.check_output(command, env=clean_environment(SPANLANE_URL=server.url), text=True)
    after = printed.partition("Input, as recorded on invoke_agent clerk")[2]
    assert "Where is order 7?" in after
    assert "at clerk.py line 7" in printed


def test_the_mcp_server_gives_both(server, failed):
    async def show_step():
        env = {"SPANLANE_URL": server.url}
        target = StdioServerParameters(command=sys.executable, args=["-m", "spanlane", "mcp"], env=env)
        async with Client(target) as client:
            return await client.call_tool("show_step", {"run_id": failed, "span_id": span_id(2)})

    shown = json.loads(asyncio.run(show_step()).content[0].text)
    assert (shown["input"], shown["stack"]) == ("Where is order 7?", "at clerk.py line 7")
    assert shown["input_from"]["span_id"] == span_id(1)


def test_the_run_page_shows_both(page, server, failed):
    page.goto(f"{server.url}/#/runs/{failed}")
    page.get_by_role("button", name="Go to where it began").click()
    pane = page.get_by_role("complementary", name="Step")
    for text in "chat gpt-4o", "at clerk.py line 7", "Where is order 7?", "This step recorded no input":
        expect(pane).to_contain_text(text)
    pane.get_by_role("button", name="invoke_agent clerk").click()
    expect(page.get_by_role("treeitem", selected=True)).to_contain_text("clerk")
