"""The list of runs and its filter bar, in a browser."""

import re
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect
from spans import agent, llm, new_id, send

RUNS = 30


@pytest.fixture(scope="module")
def app(server):
    """Later runs have fewer tokens. Every third belongs to a user whose id needs quotes."""
    name, spans = new_id(), []
    for n in range(RUNS):
        run, user = new_id(), 'Ann "A" <b>' if n % 3 == 0 else "bob"
        spans.append(agent(run, 1, None, f"agent {n:02}", start=n, attributes={"user.id": user}))
        spans.append(llm(run, 2, 1, start=n, tokens=(1000 - n, 10)))
    send(server, spans, app=name)
    server.settle()
    return name


def open_list(page, server, **query):
    page.goto(f"{server.url}/#/runs?{urlencode(query)}")
    return page.get_by_role("combobox", name="Filter"), page.locator("[data-run]")


def test_the_bar_suggests_fields_and_values_with_counts(page, server, app):
    box, rows = open_list(page, server, filter=f"app:{app}")
    expect(rows).to_have_count(RUNS)
    options = page.get_by_role("listbox").get_by_role("option")
    box.press("End")
    box.press_sequentially(" use")
    options.filter(has_text="user:").click()
    expect(options).to_have_text(["user:bob 20 runs", r'user:"Ann \"A\" <b>" 10 runs'])
    box.press("ArrowUp")
    expect(box).to_have_attribute("aria-activedescendant", options.last.get_attribute("id"))
    box.press("Enter")
    expect(rows).to_have_count(10)
    expect(box).to_have_attribute("aria-expanded", "false")
    page.go_back()
    expect(box).to_have_value(f"app:{app}")
    expect(rows).to_have_count(RUNS)


def test_a_key_in_quotes_is_suggested_and_sorted_by(page, server):
    name, run = new_id(), new_id()
    send(server, [agent(run, 1, None, "a", attributes={"metadata": '{"a: b": "pro"}'})], app=name)
    server.settle()
    server.http.post(f"/api/runs/{run}/scores", json={"name": "a b", "value": 1}).raise_for_status()
    box, _ = open_list(page, server, filter=f"app:{name}", sort='-score."a b"')
    expect(page.locator("th[aria-sort=descending]")).to_have_text(re.compile("^a b"))
    options = page.get_by_role("listbox").get_by_role("option")
    box.press("End")
    box.press_sequentially(' meta."a: ')
    options.filter(has_text='meta."a: b":').click()
    expect(options).to_have_text(['meta."a: b":pro 1 run'])


def test_a_refused_filter_says_why_and_emptying_the_box_turns_it_off(page, server, app, expected_errors):
    expected_errors.append("422")
    box, rows = open_list(page, server, filter="relase:2")
    expect(page.get_by_role("alert")).to_contain_text("Did you mean release?")
    box.press("Escape")
    expect(page).to_have_url(re.compile("#/runs$"))
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(rows.first).to_be_visible()

    for address in ("runs?filter=app:none", "sessions?app=none"):
        page.goto(f"{server.url}/#/{address}")
        expect(page).to_have_title(re.compile(address.partition("?")[0], re.IGNORECASE))
        expect(page.get_by_label("Filter", exact=True)).to_have_value(re.compile("none"))
        page.get_by_label("Filter", exact=True).fill("")
        expect(page).not_to_have_url(re.compile("none"))


def test_a_links_parameters_become_terms(page, server, app):
    box, rows = open_list(page, server, app=app, user_id='Ann "A" <b>', since="2001-01-01T00:00:00.000Z")
    expect(box).to_have_value(rf'app:{app} user:"Ann \"A\" <b>" since:2001-01-01T00:00:00.000Z')
    expect(rows).to_have_count(10)
    open_list(page, server, time="24h", q="two words", status="ok")
    expect(box).to_have_value('status:ok since:24h "two words"')
    expect(page.get_by_label("Time", exact=True)).to_have_value("24h")


def test_dates_need_no_time_and_apply_only_when_submitted(page, server, app):
    box, rows = open_list(page, server, filter=f"app:{app}")
    time = page.get_by_label("Time", exact=True)
    time.select_option("dates")
    page.get_by_label("From").fill("0002-01-01")
    page.get_by_role("button", name="Apply").click()
    expect(box).to_have_value(f"app:{app}")
    page.get_by_label("From").fill("2001-01-01")
    page.get_by_role("button", name="Apply").click()
    expect(box).to_have_value(re.compile(rf"^app:{app} since:200[01]-\S+Z$"))
    expect(rows).to_have_count(RUNS)
    time.select_option("7d")
    expect(box).to_have_value(f"app:{app} since:7d")


def test_it_sorts_and_shows_more_columns(page, server, app):
    _, rows = open_list(page, server, filter=f"app:{app}")
    expect(rows.first).to_contain_text("agent 29")
    page.get_by_role("button", name="Tokens").click()
    expect(page).to_have_url(re.compile("sort=-tokens"))
    expect(rows.first).to_contain_text("agent 00")
    page.keyboard.press("Enter")
    expect(page.locator("th[aria-sort=ascending]")).to_have_text("Tokens")
    expect(rows.first).to_contain_text("agent 29")

    scored = rows.nth(5).get_attribute("data-run")
    server.http.post(f"/api/runs/{scored}/scores", json={"name": "helpful", "value": 0.25}).raise_for_status()
    for name in ("User", "Score"):
        page.get_by_role("group", name="Columns").get_by_role("button", name=name).click()
    page.get_by_role("button", name="helpful").click()
    expect(rows.first).to_have_attribute("data-run", scored)
    expect(rows.first.locator(".score-value")).to_have_text("0.25")
    expect(rows.first.locator(".user")).to_have_text('Ann "A" <b>')


def test_back_from_a_run_keeps_the_place(page, server, app):
    _, rows = open_list(page, server, filter=f"app:{app}")
    link = rows.nth(25).get_by_role("link")
    link.scroll_into_view_if_needed()
    place = link.bounding_box()
    link.click()
    expect(rows).to_have_count(0)
    page.go_back()
    expect(link).to_be_focused()
    assert link.bounding_box() == place
