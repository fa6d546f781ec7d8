"""The inspector's page for one run, in a browser."""

import json
import re
import subprocess
import sys

import pytest
import sketch
from playwright.sync_api import expect
from serving import Server
from spans import agent, event, llm, new_id, send, span, span_id, tool
from truth import RECORDINGS, requests_of, truths_of

MARKUP = "<img src=x onerror=alert(1)><b>粗</b>"
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def said(role, words, *more):
    return {"role": role, "parts": [{"type": "text", "content": words}, *more]}


def visit(page, server, run, query=""):
    page.goto(f"{server.url}/#/runs/{run}{query}")


def rows(page):
    return page.get_by_role("treeitem")


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def pane(page):
    return page.get_by_role("complementary", name="Step")


@pytest.fixture(scope="module")
def failed(server):
    run = new_id()
    media = [
        {"type": "blob", "mime_type": "image/png", "content": PIXEL},
        {"type": "uri", "modality": "image", "uri": f"{server.url}/remote.png"},
        {"type": "uri", "modality": "image", "uri": "javascript:alert(1)"},
    ]
    asked = [said("system", f"Rules {MARKUP}"), said("user", f"Question {MARKUP}" + " word" * 900 + " END", *media)]
    content = {
        "gen_ai.input.messages": json.dumps(asked),
        "gen_ai.output.messages": json.dumps([said("assistant", f"Reply {MARKUP}")]),
    }
    thrown = {"exception.type": "Boom", "exception.message": MARKUP, "exception.stacktrace": f"at line 7 {MARKUP}"}
    broke = {"status": {"code": 2}, "events": [event("exception", thrown, 5)]}
    arguments = {"gen_ai.tool.call.arguments": json.dumps({"city": MARKUP})}
    steps = [
        agent(run, 1, None, f"lead {MARKUP}", end=6, status={"code": 2}),
        llm(run, 2, 1, attributes=content),
        agent(run, 3, 1, f"helper {MARKUP}", start=2, end=6, status={"code": 2}),
        tool(run, 4, 3, f"find {MARKUP}", start=3, end=6, attributes=arguments, **broke),
        span(run, 5, 77, f"lost {MARKUP}", start=4),
    ]
    send(server, steps)
    return run


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_failed_run_leads_to_its_cause_and_markup_stays_text(page, server, failed, scheme):
    page.emulate_media(color_scheme=scheme)
    visit(page, server, failed)
    expect(page.locator(".run-outcome")).to_contain_text(f"Question {MARKUP}")
    expect(rows(page)).to_have_count(4)
    click(page, "Go to where it began")
    expect(page.get_by_role("treeitem", selected=True)).to_contain_text(f"find {MARKUP}")
    expect(pane(page)).to_contain_text(f"at line 7 {MARKUP}")
    expect(pane(page)).to_contain_text(f'"city": "{MARKUP}"')
    page.get_by_role("button", name="orphan_span").click()
    expect(page.get_by_role("treeitem", selected=True)).to_contain_text("orphan")
    page.go_back()
    expect(pane(page)).to_contain_text("at line 7")

    page.get_by_role("tab", name="Agents").click()
    page.locator("spanlane-timeline").get_by_role("button", name="helper").click()
    expect(pane(page).locator("header h2")).to_have_text(f"helper {MARKUP}")
    page.get_by_role("tab", name="Time and cost").click()
    page.reload()
    click(page, f"find {MARKUP}")
    expect(pane(page)).to_contain_text("at line 7")
    expect(page.locator("main img, main b:text-is('粗')")).to_have_count(0)


def test_big_content_and_media_load_only_when_asked_for(page, server, failed):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    visit(page, server, failed, f"?span={span_id(2)}")
    expect(page.locator(".said.assistant")).to_contain_text(f"Reply {MARKUP}")
    expect(page.locator(".said.system")).to_have_count(0)
    page.get_by_text("1 earlier message").click()
    expect(page.locator(".said.system")).to_contain_text(f"Rules {MARKUP}")
    user = page.locator(".said.user")
    expect(user).not_to_contain_text("END")
    expect(user.locator("img")).to_have_count(0)
    user.get_by_role("button", name="Show all").click()
    expect(user).to_contain_text("END")
    user.get_by_role("button", name="Load image/png").click()
    expect(user.locator("img")).to_have_js_property("naturalWidth", 1)
    expect(user.get_by_role("link")).to_have_text([f"{server.url}/remote.png"])
    assert not [url for url in requested if "remote.png" in url]


def test_the_tree_filters_and_takes_the_keyboard(page, server, failed):
    visit(page, server, failed, f"?view=all&span={span_id(1)}")
    expect(rows(page)).to_have_count(4)
    page.get_by_role("tree").focus()
    for key in ("ArrowDown", "ArrowDown", "ArrowRight"):
        page.keyboard.press(key)
    expect(rows(page)).to_have_count(5)
    expect(pane(page)).to_contain_text("invoke_agent helper")
    click(page, "Tools")
    expect(rows(page)).to_have_count(3)
    page.get_by_label("Search steps").fill("nowhere")
    expect(page.get_by_text("No step matches")).to_be_visible()
    page.reload()
    expect(page.get_by_label("Search steps")).to_have_value("nowhere")
    expect(page.get_by_role("button", name="Tools", pressed=True)).to_be_visible()


