"""A step's JSON and stack, an agent's input, and what is not in use, in a browser."""

import json

import pytest
from playwright.sync_api import expect
from serving import Server
from spans import agent, event, llm, new_id, send, span_id, tool

RECORDED = '{"total":10.50,"2":"caf\\u00e9, {b}","1":[],"id":12345678901234567890123,"rate":1E3}'
SHOWN = '{\n  "total": 10.50,\n  "2": "café, {b}",\n  "1": [],\n  "id": 12345678901234567890123,\n  "rate": 1E3\n}'
PYTHON_FRAMES = '  File "lib.py", line 1, in call\n    return call()\n' * 200
AT_FRAMES = "\tat lib.Chain.call(Chain.java:1)\n" * 200
STACKS = {
    "Python": f'Traceback (most recent call last):\n{PYTHON_FRAMES}  File "a.py", line 9, in culprit\nKeyError: 1',
    "JavaScript": "Error: bad\n"
    + "a long message\n" * 200
    + "    at culprit (a.js:9:1)\n"
    + "    at b (b.js:1:1)\n" * 99,
    "JVM": f"java.lang.Error: bad\n{AT_FRAMES}Caused by: java.io.IOException\n\tat A.culprit(A.java:9)\n{AT_FRAMES}",
}


def open_step(page, server, step, query=""):
    send(server, [step])
    server.settle()
    page.goto(f"{server.url}/#/runs/{step['traceId']}?span={span_id(1)}{query}")


def test_a_tools_json_is_shown_as_recorded(page, server):
    long = f"[{','.join([RECORDED] * 50)}]"
    attributes = {"gen_ai.tool.call.arguments": RECORDED, "gen_ai.tool.call.result": long, "order": 2**53 + 1}
    open_step(page, server, tool(new_id(), 1, None, "refund", attributes=attributes))
    arguments, result = page.locator(".step-sides pre").first, page.locator(".step-sides pre").last
    assert arguments.text_content() == SHOWN
    assert result.text_content().startswith('[\n  {\n    "total": 10.50,\n')
    page.get_by_role("button", name="Show all").click()
    expect(result).to_have_text(f"[ {', '.join([SHOWN] * 50)} ]")
    page.get_by_text("Attributes (").click()
    expect(page.locator(".fields")).to_contain_text(str(2**53 + 1))


@pytest.mark.parametrize("arguments", [RECORDED, json.dumps(RECORDED)], ids=["object", "text"])
def test_a_models_tool_call_is_shown_as_recorded(page, server, arguments):
    reply = f'[{{"role":"assistant","parts":[{{"type":"tool_call","name":"refund","arguments":{arguments}}}]}}]'
    open_step(page, server, llm(new_id(), 1, None, attributes={"gen_ai.output.messages": reply}))
    assert page.locator(".said.assistant pre").text_content() == SHOWN


PRICED = '{"total":10.50,"whole":3.0,"id":12345678901234567890123}'
PRICED_SHOWN = '{ "total": 10.50, "whole": 3.0, "id": 12345678901234567890123 }'


def asks_for_refund(arguments):
    call = {"type": "tool_call", "id": "c1", "name": "refund", "arguments": arguments}
    return {"role": "assistant", "parts": [call]}


@pytest.mark.parametrize("has_span", [True, False], ids=["a tool's span", "no span"])
def test_the_agents_tab_shows_numbers_as_recorded(page, server, has_span):
    run, asks, result = new_id(), asks_for_refund(PRICED), '[{"left":0.50}]'
    answer = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": result}]}
    steps = [
        agent(run, 1, None, "desk", end=9),
        llm(run, 2, 1, attributes={"gen_ai.output.messages": json.dumps([asks])}),
        llm(run, 4, 1, attributes={"gen_ai.input.messages": json.dumps([asks, answer])}, start=4),
    ]
    called = {"gen_ai.tool.call.arguments": PRICED, "gen_ai.tool.call.result": result}
    send(server, [*steps, tool(run, 3, 1, "refund", attributes=called, start=2)] if has_span else steps)
    page.goto(f"{server.url}/#/runs/{run}?tab=agents")
    page.locator("spanlane-chat .tool summary").click()
    expect(page.locator("spanlane-chat .tool dd")).to_have_text([PRICED_SHOWN, result])


