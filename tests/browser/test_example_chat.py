"""The example chat in a browser."""

import re

import pytest
from example_chat import ExampleChat
from playwright.sync_api import expect
from serving import eventually

PLAN = re.compile(r"^Welcome back, Ada\. A \$\d+ flight .* in Lisbon\. Safe travels!$")


@pytest.fixture(scope="module")
def example(server, tmp_path_factory):
    with ExampleChat(server, tmp_path_factory.mktemp("example")) as running:
        yield running


def runs(page, server):
    return server.get("/api/runs", app="example-chat", session_id=page.url.partition("#")[2])["runs"]


def begin(page, example, question):
    page.goto(example.url)
    page.get_by_role("button", name="Debug", exact=True).click()
    page.get_by_label("Message").fill(question)
    with page.expect_response(lambda reply: reply.request.method == "POST"):
        page.keyboard.press("Enter")


def test_the_example_shows_each_pattern_live_and_again_from_history(page, example, server):
    page.goto(example.url)
    page.get_by_role("button", name="Debug", exact=True).click()
    patterns = {
        "Plan a weekend": {".parallel .lane": 3, ".nested": 1, ".sharing": 1, ".handoff": 0, ".ending": 5},
        "Book a room": {".parallel": 0, ".nested": 1, ".sharing": 1, ".handoff": 1, ".ending": 3},
    }
    buttons, seen = page.get_by_role("button", name="View debug"), []
    for n, (question, counts) in enumerate(patterns.items(), 1):
        page.get_by_role("button", name=question).click()
        expect(buttons).to_have_count(n)
        for selector, count in counts.items():
            expect(page.locator(selector)).to_have_count(count)
        expect(page.locator(".running")).to_have_count(0)
        seen.append(page.locator(".chat").text_content())
    page.get_by_role("link", name="New chat").click()
    expect(buttons).to_have_count(0)
    page.reload()
    page.get_by_role("link", name="Plan a weekend").click()
    for n, live in enumerate(seen):
        buttons.nth(n).click()
        expect(page.locator(".chat")).to_have_text(live)
    eventually(lambda: [run["status"] for run in runs(page, server)] == ["ok", "ok"])


def test_a_reply_outlives_a_reload(page, example):
    begin(page, example, "Lisbon, with a reload")
    page.reload()
    expect(page.locator(".assistant p")).to_have_text([PLAN])
    expect(page.get_by_role("button", name="View debug")).to_have_count(1)


def test_a_reply_is_there_on_returning(page, example):
    begin(page, example, "Lisbon, and away")
    page.get_by_role("link", name="New chat").click()
    expect(page.locator("article")).to_have_count(0)
    page.go_back()
    expect(page.locator(".assistant p")).to_have_text([PLAN])
    expect(page.get_by_label("Message")).to_be_enabled()


def test_its_handlers_can_be_captured_and_skipped(page, example, server):
    begin(page, example, "Weather in Oslo")
    expect(page.locator(".assistant p")).to_contain_text("Safe travels!")
    eventually(lambda: any(app["handlers"] for app in server.get("/api/capture", app="example-chat")["apps"]))
    for command in "on", "disable persona":
        body = {"app": "example-chat", "session": page.url.partition("#")[2], "command": command}
        server.http.post("/api/capture/command", json=body).raise_for_status()

    def unsigned():
        page.get_by_role("button", name="How is the weather").click()
        expect(page.get_by_label("Message")).to_be_enabled()
        return page.locator(".assistant p").last.inner_text().endswith("in Oslo.")

    eventually(unsigned)

    def statuses():
        rounds = server.get(f"/api/runs/{runs(page, server)[0]['id']}/handlers")["rounds"]
        return {step["handler"]: step["status"] for each in rounds for step in each["steps"]}

    eventually(lambda: statuses() == {"memory.recall": "ok", "persona.sign_off": "skipped"})


def test_no_agent_stays_working_when_a_reply_breaks_off(page, example):
    def cut(route):
        events = route.fetch().text().split("\n\n")
        begun = next(n for n, event in enumerate(events) if "agent_start" in event)
        route.fulfill(content_type="text/event-stream", body="\n\n".join([*events[: begun + 1], ""]))

    page.route(lambda url: re.search(r"/conversations/[^/]+$", url) is not None, cut, times=1)
    begin(page, example, "Weather in Kyoto")
    expect(page.locator(".assistant p")).to_contain_text("The reply failed")
    expect(page.locator(".ending")).to_have_class(["ending failed"])
    expect(page.get_by_label("Message")).to_be_enabled()


def test_a_chat_goes_on_after_the_app_is_killed(page, example, expected_errors):
    expected_errors += ["net::ERR_", "Failed to fetch"]
    begin(page, example, "Lisbon, and a crash")
    expect(page.locator(".agent").first).to_be_attached()
    example.kill()
    try:
        expect(page.get_by_label("Message")).to_be_enabled()
        expect(page.locator(".running")).to_have_count(0)
    finally:
        example.start()
    page.reload()
    # On a slow machine, the reply may have ended before the kill.
    expect(page.locator(".assistant p")).to_have_text([re.compile(f"stopped before it replied|{PLAN.pattern}")])