def test_the_tree_filters_by_any_kind_of_step(page, server):
    run = new_id()
    kinds = {"Retrievals": "retrieval", "Embeddings": "embeddings", "Handoffs": "handoff", "Other steps": "other"}
    kinds |= {"Workflows": "invoke_workflow", "Model calls": "chat"}
    steps = [span(run, n, 1, op, {"gen_ai.operation.name": op}, start=n) for n, op in enumerate(kinds.values(), 2)]
    send(server, [agent(run, 1, None, "clerk", end=20), *steps])
    for label, name in {"Agents": "clerk", **kinds}.items():
        visit(page, server, run)
        page.get_by_label("Kind of step").select_option(label=label)
        expect(page.locator(".tree-row:not(.context)")).to_have_text([re.compile(name)])
    page.reload()
    expect(page.get_by_label("Kind of step")).to_have_value("llm")


def test_a_tool_without_a_span_is_in_the_filter_and_the_breakdown(page, server):
    run = new_id()
    result = {"type": "tool_call_response", "id": "call-weigh", "response": "12"}
    answered = sketch.chat(50, 60, attributes={"gen_ai.input.messages": [{"role": "tool", "parts": [result]}]})
    top = sketch.agent("clerk", 0, 90, sketch.chat(0, 10, asks=["weigh"]), answered, sketch.tool("pack", 70, 80))
    server.http.post("/v1/traces", json=sketch.request(top, trace=run)).raise_for_status()
    visit(page, server, run, "?only=tools")
    expect(page.get_by_role("status").filter(has_text="2 tool calls")).to_be_visible()
    expect(rows(page).nth(1)).to_contain_text("weigh")
    visit(page, server, run, "?tab=breakdown")
    expect(page.get_by_role("row").filter(has_text="weigh").get_by_role("cell").nth(2)).to_have_text("1")


def test_a_long_run_is_folded_and_drawn_a_window_at_a_time(page, server):
    run = new_id()
    send(server, [agent(run, 1, None, "poller", end=5200), *(tool(run, n, 1, "poll", start=n) for n in range(2, 5102))])
    visit(page, server, run)
    page.get_by_text("×5,100").click()
    expect(rows(page).nth(5)).to_be_visible()
    page.get_by_role("tree").evaluate("tree => tree.scrollTop = tree.scrollHeight")
    page.locator(f"#row-{span_id(5101)}").click()
    expect(pane(page)).to_contain_text(span_id(5101))
    assert rows(page).count() < 60
    page.reload()
    expect(page.get_by_role("treeitem", selected=True)).to_be_in_viewport()
    page.get_by_role("tab", name="Agents").click()
    expect(page.get_by_text("Events 5,001 to 5,102 of 5,102")).to_be_visible()
    click(page, "Earlier")
    expect(page.locator("spanlane-chat details")).to_have_count(500)


def test_a_running_run_is_followed(page, server):
    run = new_id()
    send(server, [tool(run, 2, 1, "first")])
    visit(page, server, run)
    expect(page.locator(".run-title")).to_contain_text("running")
    reply = {"gen_ai.output.messages": json.dumps([said("assistant", "All done")])}
    send(server, [llm(run, 3, 1, start=1, attributes=reply), agent(run, 1, None, "worker", end=2)])
    expect(page.locator(".run-outcome")).to_contain_text("All done")
    expect(rows(page)).to_have_count(3)
    expect(page.get_by_text("orphan")).to_have_count(0)


def test_replay_steps_seeks_plays_and_pauses(page, server, failed):
    visit(page, server, failed)
    title = pane(page).locator("header h2")
    for name, shown in [("Next step", "lead"), ("Next step", "gpt-4o"), ("Previous step", "lead")]:
        click(page, name)
        expect(title).to_contain_text(shown)
    expect(page.locator(".tree-row.future")).to_have_count(2)
    page.get_by_label("Position").fill("3500")
    expect(title).to_contain_text("find")
    page.get_by_label("Speed").select_option("0.1")
    click(page, "Play")
    click(page, "Pause")
    page.get_by_label("Speed").select_option("100")
    click(page, "Play")
    expect(page).to_have_url(re.compile("at=6000"))
    expect(title).to_contain_text("find")
    click(page, "Stop")
    expect(page).not_to_have_url(re.compile("at="))


@pytest.fixture(scope="module")
def refused(server):
    """In this recording, one agent hands over to another, whose model call is refused."""
    case = RECORDINGS / "google-adk"
    for signal, body in requests_of(case):
        server.http.post(f"/v1/{signal}", content=body, headers={"Content-Type": "application/json"}).raise_for_status()
    return next(truth["trace_id"] for truth in truths_of(case) if truth["scenario"] == "failed_after_handoff")