def test_a_comparison_shows_numbers_as_recorded(page, server):
    runs = new_id(), new_id()
    sides = '{"total":10.50,"tax":1.10}', f'{{"total":12.00,"tax":1.1,"to":{PRICED}}}'
    for run, arguments in zip(runs, sides, strict=True):
        reply = {"gen_ai.output.messages": json.dumps([asks_for_refund(arguments)])}
        called = tool(run, 3, 1, "refund", attributes={"gen_ai.tool.call.arguments": arguments}, start=2)
        send(server, [agent(run, 1, None, "desk", end=9), llm(run, 2, 1, attributes=reply), called])
    page.goto(f"{server.url}/#/compare/{runs[0]}/{runs[1]}")
    expect(page.locator(".compare-verdict")).to_contain_text("at total: 10.50 → 12.00")
    for number, name in ((2, "gpt-4o"), (3, "refund")):
        page.locator(f'[data-step="{span_id(number)}-{span_id(number)}"]').click()
        expect(page.locator(".compare-pane h2")).to_contain_text(name)
        # The tax is the same number in both, however it is spelt.
        expect(page.locator(".compare-pane del")).to_have_text(["10.50"])
        expect(page.locator(".compare-pane ins")).to_have_text(["12.00", PRICED_SHOWN])


def test_a_steps_heading_is_the_name_of_its_row(page, server):
    run = new_id()
    steps = [agent(run, 1, None, "desk", end=9), llm(run, 2, 1), tool(run, 3, 1, "refund", start=2)]
    send(server, [step | {"name": "wrapper"} for step in steps])
    page.goto(f"{server.url}/#/runs/{run}")
    for name in ("refund", "desk", "gpt-4o"):
        page.get_by_role("treeitem").get_by_title(name, exact=True).click()
        expect(page.locator("aside.step h2")).to_have_text(name)
        expect(page.locator("aside.step header")).to_contain_text("wrapper")


@pytest.mark.parametrize("language", STACKS)
def test_the_raising_frame_of_a_long_stack_is_in_view(page, server, language):
    thrown = event("exception", {"exception.message": "bad", "exception.stacktrace": STACKS[language]})
    open_step(page, server, tool(new_id(), 1, None, "refund", events=[thrown], status={"code": 2}))
    expect(page.locator(".raising-frame")).to_contain_text("culprit")
    expect(page.locator(".raising-frame")).to_be_in_viewport()
    assert page.get_by_label("Stack trace").text_content() == STACKS[language]


def test_an_agents_input_is_labelled_as_given_to_it(page, server):
    asked = json.dumps([{"role": "user", "parts": [{"type": "text", "content": "Where is my order?"}]}])
    open_step(page, server, agent(new_id(), 1, None, "support", attributes={"gen_ai.input.messages": asked}))
    page.get_by_role("tab", name="Agents").click()
    expect(page.locator("spanlane-chat").get_by_role("blockquote")).to_have_text("Input it was givenWhere is my order?")


def test_what_is_not_in_use_is_played_down_until_it_is(page, tmp_path):
    with Server(tmp_path, env={"SPANLANE_GRAFANA_URL": "http://127.0.0.1:9"}) as fresh:
        open_step(page, fresh, tool(new_id(), 1, None, "refund"))
        expect(page.locator(".top .unused")).to_have_text(["Skills", "Capture"])
        expect(page.locator(".run-header .unused")).to_have_text(["Langfuse ↗"])
        page.get_by_role("button", name="Langfuse ↗").click()
        expect(page.locator(".run-notice")).to_contain_text("LANGFUSE_PUBLIC_KEY")

        fresh.http.post(
            "/api/skills", json={"name": "refund", "version": "1.0.0", "description": "x", "inputs": [], "outputs": []}
        ).raise_for_status()
        page.get_by_role("link", name="Skills").click()
        expect(page.locator(".top .unused")).to_have_text(["Capture"])
        page.goto("about:blank")


def test_a_diff_marks_whole_words_and_numbers(page, server):
    runs = new_id(), new_id()
    texts = "Pay fifty, or 1500.", "Pay sixty, or 15000."
    chinese, thai = ("我们明天去北京开会", "我们今天去北京开会"), ("ฉันชอบกินข้าวมาก", "ฉันชอบกินข้างมาก")
    for n, run in enumerate(runs):
        arguments = json.dumps({"a": texts[n], "b": chinese[n], "c": thai[n], "d": 2**53 + n})
        send(server, [tool(run, 1, None, "refund", attributes={"gen_ai.tool.call.arguments": arguments})])
    server.settle()
    page.goto(f"{server.url}/#/compare/{runs[0]}/{runs[1]}")
    expect(page.locator(".diff-text del")).to_have_text(["fifty", "1500", "明天", "ข้าว", str(2**53)])
    expect(page.locator(".diff-text ins")).to_have_text(["sixty", "15000", "今天", "ข้าง", str(2**53 + 1)])
