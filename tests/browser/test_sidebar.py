"""The sidebar in Chromium, on a page of another origin that has a strict content security policy."""

import json
import subprocess
import sys
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

import pytest
from playwright.sync_api import expect
from serving import Server, free_port
from spans import agent, new_id, send

KEY = "a-key-for-the-sidebar-tests-0123456789"


@pytest.fixture(scope="module")
def host_port():
    return free_port()


@pytest.fixture(scope="module")
def demo(tmp_path_factory, host_port):
    with Server(tmp_path_factory.mktemp("sidebar"), "--allow-origin", f"http://127.0.0.1:{host_port}", key=KEY) as s:
        subprocess.run([sys.executable, "-m", "spanlane", "demo"], env=s.env, check=True)
        s.settle()
        yield s


@pytest.fixture(scope="module")
def host(demo, host_port):
    class Page(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("Content-Security-Policy", f"default-src 'self' {demo.url}; img-src data:")
            self.end_headers()
            self.wfile.write(
                f'<!doctype html><link rel="icon" href="data:,"><main>A chat</main><spanlane-sidebar>'
                f'</spanlane-sidebar><script type="module" src="{demo.url}/static/sidebar.js"></script>'.encode()
            )

    with ThreadingHTTPServer(("127.0.0.1", host_port), Page) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{host_port}"
        server.shutdown()


@pytest.fixture
def sidebar(page, host):
    page.goto(host)
    return page.locator("spanlane-sidebar")


def give(sidebar, **properties):
    sidebar.evaluate("(sidebar, json) => { Object.assign(sidebar, JSON.parse(json)) }", json.dumps(properties))


def push(sidebar, *events):
    sidebar.evaluate("(sidebar, events) => events.forEach((event) => sidebar.push(event))", list(events))


def show(sidebar, demo, **filters):
    """Follow a run of the demo."""
    run = demo.get("/api/runs", **filters)["runs"][0]["id"]
    give(sidebar, runId=run, apiKey=KEY, open=True)
    events = demo.events(run)
    expect(sidebar.locator(f'spanlane-chat [data-id="{events[-1]["id"]}"]')).to_be_attached()
    return events


def event(kind, agent, ms, span=None, **data):
    time = (datetime(2026, 5, 1, tzinfo=UTC) + timedelta(milliseconds=ms)).isoformat()
    span = span or f"at{ms}"
    head = {"id": f"{kind}:{span}", "type": "debug", "debug_type": kind}
    return head | {"agent": agent, "time": time, "span_id": span, "data": data}


def boxes(locator):
    return [each.bounding_box() for each in locator.all()]


def hue(locator, css="color"):
    """Its strongest channels, in order: 'brg' is a purple, and 'bgr' a blue."""
    colour = locator.evaluate(f"(node) => getComputedStyle(node).{css}")
    channels = map(int, colour.removeprefix("rgb(").removesuffix(")").split(","))
    return "".join(name for _, name in sorted(zip(channels, "rgb", strict=True), reverse=True))


def test_parallel_agents_have_a_lane_and_a_row_each(sidebar, demo):
    show(sidebar, demo, agent="flights")
    lanes = sidebar.locator(".parallel .lane")
    expect(lanes).to_have_count(3)
    assert sorted(lanes.locator(".heading").all_inner_texts()) == ["flights", "hotels", "weather"]
    for left, right in pairwise(boxes(lanes)):
        assert left["y"] == right["y"] and left["x"] + left["width"] <= right["x"] <= 1440 - right["width"]
    for lane in lanes.all():
        expect(lane.locator(".tool")).to_have_count(1)
    assert len({bar["y"] for bar in boxes(sidebar.locator(".bar"))}) == 4
    assert len({avatar.inner_html() for avatar in sidebar.locator(".agent .avatar").all()}) == 4
    expect(sidebar.locator(".routing .chip")).to_have_count(3)
    assert hue(sidebar.locator(".routing .bubble"), "backgroundColor") == "bgr"
    assert hue(sidebar.locator(".agent .bubble").first, "backgroundColor") == "gbr"


def test_a_handoff_is_a_purple_arrow_between_two_agents(sidebar, demo):
    show(sidebar, demo, agent="refunds", status="ok")
    handoff = sidebar.locator(".handoff").first
    expect(handoff.locator(".name")).to_have_text(["triage", "billing"])
    expect(handoff).to_contain_text("Possible double charge")
    assert hue(handoff.locator(".to")) == "brg"
    expect(sidebar.locator(".lane > *")).to_have_class(["turn", "handoff", "turn", "handoff", "turn"])


def test_a_handoff_that_an_orchestrator_states_joins_the_two_agents(sidebar):
    def inner(name, start):
        return [event("agent_start", name, start, name, parent_agent="Lead"), event("agent_end", name, start + 5, name)]

    def story(*between):
        stated = event("handoff", "Lead", 40, "Lead", from_agent="Market", to_agent="Backtest")
        lead = event("agent_start", "Lead", 0, "Lead"), event("agent_end", "Lead", 90, "Lead")
        return [*lead, *inner("Market", 10), *between, stated, *inner("Backtest", 50)]

    give(sidebar, events=story(), open=True)
    expect(sidebar.locator(".nested .lane > *")).to_have_class(["turn", "handoff", "turn"])
    expect(sidebar.locator(".ending .name")).to_have_text(["Market", "Backtest", "Lead"])
    give(sidebar, events=story(*inner("Risk", 20)))
    expect(sidebar.locator(".ending .name")).to_have_text(["Market", "Risk", "Backtest", "Lead"])
    expect(sidebar.locator(".turn .handoff .name")).to_have_text(["Market", "Backtest"])


def test_the_timeline_has_each_tool_call_under_its_agent(sidebar):
    events = [event("agent_start", "a", 0, "a"), event("agent_start", "b", 0, "b"), event("agent_end", "a", 100, "a")]
    events += [event("tool_result", "a", ms, tool="look", duration_ms=25, success=ms < 90) for ms in (50, 100)]
    events += [event("tool_result", "b", 60, tool="spanless"), event("tool_result", None, 70, tool="alone")]
    give(sidebar, events=events, open=True)
    expect(sidebar.locator(".label")).to_have_text(["alone", "a", "look", "b", "spanless"])
    turn, call = sidebar.locator(".bar").first.bounding_box(), sidebar.get_by_title("look, 25 ms").bounding_box()
    assert (call["x"] - turn["x"], call["width"]) == pytest.approx([turn["width"] / 4] * 2, abs=1)
    sidebar.get_by_title("look, failed").click()
    expect(sidebar.locator(".tool.failed summary")).to_have_attribute("aria-current", "true")


def test_only_an_admin_is_offered_the_run_in_langfuse(page, sidebar, demo):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    show(sidebar, demo, agent="flights")
    link, run = sidebar.get_by_role("link", name="Langfuse"), sidebar.get_attribute("run-id")
    expect(link).to_have_attribute("href", f"{demo.url}/go/{run}/langfuse")
    assert not [url for url in asked if url.endswith("/langfuse")]
    give(sidebar, events=[])
    expect(link).to_be_hidden()
    push(sidebar, {"type": "done", "metadata": {"run_id": "ab" * 16}})
    expect(link).to_have_attribute("href", f"{demo.url}/go/{'ab' * 16}/langfuse")
    viewer = demo.http.post("/api/keys", json={"role": "viewer", "name": "chat"}).raise_for_status().json()
    with page.expect_response(f"{demo.url}/api/me") as answered:
        give(sidebar, apiKey=viewer["key"], runId=run)
    assert answered.value.json()["role"] == "viewer"
    expect(sidebar.locator(".parallel .lane")).to_have_count(3)
    expect(link).to_be_hidden()


def test_a_nested_agent_is_indented_inside_its_parent(sidebar, demo):
    show(sidebar, demo, agent="fact_checker")
    expect(sidebar.locator(".nested .nested .heading")).to_have_text("fact_checker")
    expect(sidebar.locator(".nested").first).to_have_css("border-left-width", "2px")
    editor, researcher, checker = (box["x"] for box in boxes(sidebar.locator(".agent")))
    assert editor < researcher < checker


def test_shared_data_and_classification(sidebar, demo):
    data = {event["debug_type"]: event["data"] for event in show(sidebar, demo, app="demo-stocks")}
    for kind, selector in ("data_sharing", ".sharing"), ("classification", ".classification"):
        for value in data[kind].values():
            expect(sidebar.locator(selector)).to_contain_text(value[0] if isinstance(value, list) else value)


@pytest.mark.parametrize(
    ("width", "gap", "modal"), [(1400, 0, False), (1399, 12, True), (1024, 12, True), (1023, 0, True)]
)
def test_the_three_widths(page, sidebar, width, gap, modal):
    page.set_viewport_size({"width": width, "height": 800})
    panel, tab = sidebar.locator("dialog"), sidebar.get_by_role("button", name="Debug", exact=True)
    expect(tab).to_be_visible()
    expect(panel).to_be_hidden()
    assert tab.bounding_box()["x"] + tab.bounding_box()["width"] == pytest.approx(width, abs=0.1)
    before = page.locator("main").bounding_box()["width"]
    tab.click()
    assert panel.bounding_box() == {"x": width - 360 - gap, "y": gap, "width": 360, "height": 800 - 2 * gap}
    assert page.locator("main").bounding_box()["width"] == before - (0 if modal else 360)
    page.mouse.click(width - 100, 700)
    expect(panel).to_be_visible()
    page.mouse.click(100, 400)
    expect(panel).to_be_visible(visible=not modal)
    give(sidebar, open=True)
    sidebar.get_by_role("button", name="Close").click()
    expect(panel).to_be_hidden()


def test_resizing_turns_the_column_into_an_overlay_and_back(page, sidebar):
    give(sidebar, open=True)
    for width, modals in (1100, 1), (1500, 0):
        page.set_viewport_size({"width": width, "height": 800})
        expect(sidebar.locator("dialog:modal")).to_have_count(modals)
        expect(sidebar.locator("dialog")).to_be_visible()


def test_the_keyboard_does_everything(page, sidebar):
    tool = event("tool_result", "a", 5, tool="look", args={"q": 1}, result_summary="found", duration_ms=4)
    give(sidebar, events=[event("agent_start", "a", 0), tool])
    expect(sidebar.locator(".tab")).to_be_visible()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(sidebar.locator(".bar")).to_be_visible()
    expect(sidebar.locator("summary")).to_have_text("look4 ms")
    for key in "Tab", "Enter":
        page.keyboard.press(key)
    expect(sidebar.locator(".agent")).to_have_attribute("aria-current", "true")
    for key in "Tab", "Tab", "Enter":
        page.keyboard.press(key)
    expect(sidebar.locator("dd")).to_have_text(['{ "q": 1 }', "found"])
    page.keyboard.press("Escape")
    expect(sidebar.locator(".tab")).to_be_focused()


def test_it_follows_the_colour_scheme_unless_told(page, sidebar):
    give(sidebar, open=True)
    page.emulate_media(color_scheme="dark")
    expect(sidebar.locator("dialog")).to_have_css("background-color", "rgb(20, 23, 29)")
    sidebar.evaluate("(sidebar) => sidebar.setAttribute('theme', 'light')")
    expect(sidebar.locator("dialog")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_markup_stays_text_and_malformed_events_harm_nothing(sidebar):
    markup = '<img src=x onerror="alert(1)">'
    kinds = "agent_start classification routing tool_result handoff data_sharing error agent_end constructor"
    fields = "intent rationale selected_agent from_agent to_agent input_summary parent_agent parallel_with tool args "
    fields += "result_summary duration_ms shared_data_summary data_key data_summary type message tool_calls_count"
    events = [None, 3, "{", [], {}, {"type": "content", "debug_type": "error"}]
    for n, value in enumerate([markup, None, 7, [markup], {"toString": 1, "valueOf": 1}]):
        for kind in kinds.split():
            events.append(event(kind, value, n, **dict.fromkeys(fields.split(), value)))
            events.append({"debug_type": kind, "time": value, "data": value, "span_id": value})
    give(sidebar, events=events, open=True)
    expect(sidebar.locator(".error")).to_have_count(10)
    for selector in ".agent", ".classification", ".routing", ".tool", ".handoff", ".sharing", ".error", ".label":
        expect(sidebar.locator(selector).filter(has_text=markup).first).to_be_attached()
    expect(sidebar.locator("img")).to_have_count(0)
    expect(sidebar.locator(".chat")).not_to_contain_text("NaN")


def test_turns_of_one_name_are_told_apart(sidebar):
    events = [event("agent_start", "w", ms, span, parallel_with=["w"]) for ms, span in ((0, "a"), (10, "b"))]
    events += [event("tool_result", "w", 20, tool="either", duration_ms=1)]
    events += [event("tool_result", "w", 21, tool="first", duration_ms=20)]
    events += [event("agent_end", "w", 30, "b", success=False), event("agent_end", "w", 40, "a", success=True)]
    events += [event("agent_start", "w", 50, "c")]
    give(sidebar, events=events, open=True)
    expect(sidebar.locator(".ending")).to_have_class(["ending", "ending failed", "ending running"])
    expect(sidebar.locator(".parallel .lane:first-child code")).to_have_text("first")
    expect(sidebar.locator(".chat > .tool code")).to_have_text("either")
    expect(sidebar.locator(".row")).to_have_count(2)


def test_updates_keep_what_is_expanded_focused_and_in_view(sidebar):
    tools = [event("tool_result", "a", n, tool=f"tool{n}", result_summary="old") for n in range(1, 5001)]
    give(sidebar, events=[event("agent_start", "a", 0), *tools], open=True)
    chosen = sidebar.locator('spanlane-chat [data-id="tool_result:at2500"]')
    chosen.click()
    place = chosen.bounding_box()
    revised = event("tool_result", "a", 2500, tool="tool2500", result_summary="new")
    push(sidebar, revised, event("tool_result", "a", 1.5), event("tool_result", "a", 6000))
    expect(sidebar.locator("dd").last).to_have_text("new")
    expect(sidebar.locator(".tool")).to_have_count(5002)
    expect(chosen).to_be_focused()
    assert chosen.bounding_box() == pytest.approx(place, abs=2)


def test_a_reader_at_the_end_follows_a_live_run(sidebar):
    give(sidebar, events=[event("agent_start", "a", 0)], open=True)
    for batch in range(3):
        expect(sidebar.locator(".ending")).to_be_in_viewport()
        push(sidebar, *(event("tool_result", "a", batch * 50 + n, tool="t") for n in range(50)))
        expect(sidebar.locator(".tool")).to_have_count(batch * 50 + 50)
    expect(sidebar.locator(".ending")).to_be_in_viewport()


def sequence(n):
    asked = {"input_summary": "A question that takes several lines in a narrow panel. " * 3}
    return event("agent_start", f"a{n}", n * 10, f"s{n}", **asked), event("agent_end", f"a{n}", n * 10 + 5, f"s{n}")


def test_it_follows_agents_in_sequence_until_the_reader_scrolls_back(page, sidebar):
    give(sidebar, open=True)
    for n in range(20):
        push(sidebar, *sequence(n))
        expect(sidebar.locator(".ending").nth(n)).to_be_in_viewport()
    expect(sidebar.locator(".bar").last).to_be_in_viewport()
    sidebar.locator(".chat").evaluate("(chat) => { chat.scrollTop = 0 }")
    push(sidebar, *sequence(20))
    expect(sidebar.locator(".bar").nth(20)).to_be_in_viewport()
    expect(sidebar.locator(".agent").first).to_be_in_viewport()
    give(sidebar, events=[each for n in range(30, 60) for each in sequence(n)])
    expect(sidebar.locator(".agent")).to_have_count(30)
    expect(sidebar.locator(".agent").first).to_be_in_viewport()


def test_it_follows_a_live_run_on_the_server_that_is_already_long(sidebar, demo):
    run = new_id()
    send(demo, [agent(run, n, 99, f"a{n}", start=n, end=n + 0.5) for n in range(1, 20)])
    give(sidebar, runId=run, apiKey=KEY, open=True)
    expect(sidebar.locator(".ending").nth(18)).to_be_in_viewport()
    send(demo, [agent(run, 20, 99, "a20", start=20, end=20.5)])
    expect(sidebar.locator(".ending").nth(19)).to_be_in_viewport()


def test_a_call_in_the_last_lane_opens_whole(page, sidebar, demo):
    show(sidebar, demo, agent="flights")
    call = sidebar.locator(".parallel .lane").last.locator(".tool")
    call.locator("summary").click()
    expect(call.locator("dl")).to_be_in_viewport(ratio=0.99)
    assert call.bounding_box()["width"] > 280


@pytest.mark.parametrize(
    "layout", ["html, body { width: 100% }", "body { width: 100vw }", "body { position: fixed; inset: 0 }"]
)
def test_it_sits_beside_any_page_and_inherits_nothing(page, sidebar, layout):
    adopt = "(css) => { const s = new CSSStyleSheet(); s.replaceSync(css); document.adoptedStyleSheets.push(s) }"
    page.evaluate(adopt, f"{layout} body {{ margin: 0; text-transform: uppercase; word-spacing: 9px }}")
    give(sidebar, open=True)
    expect(sidebar.locator("h2")).to_have_css("text-transform", "none")
    expect(sidebar.locator("h2")).to_have_css("word-spacing", "0px")
    expect(sidebar.locator(".empty")).to_have_css("font-size", "13px")
    assert page.locator("main").bounding_box()["width"] == 1440 - 360


def test_an_origin_that_is_not_allowed_gets_a_hint(page, host, expected_errors):
    expected_errors += ["CORS", "net::ERR_"]
    other = host.replace("127.0.0.1", "localhost")
    page.goto(other)
    sidebar = page.locator("spanlane-sidebar")
    give(sidebar, runId="ab" * 16, apiKey=KEY, open=True)
    expect(sidebar.get_by_role("status")).to_contain_text(f"--allow-origin {other}")


def test_it_reads_an_async_iterable_and_an_event_source(page, sidebar):
    events = [{"type": "content"}, event("agent_start", "live", 0)]
    give(sidebar, open=True)
    sidebar.evaluate("(sidebar, all) => { sidebar.stream = (async function* () { yield* all })() }", events)
    expect(sidebar.locator(".heading")).to_have_text("live")
    body = f"retry: 100000\ndata: [DONE]\n\ndata: {json.dumps(event('agent_start', 'sent', 1))}\n\n"
    page.route("**/chat", lambda route: route.fulfill(content_type="text/event-stream", body=body))
    sidebar.evaluate("(sidebar) => { sidebar.stream = new EventSource('/chat') }")
    expect(sidebar.locator(".heading")).to_have_text("sent")


def test_the_views_can_stop_at_a_time(sidebar):
    give(sidebar, events=[event("agent_start", "a", 0, "a"), event("agent_end", "a", 100, "a")], open=True)
    expect(sidebar.locator(".bar")).to_have_class("bar done")
    whole = sidebar.locator(".bar").bounding_box()["width"]
    for view in sidebar.locator("spanlane-chat, spanlane-timeline").all():
        view.evaluate("(view) => { view.until = view.log.events[0].at + 50 }")
    expect(sidebar.locator(".running")).to_have_count(2)
    assert sidebar.locator(".bar").bounding_box()["width"] == pytest.approx(whole / 2, abs=1)


def test_a_refusal_is_explained(sidebar, demo, expected_errors):
    expected_errors.append("401")
    give(sidebar, runId="ab" * 16, open=True)
    expect(sidebar.get_by_role("status")).to_contain_text("key")


def test_it_waits_for_a_run_and_resumes_after_a_restart(page, sidebar, demo, expected_errors):
    expected_errors.append("net::ERR_")
    run, now = "5b" * 16, int(datetime.now(UTC).timestamp()) * 10**9

    def send(n, agent):
        attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": agent}
        span = {"traceId": run, "spanId": f"{n:016x}", "parentSpanId": "f" * 16, "name": agent}
        span |= {"startTimeUnixNano": now + n * 10**8, "endTimeUnixNano": now + n * 10**8 + 10**7}
        span["attributes"] = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
        demo.http.post("/v1/traces", json={"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}).raise_for_status()

    with page.expect_response(lambda reply: "/stream" in reply.url):
        give(sidebar, runId=run, apiKey=KEY, open=True)
    expect(sidebar.get_by_text("No events yet")).to_be_visible()
    send(2, "before")
    expect(sidebar.locator(".heading")).to_have_text(["before"])
    demo.kill()
    expect(sidebar.get_by_role("status")).to_contain_text("Reconnecting")
    with page.expect_request(lambda request: "last-event-id" in request.headers):
        demo.start()
        send(1, "late")
        send(3, "after")
    expect(sidebar.locator(".heading")).to_have_text(["late", "before", "after"])
    expect(sidebar.get_by_role("status")).to_be_empty()
    assert sidebar.evaluate("(sidebar) => sidebar.events") == demo.events(run)