def test_a_run_opens_on_its_work_and_all_spans_are_one_switch_away(page, server, refused):
    visit(page, server, refused)
    expect(rows(page)).to_contain_text(
        ["greeter", "asks for transfer_to_agent", "transfer_to_agent", "guide", "gpt-4o"]
    )
    expect(rows(page)).to_have_count(5)
    expect(page.get_by_role("treeitem", selected=True)).to_contain_text("BadRequestError")
    expect(pane(page)).to_contain_text("The model refused this request")
    click(page, "All spans")
    page.get_by_role("treeitem").filter(has_text="invoke_workflow").click()
    click(page, "All spans")
    expect(rows(page).first).to_have_text(re.compile("^greeter"))
    page.reload()  # The address now names a wrapper.
    expect(page.get_by_role("treeitem", selected=True)).to_contain_text("invoke_workflow")
    expect(page.get_by_role("button", name="All spans", pressed=True)).to_be_visible()


def test_next_step_reaches_the_end_of_the_run_and_its_error(page, server, refused):
    visit(page, server, refused)
    for row in range(5):
        click(page, "Next step")
        expect(page).to_have_url(re.compile("at="))
        expect(rows(page).nth(row)).to_have_attribute("aria-selected", "true")
    clock = page.locator(".run-replay .number")
    for name, time in [("Next step", "176 ms"), ("Previous step", "74 ms"), ("Next step", "176 ms")]:
        click(page, name)
        expect(clock).to_have_text(time)
    expect(pane(page)).to_contain_text("The model refused this request")
    page.get_by_role("tab", name="Agents").click()
    expect(page.locator("spanlane-chat")).to_contain_text("The model refused this request")


def test_in_a_narrow_window_the_step_that_is_asked_for_comes_into_view(page, server, refused):
    page.set_viewport_size({"width": 800, "height": 700})
    visit(page, server, refused)
    error = pane(page).locator(".step-error p")
    expect(error).to_be_visible()
    expect(error).not_to_be_in_viewport()
    for _ in range(2):
        click(page, "Go to where it began")
        expect(error).to_be_in_viewport()


def test_every_demo_run_opens_in_every_tab(page, server):
    command = [sys.executable, "-m", "spanlane", "demo", "--no-story", "--json"]
    sent = json.loads(subprocess.run(command, env=server.env, capture_output=True, check=True).stdout)["runs"]
    for run in sent:
        steps = server.get(f"/api/runs/{run['id']}/spans")["spans"]
        visit(page, server, run["id"], f"?span={steps[-1]['span_id']}")
        expect(pane(page)).to_contain_text(steps[-1]["span_id"])
        expect(page.get_by_role("treeitem", selected=True)).to_be_visible()
        for tab, part in [("Agents", "spanlane-chat .turn"), ("Time and cost", ".run-path tbody tr")]:
            page.get_by_role("tab", name=tab).dispatch_event("click")
            expect(page.locator(part).first).to_be_visible()


def test_an_unknown_run_or_step_is_explained(page, server, failed, expected_errors):
    expected_errors.append("404")
    visit(page, server, new_id())
    expect(page.get_by_role("alert")).to_contain_text("No such run")
    visit(page, server, failed, f"?span={span_id(99)}")
    expect(pane(page)).to_contain_text("no such span")
    expect(rows(page)).to_have_count(4)


def test_a_link_opens_in_an_isolated_tab_or_is_offered_when_blocked(page, server, tmp_path, expected_errors):
    expected_errors.append("404")  # The other server stands in for Grafana.
    with Server(tmp_path, env={"SPANLANE_GRAFANA_URL": server.url}) as linked:
        run = new_id()
        send(linked, [span(run)])
        visit(page, linked, run)
        with page.expect_popup() as opened:
            click(page, "Grafana ↗")
        opened.value.wait_for_url(re.compile(f"^{server.url}/.*{run}"))
        assert opened.value.evaluate("[window.opener, document.referrer]") == [None, ""]
        opened.value.close()

        page.evaluate("() => { window.open = () => null }")
        click(page, "Grafana ↗")
        expect(page.locator(".run-notice")).to_contain_text("blocked")
        expect(page.get_by_role("link", name="Open in Grafana")).to_have_attribute("rel", "noopener noreferrer")
        page.goto("about:blank")


def test_an_unavailable_or_unsafe_link_opens_nothing(page, server, failed):
    held = []
    page.route("**/links/grafana", lambda route: held.append(route))
    visit(page, server, failed)
    click(page, "Grafana ↗")
    click(page, "Langfuse ↗")
    expect(page.locator(".run-notice")).to_contain_text("LANGFUSE_PUBLIC_KEY")
    expect(page.locator(".run-header [aria-busy]")).to_have_text(["Grafana ↗"])
    held[0].fulfill(json={"available": True, "url": "javascript:alert(1)"})
    expect(page.locator(".run-notice")).to_contain_text("not an HTTP or HTTPS address")
    assert page.context.pages == [page]
