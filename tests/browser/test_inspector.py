"""The inspector's shell, lists, sessions and keys, in a browser."""

import json
import re
import subprocess
import sys
from urllib.parse import quote

import pytest
from playwright.sync_api import expect
from serving import Server
from spans import agent, llm, new_id, send, span_id, tool

MARKUP = '<img src=x onerror="alert(1)"><b>'


def said(role, text):
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])


def turn(run, question, session, start=0, **fields):
    messages = {"gen_ai.input.messages": said("user", question), "gen_ai.output.messages": said("assistant", MARKUP)}
    result = {"gen_ai.tool.call.result": json.dumps(f"{MARKUP} 答案是{question}")}
    return [
        agent(run, 1, None, MARKUP, attributes={"session.id": session}, start=start, **fields),
        llm(run, 2, 1, attributes=messages, start=start),
        tool(run, 3, 1, MARKUP, attributes=result, start=start),
    ]


def enter(page, label, text):
    field = page.get_by_label(label, exact=True)
    field.fill(text)
    field.press("Enter")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_list_is_live_filtered_and_searched(server, page, scheme):
    app, first, second = f"{MARKUP}{new_id()}", new_id(), new_id()
    send(server, turn(first, f"one {MARKUP}", "s"), app=app)
    page.emulate_media(color_scheme=scheme)
    page.goto(f"{server.url}/#/runs")
    of_app = f"app:{json.dumps(app)}"
    enter(page, "Filter", of_app)
    rows = page.locator("tbody tr")
    expect(rows).to_have_text([re.compile(f"one {re.escape(MARKUP)}")])
    send(server, turn(second, "two", "s", 5, status={"code": 2, "message": MARKUP}), app=app)
    expect(rows).to_contain_text(["two", "one"])

    enter(page, "Filter", f"{of_app} status:error")
    expect(rows).to_have_text([re.compile("two")])
    rows.get_by_role("checkbox").check()
    enter(page, "Filter", of_app)
    enter(page, "Filter", f"{of_app} 答案是ONE")
    expect(page.locator("mark")).to_have_text("答案是one")
    page.reload()
    expect(page.locator(".snippet")).to_have_attribute(
        "href", f"#/runs/{first}?span={span_id(3)}&find={quote('答案是one')}"
    )
    expect(page.locator("footer")).to_contain_text("Searched 2 runs")
    expect(page.locator("main img, main b")).to_have_count(0)
    page.go_back()
    expect(rows).to_have_count(2)
    rows.last.get_by_role("checkbox").check()
    page.get_by_role("button", name="Compare", exact=True).click()
    expect(page).to_have_url(re.compile(f"#/compare/{second}/{first}"))


def test_the_list_has_pages(server, page):
    app = new_id()
    send(server, [agent(new_id(), 1, None, f"agent {n}", start=n) for n in range(51)], app=app)
    server.settle()
    page.goto(f"{server.url}/#/runs?app={app}")
    expect(page.locator("footer")).to_contain_text("50 of 51 runs")
    page.get_by_role("button", name="Older").click()
    expect(page.locator("tbody tr")).to_have_text([re.compile("agent 0")])
    page.get_by_role("button", name="Newest").click()
    expect(page.locator("tbody tr")).to_have_count(50)


def test_a_session_reads_as_a_conversation(server, page):
    app, session = new_id(), f"a/b?{MARKUP}%{new_id()}"
    send(server, [*turn(new_id(), "one", session), *turn(new_id(), "two", session, 5)], app=app)
    server.settle()
    page.goto(f"{server.url}/#/sessions?app={app}")
    page.get_by_role("link", name="one").click()
    expect(page.locator(".asked")).to_have_text(["one", "two"])
    expect(page.locator(".answered p")).to_have_text([MARKUP, MARKUP])
    expect(page.locator(".totals")).to_contain_text("200 → 20")


def test_it_works_under_a_sub_path_and_keeps_its_theme(server, page):
    def proxy(route):
        assert route.request.url.startswith(f"{server.url}/tools/")
        route.fulfill(response=route.fetch(url=route.request.url.replace("/tools/", "/", 1)))

    page.route("**/*", proxy)
    page.goto(f"{server.url}/tools/#/keys")
    page.get_by_role("button", name="Theme").click(click_count=2)
    page.reload()
    expect(page.locator("main")).to_contain_text("Keys are off")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    page.goto(f"{server.url}/tools/#/nowhere")
    expect(page.get_by_role("alert")).to_contain_text("no page at this address")
    # A request that the proxy is still answering when the page closes would fail the next test.
    page.goto("about:blank")
    page.unroute_all(behavior="ignoreErrors")


def test_an_admin_signs_in_makes_a_key_and_sees_a_first_trace(tmp_path, page, expected_errors):
    expected_errors.append("401")
    with Server(tmp_path, key="the-admin-key") as locked:
        page.goto(f"{locked.url}/#/keys")
        enter(page, "Key", "the-admin-key")
        page.get_by_label("Name").fill(MARKUP)
        enter(page, "Apps", "shop")
        key = page.locator(".made code").inner_text()
        page.get_by_role("link", name="Runs", exact=True).click()
        expect(page.get_by_role("heading", name="Send your first trace")).to_be_visible()
        environment = locked.env | {"SPANLANE_API_KEY": key}
        subprocess.run([sys.executable, "-m", "spanlane", "demo"], env=environment, check=True)
        expect(page.locator("td.app").first).to_have_text("shop")

        page.get_by_role("link", name="Apps and keys").click()
        page.on("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name="Revoke").click()
        expect(page.locator("tr", has_text=MARKUP)).to_contain_text("Revoked")
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
