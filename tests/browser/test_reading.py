"""Reading a session's turns and a search's hit, in a browser."""

import json
from urllib.parse import quote

from langfuse_standin import LangfuseStandIn
from playwright.sync_api import expect
from serving import Server
from spans import agent, llm, new_id, send, span, span_id

AGENT = new_id()


def said(*messages):
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]} for role, text in messages])


def turn(run, session, user, question, answer="Yes.", history=()):
    messages = {
        "gen_ai.input.messages": said(*history, ("user", question)),
        "gen_ai.output.messages": said(("assistant", answer)),
    }
    root = agent(run, 1, None, AGENT, attributes={"session.id": session, "user.id": user})
    return [root, llm(run, 2, 1, attributes=messages)]


def test_a_long_turn_can_be_read_on(server, page):
    session, question, answer = new_id(), "Why (really)?\n" * 300 + "<b>Well?", "因为 a+b. " * 400 + "That is all."
    history = [("user", question + " An earlier ending."), ("assistant", answer + " An earlier ending.")]
    send(server, turn(new_id(), session, "someone-else", question, answer, history))
    server.settle()
    page.goto(f"{server.url}/#/sessions/{session}")
    for part, whole in [(".asked", question), (".answered p", answer)]:
        page.locator(part).get_by_role("button", name="Read on").click()
        expect(page.locator(part)).to_have_text(whole)


def test_each_turn_opens_its_own_trace_in_langfuse_for_an_admin(page, tmp_path):
    with LangfuseStandIn() as langfuse, Server(tmp_path, key="the-admin-key", env=langfuse.env) as server:
        for start, trace in enumerate(["first", "second", ""]):
            attributes = {"session.id": "s", "gen_ai.operation.name": "invoke_agent", "langfuse.trace.id": trace}
            send(server, [span(new_id(), attributes=attributes, start=start, end=start + 1)])
        server.settle()
        viewer = server.http.post("/api/keys", json={"role": "viewer"}).json()["key"]
        buttons = page.get_by_role("button", name="Langfuse")
        for key, shown in [(viewer, 0), ("the-admin-key", 3)]:
            page.goto("about:blank")
            page.set_extra_http_headers({"Authorization": f"Bearer {key}"})
            page.goto(f"{server.url}/#/sessions/s", wait_until="networkidle")
            expect(page.locator(".turn")).to_have_count(3)
            expect(buttons).to_have_count(shown)
        assert langfuse.requests == []
        page.context.route(f"{langfuse.url}/**", lambda route: route.fulfill(body="A trace"))
        with page.context.expect_event("request", lambda sent: sent.url.startswith(langfuse.url)) as opened:
            buttons.nth(1).click()
        assert opened.value.url == f"{langfuse.url}/project/p1/traces/second"
        buttons.nth(2).click()
        expect(page.locator(".turn").last.get_by_role("status")).to_contain_text("No link to Langfuse")
        page.goto("about:blank")


def test_apps_that_share_a_session_id_are_apart_only_when_their_users_differ(server, page):
    clash, shared, shop, bank, ann = (new_id() for _ in range(5))
    send(server, [*turn(new_id(), clash, ann, "My order?"), *turn(new_id(), shared, ann, "Pay for it")], app=shop)
    send(server, [*turn(new_id(), clash, "bob", "My loan?"), *turn(new_id(), shared, ann, "Pay for it")], app=bank)
    server.settle()
    assert server.get(f"/api/sessions/{clash}")["run_count"] == 2
    page.goto(f"{server.url}/#/sessions/{shared}")
    expect(page.locator(".asked")).to_have_count(2)
    page.goto(f"{server.url}/#/sessions/{clash}")
    page.get_by_role("link", name="My loan?").click()
    expect(page.locator(".asked")).to_have_text(["My loan?"])

    page.goto(f"{server.url}/#/sessions")
    expect(page.get_by_role("heading", name="Sessions", exact=True)).to_be_visible()
    expect(page.get_by_role("note")).to_have_count(0)
    page.get_by_label("Filter", exact=True).fill(f"agent:{AGENT} -user:someone-else")
    page.keyboard.press("Enter")
    expect(page.get_by_role("note")).to_contain_text("only the runs that match")
    expect(page.locator("tbody tr")).to_have_count(3)
    expect(page.locator("tbody tr", has_text=clash)).to_have_count(2)
    page.goto(f"{server.url}/#/sessions?user_id={ann}")
    expect(page.get_by_label("Filter", exact=True)).to_have_value(f"user:{ann}")
    expect(page.locator("tbody tr")).to_have_count(2)


def test_a_hit_deep_in_an_earlier_message_opens_in_view(server, page):
    run, phrase = new_id(), r"C:\new\table.txt (旧)"
    history = [("user", "filler\n" * 2000 + phrase + " and more" * 500), ("assistant", "Noted.")]
    send(server, turn(run, new_id(), "someone-else", "And now?", history=history))
    server.settle()
    page.goto(f"{server.url}/#/runs/{run}?span={span_id(2)}&find={quote(phrase.lower())}")
    expect(page.locator(".step mark")).to_have_text(phrase)
    expect(page.locator(".step mark")).to_be_in_viewport()
    expect(page.locator(".step-match h3")).to_have_text("Found in the user message")
