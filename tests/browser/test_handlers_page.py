"""Finding and skipping a handler in a browser, against a bot that runs on the SDK in a process of its own."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect
from serving import eventually
from spans import new_id, send, span

QUESTION = "Where is my order?"
SELECT = """(pre, words) => {
  const text = [...pre.children].map((span) => span.firstChild).find((node) => node.data.includes(words));
  const at = text.data.indexOf(words);
  getSelection().setBaseAndExtent(text, at, text, at + words.length);
}"""


@pytest.fixture
def bot(server):
    app = f"bot-{new_id()[:8]}"
    command = [sys.executable, Path(__file__).parents[1] / "support/handlers_bot.py", app]
    with subprocess.Popen(command, env=server.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def ask(session, captured=False):
            print(json.dumps([session, QUESTION]), file=process.stdin, flush=True)
            run, reply = json.loads(process.stdout.readline())
            eventually(lambda: server.http.get(f"/api/runs/{run}").json().get("status") == "ok")
            return (run, reply) if bool(server.get(f"/api/runs/{run}")["hooks"]) == captured else None

        eventually(lambda: any(each["handlers"] for each in server.get("/api/capture", app=app)["apps"]))
        yield app, ask


def click(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()


def capture(page, server, ask):
    """With a rule waiting on the capture page: send a message, and open its capture."""
    expect(page.get_by_text("Next message · session s-1")).to_be_visible()
    # A rule takes a moment to reach the bot, and messages sent before then are not captured.
    run, reply = eventually(lambda: ask("s-1", captured=True))
    expect(page.locator("tr[aria-current=true]")).to_contain_text(run[:12])
    server.settle()
    click(page, "Show its handlers", "link")
    return run, reply


def test_capture_blame_skip_and_compare(server, page, bot):
    app, ask = bot
    page.goto(server.url)
    click(page, "Capture", "link")
    page.get_by_label("App", exact=True).select_option(app)
    page.get_by_label("Session", exact=True).fill("s-1")
    expect(page.get_by_role("cell", name="<i>audit</i>.watch")).to_be_visible()
    click(page, "Capture the next message")
    first, reply = capture(page, server, ask)
    assert reply == "Arr, it sailed."

    steps = page.locator(".chain-step")
    texts = ["memory.recall", "pirate.persona", "between handlers", "<i>audit</i>.watch"]
    expect(steps).to_contain_text(texts)
    expect(steps.nth(2).locator("ins")).to_have_text("\nBe brief.")
    prompt, verdict = page.locator(".blame pre").filter(has_text=QUESTION), page.locator(".blame-verdict")
    for words, who in [
        (QUESTION, "Already there on entry"),
        ("👨‍👩‍👧", "memory.recall"),
        ("a pirate", "pirate.persona"),
    ]:
        prompt.evaluate(SELECT, words)
        expect(verdict.locator(".badge")).to_have_text([who])
    verdict.get_by_role("button").click()
    page.locator(".chain-step[aria-current=true]").get_by_role("button", name="Skip", exact=True).click()
    click(page, "Capture the next message")
    second, reply = capture(page, server, ask)
    assert reply == "It has shipped."

    expect(steps.filter(has_text="pirate.persona").locator(".badge")).to_have_text(["skipped"])
    click(page, "Compare with a run that skipped nothing", "link")
    expect(page).to_have_url(re.compile(f"#/compare/{first}/{second}"))
    expect(page.locator(".compare-verdict")).to_contain_text("B skipped the handler pirate.persona")
    assert ask("s-1")[1] == "Arr, it sailed."

    page.go_back()
    steps.filter(has_text="<i>audit</i>.watch").get_by_role("button", name="Skip", exact=True).click()
    click(page, "Capture the next message")
    third, _ = capture(page, server, ask)
    click(page, "Compare with a run that skipped nothing", "link")
    expect(page).to_have_url(re.compile(f"#/compare/{first}/{third}"))
    expect(page.locator(".compare-verdict")).to_contain_text("B skipped the handler <i>audit</i>.watch")


def test_the_other_commands(server, page, bot, expected_errors):
    app, ask = bot
    expected_errors.append("422")
    page.goto(f"{server.url}/#/capture?app={app}")
    page.get_by_label("Duration").fill("soon")
    click(page, "Capture for")
    expect(page.locator(".refused")).to_contain_text("Give a duration")
    page.get_by_label("Duration").fill("5m")
    click(page, "Capture for")
    expect(page.get_by_text(re.compile("On, .* left"))).to_be_visible()
    run, _ = eventually(lambda: ask("s-2", captured=True))
    page.get_by_label("Find a handler").fill("pira")
    expect(page.get_by_role("button", name="Skip for all")).to_have_count(1)
    for undo in ("Enable for all", "Enable all", "Stop"):
        click(page, "Skip for all")
        expect(page.get_by_text("skipped for all sessions")).to_be_visible()
        click(page, undo)
        expect(page.get_by_text("skipped for all sessions")).to_be_hidden()
    expect(page.locator(".card")).to_contain_text("Capture is off.")
    page.once("dialog", lambda dialog: dialog.accept())
    click(page, "Clear")
    expect(page.get_by_text("snapshots removed", exact=True)).to_be_visible()
    click(page, run[:12], "link")
    expect(page.get_by_text("This run's snapshots were removed")).to_be_visible()


def announce(server, app, handler="mood.add"):
    server.http.post("/v1/sdk/handlers", params={"app": app}, json={"handlers": [{"id": handler}]}).raise_for_status()


def test_an_answer_goes_when_the_capture_that_it_describes_ends(server, page, bot):
    app, ask = bot
    page.goto(f"{server.url}/#/capture?app={app}&q=pirate")
    click(page, "Skip for all")
    click(page, "Capture the next message")
    expect(page.locator(".said")).to_have_text(re.compile(r"Capturing the next message.*\s+Skipping pirate"))
    eventually(lambda: ask("s-1", captured=True))
    expect(page.locator(".card")).to_contain_text("Capture is off.")
    expect(page.get_by_text(re.compile("Capturing|Skipping"))).to_have_count(0)


def test_the_app_stays_chosen_when_another_connects(server, page):
    announce(server, f"bot-{new_id()[:8]}")
    page.goto(f"{server.url}/#/capture")
    choice = page.get_by_label("App", exact=True)
    chosen, newcomer = choice.input_value(), f"!{new_id()[:8]}"
    announce(server, newcomer)
    expect(choice.locator("option").first).to_have_text(newcomer)
    expect(choice).to_have_value(chosen)
    questions = []
    page.once("dialog", lambda dialog: (questions.append(dialog.message), dialog.accept()))
    with page.expect_request("**/capture/command") as sent:
        click(page, "Clear")
    assert sent.value.post_data_json["app"] == chosen
    assert questions == [f"Remove the snapshots of all sessions in {chosen}?"]


def test_skip_is_in_view_on_a_phone_and_keeps_the_focus(server, page, bot):
    page.set_viewport_size({"width": 400, "height": 800})
    page.goto(f"{server.url}/#/capture?app={bot[0]}&session=s-1&q=pirate")
    for name in ("Skip in session", "Skip for all"):
        expect(page.get_by_role("button", name=name)).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Skip in session").focus()
    for name in ("Enable in session", "Skip in session"):
        page.keyboard.press("Enter")
        expect(page.get_by_role("button", name=name)).to_be_focused()


def test_a_run_in_progress_keeps_the_answer_to_skip_and_its_open_sections(server, page):
    app, run = f"bot-{new_id()[:8]}", new_id()
    announce(server, app)

    def arrive(number, handler):
        stated = {"id": handler, "hook": "on_request", "before": '{"prompt": "a"}', "after": '{"prompt": "b"}'}
        attributes = {f"spanlane.handler.{key}": value for key, value in stated.items()}
        send(server, [span(run, number, 1, handler, attributes, start=number)], app=app)

    arrive(2, "mood.add")
    page.goto(f"{server.url}/#/runs/{run}?tab=handlers")
    page.get_by_text("Entry state").click()
    click(page, "Skip")
    expect(page.get_by_text("Skipping mood.add")).to_be_visible()
    arrive(3, "tone.add")
    expect(page.locator(".chain-name")).to_have_text(["mood.add", "tone.add"])
    expect(page.get_by_text("Skipping mood.add")).to_be_visible()
    expect(page.locator(".chain-state[open] summary")).to_have_text(["Entry state"])
    expect(page.get_by_role("button", name="Skip", exact=True).first).to_be_focused()
